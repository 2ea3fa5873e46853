"""Database statistics: the server's settings and sessions, table sizes, id counters and orphaned rows."""
