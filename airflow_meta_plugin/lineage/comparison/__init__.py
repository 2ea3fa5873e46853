"""A run or a task, compared with earlier runs."""
