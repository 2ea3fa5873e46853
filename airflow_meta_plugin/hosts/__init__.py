"""The web views and the command: each authenticates, runs an operation and sends back the rendered result."""
