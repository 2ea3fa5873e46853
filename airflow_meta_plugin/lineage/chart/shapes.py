"""A run on one time axis: one row for each task, with bars for what lasted and marks for what happened."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Iterable

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.lineage.chart.axis import Axis

# In percent of the axis: marks of one kind that are closer than this would be drawn on top of each other.
_MARK_SPACING = 0.4


@dataclass(frozen=True)
class Bar:
    # attempt, queued, rescheduled, retry_wait or indexes.
    kind: str
    state: str | None
    start: datetime
    end: datetime
    text: Message
    try_number: int | None = None
    # Of a bar that spans all indexes, the part in which none of them ran, as before one was cleared.
    idle: timedelta = timedelta(0)


@dataclass(frozen=True)
class Mark:
    # reschedule, xcom or action.
    kind: str
    time: datetime
    text: Message


@dataclass(frozen=True)
class Row:
    task_id: str
    # Where one row stands for a mapped task, the index that is drawn.
    map_index: int
    state: str | None
    bars: list[Bar]
    marks: list[Mark]
    # Pokes that have no mark, since only the latest are read.
    unmarked_pokes: int

    @property
    def took(self) -> timedelta | None:
        """The sum of its tries. For a mapped task, the time in which any of its indexes ran."""
        whole = [bar for bar in self.bars if bar.kind == "indexes"]
        counted = whole or [bar for bar in self.bars if bar.kind == "attempt"]
        return sum((bar.end - bar.start - bar.idle for bar in counted), timedelta()) if counted else None

    @property
    def is_notable(self) -> bool:
        """It has a failed try, or is under way."""
        states = {self.state, *(bar.state for bar in self.bars if bar.kind == "attempt")}
        return not states <= {None, "none", "success", "skipped", "upstream_failed", "removed"}


@dataclass(frozen=True)
class Chart:
    rows: list[Row]
    # Tasks that have no row, in a very large run.
    left_out: int

    @cached_property
    def axis(self) -> Axis:
        # Nothing runs during the wait for a retry, so the axis may cut it short.
        bars = [(bar.end if bar.kind == "retry_wait" else bar.start, bar.end) for row in self.rows for bar in row.bars]
        return Axis(bars + [(mark.time, mark.time) for row in self.rows for mark in row.marks])

    def distinct_marks(self, row: Row) -> Iterable[Mark]:
        return {(mark.kind, self.axis.at(mark.time) // _MARK_SPACING): mark for mark in row.marks}.values()
