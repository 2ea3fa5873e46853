from airflow_meta_plugin.lineage.comparison import durations
from tests.support.samples import ago, chain, column, fan_out, ran


def test_a_task_has_its_durations_up_to_this_run_and_the_mean_of_earlier_successes(stage, ask, monkeypatch):
    monkeypatch.setattr(durations, "RECENT_RUNS", 6)
    stage.dag(chain("d", "a", "b"))
    history = [(10, "success"), (10, "success"), (900, "failed"), (0, "skipped"), (20, "success"), (60, "success")]
    for number, (seconds, state) in enumerate([*history, (500, "success"), (7, "success")]):
        stage.run("d", f"r{number}")
        stage.task("d", f"r{number}", "a", **ran(ago(hours=1), seconds, state))
    stage.task("d", "r6", "b", **ran(ago(hours=1), 9999))
    task = {"dag_id": "d", "run_id": "r6", "task_id": "a"}
    recent = ask("run", **task)["durations"]
    assert (column(recent["runs"], "seconds"), recent["usual"]) == ([10, 900, 20, 60, 500], 25)
    assert recent["runs"][1]["state"] == "failed"
    page = ask.html("run", **task)
    assert "data-durations" in page and "it usually takes 25 s" in page
    assert ask("run", **{**task, "run_id": "r1"})["durations"]["usual"] is None


def test_a_mapped_task_counts_its_longest_index_and_a_running_one_its_time_so_far(stage, ask):
    stage.dag(fan_out("d"))
    stage.run("d", "r")
    stage.task("d", "r", "each", 0, **ran(ago(hours=1), 30))
    stage.task("d", "r", "each", 1, state="running", start_date=ago(hours=1), duration=1)
    task = {"dag_id": "d", "run_id": "r", "task_id": "each"}
    (whole,), (one,) = (ask("run", **task, **index)["durations"]["runs"] for index in ({}, {"map_index": 0}))
    assert (whole["state"], whole["seconds"] // 600) == ("running", 6)
    assert (one["state"], one["seconds"]) == ("success", 30)
