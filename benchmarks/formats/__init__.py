"""Every operation as a page, as JSON and as a command, on DAGs of very different shapes."""
