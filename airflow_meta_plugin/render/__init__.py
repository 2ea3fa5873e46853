"""Turns the result of an operation into HTML, terminal text, JSON, CSV or Prometheus metrics."""
