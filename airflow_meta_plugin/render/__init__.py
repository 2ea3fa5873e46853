"""Turns the result of an operation into HTML, terminal text, Markdown, JSON, CSV or Prometheus metrics."""
