from datetime import timedelta

import pytest

from tests.diagnose.scenes import ago, ahead, codes, names
from tests.support.airflow_api import Asset
from tests.support.environment import AIRFLOW_3
from tests.support.faults import recorded_statements


def test_normal_waiting_is_no_alarm(scene):
    scene.simple(tasks=("done", "busy", "next"), chain=True)
    scene.set("success", "done")
    scene.set("running", "busy")
    scene.simple("waits", tasks=("retry", "deferred", "new", "handed_on"))
    for task_id, state in (("retry", "up_for_retry"), ("deferred", "deferred"), ("handed_on", "queued")):
        scene.set(state, task_id, dag_id="waits")
    scene.simple("paused", run=None, dag={"schedule": "@daily"})
    scene.update("dag", {"dag_id": "paused"}, is_paused=True)
    scene.simple("failed_long_ago", tasks="tu")
    scene.set("failed", dag_id="failed_long_ago", end_date=ago(days=2))
    scene.set("scheduled", "u", dag_id="failed_long_ago")
    scene.update("dag_run", {"dag_id": "failed_long_ago"}, state="failed")
    scene.simple("later", run=None, dag={"schedule": "@daily", "start_date": ahead(days=2)})
    scene.simple("gone", run=None)
    scene.deactivate("gone")
    status = scene.ask("")
    assert (status["groups"], status["healthy"], status["headline"]) == ([], True, "Nothing is stuck.")
    assert "Nothing is stuck." in scene.ask.command("status").out


def test_tasks_behind_one_pool_are_one_line_with_the_longest_wait_and_the_culprits(scene):
    scene.pool("p", 1)
    scene.simple("holder", pool="p")
    scene.set("running", dag_id="holder")
    for dag_id, minutes in (("a", 10), ("b", 90)):
        scene.simple(dag_id, tasks="tu", chain=True, pool="p")
        scene.scheduled_since(ago(minutes=minutes), dag_id=dag_id)
    (group,) = scene.ask("")["groups"]
    assert (group["root"]["code"], group["outlook"], group["count"]) == ("pool_full", "clears_itself", 4)
    assert [ref["dag_id"] for ref in group["affected"]] == ["b", "b", "a", "a"]
    assert [ref["dag_id"] for ref in group["root"]["culprits"]] == ["holder"]
    assert timedelta(seconds=group["longest_wait"]) // timedelta(minutes=10) == 9
    assert "Holds up 4 tasks" in scene.ask.html("")


def test_a_dead_scheduler_is_one_line(scene):
    scene.pool("p", 1)
    scene.simple(tasks="abcde", pool="p")
    for task_id, state in zip("abcd", ("running", "scheduled", "up_for_retry", "deferred")):
        scene.set(state, task_id)
    scene.run("d", "second", state="queued")
    scene.simple("due", run=None, dag={"schedule": "@daily"})
    scene.kill("SchedulerJob")
    assert scene.groups() == [("scheduler_down", 6)]


def test_a_dead_scheduler_shows_before_anything_waits_and_a_dead_triggerer_does_not(scene):
    scene.kill("TriggererJob")
    assert scene.groups() == []
    scene.kill("SchedulerJob")
    assert scene.groups() == [("scheduler_down", 0)]


def test_the_worst_comes_first_and_groups_are_paged(scene):
    scene.pool("full", 1)
    scene.simple("many", tasks="abcd", pool="full")
    for task_id in "abcd":
        scene.set("running" if task_id == "a" else "scheduled", task_id, dag_id="many")
    scene.simple("one", pool="absent")
    scene.set("scheduled", dag_id="one")
    assert scene.groups() == [("pool_missing", 1), ("pool_full", 3)]
    assert scene.ask("", limit=1)["truncated"] is True
    assert scene.groups(limit=1, offset=1) == [("pool_full", 3)]


def test_a_circle_is_one_line_from_wherever_it_is_entered(scene):
    scene.sensor("other", target="d")
    scene.sensor()
    scene.sensor("outside", target="d")
    assert scene.groups() == [("deadlock", 3)]


def test_dags_of_one_broken_file_are_one_line_without_the_traceback(scene):
    for dag_id in ("a", "b"):
        scene.simple(dag_id, run=None)
        scene.deactivate(
            dag_id, fileloc=scene.row("dag", dag_id="a").fileloc, **({"relative_fileloc": "a.py"} if AIRFLOW_3 else {})
        )
    scene.import_error("a.py", "MARKER")
    assert scene.groups() == [("import_error", 2)]
    assert "MARKER" not in str(scene.ask("")["groups"])


def test_a_lost_task_shows_even_in_an_ended_run(scene):
    scene.simple()
    scene.heartbeat(ago(hours=1))
    scene.update("dag_run", {}, state="failed")
    assert scene.groups() == [("heartbeat_lost", 1)]


@pytest.mark.airflow(min="2.4")
def test_a_dag_waiting_for_assets_shows_once_an_update_is_stranded(scene):
    scene.simple("producer", run=None, outlets=[Asset("b")])
    scene.update("dag", {"dag_id": "producer"}, is_paused=True)
    scene.simple(run=None, dag={"schedule": [Asset("a"), Asset("b")]})
    assert scene.groups() == []
    scene.queue_update("a")
    assert scene.groups() == [("dag_paused", 1)]


def test_overdue_dags_are_found_whether_or_not_a_scheduler_lives(scene):
    for dag_id, due in (("late", ago(hours=1)), ("just_due", ago(seconds=5))):
        scene.simple(dag_id, run=None, dag={"schedule": "@daily"})
        scene.update("dag", {"dag_id": dag_id}, next_dagrun_create_after=due)
    assert scene.groups() == [("overdue", 1)]
    scene.kill("SchedulerJob")
    (check,) = scene.ask("checks/overdue_dags")["checks"]
    assert names(finding["subject"] for finding in check["findings"]) == ["late"]


def add_dags_like_d(scene, dag_ids, with_run):
    """Copies of DAG `d`; the first `with_run` get a copy of its run too."""
    ids = [{"dag_id": dag_id} for dag_id in dag_ids]
    scene.copies("dag", scene.row("dag", dag_id="d"), ids)
    versions = [{}] * len(ids)
    if AIRFLOW_3:
        versions = [
            {"dag_version_id": row["id"]}
            for row in scene.copies("dag_version", scene.row("dag_version", dag_id="d"), ids)
        ]
    scene.copies(
        "serialized_dag",
        scene.row("serialized_dag", dag_id="d"),
        [{**one, **other} for one, other in zip(ids, versions)],
    )
    scene.copies("dag_run", scene.row("dag_run", dag_id="d"), ids[:with_run])
    for task in scene.rows("task_instance", dag_id="d"):
        scene.copies("task_instance", task, ids[:with_run])


def test_statements_do_not_grow_with_waiting_tasks(scene, database, lasting_schema):
    scene.pool("p", 1)
    scene.simple("holder", pool="p")
    scene.set("running", dag_id="holder")
    scene.simple(tasks="abcdefghij", pool="p", max_active_tis_per_dag=5, depends_on_past=True)
    for task_id in "abcdefghi":
        scene.set("scheduled", task_id)
    scene.simple("other")
    scene.set("failed", dag_id="other")
    scene.sensor("watcher")
    scene.sensor("misdated", target="nowhere")
    scene.ask("")
    counts = []
    for dag_ids, with_run in ((range(12), 12), (range(12, 1000), 266)):
        add_dags_like_d(scene, [f"copy_{number}" for number in dag_ids], with_run)
        with recorded_statements(database.engine) as seen:
            groups = scene.ask("")["groups"]
        counts.append(len(seen))
    assert [(group["root"]["code"], group["count"]) for group in groups if group["count"] > 1] == [("pool_full", 2511)]
    assert {group["root"]["code"] for group in groups} == {"external_run_missing", "task_failed", "pool_full"}
    assert names(groups[-1]["root"]["culprits"]) == ["t"]
    assert counts[0] == counts[1] <= 40, "\n".join(statement[:80] for statement in seen)


def test_a_long_line_of_runs_that_depend_on_their_past_takes_few_statements(scene, database, lasting_schema):
    scene.simple(run="0", depends_on_past=True, dag={"max_active_runs": 500})
    first, task = scene.row("dag_run"), scene.row("task_instance")
    later = range(1, 200)
    scene.copies(
        "dag_run",
        first,
        [{"run_id": str(day), "logical_date": first.logical_date + timedelta(days=day)} for day in later],
    )
    scene.copies("task_instance", task, [{"run_id": str(day)} for day in later])
    scene.set("failed", run_id="0")
    scene.why("d", "1", "t")
    with recorded_statements(database.engine) as seen:
        chain = codes(scene.ask("why", dag_id="d", run_id="199", task_id="t")["chain"])
    assert chain == ["depends_on_past"] * 199 + ["task_failed"]
    assert len(seen) <= 40
    assert scene.groups() == [("task_failed", 199)]
