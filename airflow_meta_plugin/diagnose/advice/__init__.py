"""What to do about a cause. It is worked out only for the reasons that are shown; `adviser.py` is the way in."""
