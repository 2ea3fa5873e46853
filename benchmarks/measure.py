"""Times pages through HTTP, and asks the database and the kernel what they cost."""

import functools
import itertools
import statistics
import time
from collections import defaultdict
from dataclasses import astuple, dataclass
from datetime import datetime, timezone

from airflow_meta_plugin.api.operations import route
from airflow_meta_plugin.core.viewer import EVERYTHING, Viewer
from airflow_meta_plugin.db.database import Database, RequestContext, airflow_database
from benchmarks.cases import STOCK
from benchmarks.servers import Cost

_ROUNDS = 7
# Work that has taken this long is not repeated.
_ENOUGH_MS = 2_000


@dataclass
class Timing:
    ms: float
    page_bytes: int


def urls(cases, with_stock=False):
    ours = {case.name: (f"/diagnostics/{case.path}", case.parameters) for case in cases}
    return {**ours, **{name: (url, None) for name, url in STOCK.items() if with_stock}}


def peak_memory(site, cases):
    """Bytes above the idle worker. Python keeps freed memory, so a figure can include some of an earlier page's."""
    idle, peaks = site.idle_memory(), {}
    for name, request in urls(cases).items():
        with site.peak_memory() as peak:
            site.get(*request)
            peaks[name] = peak() - idle
    return peaks


def timings(sites, requests):
    """By site and page. Each round asks every page of every site, so that a slow spell hits them all alike."""
    times, sizes = defaultdict(list), {}
    for _, (name, request), site in itertools.product(range(_ROUNDS + 1), requests.items(), sites):
        if sum(times[site, name][1:] or times[site, name]) < _ENOUGH_MS:
            began = time.perf_counter()
            sizes[site, name] = len(site.get(*request).content)
            times[site, name].append((time.perf_counter() - began) * 1000)
    # The first round only warms caches, unless it is the only one.
    return {
        site: {
            name: Timing(statistics.median(times[site, name][1:] or times[site, name]), sizes[site, name])
            for name in requests
        }
        for site in sites
    }


def own_costs(site, cases):
    """In this process, so that the statements of Airflow's login and menus are not counted as the page's."""
    database = Database(site.engine, airflow_database().settings)
    return {case.name: _median_cost(site, functools.partial(_answer, database, case)) for case in cases}


def _answer(database, case):
    operation, in_path = route(case.path)
    raw_params = {name: value for name, value in [*case.parameters.items(), *in_path] if name != "format"}
    request = RequestContext(database, Viewer(lambda kind: EVERYTHING), datetime.now(timezone.utc))
    operation.answer(request, raw_params, for_browser=True)


def textbook_ms(site, sql):
    with site.server.metering(site.name) as cost, site.engine.connect() as connection:
        connection.exec_driver_sql(sql)
    return cost.sql_ms


def bare_ms(site, sql):
    """With the settings that the plugin reads with."""
    database = Database(site.engine, airflow_database().settings)

    def ask():
        with database.read() as reader:
            reader.connection.exec_driver_sql(sql)

    return _median_cost(site, ask).sql_ms


def _median_cost(site, work):
    """Of three, so that the first, which may also read the schema, does not count."""
    costs = []
    while len(costs) < 3 and sum(cost.sql_ms for cost in costs) < _ENOUGH_MS:
        with site.server.metering(site.name) as cost:
            work()
        costs.append(cost)
    return Cost(*(statistics.median_low(figures) for figures in zip(*map(astuple, costs))))
