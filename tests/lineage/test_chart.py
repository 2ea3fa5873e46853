import json
from datetime import datetime, timedelta, timezone

from hypothesis import given
from hypothesis import strategies as st

from airflow_meta_plugin.lineage.chart import plan as chart_plan
from airflow_meta_plugin.lineage.chart.axis import Axis
from tests.lineage.test_graph import RUN, diamond
from tests.support.samples import ago, chain, column, fan_out, ran

START = ago(hours=2)


def at(seconds):
    return START + timedelta(seconds=seconds)


def offset(text):
    return (datetime.fromisoformat(text) - START).total_seconds()


def bars(row):
    return [(bar["kind"], bar["state"], offset(bar["start"]), offset(bar["end"])) for bar in row["bars"]]


def ended(start, end, state="success"):
    return ran(at(start), end - start, state)


def test_a_row_has_the_queue_time_each_try_and_what_happened_even_off_the_page(stage, ask):
    stage.dag(chain("d", "first", "a"))
    stage.run("d", "r")
    stage.failed_try("d", "r", "a", start=at(0), end=at(30))
    stage.task("d", "r", "a", **ran(at(100), 200, try_number=2), queued_dttm=at(80))
    stage.reschedule("d", "r", "a", start=at(100), end=at(101))
    stage.xcom("d", "r", "a", value=1, timestamp=at(299))
    request = json.dumps({"dry_run": False, "task_ids": ["a"], "dag_run_id": "r"})
    stage.event("post_clear_task_instances", "d", "r", dttm=at(60), extra=request)
    row, never_ran = ask("run", **RUN, limit=1)["chart"]["rows"]
    assert bars(row) == [
        ("queued", "queued", 80, 100),
        ("attempt", "failed", 0, 30),
        ("attempt", "success", 100, 300),
        ("rescheduled", "up_for_reschedule", 100, 161),
    ]
    marks = [(mark["kind"], offset(mark["time"])) for mark in row["marks"]]
    assert marks == [("action", 60), ("reschedule", 101), ("xcom", 299), ("reschedule", 300)]
    assert (never_ran["task_id"], never_ran["bars"]) == ("first", [])


def test_a_task_left_behind_in_an_ended_run_is_drawn_up_to_that_end(stage, ask):
    stage.dag(chain("d", "a", "b"))
    stage.run("d", "r", state="failed", end_date=at(500))
    stage.failed_try("d", "r", "a", start=at(0), end=at(30))
    stage.task("d", "r", "b", state="queued", queued_dttm=at(40))
    retrying, queued = ask("run", **RUN)["chart"]["rows"]
    assert bars(retrying) == [("attempt", "failed", 0, 30), ("retry_wait", "up_for_retry", 30, 500)]
    assert bars(queued) == [("queued", "queued", 40, 500)]


def test_a_mapped_task_is_one_row_of_the_run_and_a_row_an_index_of_its_own(stage, ask):
    stage.dag(fan_out("d"))
    stage.run("d", "r")
    for index, columns in enumerate([ended(0, 10, "failed"), ended(20, 90), ended(30, 40)]):
        stage.task("d", "r", "each", index, **columns)
    row = ask("run", **RUN)["chart"]["rows"][0]
    assert (row["state"], row["map_index"]) == ("failed", 0)
    assert bars(row) == [("indexes", None, 0, 90), ("attempt", "failed", 0, 10)]
    assert column(ask("run", **RUN, task_id="each")["chart"]["rows"], "map_index") == [0, 1, 2]
    stage.task("d", "r", "each", 0, state="success")
    assert ask("run", **RUN)["chart"]["rows"][0]["map_index"] == 1


def test_a_mapped_task_took_only_the_time_in_which_an_index_ran(stage, ask):
    stage.dag(fan_out("d"))
    stage.run("d", "r")
    # The last was cleared a quarter of an hour later.
    for index, columns in enumerate([ended(0, 10), ended(5, 12), ended(960, 963)]):
        stage.task("d", "r", "each", index, **columns)
    assert '<td class="number"><span data-sort="15.0">' in ask.html("run", **RUN)


def test_a_very_large_run_keeps_the_rows_of_its_failures_and_its_longest_tasks(stage, ask, monkeypatch):
    monkeypatch.setattr(chart_plan, "MOST_ROWS", 3)
    stage.dag(diamond())
    stage.run("d", "r")
    for task_id, columns in zip("abcz", [ended(0, 10), ended(10, 20), ended(10, 90), ended(21, 30, "failed")]):
        stage.task("d", "r", task_id, **columns)
    chart = ask("run", **RUN)["chart"]
    assert (column(chart["rows"], "task_id"), chart["left_out"]) == (["a", "c", "z"], 1)


def test_the_axis_cuts_out_the_days_before_a_rerun_and_dates_both_sides():
    first = datetime(2024, 1, 1, 8, tzinfo=timezone.utc)
    again, hour = first + timedelta(days=3), timedelta(hours=1)
    axis = Axis([(first, first + hour), (again, again + hour)])
    assert [axis.at(time) for time in (first, first + hour, again, again + hour)] == [0, 48.5, 51.5, 100]
    assert [(tick.day, tick.clock) for tick in axis.ticks() if tick.day] == [
        ("2024-01-01", "08:00"), ("2024-01-04", "08:00"),
    ]  # fmt: skip


@given(st.lists(st.tuples(st.integers(0, 10**8), st.sampled_from([-5, 0, 0.01, 7, 4000, 10**7])), min_size=1))
def test_the_axis_keeps_times_in_order_and_its_labels_apart(spans):
    busy = [(at(start), at(start + length)) for start, length in spans]
    axis = Axis(busy)
    places = [axis.at(time) for time in sorted(time for span in busy for time in span)]
    assert places == sorted(places) and places[0] == 0 and places[-1] <= 100
    ticks = [tick.left for tick in axis.ticks()]
    assert ticks and all(right - left > 8.9 for left, right in zip(ticks, ticks[1:]))
