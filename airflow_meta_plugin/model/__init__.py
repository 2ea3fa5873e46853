"""Typed rows, and the facts that are computed from them. Each fact is computed in one place."""
