"""The expected end of a live run, and the live runs that are late."""

from datetime import datetime, timedelta

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.faults import recorded_statements
from tests.support.samples import ago
from tests.timing.scenes import DAY, Run, bash, by_kind, daily, path, timing, with_history

WORK = 1200
USUAL = 3 * (WORK + 5) + 2


def etl(dag_id="etl", of_report=None, **arguments):
    with daily(dag_id, **arguments) as dag:
        bash("extract") >> bash("merge") >> bash("report", **(of_report or {}))
    return dag


def usual(run, work=WORK):
    return run.step("report", run.step("merge", run.step("extract", 1, work=work), work=work), work=work)


def live(stage, dag, age, extract_took=WORK, **history):
    """A run that was due so many seconds ago, in which `merge` is running."""
    run = with_history(stage, dag, ago(seconds=age), usual=usual, **history)
    ended = run.step("extract", 1, work=extract_took)
    run.task("merge", ended + 2, ended + 5, None, "running")
    return run


def expected(answer, run):
    return [(datetime.fromisoformat(each) - run.due).total_seconds() for each in answer["expected_end"].values()]


def late(ask, **options):
    """What the overview lists, which the check and the list of late runs must agree with."""
    listed = ask("", **options)["late"]
    [check] = ask("checks/late_runs", **options)["checks"]
    assert [each["subject"] for each in check["findings"]] == [each["run"] for each in listed]
    assert check["status"] == ("warn" if listed else "ok")
    assert [each["run"] for each in ask("timing", **options)["late"]] == [each["run"] for each in listed]
    return {each["run"]["dag_id"]: each["limit"] for each in listed}


@pytest.fixture(autouse=True)
def scheduler(stage):
    stage.job()


@pytest.mark.once
def test_a_live_run_counts_up_to_now_and_is_expected_to_go_on_as_usual(stage, ask):
    run = live(stage, etl(), age=2000, extract_took=WORK + 300)
    answer = timing(ask, run)
    assert (answer["end"], path(answer)) == (None, ["extract", "merge"])
    assert answer["seconds"] == pytest.approx(2000, abs=30) and "unknown" not in by_kind(answer)
    assert expected(answer, run) == pytest.approx([USUAL + 300, USUAL + 305], abs=1)
    assert ask("timing", dag_id="etl")["expected_end"] == answer["expected_end"]
    assert late(ask) == {}


@pytest.mark.once
def test_a_run_that_has_lost_time_says_so_before_its_usual_end(stage, ask):
    answer = timing(ask, live(stage, etl(), age=3000, extract_took=WORK + 1200))
    assert (
        not answer["late"]
        and answer["summary"] == "Likely to end 20 min later than usual: 20 min more running `extract`."
    )


@pytest.mark.once
def test_the_range_is_as_wide_as_the_earlier_runs_differ(stage, ask):
    works = iter([WORK, WORK + 100, WORK - 100])
    run = with_history(stage, etl(), ago(seconds=10), usual=lambda run: usual(run, next(works)))
    run.task("extract", 3, 6, None, "running")
    assert expected(timing(ask, run), run) == pytest.approx([USUAL - 300, USUAL + 305], abs=1)


def test_a_task_that_overruns_widens_the_range_and_makes_the_run_late(stage, ask):
    run = live(stage, etl(), age=10_000)
    answer = timing(ask, run)
    earliest, latest = expected(answer, run)
    assert earliest == pytest.approx(10_000 + WORK + 6, abs=30) and latest > earliest + 7000
    assert answer["late"] and answer["parts"][answer["causes"][0]]["subject"]["task_id"] == "merge"
    assert late(ask) == {"etl": None}
    assert ask("")["late"][0]["usual_end"] == run.at(answer["usual_seconds"]).isoformat()
    assert "data-late-run" in ask.html("") and "airflow-meta timing etl today" in ask.command("status").out
    assert late(ask, who=viewer(dags=["other"])) == {}
    assert ask("", who=viewer(without=[Resource.RUNS]))["late"] == []


@pytest.mark.once
def test_a_run_that_needs_action_has_no_expected_end(stage, ask):
    run = live(stage, etl(), age=2000)
    stage.pool("closed", 0)
    run.task("merge", None, None, None, "scheduled", scheduled=WORK + 8, pool="closed", try_number=0)
    answer = timing(ask, run)
    assert (answer["expected_end"], answer["blocked_by"]["code"]) == (None, "pool_closed")
    assert answer["forecast"].startswith("The run cannot end until somebody acts.")
    assert (answer["parts"][-1]["kind"], answer["parts"][-1]["pool"]["name"]) == ("slot_wait", "closed")


@pytest.mark.once
def test_with_too_little_history_it_says_so_and_raises_nothing(stage, ask):
    run = live(stage, etl(dagrun_timeout=timedelta(hours=3)), age=10_000, days=2)
    answer = timing(ask, run)
    assert (answer["usual_seconds"], answer["expected_end"], answer["late"]) == (None, None, False)
    assert late(ask) == {}
    told = answer["summary"], ask("timing", dag_id="etl")["summary"], *ask("checks/late_runs")["checks"][0]["notes"]
    assert ["successful runs" in each for each in told] == [True] * 3


def test_a_run_that_will_pass_its_timeout_is_late_before_its_usual_end(stage, ask):
    for dag_id, extract_took in (("doomed", WORK + 700), ("in_time", WORK + 500)):
        live(stage, etl(dag_id, dagrun_timeout=timedelta(seconds=USUAL + 600)), 2000, extract_took)
    assert late(ask) == {"doomed": "dagrun_timeout"}


@pytest.mark.airflow(below="3")
def test_a_run_that_will_miss_an_sla(stage, ask):
    for dag_id, extract_took in (("doomed", WORK + 700), ("in_time", WORK + 500)):
        live(stage, etl(dag_id, {"sla": timedelta(seconds=USUAL + 600)}), 2000, extract_took)
    Run(stage, "in_time", "old", ago(days=20)).set(queued_at=20 * 86400 - 2000, start_date=20 * 86400 - 1999)
    assert late(ask) == {"doomed": "sla"}


@pytest.mark.airflow(min="3.2")
def test_a_run_that_will_miss_a_deadline(stage, ask):
    from airflow.models.deadline import Deadline
    from airflow.sdk.definitions.callback import AsyncCallback

    for dag_id, extract_took in (("doomed", WORK + 700), ("in_time", WORK + 500)):
        run = live(stage, etl(dag_id), 2000, extract_took)
        key = stage.row("dag_run", **run.ids).id
        with stage.session() as session:
            session.add(Deadline(run.at(USUAL + 600), AsyncCallback("asyncio.sleep"), key, deadline_alert_id=None))
    assert late(ask) == {"doomed": "deadline"}


def test_old_dates_that_were_cleared_together_are_not_late_while_they_take_turns(stage, ask):
    live(stage, etl(dagrun_timeout=timedelta(hours=2)), age=2000)
    cleared = 20 * 86400 - 3 * USUAL
    Run(stage, "etl", "its_turn", ago(days=20)).set(queued_at=cleared, start_date=20 * 86400 - 59)
    Run(stage, "etl", "next", ago(days=19)).set(state="queued", queued_at=cleared - 86400, start_date=None)
    assert late(ask) == {}
    stage.update("dag_run", {"run_id": "its_turn"}, start_date=ago(seconds=3 * USUAL))
    assert list(late(ask)) == ["etl"]


def test_nobody_expects_old_dates_backfills_paused_dags_and_uneven_dags_at_the_usual_time(stage, ask):
    live(stage, etl(), age=2000)
    Run(stage, "etl", "rerun", ago(days=20)).set(queued_at=20 * 86400 - 60, start_date=20 * 86400 - 59)
    Run(stage, "etl", "backfill", ago(hours=9), "backfill", logical_date=ago(days=30)).set(
        state="queued", start_date=None
    )
    live(stage, etl("paused"), age=10_000)
    stage.update("dag", {"dag_id": "paused"}, is_paused=True)
    works = iter([WORK, 3 * WORK, WORK, 3 * WORK, WORK])
    with_history(stage, etl("uneven"), ago(seconds=10_000), days=5, usual=lambda run: usual(run, next(works)))
    assert late(ask) == {}


@pytest.mark.once
def test_the_overview_takes_two_statements_for_late_runs_and_why_one_for_a_run_on_time(stage, ask, lasting_schema):
    for number in range(3):
        run = live(stage, etl(f"etl{number}", dagrun_timeout=timedelta(seconds=USUAL + 600)), 2000, WORK + 700)
        Run(stage, run.key[0], "behind", run.due - DAY / 2)

    def statements(page, **ids):
        ask(page, **ids)
        with recorded_statements(stage.engine) as recorded:
            ask(page, **ids)
        return len(recorded)

    with_timing = statements(""), statements("why", **run.ids)
    assert len(ask("")["late"]) == 6
    with pytest.MonkeyPatch.context() as patch:
        from airflow_meta_plugin.diagnose.late.results import LateRuns

        patch.setattr("airflow_meta_plugin.api.status.late_runs_if_readable", lambda *_: LateRuns("", [], 0, [], []))
        patch.setattr("airflow_meta_plugin.diagnose.why.delay_of", lambda *_: None)
        assert with_timing == (statements("") + 2, statements("why", **run.ids) + 1)
