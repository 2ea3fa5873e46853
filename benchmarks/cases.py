"""What is measured, and which targets it is held to."""

import os
from dataclasses import dataclass, field

from airflow_meta_plugin.api.operations import OPERATIONS
from airflow_meta_plugin.checks.catalogue import CHECKS
from airflow_meta_plugin.queries.catalogue import QUERIES
from benchmarks.shape import BRANCHES, STEPS, TRAPPED_DAGS, dag_name, daily_run, live_run
from benchmarks.sites import TASK_LIST
from tests.support.environment import AIRFLOW_3

YARDSTICK, EMPTY_PAGE = "Airflow's task instance list", "list of queries"
STOCK = {
    YARDSTICK: TASK_LIST,
    "Airflow's DAG list": "/ui/dags?dag_runs_limit=14&limit=50&order_by=dag_display_name" if AIRFLOW_3 else "/home",
}
_ON_LIVE_WORK = ("dag_status", "queued_tasks", "long_running_tasks", "pools", "job_heartbeats")
_HEAVY = ("largest_xcoms", "slower_tasks")
_ON_MYSQL = os.environ["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].startswith("mysql")
# The starts of the names of pages that Airflow's list is no measure for, since it reads far less than they must.
_HELD_TO_THEIR_READ = (
    "slower_tasks",
    *("latest_tasks",) * (AIRFLOW_3 or _ON_MYSQL),
    *("overview", "why", "timing", "lineage", "guide: all") * AIRFLOW_3,
    *("recent_runs", "failed_tasks", "failure_ranking", "sensor_reschedules") * AIRFLOW_3,
)


@dataclass(frozen=True)
class Case:
    name: str
    # Below /diagnostics/.
    path: str
    parameters: dict = field(default_factory=dict)
    # How many times faster than the task instance list it must stay.
    times_faster: float = None
    # Its cost may follow live work, but not history.
    flat: bool = False
    most_statements: int = None
    most_bytes: int = None

    @property
    def is_held_to_its_read(self):
        return not self.times_faster or self.name.startswith(_HELD_TO_THEIR_READ)


def _query(name):
    return Case(name, f"queries/{name}", times_faster=1 if name in _HEAVY else 3, flat=name in _ON_LIVE_WORK)


_WAITING = {"dag_id": dag_name(100), "run_id": live_run(0)}
_FAILED = {"dag_id": dag_name(3), "run_id": daily_run(1)}
_SUCCEEDED = {"dag_id": dag_name(100), "run_id": daily_run(1)}
_MAPPED = {"dag_id": "mapped", "run_id": "manual__wide"}
_SENSOR = {"dag_id": "sensor", "run_id": "manual__patient", "task_id": "wait"}
_HOARDER = {"dag_id": dag_name(999), "run_id": daily_run(14)}
_QUICK_AND_FLAT = {"times_faster": 3, "flat": True}
_TWICE_AS_FAST = {"times_faster": 2, "flat": True}
_LARGE = {"times_faster": 1, "flat": True, "most_bytes": 300_000}

CASES = [
    Case("overview", "", times_faster=1, flat=True, most_statements=40),
    Case("why: a waiting task", "why", {**_WAITING, "task_id": BRANCHES[0]}, **_QUICK_AND_FLAT),
    Case("why: the end of a chain", "why", {**_WAITING, "task_id": STEPS[-1]}, **_QUICK_AND_FLAT),
    Case("why: a failed task", "why", {**_FAILED, "task_id": STEPS[1]}, **_QUICK_AND_FLAT),
    Case("why: a run", "why", _WAITING, flat=True),
    Case("why: a DAG", "why", {"dag_id": dag_name(100)}, flat=True),
    Case("why: a date with a run", "why", {"dag_id": dag_name(4), "date": "5 days ago"}, **_TWICE_AS_FAST),
    Case("why: a date with none", "why", {"dag_id": dag_name(4), "date": "2021-06-01"}, **_TWICE_AS_FAST),
    Case("why: minutely, paused for a year", "why", {"dag_id": "minutely"}, **_TWICE_AS_FAST),
    Case("why: a date of that year", "why", {"dag_id": "minutely", "date": "90 days ago"}, **_TWICE_AS_FAST),
    Case("why: 10,000 indexes", "why", {**_MAPPED, "task_id": "each"}, **_LARGE),
    Case("why: 20,000 pokes", "why", _SENSOR, **_LARGE),
    Case("failures", "failures"),
    Case("timing: a run", "timing", _SUCCEEDED, times_faster=2, flat=True),
    Case("timing: a live run behind a pool", "timing", _WAITING, times_faster=2, flat=True),
    Case("timing: a DAG", "timing", {"dag_id": dag_name(100)}),
    Case("lineage: a failed run", "run", _FAILED, **_QUICK_AND_FLAT),
    Case("lineage: a live run", "run", _WAITING, **_QUICK_AND_FLAT),
    Case("lineage: a backfill", "run", {"dag_id": TRAPPED_DAGS[2], "run_id": "backfill__2020"}, **_QUICK_AND_FLAT),
    Case("lineage: run of 10,000 indexes", "run", _MAPPED, **_LARGE),
    Case("lineage: task of 10,000 indexes", "run", {**_MAPPED, "task_id": "each"}, **_LARGE),
    Case("lineage: 20,000 pokes", "run", _SENSOR, **_LARGE),
    Case("lineage: the huge XCom", "run", _HOARDER),
    Case("lineage: pick a run", "run"),
    Case("guide: all tables", "tables", **_QUICK_AND_FLAT),
    Case("guide: task_instance", "tables/task_instance", **_QUICK_AND_FLAT),
    Case("guide: diagram", "schema", **_QUICK_AND_FLAT),
    Case("guide: triage", "triage", **_QUICK_AND_FLAT),
    Case("search", "search", {"q": "live"}),
    Case(EMPTY_PAGE, "queries"),
    *map(_query, QUERIES),
    Case("run_tasks: one run", "queries/run_tasks", _WAITING, **_QUICK_AND_FLAT),
    Case("sensor_reschedules: one run", "queries/sensor_reschedules", _FAILED, **_QUICK_AND_FLAT),
    Case("largest_xcoms: the huge XCom", "queries/largest_xcoms", _HOARDER),
    Case("CSV of 1,000 events", "queries/event_log", {"limit": "1000", "format": "csv"}),
    Case("checks", "checks"),
    *(Case(f"check {name}", f"checks/{name}") for name in CHECKS),
    Case("report", "report"),
]


def pages_left_out():
    measured = {case.path if "/" not in case.path else case.path.partition("/")[0] + "/<name>" for case in CASES}
    return sorted({page.path for page in OPERATIONS} - measured)
