"""The few blocks that a command's output is made of, and how a terminal shows them."""

from __future__ import annotations

from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import IO, Iterable, Iterator, Sequence, Union

from rich import box
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.release.ui_paths import airflow_url
from airflow_meta_plugin.render.formatter import Formatter, harmless, plain_piece

_PIPE_WIDTH = 100_000
_NARROWEST_COLUMN = 24
_STATE_STYLES = {
    "red": ("failed", "fail", "needs_action"),
    "green": ("success", "running", "ok", "fine"),
    "yellow": ("up_for_retry", "upstream_failed", "warn", "unknown"),
}


@dataclass(frozen=True)
class Heading:
    text: object


@dataclass(frozen=True)
class Paragraph:
    text: object


@dataclass(frozen=True)
class Excerpt:
    """Lines of a log."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Link:
    label: Message
    # Below Airflow's base URL.
    path: str | None


@dataclass(frozen=True)
class Facts:
    """Labels and values; a pair without a value is left out."""

    pairs: Sequence[tuple[object, object]]


@dataclass(frozen=True)
class Grid:
    columns: Sequence[object]
    rows: Sequence[Sequence[object]]


Block = Union[Heading, Paragraph, Excerpt, Link, Facts, Grid]


def labelled(label: object, value: object) -> Message:
    return Message("{label}: {value}", label=label, value=value)


def next_page(truncated: bool, next_offset: int) -> Iterator[Block]:
    """Tells how to get the rest of a paged list, if there is more."""
    if truncated:
        yield Paragraph(Message("There is more. For the next page, add `--offset {offset}`.", offset=str(next_offset)))


class Terminal:
    """Colours and wraps on a terminal. In a pipe, lines stay whole for grep."""

    def __init__(self, stream: IO[str], formatter: Formatter) -> None:
        self._formatter = formatter
        self._console = Console(file=stream, width=None if stream.isatty() else _PIPE_WIDTH, highlight=False)

    def show(self, blocks: Iterable[Block]) -> None:
        for position, block in enumerate(blocks):
            if isinstance(block, Heading):
                self._console.print(Text("\n" if position else "") + self._text(block.text), style="bold")
            elif isinstance(block, Paragraph):
                # Left to the terminal to wrap, so that a command in it can be copied whole.
                self._console.print(self._text(block.text), soft_wrap=True)
            elif isinstance(block, Excerpt):
                self.show(Paragraph(f"  | {line}") for line in block.lines)
            elif isinstance(block, Link):
                self.show([Paragraph(labelled(block.label, airflow_url(block.path)))] if block.path else [])
            elif isinstance(block, Facts):
                self._facts(block.pairs)
            elif block.rows:
                self._grid(block)

    @contextmanager
    def progress(self, doing: object) -> Iterator[None]:
        """Shows a spinner and the elapsed time, and erases them afterwards. Nothing is written to a pipe."""
        columns = (SpinnerColumn(), "{task.description}", TimeElapsedColumn())
        progress = Progress(
            *columns, console=self._console, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        progress.add_task(self._formatter.plain(doing))
        with progress if self._console.is_terminal else nullcontext():
            yield

    def write(self, document: str) -> None:
        """Writes a document such as CSV: unchanged to a pipe or file, with control characters escaped on a screen."""
        stream = self._console.file
        stream.write(harmless(document.replace("\r\n", "\n")) if stream.isatty() else document)

    def _facts(self, pairs: Iterable[tuple[object, object]]) -> None:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", no_wrap=True)
        table.add_column(overflow="fold")
        for label, value in pairs:
            if value not in (None, "", []):
                table.add_row(self._text(label), self._cell(value))
        self._console.print(table)

    def _grid(self, grid: Grid) -> None:
        headers = [self._text(column) for column in grid.columns]
        rows = [[self._cell(value) for value in row] for row in grid.rows]
        needed = sum(
            min(max(cell.cell_len for cell in column), _NARROWEST_COLUMN) + 3 for column in zip(headers, *rows)
        )
        if needed > self._console.width + 3:
            # Too many columns to read side by side.
            for row in grid.rows:
                self._console.print()
                self._facts(zip(grid.columns, row))
            return
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for header in headers:
            table.add_column(header, overflow="fold")
        for cells in rows:
            table.add_row(*cells)
        self._console.print(table)

    def _cell(self, value: object) -> Text:
        if isinstance(value, Ref) and value.path:
            return Text(harmless(" / ".join(value.path)))
        if type(value) is int:
            return Text(str(value))
        if isinstance(value, str):
            return Text(harmless(value), next((style for style, names in _STATE_STYLES.items() if value in names), ""))
        return self._text(value)

    def _text(self, value: object) -> Text:
        text = Text()
        for piece in self._formatter.pieces(value):
            shown = plain_piece(piece, quote="" if piece is value else "`")
            text.append(harmless(shown), "cyan" if isinstance(piece, (Code, Ref)) else None)
        return text
