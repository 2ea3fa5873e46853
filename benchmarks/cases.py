"""What is measured, and which targets it is held to."""

from dataclasses import dataclass, field

from airflow_meta_plugin.api.operations import OPERATIONS
from airflow_meta_plugin.checks.catalogue import CHECKS
from airflow_meta_plugin.queries.catalogue import QUERIES
from benchmarks.shape import BRANCHES, STEPS, TRAPPED_DAGS, dag_name, daily_run, live_run
from benchmarks.textbook import TEXTBOOK
from tests.support.environment import AIRFLOW_3

# On Airflow 3 a page is a script, and these are the requests that it makes for its table.
STOCK = {
    "task instance list": (
        "/taskinstance/list/",
        "/api/v2/dags/~/dagRuns/~/taskInstances?cursor=&limit=50&order_by=-id",
    ),
    "DAG list": ("/home", "/ui/dags?dag_runs_limit=14&limit=50&order_by=dag_display_name"),
    "run list": ("/dagrun/list/", "/api/v2/dags/~/dagRuns?cursor=&limit=50&order_by=-run_after"),
    "job list": ("/job/list/", "/api/v2/jobs?limit=50&order_by=-latest_heartbeat"),
    "event list": ("/log/list/", "/api/v2/eventLogs?limit=50&order_by=-when"),
    "XCom list": ("/xcom/list/", "/api/v2/dags/~/dagRuns/~/taskInstances/~/xcomEntries?limit=50"),
    "pool list": ("/pool/list/", "/api/v2/pools?limit=50"),
}
YARDSTICK = "task instance list"
_NEAREST = {
    "dag_status": "DAG list",
    "import_errors": "DAG list",
    "recent_runs": "run list",
    "job_heartbeats": "job list",
    "event_log": "event list",
    "largest_xcoms": "XCom list",
    "pools": "pool list",
}
_ON_LIVE_WORK = ("dag_status", "queued_tasks", "long_running_tasks", "pools", "job_heartbeats")
_FAR_FASTER_SQL = ("latest_tasks", "job_heartbeats", "event_log")
_HEAVY = ("largest_xcoms", "slower_tasks")


@dataclass(frozen=True)
class Case:
    name: str
    # Below /diagnostics/.
    path: str
    parameters: dict = field(default_factory=dict)
    nearest: str = YARDSTICK
    textbook: str = None
    # How many times faster it must be than the task instance list, and its SQL than the textbook's.
    times_faster: float = None
    sql_times_faster: float = None
    # Its cost may follow live work, but not history.
    flat: bool = False
    most_statements: int = None
    most_bytes: int = None


def stock_url(name):
    return STOCK[name][AIRFLOW_3]


def _query(name):
    return Case(
        name,
        f"queries/{name}",
        nearest=_NEAREST.get(name, YARDSTICK),
        textbook=TEXTBOOK.get(name),
        times_faster=1 if name in _HEAVY else 3,
        sql_times_faster=100 if name in _FAR_FASTER_SQL else None,
        flat=name in _ON_LIVE_WORK,
    )


_WAITING = {"dag_id": dag_name(100), "run_id": live_run(0)}
_FAILED = {"dag_id": dag_name(3), "run_id": daily_run(1)}
_MAPPED = {"dag_id": "mapped", "run_id": "manual__wide"}
_SENSOR = {"dag_id": "sensor", "run_id": "manual__patient", "task_id": "wait"}
_HOARDER = {"dag_id": dag_name(999), "run_id": daily_run(14)}
_QUICK_AND_FLAT = {"times_faster": 3, "flat": True}
_LARGE = {"times_faster": 1, "flat": True, "most_bytes": 300_000}

CASES = [
    Case("overview", "", nearest="DAG list", times_faster=1, flat=True, most_statements=40),
    Case("why: a waiting task", "why", {**_WAITING, "task_id": BRANCHES[0]}, **_QUICK_AND_FLAT),
    Case("why: the end of a chain", "why", {**_WAITING, "task_id": STEPS[-1]}, **_QUICK_AND_FLAT),
    Case("why: a failed task", "why", {**_FAILED, "task_id": STEPS[1]}, **_QUICK_AND_FLAT),
    Case("why: a run", "why", _WAITING, flat=True),
    Case("why: a DAG", "why", {"dag_id": dag_name(100)}, flat=True),
    Case("why: 10,000 indexes", "why", {**_MAPPED, "task_id": "each"}, **_LARGE),
    Case("why: 20,000 pokes", "why", _SENSOR, **_LARGE),
    Case("lineage: a failed run", "run", _FAILED, **_QUICK_AND_FLAT),
    Case("lineage: a live run", "run", _WAITING, **_QUICK_AND_FLAT),
    Case("lineage: a backfill", "run", {"dag_id": TRAPPED_DAGS[2], "run_id": "backfill__2020"}, **_QUICK_AND_FLAT),
    Case("lineage: run of 10,000 indexes", "run", _MAPPED, **_LARGE),
    Case("lineage: task of 10,000 indexes", "run", {**_MAPPED, "task_id": "each"}, **_LARGE),
    Case("lineage: 20,000 pokes", "run", _SENSOR, **_LARGE),
    Case("lineage: the huge XCom", "run", _HOARDER),
    Case("lineage: pick a run", "run", nearest="run list"),
    Case("guide: all tables", "tables", **_QUICK_AND_FLAT),
    Case("guide: task_instance", "tables/task_instance", **_QUICK_AND_FLAT),
    Case("guide: diagram", "schema", **_QUICK_AND_FLAT),
    Case("guide: triage", "triage", **_QUICK_AND_FLAT),
    Case("search", "search", {"q": "live"}),
    Case("list of queries", "queries"),
    *map(_query, QUERIES),
    Case("run_tasks: one run", "queries/run_tasks", _WAITING, **_QUICK_AND_FLAT),
    Case("sensor_reschedules: one run", "queries/sensor_reschedules", _FAILED, **_QUICK_AND_FLAT),
    Case("largest_xcoms: the huge XCom", "queries/largest_xcoms", _HOARDER),
    Case("CSV of 1,000 events", "queries/event_log", {"limit": "1000", "format": "csv"}, "event list"),
    Case("checks", "checks"),
    *(Case(f"check {name}", f"checks/{name}") for name in CHECKS),
    Case("report", "report"),
]


def pages_left_out():
    measured = {case.path if "/" not in case.path else case.path.partition("/")[0] + "/<name>" for case in CASES}
    return sorted({page.path for page in OPERATIONS} - measured)
