"""Asks a real web process about one case, and checks its answers."""

import statistics
import time
from collections import Counter
from dataclasses import dataclass

from benchmarks.sites import TASK_LIST, Refused
from benchmarks.worst_hour.stalls import Stalls, log_collections, stalls
from tests.support.environment import AIRFLOW_3

# One pass over the tasks, which no answer about all of them can avoid.
_BARE_READ = """SELECT count(*) FROM (
    SELECT count(*) AS tasks, min(queued_dttm) AS since FROM task_instance GROUP BY dag_id, task_id, state, pool, queue
) situations"""
_ROUNDS, _PATIENCE_SECONDS = 5, 6
_PAGE = 1_000
# Enough for a full garbage collection or two.
_OUR_LOADS, _LIST_LOADS = 60, 400


@dataclass
class Figures:
    list_seconds: float
    read_seconds: float
    # Why the answer does not count, if so.
    wrong: str = None
    seconds: float = None
    megabytes: float = None
    kilobytes: float = None
    # Ours, and those of Airflow's task list.
    stalls: Stalls = None
    list_stalls: Stalls = None


def measure(site, case):
    """By request. A new web process, as Python keeps the memory that an earlier case took."""
    if case.stalls:
        log_collections(site)
    with site.serving(), site.engine.connect() as connection:
        idle = site.idle_memory()
        site.get(TASK_LIST)
        beside = _seconds(lambda: site.get(TASK_LIST)), _seconds(lambda: connection.exec_driver_sql(_BARE_READ))
        found = {request.name: Figures(*beside) for request in case.requests}
        for request in case.requests:
            try:
                _measure_request(site, case, request, idle, found[request.name])
            except Refused as refusal:
                found[request.name].wrong = f"status {refusal.status}"
    return found


def _measure_request(site, case, request, idle, figures):
    def load():
        figures.kilobytes = len(site.get(f"/diagnostics/{request.path}", request.parameters).content) / 1e3

    with site.peak_memory() as peak:
        figures.seconds = _seconds(load)
        figures.megabytes = (peak() - idle) / 1e6
    answer = {"": _waiting_by_root, "why": _root, "run": _task_count, "timing": _largest_delay}[request.path](
        site, request
    )
    if answer != request.expected:
        figures.wrong = f"{answer}, not {request.expected}"
    if case.stalls and AIRFLOW_3 and request is case.requests[0]:
        figures.stalls = stalls(site, load, _OUR_LOADS)
        figures.list_stalls = stalls(site, lambda: site.get(TASK_LIST).close(), _LIST_LOADS)


def _seconds(work):
    """The median. Slow work is repeated less often."""
    times = []
    while len(times) < _ROUNDS and sum(times) < _PATIENCE_SECONDS:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median_low(times)


def _every(site, request, key):
    for offset in range(0, 1_000_000, _PAGE):
        answer = site.json(request.path, **request.parameters, limit=_PAGE, offset=offset)
        yield from answer[key]
        if not answer["truncated"]:
            return


def _waiting_by_root(site, request):
    counts = Counter()
    for group in _every(site, request, "groups"):
        counts[group["root"]["code"]] += group["count"]
    return dict(counts)


def _root(site, request):
    return site.json(request.path, **request.parameters)["chain"][-1]["code"]


def _largest_delay(site, request):
    answer = site.json(request.path, **request.parameters)
    part = answer["parts"][answer["causes"][0]]
    return part["kind"], part["subject"]["task_id"]


def _task_count(site, request):
    return sum(1 for _ in _every(site, request, "tasks"))
