"""Row counts and sizes for the guide. A figure that cannot be read is left out, with a note."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from typing import Callable, Iterable

from airflow_meta_plugin.core.errors import Unavailable
from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.permissions import may_measure
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.shared_read import SharedRead
from airflow_meta_plugin.db.statistics.sizes import EXACT_UP_TO, bytes_on_disk, counted_rows, estimated_rows


@dataclass(frozen=True)
class Figures:
    rows: int | None = None
    rows_estimated: bool = False
    bytes: int | None = None


def measure(request: RequestContext, tables: Iterable[str]) -> tuple[dict[str, Figures], list[Message]]:
    names = list(tables)
    permitted = [name for name in names if may_measure(request.viewer, name)]
    reads, notes = SharedRead(request.db), []
    if len(permitted) < len(names):
        notes.append(Message("A table's row count and size are shown only if you have access to all of its rows."))

    def attempt(what: Message, load: Callable[[Reader], dict[str, int]]) -> dict[str, int]:
        try:
            with reads.part() as reader:
                return load(reader)
        except Unavailable as error:
            notes.append(left_out(what, error.message))
            return {}

    if not permitted:
        return {}, notes
    with closing(reads):
        estimates = attempt(Message("Row estimates"), estimated_rows)
        small = [name for name in permitted if estimates.get(name, 0) <= EXACT_UP_TO]
        counts = attempt(Message("Exact row counts"), lambda reader: counted_rows(reader, small))
        sizes = attempt(Message("Sizes on disk"), bytes_on_disk)
    return {name: _figures(estimates.get(name), counts.get(name), sizes.get(name)) for name in permitted}, notes


def _figures(estimate: int | None, count: int | None, size: int | None) -> Figures:
    if count is not None and count <= EXACT_UP_TO:
        return Figures(count, False, size)
    rows = max((each for each in (estimate, count) if each is not None), default=None)
    return Figures(rows, rows is not None, size)
