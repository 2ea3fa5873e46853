"""What a failed try's log says. `reading.py` is the way in."""
