import json
from urllib.parse import quote

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.samples import chain


def found(ask, text, **arguments):
    return [(match["kind"], match["name"]) for match in ask("search", q=text, **arguments)["matches"]]


def test_one_search_finds_every_kind_of_thing(stage, ask):
    stage.dag(chain("pool_cleaning", "a"))
    stage.run("pool_cleaning", "pool_party")
    expected = {("dag", "pool_cleaning"), ("run", "pool_party"), ("query", "pools"), ("table", "slot_pool")}
    assert expected | {("column", "task_instance.pool")} <= set(found(ask, " POOL "))
    assert found(ask, "cleaning party") == [("run", "pool_party")]
    assert found(ask, "dag run")[0] == ("table", "dag_run")
    assert 'href="/diagnostics/tables/task_instance#column-pool"' in ask.html("search", q="pool")


def test_it_finds_only_what_the_viewer_may_read(stage, ask):
    for dag_id in ("zoo_mine", "zoo_theirs"):
        stage.dag(chain(dag_id, "a"))
        stage.run(dag_id, f"{dag_id}_run")
    assert found(ask, "zoo", who=viewer(["zoo_mine"])) == [("dag", "zoo_mine"), ("run", "zoo_mine_run")]
    assert found(ask, "zoo", who=viewer(["zoo_mine"], without=[Resource.RUNS])) == [("dag", "zoo_mine")]
    assert found(ask, "%") == []
    assert (
        ask("search", q="zoo", limit=1)["truncated"]
        and not ask("search", q="zoo", limit=1, who=viewer(["zoo_mine"]))["truncated"]
    )


def test_a_pasted_airflow_url_goes_to_why(stage, ask):
    stage.dag(chain("d", "a"), paused=True)
    assert ask("search", q="https://airflow.example/team/dags/d/grid")["reasons"][0]["code"] == "dag_paused"
    assert "dag_paused" in ask.html("search", q="https://airflow.example/dags/d")


RUN_ID = "backfill/2026-03-01T00:00:00+00:00"


@pytest.fixture
def sales(stage):
    stage.dag(chain("eu.sales", "group.load_region"), fileloc="/opt/dags/emea/revenue_jobs.py")
    for run_id in ("older", RUN_ID):
        stage.run("eu.sales", run_id)
    stage.task("eu.sales", RUN_ID, "group.load_region", map_index=3, state="failed")


def test_it_finds_a_task_a_file_a_title_in_chinese_and_a_run_id_with_a_slash(stage, ask, sales):
    stage.import_error("/opt/dags/never_loaded.py")
    (task,) = ask("search", q="load_region")["matches"]
    assert (task["kind"], task["ref"]["run_id"], task["ref"]["task_id"]) == ("task", RUN_ID, "group.load_region")
    for text in ("eu.sales.group.load_region", "load_region[3]", "load_region [3]", "`group.load_region`"):
        assert found(ask, text) == [("task", "group.load_region")], text
    for text in ("revenue_jobs.py", "Revenue", "emea/revenue_jobs.py", "'eu.sales'"):
        assert found(ask, text) == [("dag", "eu.sales")], text
    assert found(ask, "emea") == []
    assert found(ask, "never_loaded.py") == [("file", stage.row("import_error").filename)]
    assert found(ask, RUN_ID) == [("run", RUN_ID)]
    title = ask("queries/queued_tasks", lang="zh-CN")["question"]
    assert not title.isascii() and found(ask, title) == [("query", "queued_tasks")]


def test_tasks_and_files_are_found_only_with_their_permissions(stage, ask, sales):
    stage.import_error("/opt/dags/never_loaded.py")
    for text in ("load_region", "revenue_jobs.py", "never_loaded.py"):
        assert found(ask, text, who=viewer(["other"])) == [], text
    assert found(ask, "load_region", who=viewer(without=[Resource.TASKS])) == []
    assert ask.error("search", q=f"eu.sales / {RUN_ID}", who=viewer(["other"]))[0] == 404


def test_a_name_from_an_alert_a_log_or_our_own_answer_goes_to_why(stage, ask, sales):
    run = {"kind": "run", "dag_id": "eu.sales", "run_id": RUN_ID}
    task = {**run, "kind": "task", "task_id": "group.load_region", "map_index": 3}
    log_file = f"dag_id=eu.sales/run_id={RUN_ID}/task_id=group.load_region/map_index=3/attempt=1.log"
    command = ["airflow", "tasks", "run", "eu.sales", "group.load_region", RUN_ID]
    meant = {
        f"eu.sales / {RUN_ID}": run,
        f"`eu.sales / {RUN_ID} / group.load_region[3]`": task,
        f"Airflow alert: <TaskInstance: eu.sales.group.load_region {RUN_ID} map_index=3 [failed]>": task,
        f"<DagRun eu.sales @ 2024-01-02 00:00:00+00:00: {RUN_ID}, state:running, queued_at: None>": run,
        f"TaskInstanceKey(dag_id='eu.sales', task_id='group.load_region', run_id='{RUN_ID}', map_index=3)": task,
        f"/opt/logs/{log_file}": task,
        f"s3://bucket/logs/{log_file}": task,
        f"http://worker:8793/log/{quote(log_file)}": task,
        json.dumps({"event": "Task failed", **task}): task,
        f"Exporting env vars: AIRFLOW_CTX_DAG_ID='eu.sales' AIRFLOW_CTX_DAG_RUN_ID='{RUN_ID}'": run,
        f"Adding to queue: {[*command, '--local', '--map-index', '3']}": task,
        " ".join([*command, "--local", "--map-index", "3"]): task,
    }
    for text, subject in meant.items():
        assert ask("search", q=text)["subject"] == ask("why", q=text)["subject"] == subject, text
