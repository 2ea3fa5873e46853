"""Each situation, the pages that are asked about it, their right answers and their targets. Imports no Airflow."""

from dataclasses import dataclass, field

from tests.support.environment import AIRFLOW_VERSION

BACKLOG_DAGS, TASKS_A_DAG = 1_250, 20
# How many of the backlog's DAGs wait for each root cause.
DAGS_BY_ROOT = {"pool_full": 750, "dag_paused": 250, "retry_delay": 200, "queue_unserved": 50}
INDEXES = 5_000
GROUP_INDEXES, GROUP_RUNS = 1_024, 8
CHAIN = 5_000
USUAL_RUNS = 9
LAYERS, LAYER_WIDTH = 17, 300
DAG_ID = "large"


def backlog_dag(root, number):
    return f"{root}_{number:04}"


def run_name(number):
    return f"manual__{number:04}"


def task_name(number):
    return f"task_{number:04}"


@dataclass(frozen=True)
class Backlog:
    runs_a_dag: int
    # All of a DAG's tasks wait for the root cause themselves. Otherwise one does, and the rest follow it in a chain.
    all_heads: bool = False
    # Each DAG has its own task ids, and each row its own times.
    varied: bool = False
    free_slots: int = 0
    # Each DAG has this many successful runs of ten minutes, so every live run is late.
    earlier_runs: int = 0


@dataclass(frozen=True)
class Request:
    name: str
    # Below /diagnostics/.
    path: str
    parameters: dict = field(default_factory=dict)
    # For the overview, how many tasks wait for each root cause. For `why`, the root cause. For lineage, its tasks.
    # For timing, the kind and the task of the largest delay.
    expected: object = None
    most_times_the_list: float = None
    most_seconds: float = None
    most_megabytes: float = None
    most_kilobytes: float = None


@dataclass(frozen=True)
class Case:
    name: str
    requests: tuple
    backlog: Backlog = None
    # The case of half the size: this one may cost little more than twice as much.
    double_of: str = None
    # On Airflow 3, whether to time a trivial API request while two viewers load the first page.
    stalls: bool = False


def _backlog(runs_a_dag, variant="", double_of=None, **shape):
    backlog = Backlog(runs_a_dag, **shape)
    counts = {root: dags * runs_a_dag * TASKS_A_DAG for root, dags in DAGS_BY_ROOT.items()}
    # A retry is not stuck, so the overview leaves it out.
    del counts["retry_delay"]
    if backlog.free_slots:
        # The first in line is about to start, so neither it nor its chain is stuck.
        counts["waiting_turn"] = counts.pop("pool_full") - backlog.free_slots * TASKS_A_DAG
    # Airflow 3's list is one small JSON request, which is no measure for a page.
    times = {1: 2, 10: 6}.get(runs_a_dag) if AIRFLOW_VERSION < (3,) else None
    megabytes = 100 if runs_a_dag == 10 else None
    overview = Request("overview", "", expected=counts, most_times_the_list=times, most_megabytes=megabytes)
    whys = [_why_the_last_task(root) for root in ("pool_full", "retry_delay") if not variant]
    name = f"{BACKLOG_DAGS * runs_a_dag * TASKS_A_DAG // 1000}k{variant}"
    return Case(name, (overview, *whys), backlog, double_of, stalls=name == "250k")


def _why_the_last_task(root):
    subject = {"dag_id": backlog_dag(root, 0), "run_id": run_name(0), "task_id": task_name(TASKS_A_DAG - 1)}
    return Request(f"why: behind `{root}`", "why", subject, root)


def _mapped(name, waiting, task_id):
    run, quick = {"dag_id": DAG_ID, "run_id": run_name(0)}, {"most_seconds": 1, "most_megabytes": 100}
    requests = (
        Request("overview", "", expected={"pool_full": waiting}, **quick),
        Request("why: the run", "why", run, "pool_full", **quick),
        Request("why: the last task", "why", {**run, "task_id": task_id}, "pool_full", **quick),
    )
    return Case(name, requests)


def _long(name, path, expected, **parameters):
    title = {"why": "why: the last task", "run": "lineage", "timing": "timing"}[path]
    return Case(name, (Request(title, path, {"dag_id": DAG_ID, **parameters}, expected, most_kilobytes=500),))


_VARIANTS = {"-heads": {"all_heads": True}, "-varied": {"varied": True}, "-free-slot": {"free_slots": 1}}
_ALL = [
    _backlog(1),
    _backlog(10),
    _backlog(20, double_of="250k"),
    *(_backlog(runs, variant, **shape) for variant, shape in _VARIANTS.items() for runs in (1, 10)),
    _backlog(10, "-late", earlier_runs=USUAL_RUNS),
    _mapped("mapped", 2 * INDEXES, "second"),
    *([_mapped("mapped-group", 3 * GROUP_INDEXES * GROUP_RUNS, "group.last")] if AIRFLOW_VERSION >= (2, 5) else []),
    _long("task-chain", "why", "pool_full", run_id=run_name(0), task_id=task_name(CHAIN - 1)),
    _long("run-chain", "why", "pool_full", run_id=run_name(CHAIN - 1), task_id=task_name(0)),
    _long("late-chain", "timing", ("running", task_name(CHAIN // 2)), run_id=run_name(USUAL_RUNS)),
    _long("layers", "run", LAYERS * LAYER_WIDTH, run_id=run_name(0)),
]
CASES = {case.name: case for case in _ALL}
