import pytest

from tests.support.airflow_api import DAG, ExternalTaskSensor, TriggerDagRunOperator
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago, chain


def related(ask, dag_id, run_id, **arguments):
    found = ask("run", dag_id=dag_id, run_id=run_id, **arguments)["related"]
    return {each["relation"]: [ref.get("dag_id", ref.get("count")) for ref in each["runs"]] for each in found}


@pytest.fixture
def family(stage):
    """`parent` triggered the run `same` of `child`. `stranger` has a run of that id too."""
    with DAG("parent") as dag:
        TriggerDagRunOperator(task_id="start", trigger_dag_id="child")
    stage.dag(dag)
    stage.run("parent", "r", state="success")
    stage.task("parent", "r", "start", state="success")
    stage.xcom("parent", "r", "start", "trigger_run_id", "same")
    for dag_id in ("child", "stranger"):
        stage.dag(chain(dag_id, "a"))
        stage.run(dag_id, "same")


def test_parent_and_child_link_to_each_other_and_not_to_a_run_of_the_same_id(ask, family):
    assert related(ask, "parent", "r") == {"triggered": ["child"]}
    assert related(ask, "child", "same") == {"triggered_by": ["parent"]}
    assert related(ask, "stranger", "same") == {}
    assert 'href="/diagnostics/run?dag_id=parent&amp;run_id=r"' in ask.html("run", dag_id="child", run_id="same")
    assert "parent" in ask.command("run", "child", "same").out


@pytest.mark.airflow(min="3")
def test_a_run_id_that_airflow_3_encoded_twice_is_found(stage, ask, family):
    stage.update("xcom", {"key": "trigger_run_id"}, value='"same"')
    assert related(ask, "child", "same") == {"triggered_by": ["parent"]}


def test_a_run_that_may_not_be_read_is_counted(ask, family):
    assert related(ask, "child", "same", who=viewer(["child"])) == {"triggered_by": [1]}
    assert "dag_id=parent" not in ask.html("run", dag_id="child", run_id="same", who=viewer(["child"]))


def test_a_sensor_waits_on_the_run_of_its_own_date(stage, ask):
    with DAG("report") as dag:
        ExternalTaskSensor(task_id="wait", external_dag_id="load", mode="reschedule")
    stage.dag(dag)
    stage.dag(chain("load", "a"))
    for dag_id, run_id in (("load", "monday"), ("load", "tuesday"), ("report", "monday")):
        stage.run(dag_id, run_id)
    stage.task("report", "monday", "wait", state="up_for_reschedule", start_date=ago(hours=1))
    assert related(ask, "load", "monday") == {"probably_waiting": ["report"]}
    assert related(ask, "load", "tuesday") == {}


@pytest.mark.airflow(min="2.4")
def test_an_asset_links_its_producer_to_its_consumer(stage, ask):
    asset = "asset" if AIRFLOW_3 else "dataset"
    for dag_id in ("producer", "consumer"):
        stage.dag(chain(dag_id, "a"))
        run = stage.run(dag_id, "r")
    source = {"source_dag_id": "producer", "source_run_id": "r", "source_task_id": "a"}
    event = stage.insert(f"{asset}_event", **{f"{asset}_id": 1}, **source, extra={}, timestamp=ago(hours=1))
    stage.insert(f"dagrun_{asset}_event", dag_run_id=run.id, event_id=event)
    assert related(ask, "producer", "r") == {"triggered": ["consumer"]}
    assert related(ask, "consumer", "r") == {"triggered_by": ["producer"]}
