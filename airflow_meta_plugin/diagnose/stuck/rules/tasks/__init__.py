"""The rules for task instances. `by_state.py` picks those that apply."""
