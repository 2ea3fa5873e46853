"""The Failures page after an outage: 2,000 failed tries, each with a local log."""

import statistics
import time
from dataclasses import dataclass

from benchmarks.shape import OUTAGE_CAUSES, OUTAGE_TRIES
from benchmarks.sites import TASK_LIST
from benchmarks.tables import Verdict, number, table
from tests.support.environment import AIRFLOW_3

_ROUNDS = 7
_MOST_TIMES_THE_LIST = {"cold": 5, "warm": 1}
_WINDOW = {"since": "1h"}


@dataclass
class Outage:
    # Cold is the first request, for which no log has been read.
    ms: dict
    list_ms: float
    # Tries that are not in the group of their cause.
    misplaced: int

    def verdicts(self):
        yield Verdict("tries not in the group of their cause", "failures: an outage", self.misplaced, 0)
        # Airflow 3's list reads one page by its key, and is no measure.
        for name, most in {} if AIRFLOW_3 else _MOST_TIMES_THE_LIST.items():
            yield Verdict("times Airflow's task instance list", f"failures: {name}", self.ms[name] / self.list_ms, most)

    def markdown(self):
        figures = [number(each) for each in (*self.ms.values(), self.list_ms)]
        return table(["page", "cold, ms", "warm, ms", "task instance list, ms"], [["failures: an outage", *figures]])


def measure_outage(site):
    def timed(*request):
        began = time.perf_counter()
        site.get(*request)
        return (time.perf_counter() - began) * 1000

    site.fill("benchmarks.data", "outage")
    cold = timed("/diagnostics/failures", _WINDOW)
    rounds = [(timed("/diagnostics/failures", _WINDOW), timed(TASK_LIST)) for _ in range(_ROUNDS)]
    warm, listed = map(statistics.median, zip(*rounds))
    largest = site.json("failures", **_WINDOW)["groups"][: len(OUTAGE_CAUSES)]
    placed = sum(each["count"] for each in largest if each["count"] == OUTAGE_TRIES // len(OUTAGE_CAUSES))
    return Outage({"cold": cold, "warm": warm}, listed, OUTAGE_TRIES - placed)
