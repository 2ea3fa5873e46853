"""Numbers that a renderer writes with their unit."""

from __future__ import annotations


class Bytes(int):
    """A size. JSON has it as a plain number."""
