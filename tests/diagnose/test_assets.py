"""DAGs that name their assets through an alias or a reference. Airflow's own code sends the updates."""

import pytest

from tests.diagnose.scenes import ahead, codes, names
from tests.support.airflow_api import Asset
from tests.support.environment import AIRFLOW_3

pytestmark = pytest.mark.airflow(min="2.10")
URI = "s3://bucket/orders"


def alias(name):
    if AIRFLOW_3:
        from airflow.sdk import AssetAlias
    else:
        from airflow.datasets import DatasetAlias as AssetAlias
    return AssetAlias(name)


def send_update(scene, uri, *aliases):
    """From task `t` of the DAG `producer`."""
    from airflow.models.taskinstance import TaskInstance

    with scene.session() as session:
        task = session.query(TaskInstance).filter_by(dag_id="producer", run_id="r").one()
        sent = {"task_instance": task, "source_alias_names": aliases, "session": session}
        if AIRFLOW_3:
            from airflow.assets.manager import asset_manager
            from airflow.models.asset import AssetModel

            asset_manager.register_asset_change(asset=session.query(AssetModel).filter_by(uri=uri).one(), **sent)
        else:
            from airflow.datasets.manager import dataset_manager
            from airflow.models.dataset import DatasetAliasModel, DatasetModel

            stored = session.query(DatasetModel).filter_by(uri=uri).one()
            stored.aliases.extend(session.query(DatasetAliasModel).filter(DatasetAliasModel.name.in_(aliases)))
            dataset_manager.register_dataset_change(dataset=Asset(uri), **sent)


def consume_updates(scene):
    scene.delete("asset_dag_run_queue" if AIRFLOW_3 else "dataset_dag_run_queue")
    scene.run("d", "consumed", state="success", queued_at=ahead(minutes=1))


@pytest.fixture
def aliased(scene):
    scene.simple("producer", outlets=[alias("latest")])
    scene.simple("direct", run=None, dag={"schedule": [Asset(URI)]})
    scene.simple(run=None, dag={"schedule": [alias("latest")]})
    return scene


def test_an_alias_that_was_never_used_is_not_said_to_have_no_producer(aliased):
    (reason,) = aliased.why("d")["chain"]
    assert (reason["code"], reason["outlook"], names(reason["culprits"])) == (
        "waiting_for_asset",
        "unknown",
        ["latest"],
    )
    assert "through the alias `latest` yet" in reason["summary"] and "No task produces" not in reason["summary"]


def test_an_update_through_an_alias_meets_the_condition(aliased):
    send_update(aliased, URI, "latest")
    assert aliased.chain("d") == (["overdue"], "clears_itself")


@pytest.mark.parametrize("consumer", ["d", "direct"])
def test_the_task_that_last_sent_through_an_alias_is_the_producer(aliased, consumer):
    send_update(aliased, URI, "latest")
    consume_updates(aliased)
    aliased.set("failed", dag_id="producer")
    chain = aliased.why(consumer)["chain"]
    assert (codes(chain), names(chain[0]["culprits"])) == (["waiting_for_asset", "task_failed"], [URI, "t"])
    assert "No task produces" not in chain[0]["summary"]


def test_a_task_that_no_longer_declares_an_asset_is_not_its_producer(aliased):
    send_update(aliased, URI)
    consume_updates(aliased)
    aliased.set("failed", dag_id="producer")
    (reason,) = aliased.why("direct")["chain"]
    assert "No task produces" in reason["summary"]


@pytest.mark.airflow(min="3")
@pytest.mark.parametrize("reference", [{"name": "orders"}, {"uri": URI}])
def test_a_reference_is_followed_to_its_asset_and_met_by_its_update(scene, reference):
    scene.simple("producer", outlets=[Asset("orders", URI)])
    scene.simple(run=None, dag={"schedule": [Asset.ref(**reference)]})
    scene.set("failed", dag_id="producer")
    chain = scene.why("d")["chain"]
    assert (codes(chain), names(chain[0]["culprits"])) == (["waiting_for_asset", "task_failed"], ["orders", "t"])
    send_update(scene, URI)
    assert scene.chain("d") == (["overdue"], "clears_itself")


@pytest.mark.airflow(min="3")
def test_a_reference_to_no_asset_is_named_without_its_credentials(scene):
    scene.simple(run=None, dag={"schedule": [Asset.ref(uri="s3://user:secret@bucket/orders?token=secret")]})
    answer = scene.why("d")
    assert (names(answer["chain"][0]["culprits"]), answer["outlook"]) == ([URI], "unknown")
    assert "secret" not in str(answer)


@pytest.mark.airflow(min="3")
@pytest.mark.parametrize("by_reference", [False, True])
def test_the_row_that_an_asset_left_behind_when_its_uri_changed_does_not_count(scene, by_reference):
    scene.simple("producer", run=None, outlets=[Asset("orders", "s3://old/orders")])
    # The scheduler does this once nothing declares the old asset.
    scene.delete("asset_active")
    scene.simple("producer", outlets=[Asset("orders", URI)])
    scene.set("running", dag_id="producer")
    scene.simple(run=None, dag={"schedule": [Asset.ref(name="orders") if by_reference else Asset("orders", URI)]})
    scene.queue_update("s3://old/orders")
    (reason,) = scene.why("d")["chain"]
    assert (reason["code"], names(reason["culprits"])) == ("waiting_for_asset", ["orders", "t"])
    assert "No task produces" not in reason["summary"]
