import pytest

from tests.support.asking import viewer
from tests.support.samples import ago, chain


def test_a_scheduler_that_never_ran_fails(check):
    assert check("scheduler").status == "fail"


def test_one_live_scheduler_is_enough_among_old_running_rows(stage, check):
    stage.job(hostname="live-1")
    stage.job(hostname="live-2", latest_heartbeat=ago(seconds=5))
    for days in (1, 30):
        stage.job(hostname="killed", latest_heartbeat=ago(days=days))
    result = check("scheduler")
    assert (result.status, result.fix) == ("ok", None)
    assert result.summary.startswith("2 ") and "killed" not in result.said


def test_a_killed_scheduler_fails_by_airflows_own_threshold(stage, check, configure):
    stage.job(latest_heartbeat=ago(minutes=2))
    result = check("scheduler")
    assert result.status == "fail" and "2 min" in result.summary and "30 s" in result.summary
    assert "host-1" in result.said and "airflow scheduler" in result.fix
    configure("scheduler", scheduler_health_check_threshold=600)
    assert check("scheduler").status == "ok"


def test_a_scheduler_that_has_just_shut_down_fails(stage, check):
    stage.job(state="success")
    assert check("scheduler").status == "fail"


@pytest.fixture
def neglected(stage):
    """A scheduler that has beaten for a day, and a run that it last looked at an hour ago."""
    stage.job(start_date=ago(days=1))
    stage.dag(chain("d", "a"))
    stage.run("d", "r", start_date=ago(hours=2), queued_at=ago(hours=2), last_scheduling_decision=ago(hours=1))


def test_a_scheduler_that_beats_but_decides_nothing_fails(stage, check, neglected):
    result = check("scheduler")
    assert (result.status, result.named) == ("fail", ["r"])
    assert "scheduled nothing for 1 h" in result.summary and "5 min" in result.summary
    hidden = check("scheduler", who=viewer(["other"]))
    assert (hidden.status, hidden.findings) == ("fail", [])
    stage.update("dag_run", {}, state="queued", start_date=None, last_scheduling_decision=None)
    assert check("scheduler").status == "fail"


@pytest.mark.parametrize(
    "table, columns",
    [
        ("dag_run", {"last_scheduling_decision": ago(minutes=-60)}),
        ("dag_run", {"run_type": "backfill"}),
        ("dag_run", {"logical_date": ago(days=-1)}),
        ("dag", {"is_paused": True}),
        ("job", {"start_date": ago(minutes=-60)}),
    ],
    ids=["decided", "backfill", "dated ahead", "paused", "scheduler just started"],
)
def test_a_run_that_a_healthy_scheduler_leaves_alone_is_no_stall(stage, check, neglected, table, columns):
    stage.update(table, {}, **columns)
    assert check("scheduler").status == "ok"


def test_a_queued_run_whose_predecessor_has_just_ended_is_no_stall(stage, check, neglected):
    stage.update("dag_run", {}, state="success", last_scheduling_decision=ago(seconds=1))
    stage.run("d", "next", state="queued", queued_at=ago(hours=1))
    assert check("scheduler").status == "ok"


@pytest.mark.airflow(min="3")
def test_the_dag_processor_is_judged_by_its_heartbeat(stage, check):
    stage.job("DagProcessorJob", latest_heartbeat=ago(minutes=5))
    assert check("dag_processor").status == "fail"
    stage.job("DagProcessorJob")
    assert check("dag_processor").status == "ok"


@pytest.mark.airflow(below="3")
def test_a_dag_processor_without_a_job_row_is_judged_by_its_parses(stage, check):
    assert check("dag_processor").status == "not_applicable"
    stage.dag(chain("old", "a"), last_parsed_time=ago(hours=1))
    assert check("dag_processor").status == "fail"
    stage.dag(chain("fresh", "a"), last_parsed_time=ago(minutes=1))
    assert check("dag_processor").status == "ok"


def test_a_dead_triggerer_fails_only_while_something_needs_it(stage, check):
    stage.job("TriggererJob", latest_heartbeat=ago(minutes=5))
    assert check("triggerer").status == "not_applicable"
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    stage.task("d", "r", "a", state="deferred")
    assert check("triggerer").status == "fail"
    stage.job("TriggererJob")
    assert check("triggerer").status == "ok"


def lived(stage, since, until, state="running"):
    stage.job(state=state, start_date=ago(minutes=since), latest_heartbeat=ago(minutes=until), hostname=f"to-{until}")


@pytest.mark.parametrize("state", ["running", "failed"])
def test_one_of_two_schedulers_is_missed_until_another_starts(stage, check, state):
    lived(stage, 600, -60)
    lived(stage, 601, 5, state)
    result = check("scheduler")
    assert (result.status, len(result.offenders)) == ("warn", 1) and "to-5" in result.offenders[0]["summary"]
    lived(stage, 2, -60)
    assert check("scheduler").status == "ok"


def test_one_new_scheduler_does_not_replace_two(stage, check):
    for since, until in ((600, 9), (600, 8), (7, -60)):
        lived(stage, since, until)
    assert check("scheduler").status == "warn"


@pytest.mark.parametrize(
    "jobs",
    [
        [(600, 9), (600, 7), (10, -60), (8, -60)],
        [(600, 9), (600, 7), (8, -60), (6, -60)],
        [(600, 9, "success"), (600, -60)],
        [(9000, 1500), (9000, -60)],
        [(9, 7), (9, 7), (9, 7), (3, -60), (3, -60), (3, -60)],
    ],
    ids=["new ones first", "old ones first", "scaled down", "over a day ago", "three at once"],
)
def test_schedulers_that_come_and_go_in_order_raise_nothing(stage, check, jobs):
    for job in jobs:
        lived(stage, *job)
    assert check("scheduler").status == "ok"


def test_a_crash_loop_is_named_whether_or_not_a_scheduler_is_up_just_now(stage, ask, check):
    for since in (15, 13):
        lived(stage, since, since - 1, "failed")
    assert "crash loop" not in check("scheduler").summary
    lived(stage, 11, 10, "failed")
    result, root = check("scheduler"), ask("")["groups"][0]["root"]
    assert (result.status, len(result.offenders)) == ("fail", 3) and "crash loop" in result.summary
    assert (root["code"], root["command"]) == ("scheduler_down", None) and "crash loop" in root["summary"]
    lived(stage, 1, -60)
    assert check("scheduler").status == "warn"
    stage.update("job", {"state": "running"}, start_date=ago(minutes=9))
    assert check("scheduler").status == "ok"


@pytest.mark.airflow(below="3")
def test_a_long_task_under_the_sequential_executor_fails_no_component(stage, check, configure):
    configure("core", executor="SequentialExecutor")
    scheduler = stage.job(latest_heartbeat=ago(minutes=20))
    stage.dag(chain("d", "a"), last_parsed_time=ago(minutes=20))
    stage.run("d", "r")
    stage.task("d", "r", "a", state="running", queued_by_job_id=scheduler, job_id=stage.job("LocalTaskJob"))
    assert (check("scheduler").status, check("dag_processor").status) == ("warn", "warn")
    assert "start" not in check("scheduler").fix
    stage.update("job", {}, latest_heartbeat=ago(minutes=20))
    assert (check("scheduler").status, check("dag_processor").status) == ("fail", "fail")
