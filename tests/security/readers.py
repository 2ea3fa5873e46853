"""Reads each format as its consumer would, and fails where text has become something else."""

import csv
import io
import json
import re
import shlex
from html.parser import HTMLParser

from markdown_it import MarkdownIt

from tests.security.hostile import ATTRIBUTE, ELEMENT, EVALUATED

CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
NUMBER = re.compile(r"-?[\d.]+(e[+-]?\d+)?")
METRIC = re.compile(r'# (HELP|TYPE) \w+ [ -~]+|\w+(\{(\w+="([^"\\\n]|\\[\\"n])*",?)+\})? ' + NUMBER.pattern)


# The one link that Markdown may hold: a line of its own, to the test's Airflow.
OWN_LINK = re.compile(r"^[\w ]+: <http://(localhost|127\.0\.0\.1):\d+/[\w/?&=%+:#.~-]*>$", re.MULTILINE)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.copyable, self._in_copyable = [], [], False
        self.feed(html)

    @property
    def addresses(self):
        names = ("href", "src", "action", "data-fetch")
        return [attributes[name] for _, attributes in self.elements for name in names if name in attributes]

    def handle_starttag(self, tag, attributes):
        if tag == "pre" and self.elements[-1][1].get("class") == "copyable":
            self._in_copyable = True
            self.copyable.append("")
        self.elements.append((tag, dict(attributes)))

    def handle_endtag(self, tag):
        self._in_copyable &= tag != "pre"

    def handle_data(self, text):
        if self._in_copyable:
            self.copyable[-1] += text


def read_html(body):
    page = Page(body)
    assert [each for each in page.elements if each[0] == ELEMENT or ATTRIBUTE in each[1]] == []
    assert [each for each in page.addresses if not re.fullmatch(r"(/[^/\\\s]|#)\S*|data:,", each)] == []
    # What is copied is pasted into a terminal.
    assert [each for each in page.copyable if CONTROLS.search(each)] == []
    return page


def read_csv(body):
    header, *rows = csv.reader(io.StringIO(body.lstrip("\ufeff"), newline=""))
    assert {len(row) for row in rows} <= {len(header)}
    formulas = [cell for row in rows for cell in row if re.match(r"[\t\r]|\s*[=+@-]", cell)]
    assert [cell for cell in formulas if not NUMBER.fullmatch(cell)] == []


def read_prometheus(body):
    assert [line for line in body.rstrip("\n").split("\n") if not METRIC.fullmatch(line)] == []


def read_terminal(text):
    assert not CONTROLS.search(text) and "Traceback (most recent" not in text and EVALUATED not in text


def read_markdown(body):
    """Gives the text of every code span and block. Nothing else may be more than plain text, a heading or a list."""
    blocks = MarkdownIt("gfm-like", {"linkify": False}).parse(OWN_LINK.sub("", body))
    tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
    kinds = {re.sub("_(open|close)$", "", token.type) for token in tokens}
    assert kinds <= {"heading", "paragraph", "bullet_list", "list_item", "inline", "text", "code_inline", "fence"}
    assert max(token.level for token in blocks) <= 3 and not CONTROLS.search(body)
    # Chats turn these into mentions and links.
    assert [
        token.content for token in tokens if token.type == "text" and re.search(r"[@<]|://|www\.\w", token.content)
    ] == []
    return {token.content for token in tokens if token.type in ("code_inline", "fence")}


READERS = {
    "text/markdown": read_markdown,
    "text/html": read_html,
    "text/csv": read_csv,
    "text/plain": read_prometheus,
    "application/json": json.loads,
}


def read_response(response):
    assert all(re.fullmatch(r"[ -~]*", value) for value in response.headers.values()), response.headers
    assert response.headers["Cache-Control"] == "no-store"
    assert EVALUATED not in response.body and "internal_error" not in response.body
    return READERS[response.content_type.partition(";")[0]](response.body)


def commands_in(document):
    """The words of each shell command in a JSON answer."""
    if isinstance(document, str) and re.match(r"airflow(-meta)? \w", document):
        words = shlex.split(document)
        assert shlex.join(words) == document
        yield words
    elif isinstance(document, (list, dict)):
        for each in document.values() if isinstance(document, dict) else document:
            yield from commands_in(each)
