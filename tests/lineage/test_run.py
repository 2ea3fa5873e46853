import json
from datetime import timedelta

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.faults import recorded_statements
from tests.support.samples import ago, chain, column, fan_out, ran

RUN = {"dag_id": "d", "run_id": "r"}


def expand(stage, count, failed):
    template = stage.task("d", "r", "each", 0, state="success")
    template.pop("id", None)
    rows = [
        {**template, "map_index": index, "state": "failed" if index in failed else "success"}
        for index in range(1, count)
    ]
    stage.insert_many("task_instance", rows)


def test_tasks_come_in_dependency_order_with_their_neighbours(stage, ask):
    stage.dag(chain("d", "z", "m", "a"))
    stage.run("d", "r")
    tasks = ask("run", **RUN)["tasks"]
    assert [(each["upstream"], each["task_id"], each["downstream"]) for each in tasks] == [
        ([], "z", ["m"]), (["z"], "m", ["a"]), (["m"], "a", []),
    ]  # fmt: skip


def test_one_timeline_holds_every_kind_of_record_with_its_table(stage, ask):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    start = ago(minutes=30)
    stage.task("d", "r", "a", **ran(start, 600), hostname="worker-1")
    stage.reschedule("d", "r", "a", start=start + timedelta(minutes=1))
    stage.event("heartbeat timeout", "d", "r", "a", dttm=start + timedelta(minutes=2))
    stage.xcom("d", "r", "a", "rows", [1, 2], timestamp=start + timedelta(minutes=3))
    key = {**RUN, "task_id": "a", "map_index": -1}
    stage.delete("rendered_task_instance_fields")
    stage.insert("rendered_task_instance_fields", **key, rendered_fields={"sql": "x", "env": None})
    stage.insert("task_map", **key, length=2)
    (task,) = ask("run", **RUN)["tasks"]
    assert column(task["timeline"], "source") == [
        "task_instance",
        "task_reschedule",
        "log",
        "xcom",
        *["task_instance"] * 2,
    ]
    assert column(task["timeline"], "kind")[-2:] == ["reschedule", "attempt"]
    assert task["timeline"][0]["text"] == "Try 1 started on `worker-1`."
    assert task["xcoms"] == [{"key": "rows", "bytes": 6, "timestamp": (start + timedelta(minutes=3)).isoformat()}]
    assert (task["rendered_fields"], task["produces_length"], task["reschedules"]["count"]) == (["env", "sql"], 2, 1)


def test_it_says_what_airflow_deletes_and_never_records(stage, ask):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    gaps = " ".join(ask("run", **RUN)["gaps"])
    assert "does not record who read an XCom" in gaps and "deletes the task's XComs" in gaps and "clear deletes" in gaps


def test_ten_thousand_indexes_are_summarised_and_paged_failures_first(stage, ask):
    stage.dag(fan_out("d"))
    stage.run("d", "r")
    expand(stage, 10_000, failed={7777, 9999})
    first = ask("run", **RUN)
    assert first["summary"][1] == {
        "task_id": "each", "upstream": ["first"],
        "upstream_count": 1, "mapping_length": 10_000, "states": {"failed": 2, "success": 9998},
    }  # fmt: skip
    assert column(first["tasks"], "map_index")[:4] == [-1, 7777, 9999, 0] and "last" in column(
        first["tasks"], "task_id"
    )
    assert (len(first["tasks"]), first["truncated"], first["total"]) == (100, True, 10_002)
    last = ask("run", **RUN, task_id="each", offset=9990)
    assert (len(last["tasks"]), last["truncated"], last["tasks"][-1]["map_index"]) == (10, False, 9998)
    assert len(ask.html("run", **RUN)) < 300_000


def test_twenty_thousand_pokes_are_counted_and_paged_from_the_latest(stage, ask):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    stage.reschedule("d", "r", "a", start=ago(days=30))
    stage.event("running", "d", "r", "a", dttm=ago(days=30))
    (poke,), (event,) = stage.rows("task_reschedule"), stage.rows("log")
    del poke["id"], event["id"]
    times = [poke.end_date + timedelta(minutes=minute) for minute in range(1, 20_000)]
    stage.insert_many("task_reschedule", [{**poke, "end_date": time} for time in times])
    stage.insert_many("log", [{**event, "dttm": time} for time in times])
    (task,) = ask("run", **RUN)["tasks"]
    pokes = task["reschedules"]
    assert (pokes["count"], len(pokes["items"]), pokes["truncated"]) == (20_000, 100, True)
    assert pokes["items"][-1]["end"] == times[-1].isoformat() and "100 of 20,000 reschedules" in task["gaps"][0]
    oldest = ask("run", **RUN, task_id="a", offset=19_998)
    assert column(oldest["tasks"][0]["reschedules"]["items"], "end") == [
        poke.end_date.isoformat(),
        times[0].isoformat(),
    ]
    assert not oldest["truncated"] and len(ask.html("run", **RUN)) < 300_000


def test_each_of_several_sensors_lists_its_own_latest_pokes(stage, ask):
    stage.dag(chain("d", "a", "b", "c"))
    stage.run("d", "r")
    for task_id in "ab":
        stage.reschedule("d", "r", task_id, end=ago(days=1))
    a, b = ({name: value for name, value in poke.items() if name != "id"} for poke in stage.rows("task_reschedule"))
    times = [ago(minutes=minutes) for minutes in range(150, 0, -1)]
    stage.insert_many("task_reschedule", [{**poke, "end_date": time} for time in times for poke in (a, b)][:-1])
    pokes = column(ask("run", **RUN)["tasks"], "reschedules")
    assert [(each["count"], each["truncated"]) for each in pokes] == [(151, True), (150, True), (0, False)]
    assert [column(each["items"], "end") for each in pokes] == [
        [time.isoformat() for time in own] for own in (times[-100:], times[-101:-1], [])
    ]


def test_statements_do_not_grow_with_tasks(stage, ask, altered_schema):
    counts = []
    for dag_id, size in (("small", 2), ("large", 40)):
        stage.dag(chain(dag_id, *(f"t{number}" for number in range(size))))
        stage.run(dag_id, "r")
        # Both read the schema anew, as its cache could otherwise expire between them.
        altered_schema()
        with recorded_statements(stage.engine) as statements:
            ask("run", dag_id=dag_id, run_id="r")
        counts.append(len(statements))
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("kind", "part"), [(Resource.XCOMS, "xcoms"), (Resource.EVENTS, "events"), (Resource.RESCHEDULES, "reschedules")]
)
def test_a_part_that_the_viewer_may_not_read_is_left_out_and_named(stage, ask, kind, part):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    stage.xcom("d", "r", "a", value=1)
    stage.reschedule("d", "r", "a")
    stage.event("heartbeat timeout", "d", "r", "a")
    lineage = ask("run", **RUN, who=viewer(without=[kind]))
    assert lineage["omitted"] == [part] and kind.value in lineage["gaps"][0]
    assert (
        len(lineage["tasks"][0]["timeline"]) == 2 and lineage["tasks"][0][part] != ask("run", **RUN)["tasks"][0][part]
    )


def test_an_unreadable_dag_structure_leaves_the_rest(stage, ask):
    stage.dag(chain("d", "b", "a"))
    stage.run("d", "r")
    stage.task("d", "r", "b", **ran(ago(hours=1), 1))
    stage.update("serialized_dag", {"dag_id": "d"}, data={"dag": 7})
    lineage = ask("run", **RUN)
    assert column(lineage["tasks"], "task_id") == ["b", "a"] and "structure is missing" in lineage["gaps"][0]


def test_an_old_run_is_drawn_from_its_own_version_or_says_that_it_is_not(stage, ask):
    stage.dag(chain("d", "a", "b"))
    stage.run("d", "r", state="success")
    stage.dag(chain("d", "b", "a"))
    lineage = ask("run", **RUN)
    if stage.has("dag_version"):
        assert column(lineage["tasks"], "task_id") == ["a", "b"]
    else:
        assert "has changed since this run" in lineage["gaps"][0]


def test_ids_resolve_as_they_are_pasted(stage, ask):
    stage.dag(chain("Sales", "Load"))
    run_id = "manual__2024-01-01T00:00:00+00:00"
    stage.run("Sales", run_id)
    subject = ask("run", dag_id=" sales\t", run_id=f" {run_id.replace('+', ' ').lower()} ", task_id="LOAD")["subject"]
    assert subject == {"kind": "task", "dag_id": "Sales", "run_id": run_id, "task_id": "Load"}


def test_an_unknown_id_is_named_with_the_near_matches_that_may_be_read(stage, ask):
    for dag_id in ("sales_eu", "sales_us"):
        stage.dag(chain(dag_id, "load"))
        stage.run(dag_id, "monday")
    who, known = viewer(["sales_eu"]), {"dag_id": "sales_eu", "run_id": "monday"}
    assert ask.error("run", who=who, dag_id="sales_us", run_id="monday") == (
        404, "DAG `sales_us` does not exist, or you have no access to it. Did you mean `sales_eu`?",
    )  # fmt: skip
    assert ask.error("run", dag_id="sales_eu", run_id="munday")[1].endswith("no run `munday`. Did you mean `monday`?")
    assert ask.error("run", **known, task_id="lod")[1].endswith("Did you mean `load`?")
    assert ask.error("run", **known, task_id="load", map_index=3)[0] == 404
    assert ask.error("run", run_id="monday") == (400, "The parameter `run_id` needs `dag_id` too.")


def test_the_picker_puts_recent_failures_first_and_searches(stage, ask):
    stage.dag(chain("sales", "a"))
    stage.dag(chain("theirs", "a"))
    stage.run("theirs", "hidden")
    for run_id, state, days in (("long_ago", "failed", 30), ("broke", "failed", 2), ("fine", "success", 1)):
        stage.run("sales", run_id, state=state, end_date=ago(days=days))
    who = viewer(["sales"])
    assert column(ask("run", who=who)["runs"], "run_id") == ["broke", "fine", "long_ago"]
    assert column(ask("run", who=who, q="SAL failed ago")["runs"], "run_id") == ["long_ago"]
    assert json.dumps(ask("run", who=who, q="hidden")["runs"]) == "[]"
