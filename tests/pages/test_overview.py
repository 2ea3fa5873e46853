"""The overview's counts, its one list, and its filters."""

import re

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.diagnose.scenes import Scene, ago, ahead
from tests.support.asking import viewer
from tests.support.samples import chain
from tests.timing.test_live_runs import USUAL, etl, live


@pytest.fixture
def scene(stage, ask):
    return Scene(stage, ask)


def behind_a_pool(scene, dag_id, pool, tasks=("t",), owner="ann", tags=()):
    scene.pool(pool, 0)
    scene.simple(dag_id, tasks, dag={"tags": list(tags)}, pool=pool, owner=owner)
    for task_id in tasks:
        scene.set("scheduled", task_id, dag_id=dag_id)


def failed(scene, dag_id, tasks=("t",), owner="ann", tags=()):
    scene.simple(dag_id, tasks, dag={"tags": list(tags)}, owner=owner)
    for task_id in tasks:
        scene.failed_try(dag_id, "r", task_id, start=ago(minutes=9), end=ago(minutes=8), retry=False)
    scene.update("dag_run", {"dag_id": dag_id}, state="failed")


def listed(ask, **parameters):
    return re.findall(r'data-problem="(\w+)"', ask.html("", **parameters))


def counts(ask, **parameters):
    answer = ask("", **parameters)
    return [answer[f"{name}_count"]["count"] for name in ("stuck", "failed", "late")]


def test_one_list_has_every_kind_by_urgency_and_the_counts_cover_all_pages(scene, ask):
    behind_a_pool(scene, "wide", "a", tasks=("t", "u", "v"))
    behind_a_pool(scene, "narrow", "b")
    failed(scene, "broken")
    scene.import_error("never_loaded.py")
    live(scene.stage, etl(), age=3 * USUAL)
    scene.update("dag", {"dag_id": "etl"}, next_dagrun_create_after=ahead(days=1))
    scene.update("task_instance", {"state": "running"}, start_date=ago(minutes=1), queued_dttm=ago(minutes=1))
    assert listed(ask) == ["stuck", "stuck", "failed", "check", "late"]
    assert ask("")["headline"].startswith("4 problems")
    assert counts(ask) == counts(ask, limit=1) == [4, 1, 1]
    assert counts(ask, dag_id="etl") == [0, 0, 1] and counts(ask, dag_id="wide") == [3, 0, 0]
    assert listed(ask, limit=1, offset=1) == ["stuck"]


def test_a_check_that_repeats_the_groups_is_not_shown_but_stays_in_the_data(scene, ask):
    for number in range(4):
        behind_a_pool(scene, f"d{number}", f"pool{number}")
    assert [check["name"] for check in ask("")["checks"]] == ["pool_pressure"]
    assert listed(ask) == ["stuck"] * 4 and "pool_pressure" not in ask.command("status").out
    scene.kill("SchedulerJob")
    assert "scheduler" in [check["name"] for check in ask("")["checks"]] and "check-scheduler" not in ask.html("")


def test_a_check_stays_for_what_no_group_tells_even_beyond_its_first_findings(scene, ask):
    without_a_dag = scene.import_error("never_loaded.py", timestamp=ago(days=1))
    for number in range(4):
        scene.dag(chain(f"d{number}", "t"), fileloc=f"d{number}.py", has_import_errors=True)
        scene.import_error(f"d{number}.py")
    assert listed(ask) == [*["stuck"] * 4, "check"]
    scene.delete("import_error", id=without_a_dag)
    assert listed(ask) == ["stuck"] * 4


def test_a_failed_task_that_holds_up_another_dag_is_listed_once(scene, ask):
    failed(scene, "other")
    scene.parent()
    assert ask("")["failures"] and listed(ask) == ["stuck"]
    # Narrowed to the DAG that waits, the cause in the other DAG is still named.
    assert ask("", dag_id="d")["groups"][0]["root"]["subject"]["dag_id"] == "other"


@pytest.fixture
def teams(scene):
    behind_a_pool(scene, "sales", "shared", tasks=("t", "u"), tags=["finance"])
    behind_a_pool(scene, "ads", "shared", tasks=("t", "u", "v"), owner="bob", tags=["growth"])
    failed(scene, "ledger", owner="bob", tags=["Finance"])
    scene.update("dag", {"dag_id": "ledger"}, owners="bob, carla")


def test_a_filter_counts_only_its_dags_even_in_a_shared_group(teams, ask):
    assert counts(ask) == [5, 1, 0]
    assert counts(ask, tag="finance") == [2, 1, 0]
    assert counts(ask, owner="BOB") == [3, 1, 0]
    assert counts(ask, owner="carla", tag="finance") == [0, 1, 0]
    narrowed = ask("", dag_id="sales")
    assert {ref["dag_id"] for ref in narrowed["groups"][0]["affected"]} == {"sales"} and narrowed["checks"] == []
    assert "ads" not in ask.command("status", "--tag", "finance").out.split()


def test_a_filter_keeps_to_the_viewers_dags_and_one_that_matches_nothing_is_an_error(teams, ask):
    mine = viewer(["sales"])
    assert ask("", tag="finance", who=mine)["dags"] == ["sales"]
    for name, hidden in (("tag", "growth"), ("owner", "bob"), ("dag_id", "ads")):
        status, message = ask.error("", who=mine, **{name: hidden})
        assert (status, message) == (404, ask.error("", who=mine, **{name: "zzz"})[1].replace("zzz", hidden))
    assert "`finance`" in ask.error("", tag="finanse", who=mine)[1]
    assert ask.error("", tag="growth", owner="ann")[0] == 404 and 'name="tag"' in ask.get("", tag="zzz").body


def test_a_count_that_the_viewer_cannot_know_is_not_a_plain_zero(teams, ask):
    assert ask("", who=viewer(without=[Resource.TASKS]))["failed_count"] == {"count": 0, "complete": False}
