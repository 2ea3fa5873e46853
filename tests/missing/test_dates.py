"""Why a date has no run."""

import sys
from datetime import datetime, timedelta, timezone

import pendulum
import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.diagnose.scenes import ago, bash, codes, with_intervals
from tests.support.airflow_api import DAG, Asset
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3

TODAY = ago(days=0).replace(hour=0, minute=0, second=0, microsecond=0)


def day(back, hour=0):
    return TODAY - timedelta(days=back) + timedelta(hours=hour)


def daily(scene, ran=(9, 8, 4, 3, 2, 1), paused=False, **arguments):
    """Each run was created when it was due. The next is today's."""
    with DAG("d", **{"schedule": with_intervals("0 0 * * *"), "start_date": day(20), **arguments}) as dag:
        bash("t")
    scene.dag(dag, paused=paused, next_dagrun=day(0), next_dagrun_create_after=day(-1))
    for back in ran:
        times = dict.fromkeys(("queued_at", "start_date", "end_date"), day(back - 1))
        scene.run("d", run_id(back), "success", day(back), **times)
        scene.set("success", run_id=run_id(back))


def run_id(back):
    return f"scheduled__{day(back - AIRFLOW_3).isoformat()}"


def why(scene, date, **parameters):
    date = date if isinstance(date, str) else date.isoformat()
    assert scene.ask.command("why", "d", "--date", date).status == 0
    return scene.why("d", date=date, **parameters)


def verdict(scene, date, **parameters):
    answer = why(scene, date, **parameters)
    return codes(answer["reasons"]), answer["outlook"]


@pytest.mark.parametrize(
    "typed", ["yesterday", " Yesterday ", "昨天", "1 day ago", str(day(1).date()), day(1).isoformat()]
)
def test_a_date_that_has_a_run_gives_that_run(scene, typed):
    daily(scene)
    answer = why(scene, typed)
    assert (answer["subject"]["run_id"], codes(answer["chain"])) == (run_id(1), ["succeeded"])


def test_each_reason_that_a_date_has_no_run(scene):
    daily(scene, end_date=day(-5))
    assert verdict(scene, "today") == (["not_due"], "fine")
    assert why(scene, "today")["reasons"][0]["until"] == day(-1).isoformat()
    assert verdict(scene, day(6)) == (["catchup_off"], "needs_action")
    assert not why(scene, day(6))["reasons"][0]["inferred"]
    assert why(scene, day(15))["reasons"][0]["inferred"]
    assert verdict(scene, day(3, hour=5)) == (["off_schedule"], "fine")
    assert verdict(scene, str(day(21).date())) == (["start_date_in_future"], "fine")
    assert verdict(scene, day(-6)) == (["schedule_ended"], "fine")
    assert [why(scene, each)["reasons"][0]["fix"] for each in (day(21), day(3, hour=5))] == ["", ""]


def test_a_manual_run_takes_the_date_and_answers_for_it(scene):
    daily(scene)
    scene.run("d", "manual__by_hand", "success", day(6))
    scene.set("success", run_id="manual__by_hand")
    answer = why(scene, day(6))
    assert (codes(answer["chain"]), answer["outlook"]) == (["date_taken"], "fine")
    assert answer["reasons"][0]["culprits"][0]["run_id"] == "manual__by_hand"
    scene.update("dag_run", {"run_id": "manual__by_hand"}, state="failed")
    scene.set("failed", run_id="manual__by_hand")
    answer = why(scene, day(6))
    assert (codes(answer["chain"]), answer["outlook"]) == (["date_taken", "task_failed"], "needs_action")


def test_a_manual_run_later_that_day_does_not_hide_the_skipped_one(scene):
    daily(scene)
    scene.run("d", "manual__noon", "success", day(6, hour=12))
    answer = why(scene, str(day(6).date()))
    assert codes(answer["chain"]) == ["catchup_off"]
    assert [run["subject"]["run_id"] for run in answer["date"]["runs"]] == ["manual__noon"]
    assert why(scene, day(6, hour=12))["subject"]["run_id"] == "manual__noon"


@pytest.mark.parametrize("events", [("cli_dag_pause", "cli_dag_unpause"), ("paused", "paused")])
def test_it_was_paused_at_the_time(scene, events):
    daily(scene)
    scene.event(events[0], "d", dttm=day(7, hour=9), owner="ana")
    scene.event(events[1], "d", dttm=day(3), owner="ana")
    assert verdict(scene, day(6)) == (["dag_paused", "catchup_off"], "needs_action")
    assert why(scene, day(6))["reasons"][0]["until"] == day(3).isoformat()
    without_the_log = scene.ask("why", dag_id="d", date=day(6).isoformat(), who=viewer(without=[Resource.EVENTS]))
    assert codes(without_the_log["reasons"]) == ["catchup_off"] and "ana" not in str(without_the_log)


def test_a_pause_that_ended_earlier_is_not_blamed(scene):
    daily(scene)
    for back in (12, 11, 1):
        scene.event("paused", "d", dttm=day(back, hour=9))
    assert verdict(scene, day(6))[0] == ["catchup_off"]


def test_what_holds_the_dag_holds_the_dates_that_are_still_to_come(scene):
    daily(scene, ran=(9, 8), paused=True, catchup=True)
    scene.update("dag", {}, next_dagrun=day(7), next_dagrun_create_after=day(6))
    assert verdict(scene, day(3)) == (["dag_paused"], "needs_action")
    assert verdict(scene, day(0)) == (["dag_paused", "not_due"], "needs_action")
    scene.update("dag", {}, is_paused=False)
    scene.kill("SchedulerJob")
    assert verdict(scene, day(3)) == (["scheduler_down", "overdue"], "needs_action")


def test_a_long_run_is_named_as_what_held_the_next(scene):
    daily(scene, max_active_runs=1)
    scene.update("dag_run", {"run_id": run_id(8)}, end_date=day(3))
    assert why(scene, day(6))["reasons"][0]["culprits"][0]["run_id"] == run_id(8)


def test_a_deleted_run_is_not_blamed_on_catchup(scene):
    daily(scene)
    scene.event("success", "d", run_id(3), "t", dttm=day(2))
    scene.delete("task_instance", run_id=run_id(3))
    scene.delete("dag_run", run_id=run_id(3))
    assert verdict(scene, day(3)) == (["run_deleted"], "unknown")


def test_a_gap_despite_catchup_is_unknown(scene):
    daily(scene, catchup=True)
    assert verdict(scene, day(6)) == (["unexplained"], "unknown")


def test_a_date_from_before_the_schedule_changed_is_not_called_skipped(scene):
    daily(scene)
    with DAG("d", schedule=with_intervals("0 * * * *"), start_date=day(20)) as dag:
        bash("t")
    scene.dag(dag, next_dagrun=day(-1), next_dagrun_create_after=day(-1, hour=1))
    assert verdict(scene, day(3, hour=5)) == (["off_schedule"], "unknown")
    assert scene.why("d")["schedule"]["skipped"] == []


def test_a_start_date_that_has_moved_past_a_gap_does_not_make_it_fine(scene):
    daily(scene)
    with DAG("d", schedule=with_intervals("0 0 * * *"), start_date=day(1)) as dag:
        bash("t")
    scene.dag(dag, next_dagrun=day(0), next_dagrun_create_after=day(-1))
    assert verdict(scene, day(6)) == (["start_date_in_future"], "unknown")
    assert verdict(scene, day(15)) == (["start_date_in_future"], "fine")


@pytest.mark.parametrize("start", [day(1), *[None] * AIRFLOW_3], ids=["moved", *["none"] * AIRFLOW_3])
def test_a_dag_that_has_run_once_misses_no_date(scene, start):
    with DAG("d", schedule="@once", start_date=start) as dag:
        bash("t")
    scene.dag(dag, next_dagrun=None, next_dagrun_create_after=None)
    scene.run("d", "scheduled__once", "success", day(30))
    assert [verdict(scene, each) for each in ("yesterday", "today")] == [(["off_schedule"], "fine")] * 2


def test_of_several_live_runs_of_a_day_the_oldest_answers(scene):
    scene.simple(run=None, dag={"schedule": None})
    for hour in (3, 11):
        scene.run("d", f"manual__{hour}", "running", day(1, hour))
    assert why(scene, "yesterday")["subject"]["run_id"] == "manual__3"


@pytest.mark.parametrize("zone", [None, 10**9])
def test_a_damaged_time_zone_leaves_the_dates_unknown(scene, zone):
    daily(scene)
    document = scene.row("serialized_dag", dag_id="d").data
    document["dag"]["timezone"] = zone
    document["dag"].get("timetable", {}).get("__var", {})["timezone"] = zone
    scene.update("serialized_dag", {}, data=document, dag_hash=f"zone {zone}")
    assert not scene.why("d")["schedule"]["has_known_dates"]


def test_a_dag_that_does_not_run_by_time_gives_its_own_reason(scene):
    scene.simple(run=None)
    assert verdict(scene, "yesterday") == (["no_schedule"], "fine")
    assert scene.why("d")["schedule"] is None


@pytest.mark.airflow(min="2.9")
def test_a_schedule_by_time_or_assets_is_read_without_its_assets(scene):
    from airflow.timetables.trigger import CronTriggerTimetable

    by_time = CronTriggerTimetable("0 5 * * *", timezone="UTC")
    if AIRFLOW_3:
        from airflow.timetables.assets import AssetOrTimeSchedule

        either = AssetOrTimeSchedule(timetable=by_time, assets=[Asset("file:///a")])
    else:
        from airflow.timetables.datasets import DatasetOrTimeSchedule

        either = DatasetOrTimeSchedule(timetable=by_time, datasets=[Asset("file:///a")])
    scene.simple(run=None, dag={"schedule": either})
    scene.update("dag", {}, next_dagrun=day(-1, hour=5), next_dagrun_create_after=day(-1, hour=5))
    assert verdict(scene, day(-3, hour=5)) == (["not_due"], "fine")
    assert verdict(scene, day(-3, hour=6)) == (["off_schedule"], "fine")


@pytest.mark.parametrize("name", ["not_imported.Timetable", "airflow.timetables.not_imported.Timetable"])
@pytest.mark.parametrize("wrapper", [None, "assets.AssetOrTimeSchedule", "datasets.DatasetOrTimeSchedule"])
def test_a_custom_timetable_is_unknown_and_never_imported(scene, tmp_path, monkeypatch, name, wrapper):
    (tmp_path / "not_imported.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    daily(scene)
    stored = {"__type": name, "__var": {"token": "hunter2"}}
    document = scene.row("serialized_dag", dag_id="d").data
    document["dag"]["timetable"] = (
        {"__type": f"airflow.timetables.{wrapper}", "__var": {"timetable": stored}} if wrapper else stored
    )
    scene.update("serialized_dag", {}, data=document, dag_hash="custom")
    assert verdict(scene, day(6)) == (["unexplained"], "unknown")
    assert verdict(scene, "today") == (["not_due"], "fine")
    answer = scene.why("d")
    assert (answer["schedule"]["written"], answer["schedule"]["skipped"]) == (name, None)
    assert "hunter2" not in str(answer) and "not_imported" not in sys.modules


@pytest.mark.parametrize("page", ["why", "run", "timing"])
def test_a_scheduled_id_that_does_not_exist_is_refused_with_the_reason(scene, page):
    daily(scene)
    status, message = scene.ask.error(page, dag_id="d", run_id=run_id(6))
    assert status == 404 and why(scene, day(6))["reasons"][0]["summary"] in message
    finished = scene.ask.command(page, "d", run_id(0))
    assert finished.status == 2 and "not due" in " ".join(finished.err.split())
    assert "Did you mean" in scene.ask.error(page, dag_id="d", run_id=run_id(1)[:-1].replace("sch", "sh"))[1]


def test_the_schedule_is_shown_as_written_with_its_zone_next_runs_and_skipped_dates(scene):
    daily(scene)
    schedule = scene.why("d")["schedule"]
    assert schedule["skipped"] == [day(back).isoformat() for back in (5, 6, 7)]
    assert [run["due"] for run in schedule["next_runs"]] == [day(-ahead).isoformat() for ahead in (1, 2, 3)]
    assert scene.ask("why", dag_id="d", who=viewer(without=[Resource.RUNS]))["schedule"]["skipped"] is None
    scene.simple(
        "paris", run=None, dag={"schedule": "0 5 * * *", "start_date": pendulum.datetime(2024, 1, 1, tz="Europe/Paris")}
    )
    schedule = scene.why("paris")["schedule"]
    assert (schedule["written"], schedule["time_zone"]) == ("0 5 * * *", "Europe/Paris")
    assert "Europe/Paris" in scene.ask.command("why", "paris").out


def test_an_ended_schedule_still_shows_what_it_skipped(scene):
    daily(scene, end_date=day(1))
    scene.update("dag", {}, next_dagrun=None, next_dagrun_create_after=None)
    schedule = scene.why("d")["schedule"]
    assert (schedule["next_runs"], len(schedule["skipped"])) == ([], 3)


def test_a_year_of_skipped_minutes_shows_its_last_ones(scene):
    scene.simple(run=None, dag={"schedule": with_intervals("* * * * *")})
    scene.run("d", "scheduled__old", "success", day(365))
    scene.update("dag", {}, is_paused=True, next_dagrun=day(0), next_dagrun_create_after=day(0) + timedelta(minutes=1))
    schedule = scene.why("d")["schedule"]
    assert schedule["skipped"] == [(day(0) - timedelta(minutes=back)).isoformat() for back in range(1, 11)]
    assert schedule["more_skipped"] and verdict(scene, str(day(100).date()))[0] == ["dag_paused", "catchup_off"]


@pytest.mark.parametrize(
    "parameters",
    [{"date": "soon"}, {"date": "today", "run_id": "r"}, {"date": "01/02/2026"}, {"date": "today", "dag_id": ""}],
)
def test_a_date_that_cannot_be_used_is_refused(scene, parameters):
    daily(scene)
    assert scene.ask.error("why", **{"dag_id": "d", **parameters})[0] == 400


def test_a_date_needs_the_permission_for_runs(scene):
    daily(scene)
    assert scene.ask.error("why", dag_id="d", date="today", who=viewer(without=[Resource.RUNS]))[0] == 403


def test_the_ends_of_time_get_an_answer(scene):
    daily(scene)
    far = datetime(2999, 12, 31, tzinfo=timezone.utc)
    assert [verdict(scene, each)[0] for each in ("1970-01-01", far)] == [["start_date_in_future"], ["not_due"]]


def test_a_dag_with_no_serialized_row_is_not_said_to_have_a_custom_timetable(scene):
    daily(scene)
    scene.delete("serialized_dag")
    first = scene.why("d", date=day(6).date().isoformat())["reasons"][0]
    assert "`serialized_dag`" in first["summary"] and "custom" not in first["summary"]
    assert "calendar" not in first["fix"]
