"""A sensor is judged by the dates that it really wants; where they stay unknown, nothing rests on the guess."""

import json
from datetime import timedelta

import pytest

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.sources.logs import local, worker
from airflow_meta_plugin.sources.logs.tails import FailedTry, Tail
from tests.diagnose.scenes import DAY_1, DAY_2, DAY_3, SENSOR_IMPORT, ahead, bash, codes, names, poke_log
from tests.support.airflow_api import DAG, ExternalTaskSensor
from tests.support.asking import viewer
from tests.support.environment import ROOT
from tests.support.task_logs import write_log

pytestmark = pytest.mark.usefixtures("log_folder")

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
FROM_A_HELPER = "from company import wait_for\nwait_for('other')\n"


def call(arguments="", task_id="'t'"):
    return f"{SENSOR_IMPORT}ExternalTaskSensor(task_id={task_id}, external_dag_id='other', {arguments})\n"


def poked(*dates, run_id="r"):
    write_log(FailedTry(Ref.task("d", run_id, "t", -1), 1), poke_log(dates))


@pytest.fixture(params=["source", "log"])
def sensor(request, scene):
    """Stages a sensor of DAY_1 whose offset shows only in its source, or only in its log."""

    def stage(delta):
        if request.param == "source":
            scene.sensor(execution_delta=delta)
        else:
            scene.sensor(source=FROM_A_HELPER)
            poked(DAY_1 - delta)

    return stage


def daily_target(scene, **states_by_date):
    scene.simple("other", run=None, dag={"schedule": "@daily"})
    scene.update("dag", {"dag_id": "other"}, next_dagrun=DAY_3, next_dagrun_create_after=ahead(hours=1))
    for run_id, (date, state) in states_by_date.items():
        scene.run("other", run_id, state=state, logical_date=date)
        scene.set(state, run_id=run_id, dag_id="other")


def test_a_run_in_progress_an_hour_earlier_is_no_alarm(scene, sensor):
    daily_target(scene, earlier=(DAY_1 - HOUR, "running"))
    sensor(HOUR)
    assert scene.chain() == (["external_pending"], "clears_itself")
    assert not scene.why()["chain"][0]["inferred"]
    assert scene.groups() == []


def test_todays_failure_is_nothing_to_a_sensor_on_yesterday(scene, sensor):
    daily_target(scene, yesterday=(DAY_1 - DAY, "running"), today=(DAY_1, "failed"))
    sensor(DAY)
    (reason,) = scene.why()["chain"]
    assert (reason["code"], reason["culprits"][0]["run_id"]) == ("external_pending", "yesterday")
    assert scene.groups() == []


def test_a_delta_that_never_matches_needs_action(scene, sensor):
    daily_target(scene, yesterday=(DAY_1 - DAY, "success"), today=(DAY_1, "success"))
    sensor(HOUR)
    assert scene.chain() == (["external_run_missing"], "needs_action")
    fix = scene.why()["chain"][0]["fix"]
    assert "execution_delta=timedelta(0)" in fix and "dags trigger" not in fix
    assert scene.groups() == [("external_run_missing", 1)]
    assert "timedelta" not in str(scene.why(who=viewer(["d"])))


def test_a_sensor_without_the_delta_that_it_needs_is_told_which(scene, sensor):
    daily_target(scene, earlier=(DAY_1 - 1.5 * HOUR, "success"))
    sensor(timedelta(0))
    assert "execution_delta=timedelta(hours=1, minutes=30)" in scene.why()["chain"][0]["fix"]


@pytest.mark.parametrize("root", ["dag_paused", "schedule_ended"])
def test_the_chain_reaches_a_target_that_gets_no_runs(scene, sensor, root):
    ending = {"start_date": DAY_1 - 9 * DAY, "end_date": DAY_1 - 5 * DAY} if root == "schedule_ended" else {}
    scene.simple("other", run=None, dag={"schedule": "@daily", **ending})
    change = {"next_dagrun": None, "next_dagrun_create_after": None} if ending else {"is_paused": True}
    scene.update("dag", {"dag_id": "other"}, **change)
    sensor(HOUR)
    assert scene.chain() == (["external_run_missing", root], "needs_action")
    assert "execution_delta" not in scene.why()["chain"][0]["fix"]
    assert scene.groups() == [(root, 1)]


def test_sensors_of_many_dags_each_keep_their_own_offset_on_the_overview(scene):
    daily_target(scene, yesterday=(DAY_1 - DAY, "failed"), today=(DAY_1, "running"))
    for number in range(12):
        dag_id, task_id = f"d{number}", f"wait{number}"
        with DAG(dag_id) as dag:
            ExternalTaskSensor(task_id=task_id, external_dag_id="other", external_task_id="t", mode="reschedule")
        scene.dag(dag, source=call(f"execution_delta=timedelta(days={number % 2})", repr(task_id)))
        scene.run(dag_id, "r", logical_date=DAY_1)
        scene.set("up_for_reschedule", dag_id=dag_id, task_id=task_id)
        scene.reschedule(dag_id, "r", task_id, until=ahead(minutes=5))
    assert scene.groups() == [("task_failed", 6)]


def test_the_last_poke_counts_with_all_its_dates_and_nothing_else_leaves_the_log(scene):
    daily_target(scene, first=(DAY_1, "success"), second=(DAY_2, "running"))
    scene.sensor(source=call("execution_date_fn=both") + "# MARKER")
    write_log(FailedTry(Ref.task("d", "r", "t", -1), 1), poke_log([DAY_3]) + poke_log([DAY_1, DAY_2], "DAG 'MARKER'"))
    answer = scene.why()
    assert [each["run_id"] for each in answer["chain"][0]["culprits"]] == ["second"]
    assert "MARKER" not in json.dumps(answer)


@pytest.mark.parametrize(("argument", "logs_read"), [("execution_delta=LAG", 1), ("execution_date_fn=pick", 3)])
def test_one_log_serves_all_runs_only_if_the_offset_is_constant(scene, monkeypatch, argument, logs_read):
    daily_target(scene, **{f"o{day}": (DAY_1 + day * DAY - HOUR, "failed") for day in range(3)})
    scene.sensor(source=call(argument))
    for run_id, date in (("r", DAY_1), ("r2", DAY_2), ("r3", DAY_3)):
        if run_id != "r":
            scene.run("d", run_id)
            scene.set("running", run_id=run_id)
        poked(date - HOUR, run_id=run_id)
    read, read_tail = [], local.read_tail
    monkeypatch.setattr(local, "read_tail", lambda *given: read.append(given) or read_tail(*given))
    groups = scene.ask("")["groups"]
    assert sorted((each["root"]["subject"]["run_id"], each["outlook"]) for each in groups) == [
        (f"o{day}", "needs_action") for day in range(3)
    ]
    assert len([path for _, path, _ in read if path.startswith("dag_id=d/")]) == logs_read


def test_no_transaction_is_open_while_a_log_is_read(scene, database, monkeypatch):
    import sqlalchemy as sa

    daily_target(scene, today=(DAY_1, "running"))
    scene.sensor(source=FROM_A_HELPER)
    poked(DAY_1)
    events, read_tail = [], local.read_tail
    monkeypatch.setattr(local, "read_tail", lambda *given: events.append("log") or read_tail(*given))
    listeners = {name: lambda *_, name=name: events.append(name) for name in ("checkout", "checkin")}
    for name, listener in listeners.items():
        sa.event.listen(database.engine, name, listener)
    try:
        assert scene.ask("why", dag_id="d", run_id="r", task_id="t")["outlook"] == "clears_itself"
    finally:
        for name, listener in listeners.items():
            sa.event.remove(database.engine, name, listener)
    assert events[events.index("log") - 1] == "checkin"


def test_the_overview_asks_no_worker_but_uses_what_why_fetched(scene, monkeypatch):
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__ASK_WORKERS", "1")
    asked = []
    monkeypatch.setattr(worker, "read_tail", lambda host, *_: asked.append(host) or Tail(poke_log([DAY_2]), cut=False))
    daily_target(scene, today=(DAY_1, "running"), wanted=(DAY_2, "failed"))
    scene.set("failed", run_id="wanted", dag_id="other", hostname="")
    scene.sensor(source=FROM_A_HELPER)
    assert (scene.groups(), asked) == ([], [])
    assert codes(scene.ask("why", dag_id="d", run_id="r", task_id="t")["chain"]) == ["external_failed", "task_failed"]
    assert (scene.groups(), asked) == ([("task_failed", 1)], ["worker-1"])


def test_a_guess_is_marked_down_the_whole_chain_and_on_the_overview(scene):
    daily_target(scene, today=(DAY_1, "failed"))
    with DAG("d") as dag:
        ExternalTaskSensor(task_id="t", external_dag_id="other", external_task_id="t") >> bash("after")
    scene.add(dag, source=FROM_A_HELPER)
    scene.set("running")
    answer = scene.why("d", "r", "after")
    assert codes(answer["chain"]) == ["upstream_pending", "external_failed", "task_failed"]
    assert {reason["outlook"] for reason in answer["chain"]} == {answer["outlook"]} == {"unknown"}
    (group,) = scene.ask("")["groups"]
    assert (group["outlook"], names(group["affected"])) == ("unknown", ["t", "after"])
    for reason in (*answer["chain"][1:], group["root"]):
        assert reason["inferred"] and "airflow " not in reason["fix"] and "sensor's log" in reason["fix"]
    assert "airflow tasks clear" in scene.why("other", "today", "t")["chain"][0]["fix"]


def test_a_root_that_is_also_reached_without_a_guess_keeps_its_command(scene):
    daily_target(scene, today=(DAY_1, "failed"))
    scene.sensor(source=FROM_A_HELPER)
    scene.sensor("sure")
    (group,) = scene.ask("")["groups"]
    assert (group["outlook"], group["count"], group["root"]["inferred"]) == ("needs_action", 2, False)
    assert "airflow tasks clear" in group["root"]["fix"]


@pytest.mark.parametrize(
    ("date", "state", "code"),
    [
        (DAY_1, "running", "external_pending"),
        (DAY_1 - HOUR, "running", "external_run_missing"),
        (DAY_1, "success", "sensor_waiting"),
    ],
)
def test_a_guess_raises_nothing_on_a_healthy_system(scene, date, state, code):
    daily_target(scene, only=(date, state))
    scene.sensor(source=FROM_A_HELPER)
    assert scene.chain() == ([code], "unknown")
    assert scene.groups() == []


def test_an_offset_in_imported_default_args_is_not_taken_for_none(scene):
    daily_target(scene, today=(DAY_1, "running"))
    for defaults, outlook in (({"retries": 1}, "clears_itself"), ({"execution_delta": HOUR}, "unknown")):
        with DAG(outlook, default_args=defaults) as dag:
            ExternalTaskSensor(task_id="t", external_dag_id="other", external_task_id="t")
        scene.add(dag, source=f"from company import ARGS\nDAG('d', default_args=ARGS)\n{call()}")
        scene.set("running", dag_id=outlook)
        assert scene.chain(outlook, "r", "t") == (["external_pending"], outlook)


@pytest.mark.parametrize(
    ("source", "offset"),
    [
        (call(), timedelta(0)),
        (call("execution_delta=None"), timedelta(0)),
        (call("execution_delta=datetime.timedelta(1, hours=-2)"), 22 * HOUR),
        (call("execution_delta=-timedelta(hours=1)"), "constant"),
        (call("execution_delta=timedelta(hours=lag)"), "constant"),
        (call("execution_delta=relativedelta(months=1)"), None),
        (call("execution_date_fn=lambda date: date"), None),
        (call("**arguments"), None),
        (call(task_id="'another'"), None),
        (call(task_id="name"), timedelta(0)),
        (call(task_id="name") + FROM_A_HELPER, None),
        (call(task_id="f'wait_{name}'"), None),
        (call() + call("execution_delta=timedelta(hours=1)", "'another'"), timedelta(0)),
        (call() + call("execution_delta=timedelta(hours=1)"), None),
        (call() + "sensor.execution_delta = LAG", None),
        (call() + "ARGS = {'execution_delta': LAG}", None),
        (call() + "TaskGroup('g', default_args=ARGS)", None),
        (call().replace("airflow.sensors.external_task", "company"), None),
        (FROM_A_HELPER, None),
        ("def broken(:", None),
        ("\0", None),
    ],
)
def test_what_a_source_tells(source, offset):
    from airflow_meta_plugin.db.payloads.sensor_source import sensors_in

    assert sensors_in(source).offset_of("t", "other") == offset


def test_the_demos_sensor_needs_no_log():
    from airflow_meta_plugin.db.payloads.sensor_source import sensors_in

    sensors = sensors_in((ROOT / "example_dags" / "incidents.py").read_text())
    assert sensors.offset_of("wait_for_orders", "warehouse_load") == timedelta(0)
