"""A time axis that cuts out long idle stretches, so that a clear days later does not squash the run."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Iterable, Iterator

_SHORTEST_CUT = timedelta(minutes=30)
_MOST_CUTS = 3
_MARGIN = timedelta(seconds=1)
# In percent of the axis.
_CUT_WIDTH = 3.0
_LEAST_WIDTH = 12.0
_TICK_SPACING = 9.0
_DAY = 86400
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)


@dataclass(frozen=True)
class Part:
    start: datetime
    end: datetime
    left: float
    width: float
    is_cut: bool


@dataclass(frozen=True)
class Tick:
    time: datetime
    left: float
    clock: str
    # Only on the first tick of each day.
    day: str | None


class Axis:
    def __init__(self, busy: Iterable[tuple[datetime, datetime]]) -> None:
        shown = _shown_stretches(sorted((start, max(start, end)) for start, end in busy))
        total = sum((end - start for start, end in shown), timedelta())
        shared = 100 - _CUT_WIDTH * (len(shown) - 1) - _LEAST_WIDTH * len(shown)
        self.parts: list[Part] = []
        for start, end in shown:
            if self.parts:
                self._append(self.parts[-1].end, start, _CUT_WIDTH, is_cut=True)
            self._append(start, end, _LEAST_WIDTH + shared * ((end - start) / total), is_cut=False)

    def _append(self, start: datetime, end: datetime, width: float, *, is_cut: bool) -> None:
        self.parts.append(Part(start, end, sum(part.width for part in self.parts), width, is_cut))

    def at(self, time: datetime) -> float:
        """In percent from the left."""
        part = next((part for part in self.parts if time <= part.end), self.parts[-1])
        share = (time - part.start) / (part.end - part.start)
        return round(part.left + part.width * min(1.0, max(0.0, share)), 2)

    def ticks(self) -> list[Tick]:
        """Round times and, so that no stretch is left undated, the first instant after each cut."""
        shown = [part for part in self.parts if not part.is_cut]
        resumed = [part.left for part in shown[1:]]
        times = [(part.start, False) for part in shown[1:]] + [
            (time, with_seconds)
            for part in shown
            for time, with_seconds in _round_times(part)
            if all(abs(self.at(time) - left) >= _TICK_SPACING for left in resumed)
        ]
        if not any(time <= shown[0].end for time, _ in times):
            times.append((shown[0].start, False))
        ticks, last_day = [], None
        for time, with_seconds in sorted((time.astimezone(timezone.utc), fine) for time, fine in times):
            day, clock = time.strftime("%Y-%m-%d"), time.strftime("%H:%M:%S" if with_seconds else "%H:%M")
            ticks.append(Tick(time, self.at(time), clock, None if day == last_day else day))
            last_day = day
        return ticks


def _shown_stretches(busy: list[tuple[datetime, datetime]]) -> list[tuple[datetime, datetime]]:
    """An idle stretch is cut if it is longer than all the busy ones together."""
    first, reached = busy[0]
    idle = []
    for start, end in busy:
        if start > reached:
            idle.append((reached, start))
        reached = max(reached, end)
    working = reached - first - sum((end - start for start, end in idle), timedelta())
    long = [(start, end) for start, end in idle if end - start > max(working, _SHORTEST_CUT)]
    cuts = sorted(sorted(long, key=lambda cut: cut[0] - cut[1])[:_MOST_CUTS])
    edges = [first, *(time for cut in cuts for time in cut), reached]
    return [(start, max(end, start + _MARGIN)) for start, end in zip(edges[::2], edges[1::2])]


def _round_times(part: Part) -> Iterator[tuple[datetime, bool]]:
    least = (part.end - part.start).total_seconds() * _TICK_SPACING / part.width
    step = next((step for step in _STEPS if step >= least), math.ceil(least / _DAY) * _DAY)
    for second in range(math.ceil(part.start.timestamp() / step) * step, int(part.end.timestamp()) + 1, step):
        yield datetime.fromtimestamp(second, timezone.utc), step < 60
