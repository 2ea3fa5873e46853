"""Reads exceptions out of a printed traceback, or out of Airflow 3's `error_detail`. Nothing here is masked yet."""

from __future__ import annotations

import posixpath
import re
from typing import Any, Iterable, NamedTuple, Sequence

# Airflow 2's own reader drops the empty lines.
_CHAINED = re.compile(
    r"\n\n{0,2}(?:The above exception was the direct cause of the following exception"
    r"|During handling of the above exception, another exception occurred):\n\n?"
)
_FRAME = re.compile(r'\n  File "([^"\n]{1,1000})", line (\d{1,9})')
_AFTER_THE_FRAMES = re.compile(r"\n(?!Traceback \(|Exception Group Traceback \()(?=\S)")
_TYPE = re.compile(r"([^\s:]{1,300})(?:: |:?$|:?\n)")
_GROUP_DIVIDER = re.compile(r"\n {2,40}\+[-+]{5,60}(?: [\d.]{1,5} -{5,30})?(?=\n|$)")
_GROUP_MARGIN = re.compile(r"\n {2,40}[|+] ?")
_LIBRARY = re.compile(r"/(?:site|dist)-packages/|/lib(?:64)?/python\d")
_DEEPEST_GROUP = 5


class Raised(NamedTuple):
    type: str
    message: str
    # Files and line numbers, the outermost first.
    frames: Sequence[tuple[str, Any]]


def links_in(text: str) -> int:
    """How many times the text goes on from one exception to the next."""
    return len(_CHAINED.findall(text))


def from_text(traceback: str, links_in_message: int = 0) -> list[Raised]:
    """The last one raised, then its causes. A message may quote a whole chain, whose links are then not followed."""
    links = list(_CHAINED.finditer(traceback)) if "exception" in traceback else []
    del links[max(0, len(links) - links_in_message) :]
    found: list[Raised] = []
    starts, ends = [0, *(link.end() for link in links)], [*(link.start() for link in links), len(traceback)]
    for start, end in zip(reversed(starts), reversed(ends)):
        block = traceback[start:end]
        these = _group(block) if block.startswith(("  + ", "  | ")) else _single(block)
        if not these:
            break
        found += these
    return found


def _single(block: str) -> list[Raised]:
    text = "\n" + block
    last_line = _AFTER_THE_FRAMES.search(text)
    named = last_line and _TYPE.match(text, last_line.end())
    if not last_line or not named or not (name := named[1].rpartition(".")[2]).isidentifier():
        return []
    return [Raised(name, text[named.end() :].rstrip(), _FRAME.findall(text, 0, last_line.start()))]


def _group(block: str) -> list[Raised]:
    """The group, then its members at any depth, each with its causes."""
    group, *members = (_GROUP_MARGIN.sub("\n", part)[1:] for part in _GROUP_DIVIDER.split("\n" + block))
    found = _single(group)
    return found and found + [each for part in members for link in _CHAINED.split(part)[::-1] for each in _single(link)]


def from_json(detail: object, depth: int = 0) -> list[Raised]:
    found: list[Raised] = []
    for entry in _list(detail):
        if not isinstance(entry, dict) or not str(name := entry.get("exc_type")).isidentifier() or not name:
            break
        frames = [
            (each.get("filename"), each.get("lineno")) for each in _list(entry.get("frames")) if type(each) is dict
        ]
        if isinstance(syntax := entry.get("syntax_error"), dict):
            frames.append((syntax.get("filename"), syntax.get("lineno")))
        message = entry.get("exc_value")
        usable = [(file, line) for file, line in frames if isinstance(file, str) and isinstance(line, int)]
        found.append(Raised(str(name), message.rstrip() if isinstance(message, str) else "", usable))
        for member in _list(entry.get("exceptions")) if depth < _DEEPEST_GROUP else ():
            found += from_json(member, depth + 1)
    return found


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def own_frame(chain: Iterable[Raised], dag_file: str | None) -> tuple[str, int] | None:
    """The innermost frame outside installed libraries, unless the DAG itself is installed as one."""
    installed = posixpath.dirname(dag_file) + "/" if dag_file and _LIBRARY.search(dag_file) else None
    for raised in chain:
        for file, line in reversed(raised.frames):
            # Other names are those of templates and of compiled extensions.
            if file.startswith("/") and (not _LIBRARY.search(file) or (installed and file.startswith(installed))):
                return file, int(line)
    return None
