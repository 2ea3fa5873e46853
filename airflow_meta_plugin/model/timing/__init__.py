"""When runs were due and ended, their earlier tries, and what ran at the same time."""
