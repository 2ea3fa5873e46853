import pytest

from tests.support.samples import ago, chain, column, ran


def ranking(ask, **parameters):
    return [(row["task_id"], row["failures"], row["runs"]) for row in ask.rows("failure_ranking", **parameters)]


def test_failure_ranking_counts_each_failed_try_once(stage, ask):
    stage.dag(chain("d", "saved", "hopeless", "retrying", "marked", "fine"))
    for run_id in ("one", "two"):
        stage.run("d", run_id)
        for minutes in (30, 20):
            stage.failed_try("d", run_id, "saved", start=ago(minutes=minutes))
        stage.task("d", run_id, "saved", **ran(ago(minutes=10), 5, try_number=3))
    stage.failed_try("d", "one", "hopeless", start=ago(minutes=30))
    stage.failed_try("d", "one", "hopeless", start=ago(minutes=20), retry=False)
    stage.failed_try("d", "one", "retrying")
    stage.task("d", "one", "marked", **ran(ago(minutes=5), 0, "failed", try_number=0))
    stage.task("d", "one", "fine", **ran(ago(minutes=5), 1))
    assert ranking(ask) == [("saved", 4, 2), ("hopeless", 2, 1), ("marked", 1, 1), ("retrying", 1, 1)]


@pytest.mark.airflow(min="3")
def test_failure_ranking_counts_what_an_upgrade_left_only_in_the_event_log(stage, ask):
    def old_events(task_id, *minutes, **columns):
        for each in minutes:
            stage.insert("log", event="failed", dag_id="d", task_id=task_id, dttm=ago(minutes=each), **columns)

    stage.dag(chain("d", "saved", "hopeless", "cleared_since", "lost", "marked"))
    of_run = {"logical_date": stage.run("d", "r").logical_date, "map_index": -1}
    stage.run("d", "other")
    stage.task("d", "other", "saved", **ran(ago(minutes=10), 5, try_number=2))
    old_events("saved", 30, 20, **of_run)
    stage.task("d", "r", "saved", **ran(ago(minutes=10), 5, try_number=3))
    old_events("hopeless", 30, 9, **of_run)
    stage.task("d", "r", "hopeless", **ran(ago(minutes=10), 60, "failed", try_number=2))
    old_events("cleared_since", 30, 19, **of_run)
    stage.failed_try("d", "r", "cleared_since", start=ago(minutes=20), try_number=2)
    stage.delete("log", task_id="cleared_since", try_number=2)
    stage.task("d", "r", "cleared_since", **ran(ago(minutes=10), 5, try_number=3))
    old_events("lost", 30, 29, 28, **of_run)
    old_events("marked", 30, **{**of_run, "map_index": None})
    for task_id in ("lost", "marked"):
        stage.task("d", "r", task_id, **ran(ago(minutes=10), 5, try_number=2))
    assert ranking(ask) == [("cleared_since", 2, 1), ("hopeless", 2, 1), ("saved", 2, 1), ("lost", 1, 1)]
    assert ranking(ask, run_id="other") == []


def test_failure_ranking_covers_a_week_and_says_so(stage, ask):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    stage.failed_try("d", "r", "a", start=ago(days=8), retry=False)
    assert ranking(ask) == []
    assert "This covers 7 days" in ask("queries/failure_ranking")["notes"][0]
    assert ranking(ask, since="30d") == ranking(ask, run_id="r") == [("a", 1, 1)]


def test_sensor_reschedules_counts_pokes_and_gives_the_next(stage, ask):
    stage.dag(chain("d", "patient", "quick"))
    stage.run("d", "r")
    stage.task("d", "r", "patient", state="up_for_reschedule")
    next_poke = ago(minutes=-5)
    for minutes in (30, 20):
        stage.reschedule("d", "r", "patient", start=ago(minutes=minutes))
    stage.reschedule("d", "r", "patient", until=next_poke)
    stage.reschedule("d", "r", "quick")
    rows = ask.rows("sensor_reschedules")
    assert [(row["task_id"], row["reschedules"]) for row in rows] == [("patient", 3), ("quick", 1)]
    assert (rows[0]["state"], rows[0]["reschedule_date"]) == ("up_for_reschedule", next_poke.isoformat())


def test_slower_tasks_compares_each_task_with_its_own_successes(stage, ask):
    durations = {
        "slower": [100, 90, 110, 100, 400],
        "always_slow": [900, 900, 900, 900, 950],
        "recovered": [100, 100, 100, 400, 100],
        "trivial": [1, 1, 1, 1, 5],
        "new": [None, None, None, 100, 400],
        "dragging": [100, 100, 100, 100, None],
    }
    stage.dag(chain("d", *durations))
    for day in range(5):
        stage.run("d", f"r{day}", state="success" if day < 4 else "running")
        for task_id, seconds in durations.items():
            if seconds[day]:
                stage.task("d", f"r{day}", task_id, **ran(ago(days=5 - day), seconds[day]))
    stage.task("d", "r0", "new", **ran(ago(days=5), 1, "failed"))
    stage.task("d", "r1", "new", **ran(ago(days=4), 1, "failed"))
    stage.task("d", "r4", "dragging", state="running", start_date=ago(hours=1))
    dragging, slower = ask.rows("slower_tasks")
    assert (dragging["task_id"], dragging["state"], dragging["ratio"]) == (
        "dragging",
        "running",
        pytest.approx(36, 0.05),
    )
    assert [slower[name] for name in ("task_id", "run_id", "duration", "usual_duration", "ratio")] == [
        "slower",
        "r4",
        400,
        100,
        4,
    ]
    assert column(ask.rows("slower_tasks", dag_id="d", run_id="r3"), "task_id") == ["recovered"]
    assert column(ask.rows("slower_tasks", percent=450, at_least="1s"), "task_id") == ["dragging", "trivial"]
