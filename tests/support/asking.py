"""Fixtures that ask the plugin for its pages."""
