"""The DAGs, and what is asked about them."""

from typing import NamedTuple

DAYS = 14
# The large database has this many times the small DAGs, tasks and map indexes of the small one, and runs a day.
SMALL_SCALE, LARGE_SCALE = 1, 20
SMALL_DAGS, WIDE_TASKS, INDEXES, FREQUENT_RUNS_A_DAY = 250, 100, 100, 72
FREQUENT_DAGS, WIDE_DAGS, HEAVY_RUNS_A_DAY = 10, 2, 4
LIVE_RUN = "manual__live"


def run_name(days_ago, number=0):
    return f"scheduled__day_{days_ago:02}_{number:04}"


class Request(NamedTuple):
    # Below /diagnostics/.
    path: str
    parameters: dict
    # None where the page has no command.
    command: str = None

    @property
    def name(self):
        return self.command or self.path


def _about(path, *ids):
    return Request(path, dict(zip(("dag_id", "run_id", "task_id"), ids)), " ".join([path, *ids]))


REQUESTS = [
    Request("", {}, "status"),
    *(_about(path, dag_id) for path in ("why", "timing", "failures") for dag_id in ("frequent_0", "wide_0", "mapped")),
    *(
        _about(path, dag_id, run_id)
        for path in ("why", "timing", "run")
        for dag_id, run_id in (("frequent_0", run_name(1)), ("wide_0", LIVE_RUN), ("mapped", run_name(0)))
    ),
    Request("why", {"dag_id": "frequent_0", "date": "yesterday"}, "why frequent_0 --date yesterday"),
    _about("failures"),
    _about("run"),
    Request("checks", {}, "check"),
    Request("checks/late_runs", {}, "check late_runs"),
    _about("report"),
    Request("queries", {}, "query"),
    *(
        Request(f"queries/{name}", {}, f"query {name}")
        for name in ("dag_status", "recent_runs", "latest_tasks", "failed_tasks", "failure_ranking", "slower_tasks")
    ),
    _about("tables"),
    Request("tables/task_instance", {}, "tables task_instance"),
    _about("triage"),
    Request("schema", {}),
    Request("search", {"q": "task_0007"}),
]
