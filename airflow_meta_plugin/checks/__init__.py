"""Health checks: one declaration each, one file a topic."""
