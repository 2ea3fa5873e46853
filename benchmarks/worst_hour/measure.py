"""Asks a real web process about one case, and checks its answers."""

import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from benchmarks.sites import TASK_LIST, Refused
from tests.support.environment import AIRFLOW_3

# One pass over the tasks, which no answer about all of them can avoid.
_BARE_READ = """SELECT count(*) FROM (
    SELECT count(*) AS tasks, min(queued_dttm) AS since FROM task_instance GROUP BY dag_id, task_id, state, pool, queue
) situations"""
_ROUNDS, _PATIENCE_SECONDS = 5, 6
_PAGE = 1_000


@dataclass
class Figures:
    list_seconds: float
    read_seconds: float
    # Why the answer does not count, if so.
    wrong: str = None
    seconds: float = None
    megabytes: float = None
    kilobytes: float = None
    stall_seconds: float = None


def measure(site, case):
    """By request. A new web process, as Python keeps the memory that an earlier case took."""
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
    answer = {"": _waiting_by_root, "why": _root, "run": _task_count}[request.path](site, request)
    if answer != request.expected:
        figures.wrong = f"{answer}, not {request.expected}"
    if case.stalls and AIRFLOW_3:
        figures.stall_seconds = _longest_stall(site, load)


def _seconds(work):
    """The median. Slow work is repeated less often."""
    times = []
    while len(times) < _ROUNDS and sum(times) < _PATIENCE_SECONDS:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median_low(times)


def _longest_stall(site, load):
    """Of a request that reads nothing, sent again and again while two viewers each load the page three times."""
    client, longest = site.anonymous(), 0
    client.get("/api/v2/version").raise_for_status()
    with ThreadPoolExecutor(2) as viewers:
        loads = [viewers.submit(load) for _ in range(6)]
        while not all(each.done() for each in loads):
            began = time.perf_counter()
            client.get("/api/v2/version").raise_for_status()
            longest = max(longest, time.perf_counter() - began)
            time.sleep(0.02)
    for each in loads:
        each.result()
    return longest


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


def _task_count(site, request):
    return sum(1 for _ in _every(site, request, "tasks"))
