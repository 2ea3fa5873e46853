"""Reference pages that are written from the code's own declarations."""

import os
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def assert_generated(name, text):
    """Fails if the page differs from `text`. With UPDATE_DOCS=1, rewrites the page first."""
    page = DOCS / name
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text, encoding="utf-8")
    assert page.read_text(encoding="utf-8") == text, f"docs/{name} is out of date: run the tests with UPDATE_DOCS=1"


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |\n" for line in lines)
