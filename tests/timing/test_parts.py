"""Each kind of delay, staged with known times."""

from datetime import timedelta

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_VERSION
from tests.timing.scenes import STEP, WORK, Run, bash, by_kind, daily, part, timing, with_history

HAS_HISTORY = AIRFLOW_VERSION >= (2, 10)


def etl(**of_merge):
    with daily("etl") as dag:
        bash("extract") >> bash("merge", **of_merge) >> bash("report")
    return dag


def hold(stage, run, start, end, dag_id="exports", pool="wh"):
    with daily(dag_id) as dag:
        bash("dump", pool=pool)
    stage.dag(dag)
    other = Run(stage, dag_id, "other", run.due)
    other.end(other.task("dump", start, start + 1, end) + 1)


@pytest.fixture
def late(stage):
    stage.pool("wh", 1)
    run = with_history(stage, etl(pool="wh", retries=2, retry_delay=timedelta(minutes=5)))
    ready = run.chain("extract")
    hold(stage, run, 10, ready + 1500)
    failed = run.failed("merge", run.failed("merge", ready + 1500) + 300)
    run.end(run.chain("merge", "report", ready=failed + 300) + 1)
    return run


def test_a_usual_run_is_not_late_and_each_part_has_its_usual_length(stage, ask):
    run = with_history(stage, etl())
    run.end(run.chain("extract", "merge", "report") + 1)
    answer = timing(ask, run)
    assert (answer["seconds"], answer["usual_seconds"], answer["late"]) == (3 * STEP + 2, 3 * STEP + 2, False)
    assert (answer["due"], answer["end"]) == (run.due.isoformat(), run.at(3 * STEP + 2).isoformat())
    assert by_kind(answer) == {"run_wait": 1, "scheduling": 7, "queue_wait": 9, "running": 180}
    assert all(each["seconds"] == each["usual_seconds"] and not each["inferred"] for each in answer["parts"])
    assert (answer["expected_end"], ask("why", **run.ids)["late"]) == (None, None)


def test_a_pool_wait_and_retries_are_measured_and_named(ask, late):
    answer = timing(ask, late)
    held = part(answer, "slot_wait")
    assert held["seconds"] == pytest.approx(1500, abs=5) and held["inferred"] and held["usual_seconds"] <= 5
    assert (held["pool"]["name"], [each["dag_id"] for each in held["culprits"]]) == ("wh", ["exports"])
    assert by_kind(answer)["retries"] == pytest.approx(2 * (WORK + 300), abs=10)
    assert answer["summary"].startswith("37 min 10 s later than usual: 25 min")
    assert "waiting for pool `wh`, held by `exports`; 12 min" in answer["summary"]
    assert answer["summary"].endswith("in 2 failed tries of `merge`.")


@pytest.mark.once
def test_why_gives_the_sentence_and_a_link_and_every_format_has_it(ask, late):
    sentence = timing(ask, late)["summary"]
    assert ask("why", **late.ids)["late"] == sentence
    assert "/diagnostics/timing?dag_id=etl&amp;run_id=today" in ask.html("why", **late.ids)
    assert "airflow-meta timing etl today" in ask.command("why", "etl", "today").out
    assert sentence in ask.command("timing", "etl", "today").out
    assert "later than usual" in ask.get("timing", format="markdown", **late.ids).body
    page = ask.html("timing", **late.ids)
    assert all(mark in page for mark in ("data-waterfall", "data-usual", 'data-kind="slot_wait"'))


@pytest.mark.once
def test_a_hidden_holder_is_counted_and_not_named(ask, late):
    who = viewer(dags=["etl"])
    assert part(timing(ask, late, who=who), "slot_wait")["culprits"] == [{"kind": "hidden", "count": 1}]
    for page in ("timing", "why"):
        assert "exports" not in ask.html(page, **late.ids, who=who)
    assert "exports" not in ask.html("timing", dag_id="etl", who=who)
    assert ask.error("timing", dag_id="exports", who=who)[0] == 404


@pytest.mark.once
def test_without_task_instances_only_the_runs_own_times_are_shown(ask, late):
    answer = timing(ask, late, who=viewer(without=[Resource.TASKS]))
    assert set(by_kind(answer)) == {"run_wait", "unknown"} and answer["late"] and answer["gaps"]
    assert "merge" not in str(answer)
    assert ask.error("timing", **late.ids, who=viewer(without=[Resource.RUNS]))[0] == 403
