"""A DAG's recent runs."""

import pytest

from tests.support.samples import ago
from tests.timing.scenes import DAY, STEP, Run, bash, daily, with_history


def test_it_names_what_most_often_made_runs_late_and_agrees_with_each_run(stage, ask):
    with daily("etl") as dag:
        bash("extract") >> bash("load")
    stage.dag(dag)
    delays = [{}] * 5 + [{"queue": 603}, {}, {"work": 9060}, {"queue": 303}, {}]
    for day, delay in enumerate(delays):
        run = Run(stage, "etl", f"day{day}", ago(hours=6) - (len(delays) - day) * DAY)
        run.end(run.step("load", run.chain("extract"), **delay) + 1)
    answer = ask("timing", dag_id="etl")
    assert answer["usual_seconds"] == 2 * STEP + 2
    assert [each["run"]["run_id"] for each in answer["runs"] if each["late"]] == ["day8", "day7", "day5"]
    causes = [(each["kind"], len(each["runs"]), each["seconds"]) for each in answer["causes"]]
    assert causes == [("queue_wait", 2, 900), ("running", 1, 9000)]
    assert "3 of the last 10 were late" in answer["summary"] and "worker to start `load`" in answer["summary"]
    for each in answer["runs"]:
        own = ask("timing", dag_id="etl", run_id=each["run"]["run_id"])
        assert all(own[key] == each[key] for key in ("due", "end", "seconds", "usual_seconds", "late"))
    assert ask.html("timing", dag_id="etl").count('<i data-end="late" ') == 3
    assert "day7" in ask.command("timing", "etl").out


@pytest.mark.once
def test_runs_that_failed_early_are_not_just_called_on_time(stage, ask):
    with daily("etl") as dag:
        bash("load")
    with_history(stage, dag).end(10, "failed")
    assert ask("timing", dag_id="etl")["summary"].endswith("None of the last 4 was late. Failed runs: 1 of the last 4.")


@pytest.mark.once
def test_a_dag_without_runs_and_unknown_ids(stage, ask):
    with daily("etl") as dag:
        bash("load")
    stage.dag(dag)
    assert ask("timing", dag_id="etl")["runs"] == [] and "No run" in ask.html("timing", dag_id="etl")
    assert [ask.error("timing", **ids)[0] for ids in ({"dag_id": "x"}, {"dag_id": "etl", "run_id": "x"})] == [404, 404]
    assert ask.error("timing", run_id="x")[0] == 400
