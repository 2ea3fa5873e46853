"""Why something failed."""
