"""A random backlog: many runs that look alike, some of which differ in one thing that a rule reads."""

from datetime import timedelta

from tests.diagnose import random_cases
from tests.diagnose.scenes import DAY_1, ago, ahead, bash, sensor_source
from tests.support.airflow_api import DAG, BranchPythonOperator, ExternalTaskSensor
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION
from tests.support.stage import utcnow

RUNS_PER_DAG = 8
POOLS = {"small": 3, "closed": 0, "roomy": 500}
HEAD_STATES = [None, "scheduled", "scheduled", "queued", "running", "up_for_retry", "success", "failed", "deferred"]
SENSOR_STATES = ["up_for_reschedule"] * 3 + ["running", "queued", "scheduled", None]
TIMES = ["updated_at"] * (AIRFLOW_VERSION >= (2, 5)) + ["scheduled_dttm"] * AIRFLOW_3


def random_design(random, targets):
    """A function that builds DAGs of one structure."""
    pool = random.choice([*POOLS, "small", "absent"])
    target = random.choice([None, *targets])
    has_branch, rule = random.random() < 0.4, random.choice(["all_success"] * 3 + ["one_success", "all_done"])
    unusual = random.choice([{}] * 5 + [{"depends_on_past": True}, {"max_active_tis_per_dag": 2}])
    same_tails = random.random() < 0.5
    retry = {"retry_delay": timedelta(minutes=30), "retry_exponential_backoff": random.random() < 0.3}

    def build(dag_id):
        with DAG(dag_id, max_active_runs=100, max_active_tasks=random.choice([2, 100, 100, 100])) as dag:
            heads = [bash("head", pool=pool, **retry, **unusual), bash("side", pool="roomy", **retry)]
            if target:
                heads.append(ExternalTaskSensor(task_id="sensor", external_dag_id=target, external_task_id="head"))
            if has_branch:
                heads.append(BranchPythonOperator(task_id="branch", python_callable=print))
            last = heads >> bash("join", trigger_rule=rule)
            # Half of the pairs differ in their tails.
            for step in range(2 if same_tails else random.randint(0, 3)):
                last = last >> bash(f"{'' if same_tails else dag_id}_step{step}")
        return dag

    return build


def random_states(random):
    states = {"head": random.choice(HEAD_STATES), "side": random.choice(["success"] * 18 + HEAD_STATES)}
    return {**states, "sensor": random.choice(SENSOR_STATES), "branch": "success"}


def usually(random, usual, *others):
    return random.choice(others) if random.random() < 0.04 else usual


def columns_for(random, state, now):
    def ago(**length):
        return now - timedelta(**length)

    started = state not in (None, "scheduled", "queued")
    times = dict.fromkeys(TIMES, usually(random, ago(minutes=20), ago(minutes=1)))
    start = usually(random, ago(minutes=15), ago(hours=9)) if started else usually(random, None, ago(hours=1))
    ended = state in ("success", "failed", "up_for_retry")
    return {
        **times,
        "state": state,
        "try_number": int(started),
        "queue": usually(random, "default", "gpu"),
        "queued_dttm": usually(random, ago(hours=1), ago(minutes=1), ago(minutes=7)) if state == "queued" else None,
        "start_date": start,
        "end_date": usually(random, ago(minutes=10), ago(minutes=1), ago(minutes=32), ago(hours=5)) if ended else None,
    }


def stage_dag(scene, random, dag, patterns, paused=0.15):
    # By the DAG's number: no offset, one in the source, and one that only logs could tell.
    sources = [sensor_source("sensor"), sensor_source("sensor", execution_delta=timedelta(days=1)), "import helper"]
    scene.dag(dag, paused=random.random() < paused, source=sources[int(dag.dag_id[-1]) % len(sources)])
    run = scene.run(dag.dag_id, "template", logical_date=DAY_1 + timedelta(days=100))
    templates = scene.rows("task_instance", dag_id=dag.dag_id)
    scene.delete("task_instance", dag_id=dag.dag_id)
    scene.delete("dag_run", dag_id=dag.dag_id)
    days = random.sample(range(RUNS_PER_DAG + 2), RUNS_PER_DAG)
    starts = (usually(random, ago(minutes=30), ago(minutes=1)) for _ in days)
    scene.copies("dag_run", run, [{**random_cases.random_run(random, day), "start_date": next(starts)} for day in days])
    tasks, choices, now = [], [], utcnow()
    for each in scene.rows("dag_run", dag_id=dag.dag_id):
        states, key = random.choice(patterns), {"dag_id": dag.dag_id, "run_id": each.run_id}
        tasks += [{**row, **key, **columns_for(random, states.get(row.task_id), now)} for row in templates]
        if "branch" in dag.task_ids and random.random() < 0.2:
            choices.append({**key, "dag_run_id": each.id, **random_cases.random_choice(random, dag.get_task("branch"))})
    scene.copies("task_instance", templates[0], [{name: row[name] for name in row if name != "id"} for row in tasks])
    if choices:
        scene.insert_many("xcom", choices)
    for task in tasks:
        if task["state"] == "up_for_reschedule":
            next_poke = usually(random, ahead(minutes=5), ago(hours=1))
            scene.reschedule(task["dag_id"], task["run_id"], "sensor", until=next_poke)


def stage_backlog(scene, random):
    for name, slots in POOLS.items():
        scene.pool(name, slots)
    dag_ids = [f"d{number}" for number in range(6)]
    for pair in zip(dag_ids[::2], dag_ids[1::2]):
        build, patterns = random_design(random, [*dag_ids, "nowhere"]), [random_states(random) for _ in range(2)]
        for dag_id in pair:
            stage_dag(scene, random, build(dag_id), patterns)
    if random.random() < 0.15:
        scene.kill("SchedulerJob")
    return dag_ids


def stage_unlike_dags(scene, random):
    """Each DAG has a structure of its own, but their runs are stuck in only a few ways."""
    for name, slots in POOLS.items():
        scene.pool(name, slots)
    scene.simple("watched", tasks=["head"], run=None)
    scene.update("dag", {"dag_id": "watched"}, is_paused=True)
    ways = [
        ("scheduled", random.choice(["closed", "small", "absent"])),
        (random.choice(["queued", "running", "up_for_retry"]), "small"),
        ("up_for_reschedule", "roomy"),
    ]
    dag_ids = [f"d{number}" for number in range(12)]
    for dag_id in dag_ids:
        state, pool = random.choice(ways)
        with DAG(dag_id, max_active_runs=100, max_active_tasks=100) as dag:
            if state == "up_for_reschedule":
                head = ExternalTaskSensor(task_id="sensor", external_dag_id="watched", external_task_id="head")
            else:
                head = bash(f"{dag_id}_head", pool=pool)
            made = [bash("first") >> head]
            for number in range(random.randint(1, 4)):
                rule = random.choice(["all_success"] * 12 + random_cases.RULES)
                step = bash(f"{dag_id}_{number}", trigger_rule=rule, depends_on_past=random.random() < 0.05)
                # One that follows only the finished task is ready to run.
                upstream = [dag.get_task("first")] if random.random() < 0.1 else random.sample(made, min(len(made), 2))
                made.append(upstream >> step)
        stage_dag(scene, random, dag, [{"first": "success", head.task_id: state}], paused=0.05)
    if random.random() < 0.15:
        scene.kill("SchedulerJob")
    return dag_ids
