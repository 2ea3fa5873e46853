"""What cannot be read is said, and the rest is still answered."""

import json
import threading
import zlib
from datetime import timedelta

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.model.serialized import StructureCache, load_structure
from tests.diagnose.scenes import bash, codes, names
from tests.support.airflow_api import DAG, ExternalTaskSensor, TaskGroup
from tests.support.stage import utcnow


def rewrite(scene, **columns):
    scene.update("serialized_dag", {"dag_id": "d"}, last_updated=utcnow() + timedelta(seconds=1), **columns)


def test_a_compressed_dag_reads_like_a_plain_one(scene):
    scene.simple(tasks="ut", chain=True)
    scene.set("running", "u")
    plain = scene.why()
    rewrite(scene, data=None, data_compressed=zlib.compress(json.dumps(scene.row("serialized_dag").data).encode()))
    assert scene.why() == plain
    assert codes(plain["chain"]) == ["upstream_pending"]


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda data: {"data": None, "data_compressed": b"not zlib"}, "is damaged"),
        (lambda data: {"data": {**data, "dag": {"tasks": 7}}}, "is damaged"),
        (lambda data: {"data": []}, "is damaged"),
        (lambda data: {"data": {**data, "__version": 99}}, "newer than this plugin knows"),
        (None, "has no row in `serialized_dag`"),
    ],
)
def test_an_unreadable_dag_leaves_what_the_tables_tell(scene, damage, told):
    scene.simple(tasks="utvw", chain=True, pool="absent")
    scene.update("task_instance", {"task_id": "t"}, pool="default_pool")
    scene.set("scheduled", "u")
    scene.set("up_for_retry", "v")
    scene.set("skipped", "w")
    if damage:
        rewrite(scene, **damage(scene.row("serialized_dag").data))
    else:
        scene.delete("serialized_dag")
    answers = {task_id: scene.why("d", "r", task_id) for task_id in "utvw"}
    assert all(told in answer["gaps"][0] for answer in answers.values())
    assert codes(answers["u"]["chain"]) == ["pool_missing"]
    assert codes(answers["t"]["chain"]) == ["unexplained" if damage else "dag_not_serialized"]
    assert "retry_delay" in codes(answers["v"]["reasons"])
    assert ("pool_missing", 1) in scene.groups()


def test_a_sensor_subclass_is_followed_and_the_assumption_is_named(scene):
    class Patient(ExternalTaskSensor):
        pass

    scene.simple("other")
    scene.sensor(operator=Patient)
    reason = scene.why()["chain"][0]
    assert (reason["code"], reason["inferred"]) == ("external_pending", True)
    assert "`Patient` waits as `ExternalTaskSensor` does" in reason["summary"]


def test_a_subclass_that_stores_no_target_says_so(scene):
    class Secretive(ExternalTaskSensor):
        template_fields = ()

    scene.simple("other")
    scene.sensor(operator=Secretive)
    (reason,) = scene.why()["chain"]
    assert reason["code"] == "sensor_waiting"
    assert "its target is not stored" in reason["summary"]


def test_a_templated_target_is_read_once_rendered_and_never_evaluated(scene):
    scene.simple("other")
    scene.sensor(target="{{ 7*7 }}")
    assert scene.chain() == (["sensor_waiting"], "clears_itself")
    fields = {"external_dag_id": "other", "external_task_id": "t", "password": "MARKER"}
    scene.insert(
        "rendered_task_instance_fields", dag_id="d", run_id="r", task_id="t", map_index=-1, rendered_fields=fields
    )
    answer = scene.why()
    assert (answer["chain"][0]["code"], answer["chain"][0]["culprits"][0]["dag_id"]) == ("external_pending", "other")
    assert "MARKER" not in str(answer)


# SQLite keeps a writer waiting until the reader is done.
@pytest.mark.database("postgres", "mysql")
def test_rows_that_change_mid_request_do_not_mix_into_the_answer(scene, database):
    scene.pool("p", 1)
    scene.simple("holder", tasks="h", pool="p")
    scene.set("running", "h", dag_id="holder")
    scene.simple(pool="p")
    scene.set("scheduled")
    asker, changed = threading.current_thread(), []

    def change():
        scene.delete("task_instance")
        scene.delete("dag_run")
        scene.delete("slot_pool")

    def meddle(connection, cursor, statement, *rest):
        if threading.current_thread() is asker and "task_instance.task_id" in statement and not changed:
            changed.append(threading.Thread(target=change))
            changed[0].start()
            changed[0].join()

    sa.event.listen(database.engine, "after_cursor_execute", meddle)
    try:
        (reason,) = scene.ask("why", dag_id="d", run_id="r", task_id="t")["chain"]
    finally:
        sa.event.remove(database.engine, "after_cursor_execute", meddle)
    assert (reason["code"], names(reason["culprits"])) == ("pool_full", ["h"])
    assert scene.ask.error("why", dag_id="d", run_id="r", task_id="t")[0] == 404


@pytest.mark.airflow(below="3")
def test_a_subdag_is_neither_overdue_nor_unserialized(scene):
    scene.simple(run=None, dag={"schedule": "@daily"})
    scene.update("dag", {}, is_subdag=True, next_dagrun=None, next_dagrun_create_after=None)
    scene.delete("serialized_dag")
    assert scene.chain("d") == (["no_schedule"], "fine")
    assert scene.groups() == []


def test_a_run_of_a_removed_dag_is_still_explained(scene):
    scene.simple()
    scene.deactivate()
    assert scene.chain() == scene.chain("d", "r") == (["dag_removed"], "needs_action")


def test_a_shape_keeps_group_paths_and_no_argument(scene, database):
    with DAG("d", default_args={"owner": "MARKER"}) as dag, TaskGroup("outer"), TaskGroup("inner"):
        bash("t", env={"TOKEN": "MARKER"})
    scene.dag(dag)
    with database.read() as reader:
        shape = load_structure(reader, "d")
        assert load_structure(reader, "d") is shape
    assert shape.tasks["outer.inner.t"].groups == ("outer", "outer.inner")
    assert "MARKER" not in repr(shape)
    cache = StructureCache(capacity=4)
    for key in "aba":
        cache.get(key) or cache.put(key, shape)
    cache.put("c", shape)
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]
