from datetime import timedelta

import pytest

from airflow_meta_plugin.db.payloads.start_dates import dags_in
from tests.diagnose.scenes import ago, bash, codes, with_intervals
from tests.missing.test_dates import day
from tests.support.airflow_api import DAG


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("DAG('d', start_date=datetime.now())", [("d", True)]),
        ("DAG(dag_id='d', start_date=pendulum.today('UTC').add(days=-1))", [("d", True)]),
        ("args = {'start_date': days_ago(0)}\nDAG('d', default_args=args)", [("d", True)]),
        ("NOW = timezone.utcnow()\nSTART = NOW - timedelta(hours=1)\nDAG('d', start_date=START)", [("d", True)]),
        ("def start():\n    return datetime.now()\nDAG('d', start_date=start())", [("d", True)]),
        ("@dag(start_date=datetime.now())\ndef d(): pass", [("d", True)]),
        ("with DAG('d'):\n    Task(start_date=datetime.now())", [("d", True)]),
        ("DAG('a', start_date=now())\nDAG('b', start_date=datetime(2024, 1, 1))", [("a", True), ("b", False)]),
        ("DAG('d', start_date=datetime(2024, 1, 1), default_args={'start_date': now()})", [("d", False)]),
        ("DAG('d', start_date=datetime(2024, 1, 1), end_date=datetime.now())", [("d", False)]),
        ("DAG('d', start_date=datetime.now().replace(day=1))", [("d", False)]),
        ("DAG('d', start_date=pendulum.now().start_of('month'))", [("d", False)]),
        ("DAG('d', start_date=pendulum.now().start_of('day'))", [("d", True)]),
        ("DAG('d', start_date=datetime(date.today().year, 1, 1))", [("d", False)]),
        ("n = datetime.now()\nDAG('d', start_date=datetime(n.year, n.month, n.day))", [("d", True)]),
        ("a = b\nb = a\nDAG('d', start_date=a)", [("d", False)]),
        ("DAG('d', **imported)", []),
        ("DAG('d', start_date=", []),
    ],
)
def test_the_source_tells_which_start_dates_move(source, expected):
    assert list(dags_in(source)) == expected


def staged(scene, schedule, start, written):
    with DAG("d", schedule=with_intervals(schedule), start_date=start) as dag:
        bash("t")
    scene.dag(dag, source=f"DAG('d', start_date={written})  # hunter2")


@pytest.mark.parametrize(
    ("schedule", "start", "written"),
    [
        (timedelta(minutes=2), lambda: ago(seconds=1), "datetime.now()"),
        (timedelta(days=1), lambda: ago(hours=1), "datetime.now() - timedelta(hours=1)"),
        ("0 0 * * *", lambda: ago(seconds=1), "datetime.now()"),
        ("0 5 * * *", lambda: day(0), "days_ago(0)"),
        ("0 0 1 * *", lambda: day(1), "days_ago(1)"),
    ],
)
def test_a_dag_that_can_never_run_needs_action_everywhere(scene, schedule, start, written):
    staged(scene, schedule, start(), written)
    answer = scene.why("d")
    assert (codes(answer["chain"]), answer["outlook"]) == (["start_date_moves"], "needs_action")
    assert not answer["chain"][0]["inferred"] and "hunter2" not in str(answer)
    assert scene.groups() == [("start_date_moves", 1)]
    assert scene.ask("checks/overdue_dags")["checks"][0]["status"] == "fail"
    assert codes(scene.why("d", date="yesterday")["chain"]) == ["start_date_moves"]
    scene.reset()
    scene.job(latest_heartbeat=ago(hours=-1))
    scene.job("DagProcessorJob", latest_heartbeat=ago(hours=-1))
    staged(scene, schedule, start().replace(microsecond=0), "datetime(2024, 1, 1)")
    assert (scene.why("d")["outlook"], scene.groups()) == ("fine", [])


@pytest.mark.parametrize("back", [0, 1, 2])
def test_a_moving_date_on_a_dag_that_gets_its_runs_is_no_alarm(scene, back):
    staged(scene, "0 0 * * *", day(back), f"days_ago({back})")
    scene.update("dag", {}, next_dagrun=day(0), next_dagrun_create_after=day(-1))
    assert (codes(scene.why("d")["chain"]), scene.groups()) == (["not_due"], [])


def test_a_recent_scheduled_run_outweighs_the_source(scene):
    staged(scene, timedelta(days=1), ago(hours=1), "datetime.now() - timedelta(hours=1)")
    scene.run("d", "scheduled__last", "success", ago(hours=25))
    assert "start_date_moves" not in codes(scene.why("d")["reasons"])
