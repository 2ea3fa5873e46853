"""Waits that lead into another DAG."""

from datetime import timedelta

import pytest

from tests.support.airflow_api import Asset, ExternalTaskSensor, TriggerDagRunOperator
from tests.support.asking import viewer
from tests.timing.scenes import STEP, Run, bash, daily, part, timing, with_history

LATE = 1800


def source(stage, late=LATE, **run):
    """`publish` ends after two steps, as `load` was slow."""
    with daily("source") as dag:
        bash("load") >> bash("publish") >> bash("tidy")
    run = with_history(stage, dag, **run)
    run.end(run.chain("publish", "tidy", ready=run.step("load", 1, work=60 + late)) + 1)
    return run


def watcher(stage, dag_id, target, task_id, due, ends, usually, **arguments):
    with daily(dag_id) as dag:
        ExternalTaskSensor(task_id="wait", external_dag_id=target, external_task_id=task_id, **arguments)
    run = with_history(stage, dag, due, usual=lambda run: run.task("wait", 3, 6, usually))
    return run.end(run.task("wait", 3, 6, ends) + 1)


def named(refs):
    return [(each.get("dag_id"), each.get("task_id")) for each in refs]


def test_sensors_are_followed_to_the_step_that_was_late_but_not_into_a_hidden_dag(stage, ask):
    first, usual = source(stage), 2 * STEP + 10
    watcher(stage, "middle", "source", "publish", first.due, usual + LATE, usual)
    run = watcher(stage, "last", "middle", "wait", first.due, usual + LATE + 10, usual + 10)
    answer = timing(ask, run)
    wait = part(answer, "sensor_wait")
    assert named(wait["culprits"]) == [("middle", "wait"), ("source", "publish"), ("source", "load")]
    reached = part(wait["upstream"], "sensor_wait")["upstream"]
    assert (reached["seconds"], reached["usual_seconds"]) == (2 * STEP + 1 + LATE, 2 * STEP + 1)
    assert "30 min running `load`" in answer["summary"]
    assert ask.html("timing", **run.ids).count("data-waterfall") == 3

    who = viewer(dags=["last", "middle"])
    assert part(timing(ask, run, who=who), "sensor_wait")["culprits"][1:] == [{"kind": "hidden", "count": 1}]
    for page, options in (("timing", run.ids), ("why", run.ids), ("timing", {"dag_id": "last"})):
        shown = ask.get(page, format="json", who=who, **options).body
        assert "later than usual" in shown or "were late" in shown or "was late" in shown
        assert not any(name in shown for name in ("source", "publish", "load"))


@pytest.mark.once
def test_a_sensor_that_slept_through_a_punctual_target_does_not_blame_it(stage, ask):
    first = source(stage, late=0)
    run = watcher(stage, "sleepy", "source", "publish", first.due, 4000, 2 * STEP + 10)
    answer = timing(ask, run)
    assert "load" not in str(part(answer, "sensor_wait")["culprits"]) and "`load`" not in answer["summary"]
    assert answer["summary"].endswith("in `wait`, after what it waited for had ended.")


def test_a_sensor_whose_date_is_not_known_is_matched_by_when_it_ended(stage, ask):
    first = source(stage)
    due, usual = first.due + timedelta(seconds=30), 2 * STEP
    run = watcher(stage, "shifted", "source", "publish", due, usual + LATE, usual, execution_date_fn=print)
    wait = part(timing(ask, run), "sensor_wait")
    assert wait["inferred"] and named(wait["culprits"]) == [("source", "publish"), ("source", "load")]


@pytest.mark.parametrize("waits", [True, False])
def test_a_child_run_is_followed_only_if_its_parent_waited(stage, ask, waits):
    child = source(stage, run_type="manual")
    with daily("parent") as dag:
        TriggerDagRunOperator(task_id="start", trigger_dag_id="source", wait_for_completion=waits)
    run = with_history(stage, dag, child.at(-10))
    run.end(run.task("start", 3, 6, 3 * STEP + LATE + 20 if waits else 12) + 1)
    stage.xcom(*run.key, "start", "trigger_run_id", "today")
    followed = [each for each in timing(ask, run)["parts"] if each["culprits"]]
    expected = [("sensor_wait", [("source", None), ("source", "load")])] if waits else []
    assert [(each["kind"], named(each["culprits"])) for each in followed] == expected


@pytest.mark.airflow(min="2.4")
def test_a_run_that_an_asset_started_names_the_step_that_made_the_update_late(stage, ask):
    from tests.support.airflow_api import DAG

    first = source(stage)
    with DAG("consumer", schedule=[Asset("orders")]) as dag:
        bash("use")
    stage.dag(dag)
    run = Run(stage, "consumer", "today", first.at(2 * STEP + 1 + LATE), "asset_triggered")
    run.end(run.chain("use") + 1)
    word = "asset" if stage.has("asset") else "dataset"
    origin = {"source_dag_id": "source", "source_run_id": "today", "source_task_id": "publish", "source_map_index": -1}
    asset = {f"{word}_id": stage.row(word).id}
    event = stage.insert(f"{word}_event", **asset, **origin, extra={}, timestamp=run.due)
    stage.insert(f"dagrun_{word}_event", dag_run_id=stage.row("dag_run", **run.ids).id, event_id=event)
    answer = timing(ask, run)
    assert named(answer["parts"][0]["culprits"]) == [("source", "publish"), ("source", "load")]
    assert "30 min running `load`" in answer["summary"]
    hidden = timing(ask, run, who=viewer(dags=["consumer"]))
    assert "source" not in str(hidden) and hidden["parts"][0]["culprits"] == [{"kind": "hidden", "count": 1}]
