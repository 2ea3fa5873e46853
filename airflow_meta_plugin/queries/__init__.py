"""Ready troubleshooting queries, one file a topic."""
