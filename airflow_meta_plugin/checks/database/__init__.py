"""Checks on the health of the metadata database itself: its schema, size, sessions and settings."""
