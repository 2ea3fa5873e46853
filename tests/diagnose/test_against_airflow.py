"""Random DAGs, states, pools and limits: our verdicts must be those of Airflow's own scheduler."""

from collections import Counter
from random import Random

import pytest

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Viewer
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.diagnosis import diagnosing
from tests.diagnose import airflow_verdicts
from tests.diagnose.random_cases import RUNS_PER_DAG, random_dag, stage_runs
from tests.diagnose.scenes import Scene
from tests.support.stage import utcnow

DAGS_PER_ROUND = 4
CASES_PER_ROUND = DAGS_PER_ROUND * RUNS_PER_DAG
BATCH_SIZES = (1000, 4, 1)
STATE_BY_CODE = {
    "upstream_failed": "upstream_failed",
    "upstream_skipped": "skipped",
    "skipped_by_branch": "skipped",
    "task_removed": "removed",
}
CODES_BY_DEPENDENCY = {
    "Trigger Rule": {"upstream_pending"},
    "Mapped dependencies have succeeded": {"upstream_pending"},
    "Previous Dagrun State": {"depends_on_past", "wait_for_downstream"},
    "Not In Retry Period": {"retry_delay"},
}


def stage_round(scene, random):
    pools = ["small", "large", "unlimited", "closed", "absent"]
    for name, slots in zip(pools, (random.randint(1, 6), random.randint(6, 20), -1, 0)):
        scene.pool(name, slots, include_deferred=random.random() < 0.5)
    # The scheduler leaves the order of equal priorities to the database.
    priorities = iter(random.sample(range(5000), 5000))
    dags = [random_dag(random, f"d{number}", ["small", "large", "large", *pools]) for number in range(DAGS_PER_ROUND)]
    for dag in dags:
        stage_runs(scene, random, dag, priorities)
    return [dag.dag_id for dag in dags]


def our_verdicts(database, subjects):
    with diagnosing(RequestContext(database, Viewer.unrestricted(), utcnow())) as diagnosis:
        diagnosis.judge(subjects)
    chains = diagnosis.chains
    for subject in subjects:
        assert chains.ending(subject).root.code == chains.chain(subject)[-1].cause.code
    return [chains.reasons(subject) for subject in subjects]


def compare_dependencies(scene, database, dag_ids, seen):
    theirs = {
        key: each for dag_id in dag_ids for key, each in airflow_verdicts.dependency_checks(scene, dag_id).items()
    }
    for (key, expected), causes in zip(theirs.items(), our_verdicts(database, [Ref.task(*key) for key in theirs])):
        found = {cause.code for cause in causes}
        seen.update(found)
        becomes = {STATE_BY_CODE[code] for code in found if code in STATE_BY_CODE}
        assert becomes == expected.becomes, (key, found, expected)
        if not becomes:
            wanted = {frozenset(CODES_BY_DEPENDENCY[name]) for name in expected.failed}
            closed = {frozenset(each) for each in CODES_BY_DEPENDENCY.values() if each & found}
            assert closed == wanted, (key, found, expected)
        for cause in causes:
            assert cause.code != "retry_delay" or cause.until == expected.next_try, key


def compare_queueing(scene, database, monkeypatch, seen):
    scheduled = [airflow_verdicts.key_of(task) for task in scene.rows("task_instance", state="scheduled")]
    for size in BATCH_SIZES:
        monkeypatch.setenv("AIRFLOW__SCHEDULER__MAX_TIS_PER_QUERY", str(size))
        verdicts = dict(zip(scheduled, our_verdicts(database, [Ref.task(*key) for key in scheduled])))
        seen.update(cause.code for causes in verdicts.values() for cause in causes)
        free = {
            key
            for key, causes in verdicts.items()
            if [(each.code, each.subject.kind) for each in causes] == [("unexplained", "task")]
        }
        assert free == airflow_verdicts.tasks_queued(size), f"in batches of {size}"


def compare_starting(scene, database):
    queued = [(run.dag_id, run.run_id) for run in scene.rows("dag_run", state="queued")]
    verdicts = our_verdicts(database, [Ref.run(*key) for key in queued])
    free = {key for key, causes in zip(queued, verdicts) if causes[0].code in ("unexplained", "waiting_turn")}
    assert free == airflow_verdicts.runs_startable()


def compare(stage, ask, database, monkeypatch, seeds):
    monkeypatch.setenv("AIRFLOW__CORE__PARALLELISM", "100000")
    seen = Counter()
    for seed in seeds:
        print(f"seed {seed}")
        stage.reset()
        scene = Scene(stage, ask)
        dag_ids = stage_round(scene, Random(seed))
        compare_dependencies(scene, database, dag_ids, seen)
        compare_queueing(scene, database, monkeypatch, seen)
        compare_starting(scene, database)
    return set(seen)


def test_80_random_cases_agree_with_airflow(stage, ask, database, monkeypatch):
    seen = compare(stage, ask, database, monkeypatch, [0, 1])
    assert seen >= {"upstream_pending", "upstream_failed", "upstream_skipped", "unexplained", "depends_on_past"}
    assert seen & {"pool_full", "max_active_tasks", "max_active_tis_per_dag"}
    assert ask("")["groups"]


@pytest.mark.slow
def test_2000_random_cases_agree_with_airflow(stage, ask, database, monkeypatch):
    seen = compare(stage, ask, database, monkeypatch, range(2, 2 + 2000 // CASES_PER_ROUND))
    limits = {
        "pool_full",
        "pool_missing",
        "pool_closed",
        "pool_too_small",
        "max_active_tasks",
        "max_active_tis_per_dag",
        "starved",
    }
    assert seen >= {"depends_on_past", "wait_for_downstream", "retry_delay", "waiting_turn", "dag_paused", *limits}
