"""Pieces of statements that work on every dialect, and statements as text to paste."""
