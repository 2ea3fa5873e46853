"""Times pages through HTTP, and asks the database and the kernel what they cost."""

import statistics
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from airflow_meta_plugin.api.operations import route
from airflow_meta_plugin.core.viewer import EVERYTHING, Viewer
from airflow_meta_plugin.db.database import Database, RequestContext, airflow_database
from benchmarks.cases import STOCK, stock_url
from benchmarks.servers import Cost
from benchmarks.textbook import without_transfer

ROUNDS = 9
# What has no target for its time is measured in fewer rounds.
_FEW_ROUNDS = 3


@dataclass
class Figures:
    ms: float
    page_bytes: int
    cost: Cost


def urls(cases, stock=tuple(STOCK)):
    ours = {case.name: (f"/diagnostics/{case.path}", case.parameters) for case in cases}
    return {**ours, **{name: (stock_url(name), None) for name in stock}}


def peak_memory(site, cases):
    """Bytes above the idle worker. Python keeps freed memory, so a figure can include some of an earlier page's."""
    site.get("/diagnostics/queries/schema_version")
    process = Path(f"/proc/{site.worker().pid}")

    def memory(field):
        line = next(line for line in (process / "status").read_text().splitlines() if line.startswith(field))
        return int(line.split()[1]) * 1024

    idle, peaks = memory("VmRSS"), {}
    for name, request in urls(cases).items():
        # Lowers the high-water mark to the present size.
        (process / "clear_refs").write_text("5")
        site.get(*request)
        peaks[name] = memory("VmHWM") - idle
    return peaks


def figures(sites, cases, stock=tuple(STOCK)):
    """By site and page. Each round asks every page of every site, so that a slow spell hits them all alike."""
    requests = urls(cases, stock)
    untargeted = {case.name for case in cases if not (case.times_faster or case.flat)}
    times, sizes = defaultdict(list), {}
    for round_number in range(ROUNDS + 1):
        for name, request in requests.items():
            for site in sites if name not in untargeted or round_number <= _FEW_ROUNDS else ():
                began = time.perf_counter()
                sizes[site, name] = len(site.get(*request).content)
                times[site, name].append((time.perf_counter() - began) * 1000)
    found = {}
    for site in sites:
        database = Database(site.engine, airflow_database().settings)
        costs = {case.name: _own_cost(site, database, case) for case in cases}
        for name in stock:
            with site.server.metering(site.name) as costs[name]:
                site.get(*requests[name])
        # The first round only warms caches.
        found[site] = {
            name: Figures(statistics.median(times[site, name][1:]), sizes[site, name], cost)
            for name, cost in costs.items()
        }
    return found


def _own_cost(site, database, case):
    """In this process, so that the statements of Airflow's login and menus are not counted as the page's."""
    page, in_path = route(case.path)
    typed = {name: value for name, value in [*case.parameters.items(), *in_path] if name != "format"}

    def answer():
        inquiry = RequestContext(database, Viewer(lambda kind: EVERYTHING), datetime.now(timezone.utc))
        page.answer(inquiry, typed, for_browser=True)

    return _median_cost(site, answer, ROUNDS if case.sql_times_faster else 1)


def textbook_cost(site, case):
    def ask():
        with site.engine.connect() as connection:
            connection.exec_driver_sql(without_transfer(case.textbook))

    return _median_cost(site, ask, _FEW_ROUNDS)


def least_cost(site, sql):
    """With the settings that the plugin reads with."""
    database = Database(site.engine, airflow_database().settings)

    def ask():
        with database.read() as reader:
            reader.connection.exec_driver_sql(sql)

    return _median_cost(site, ask, ROUNDS)


def _median_cost(site, work, rounds):
    work()
    costs = []
    for _ in range(rounds):
        with site.server.metering(site.name) as cost:
            work()
        costs.append(cost)
    return sorted(costs, key=lambda cost: cost.sql_ms)[rounds // 2]
