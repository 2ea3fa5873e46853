from datetime import timedelta

import pytest

from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.lineage.chart import plan as chart_plan
from tests.support.airflow_api import DAG, BashOperator, TaskGroup
from tests.support.asking import viewer
from tests.support.samples import ago, chain, column, fan_out, ran

RUN = {"dag_id": "d", "run_id": "r"}


def diamond():
    with DAG("d") as dag:
        top, left, right, bottom = (BashOperator(task_id=name, bash_command="true") for name in "abcz")
        top >> [left, right] >> bottom
    return dag


def nodes(ask, **parameters):
    return {node["task_id"]: node for node in ask("run", **RUN, **parameters)["graph"]["tasks"]}


def path(ask):
    return {task_id: (node["cause"], node["held_by"]) for task_id, node in nodes(ask).items() if node["cause"]}


PATHS = [
    # The run's state, those of a, b, c and z, and the path.
    ("failed", "success failed success upstream_failed", {"b": ("failed", []), "z": ("held", ["b"])}),
    (
        "failed",
        "success failed failed upstream_failed",
        {"b": ("failed", []), "c": ("failed", []), "z": ("held", ["b", "c"])},
    ),
    (
        "failed",
        "failed upstream_failed success failed",
        {"a": ("failed", []), "b": ("held", ["a"]), "z": ("held", ["b"])},
    ),
    ("running", "success up_for_reschedule running -", {"b": ("waiting", []), "z": ("held", ["b"])}),
    (
        "running",
        "queued - - -",
        {"a": ("waiting", []), "b": ("held", ["a"]), "c": ("held", ["a"]), "z": ("held", ["b", "c"])},
    ),
    ("running", "success success success -", {"z": ("waiting", [])}),
    ("running", "running - - -", {}),
    ("success", "success skipped success success", {}),
    ("success", "success - - -", {}),
]


def test_the_path_leads_from_what_is_held_up_to_the_first_task_that_failed_or_waits(stage, ask):
    stage.dag(diamond())
    stage.run("d", "r")
    for run_state, states, expected in PATHS:
        stage.update("dag_run", RUN, state=run_state)
        for task_id, state in zip("abcz", states.split()):
            stage.task("d", "r", task_id, state=None if state == "-" else state)
        assert path(ask) == expected, states


def test_the_graph_has_every_task_whatever_the_page_and_a_mapped_task_is_one_node(stage, ask):
    stage.dag(fan_out("d"))
    stage.run("d", "r")
    for index, state in enumerate(["success", "running", "failed", "success"]):
        stage.task("d", "r", "each", index, state=state, try_number=1)
    graph = nodes(ask, limit=1)
    assert {task_id: node["upstream"] for task_id, node in graph.items()} == {
        "first": [], "each": ["first"], "last": ["each"],
    }  # fmt: skip
    each = graph["each"]
    assert (each["state"], each["mapping_length"], each["badges"]["failed_tries"]) == ("failed", 4, 1)
    assert each["states"] == {"failed": 1, "running": 1, "success": 2}


@pytest.fixture
def eventful(stage):
    stage.dag(chain("d", "calm", "flaky", "broken", "retrying"))
    stage.run("d", "other")
    stage.failed_try("d", "other", "calm")
    stage.xcom("d", "other", "calm", value=1)
    stage.reschedule("d", "other", "calm")
    stage.run("d", "r")
    start = ago(hours=1)
    for task_id in ("flaky", "broken", "retrying"):
        stage.failed_try("d", "r", task_id, start=start)
        stage.failed_try("d", "r", task_id, start=start + timedelta(minutes=5), retry=task_id != "broken")
    stage.task("d", "r", "flaky", **ran(ago(minutes=30), 60, try_number=3))
    for key in ("one", "two", "three"):
        stage.xcom("d", "r", "flaky", key, 1)
    stage.reschedule("d", "r", "flaky")


@pytest.mark.parametrize("rows", [0, 300], ids=["no timeline", "timeline"])
def test_badges_count_each_record_of_this_run_once_and_agree_with_the_lists(ask, eventful, monkeypatch, rows):
    monkeypatch.setattr(chart_plan, "MOST_ROWS", rows)
    badges = {task_id: tuple(node["badges"].values()) for task_id, node in nodes(ask, limit=1).items()}
    assert badges == {"calm": (0, 0, 0), "flaky": (2, 1, 3), "broken": (2, 0, 0), "retrying": (2, 0, 0)}
    for task in ask("run", **RUN)["tasks"]:
        listed = column(task["attempts"], "state").count("failed"), task["reschedules"]["count"], len(task["xcoms"])
        assert badges[task["task_id"]] == listed


def test_no_picture_tells_of_records_that_the_viewer_may_not_read(ask, eventful):
    for kind, badge, mark in ((Resource.XCOMS, "xcoms", "xcom"), (Resource.RESCHEDULES, "reschedules", "reschedule")):
        who = viewer(without=[kind])
        assert nodes(ask, who=who)["flaky"]["badges"] == {"failed_tries": 2, "reschedules": 1, "xcoms": 3, badge: 0}
        for hook in (f'data-badge="{badge}"', f'data-mark="{mark}"'):
            assert hook in ask.html("run", **RUN) and hook not in ask.html("run", **RUN, who=who)
    without_structure = ask("run", **RUN, who=viewer(without=[Resource.DAGS]))
    assert without_structure["graph"] is None


def test_a_group_sums_up_the_tasks_inside_it(stage, ask):
    with DAG("d") as dag, TaskGroup("outer"):
        first = BashOperator(task_id="a", bash_command="true")
        with TaskGroup("inner"):
            first >> BashOperator(task_id="b", bash_command="true")
    stage.dag(dag)
    stage.run("d", "r")
    stage.failed_try("d", "r", "outer.a", retry=False)
    stage.task("d", "r", "outer.inner.b", state="upstream_failed")
    outer, inner = ask("run", **RUN)["graph"]["groups"]
    assert (outer["group_id"], outer["state"], outer["cause"]) == ("outer", "failed", "failed")
    assert (outer["states"], outer["badges"]["failed_tries"]) == ({"failed": 1, "upstream_failed": 1}, 1)
    assert (inner["group_id"], inner["groups"], inner["cause"]) == ("outer.inner", ["outer"], "held")
    assert 'data-group="outer.inner"' in ask.html("run", **RUN)


def test_the_layout_library_loads_only_where_there_is_a_diagram(stage, ask):
    stage.dag(chain("d", "a", "b"))
    stage.run("d", "r")
    assert "dagre" in ask.html("run", **RUN)
    assert "dagre" not in ask.html("run", **RUN, task_id="a") + ask.html("run") + ask.html("tables")
