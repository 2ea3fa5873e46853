"""Random DAGs, and runs of them in random states. Each run is one case."""

import json
from datetime import timedelta

from airflow.utils.trigger_rule import TriggerRule

from tests.diagnose.scenes import DAY_1, ago
from tests.support.airflow_api import DAG, BashOperator, BranchPythonOperator, task, task_group
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION

RUNS_PER_DAG = 10
RULES = sorted({rule.value for rule in TriggerRule} - {"all_done_setup_success", "dummy", "none_failed_or_skipped"})
HAS_SETUPS = AIRFLOW_VERSION >= (2, 7)
STATES = [
    *[None] * 7,
    *["success"] * 6,
    *["scheduled"] * 4,
    *["failed", "skipped", "upstream_failed", "up_for_retry"] * 2,
    *["running", "queued", "deferred", "removed"],
]
WIDTH = 2


@task
def items():
    return list(range(WIDTH))


def task_arguments(random, pools, *, mapped):
    def sometimes(chance, *values):
        return random.choice(values) if random.random() < chance else None

    # Airflow 2.3's own checks crash on a mapped task that backs off or depends on its past.
    safe = not mapped or AIRFLOW_VERSION >= (2, 4)
    arguments = {
        "trigger_rule": sometimes(0.7, *(rule for rule in RULES if not (mapped and rule == "always"))),
        "pool": sometimes(0.6, *pools),
        "pool_slots": sometimes(0.3, 2, 3),
        "depends_on_past": sometimes(0.2, True) if safe else None,
        "wait_for_downstream": sometimes(0.1, True) if safe else None,
        "ignore_first_depends_on_past": sometimes(0.5, True, False),
        "max_active_tis_per_dag": sometimes(0.2, 1, 2),
        "max_active_tis_per_dagrun": sometimes(0.2, 1) if AIRFLOW_VERSION >= (2, 6) else None,
        "retry_delay": sometimes(0.7, timedelta(minutes=20), timedelta(hours=3)),
        "retry_exponential_backoff": sometimes(0.5, True) if safe else None,
        "max_retry_delay": sometimes(0.2, timedelta(minutes=50)),
        "start_date": None if mapped else sometimes(0.1, DAY_1 + timedelta(days=3)),
    }
    return {name: value for name, value in arguments.items() if value is not None}


def random_dag(random, dag_id, pools):
    options = {"catchup": random.random() < 0.5, "max_active_tasks": random.choice([1, 2, 4, 16, 16])}
    with DAG(dag_id, schedule="@daily", max_active_runs=random.choice([2, 7, 16]), **options) as dag:
        source = items()
        made = [source.operator]
        for number in range(random.randint(3, 5)):
            name, kind = f"t{number}", random.choice(["plain"] * 5 + ["mapped", "branch", "group"])
            if kind == "mapped":
                arguments = task_arguments(random, pools, mapped=True)
                new = [BashOperator.partial(task_id=name, **arguments).expand(bash_command=source)]
            elif kind == "group" and AIRFLOW_VERSION >= (2, 5):
                new = mapped_group(random, name, source, pools)
            elif kind == "branch":
                new = [BranchPythonOperator(task_id=f"branch{number}", python_callable=print)]
            else:
                new = [BashOperator(task_id=name, bash_command="true", **task_arguments(random, pools, mapped=False))]
            for upstream in random.sample(made, min(len(made), random.choice([0, 1, 1, 2, 2, 3]))):
                upstream >> new[0]
            made += new
        if HAS_SETUPS and random.random() < 0.4:
            add_setup(random, made)
    return dag


def mapped_group(random, name, source, pools):
    inside = []

    @task_group(group_id=name)
    def group(item):
        for letter in "ab":
            inside.append(
                BashOperator(task_id=letter, bash_command="true", **task_arguments(random, pools, mapped=True))
            )
        inside[0] >> inside[1]

    group.expand(item=source)
    return inside


def add_setup(random, made):
    """Airflow allows only `all_success` directly after a setup."""
    setup, after = (BashOperator(task_id=name, bash_command="true") for name in ("setup", "after_setup"))
    setup.as_setup() >> after >> random.choice(made)
    if random.random() < 0.7:
        teardown = BashOperator(task_id="teardown", bash_command="true").as_teardown(setups=setup)
        random.choice(made) >> teardown


def expands(operator):
    in_group = getattr(operator, "get_closest_mapped_task_group", lambda: None)()
    return in_group is not None or "Mapped" in type(operator).__name__


def stage_runs(scene, random, dag, priorities):
    """Copies one real run, so that a case costs a few rows rather than a call to the scheduler."""
    scene.dag(dag, paused=random.random() < 0.05)
    run = scene.run(dag.dag_id, "template", logical_date=DAY_1 + timedelta(days=100))
    templates = scene.rows("task_instance", dag_id=dag.dag_id)
    scene.delete("task_instance", dag_id=dag.dag_id)
    scene.delete("dag_run", dag_id=dag.dag_id)
    scene.copies("dag_run", run, [random_run(random, day) for day in range(RUNS_PER_DAG)])
    tasks, lengths, choices = [], [], []
    for each in scene.rows("dag_run", dag_id=dag.dag_id):
        key = {"dag_id": dag.dag_id, "run_id": each.run_id}
        expanded = random.random() < 0.6
        if expanded:
            lengths.append({**key, "task_id": "items", "map_index": -1, "length": WIDTH, "keys": None})
        for template in templates:
            operator = dag.get_task(template.task_id)
            indexes = range(WIDTH) if expanded and expands(operator) else [-1]
            has_rows = template.task_id == "items" or random.random() > 0.03
            for index in indexes if has_rows else ():
                row = {**template, **key, "map_index": index, **random_state(random, priorities)}
                tasks.append({**row, "state": "success"} if expanded and template.task_id == "items" else row)
                # Airflow 2.3 reads a branch's choice only on the worker.
                if template.task_id.startswith("branch") and row["state"] == "success" and AIRFLOW_VERSION >= (2, 4):
                    choices.append({**key, "dag_run_id": each.id, **random_choice(random, operator)})
    scene.copies(
        "task_instance", templates[0], [{name: value for name, value in row.items() if name != "id"} for row in tasks]
    )
    for table, rows in (("task_map", lengths), ("xcom", choices)):
        if rows:
            scene.insert_many(table, rows)


def random_run(random, day):
    date = DAY_1 + timedelta(days=day)
    return {
        "run_id": f"r{day}",
        "state": random.choice(["running"] * 8 + ["queued"]),
        "run_type": random.choice(["scheduled", "scheduled", "manual"]),
        "logical_date": date,
        "start_date": ago(minutes=10),
        **({"run_after": date} if AIRFLOW_3 else {}),
    }


def random_state(random, priorities):
    state = random.choice(STATES)
    row = {"state": state, "try_number": 0, "end_date": None, "priority_weight": next(priorities)}
    if state == "up_for_retry":
        row.update(try_number=random.randint(1, 3), end_date=ago(minutes=random.choice([30, 100, 400])))
    times = ["updated_at"] * (AIRFLOW_VERSION >= (2, 5)) + ["scheduled_dttm"] * AIRFLOW_3
    return {**row, **dict.fromkeys(times, ago(minutes=10))}


def random_choice(random, branch):
    children = sorted(branch.downstream_task_ids)
    value = {random.choice(["followed", "skipped"]): random.sample(children, random.randint(0, len(children)))}
    stored = value if AIRFLOW_3 else json.dumps(value).encode()
    return {
        "task_id": branch.task_id,
        "map_index": -1,
        "key": "skipmixin_key",
        "value": stored,
        "timestamp": ago(minutes=9),
    }
