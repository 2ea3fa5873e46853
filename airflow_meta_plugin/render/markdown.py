"""An answer as Markdown, to paste into a chat or ticket. It is made of the blocks that the command prints.

Whatever a chat could take for markup, a link or a mention goes into a code span. Backslashes would do for markup
alone, and some chats show them. There are no tables, which few chats draw.
"""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import groupby
from typing import Iterable, Iterator
from urllib.parse import quote

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.release.ui_paths import airflow_url
from airflow_meta_plugin.render.formatter import Formatter, harmless, plain_piece
from airflow_meta_plugin.render.terminal import Block, Excerpt, Facts, Heading, Link, Paragraph, labelled
from airflow_meta_plugin.render.view import Export, View

_ACTIVE = re.compile(
    r"[\\`*\[\]<>&~|@#$]|(?<![^\W_])_|_(?![^\W_])|://|\w\.[a-z]{2}|:[\w+-]*[a-z][\w+-]*:", re.IGNORECASE
)
# Where a line would start a list or a rule.
_STARTS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


def with_markdown(view: View) -> View:
    """The view, with the format `markdown` and its copy button."""

    def render(result: object, formatter: Formatter) -> str:
        return to_markdown(view.title(result), view.blocks(result), formatter)

    export = Export("text/markdown; charset=utf-8", render, dated=True)
    return replace(view, exports={**view.exports, "markdown": export})


def to_markdown(title: Message, blocks: Iterable[Block], formatter: Formatter) -> str:
    parts = [f"## {_inline(title, formatter)}", *(_block(block, formatter) for block in blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: Block, formatter: Formatter) -> str:
    if isinstance(block, Heading):
        return f"### {_inline(block.text, formatter)}"
    if isinstance(block, Excerpt):
        return _fenced("\n".join(block.lines))
    if isinstance(block, Link):
        return _link(block, formatter) if block.path else ""
    if isinstance(block, Paragraph):
        return _fenced(block.text.text) if isinstance(block.text, Code) else _line(_inline(block.text, formatter))
    rows = (
        [[pair] for pair in block.pairs]
        if isinstance(block, Facts)
        else [zip(block.columns, row) for row in block.rows]
    )
    items = (" · ".join(_pairs(row, formatter)) for row in rows)
    return "\n".join(f"- {_line(item)}" for item in items if item)


def _link(link: Link, formatter: Formatter) -> str:
    url = quote(airflow_url(link.path or ""), safe="/?&=%+:#")
    return formatter.plain(labelled(link.label, f"<{url}>" if "://" in url else Code(url)))


def _pairs(pairs: Iterable[tuple[object, object]], formatter: Formatter) -> Iterator[str]:
    for label, value in pairs:
        if value not in (None, "", []):
            whole = Code(" / ".join(value.path)) if isinstance(value, Ref) and value.path else value
            yield _inline(labelled(label, whole) if label else whole, formatter)


def _line(text: str) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\", text)


def _inline(value: object, formatter: Formatter) -> str:
    # Code spans that touch would share their backticks, so they become one.
    runs = groupby(_words(value, formatter), key=lambda word: isinstance(word, Code))
    texts = ((is_code, "".join(plain_piece(word, quote="") for word in words)) for is_code, words in runs)
    return "".join(_span(text) if is_code else text for is_code, text in texts).strip()


def _words(value: object, formatter: Formatter) -> Iterator[str | Code]:
    for is_code, pieces in groupby(formatter.pieces(value), key=lambda piece: isinstance(piece, (Code, Ref))):
        text = harmless("".join(plain_piece(piece, quote="") for piece in pieces)).replace("\n", " ")
        if is_code:
            yield Code(text)
        else:
            yield from (Code(word) if _ACTIVE.search(word) else word for word in re.split(r"(\s+)", text) if word)


def _span(text: str) -> str:
    ticks = _ticks(text, at_least=1)
    # A reader drops one space from each end.
    padding = " " if not text or (text.strip(" ") and (text[0] in "` " or text[-1] in "` ")) else ""
    # A span of three backticks or more is safe at the start of a line, as it holds a backtick and so opens no fence.
    return f"{ticks}{padding}{text}{padding}{ticks}"


def _fenced(text: str) -> str:
    fence = _ticks(text, at_least=3)
    return text and f"{fence}\n{harmless(text)}\n{fence}"


def _ticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
