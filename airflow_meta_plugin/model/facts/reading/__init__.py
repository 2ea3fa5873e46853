"""The statements behind the facts, other than plain reads of rows."""
