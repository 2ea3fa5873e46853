"""The ways to name what to explain."""

import json
from urllib.parse import quote

import pytest

from airflow_meta_plugin.diagnose.urls import Address, read_url
from tests.diagnose.scenes import DAY_1
from tests.support.stage import utcnow

RUN = "manual__2024-01-01T00:00:00+00:00"
ENCODED, DATE = quote(RUN, safe=""), quote(DAY_1.isoformat(), safe="")
TASK = {"kind": "task", "dag_id": "d", "run_id": RUN, "task_id": "t", "map_index": -1}


@pytest.mark.parametrize("base", ["", "https://airflow.example", "http://localhost:8080/team/dags/airflow"])
@pytest.mark.parametrize(
    ("path", "address"),
    [
        ("/dags/d/grid", Address("d")),
        ("/dags/d/grid?task_id=t", Address("d")),
        (f"/dags/d/grid?dag_run_id={ENCODED}&tab=graph", Address("d", RUN)),
        (f"/dags/d/grid?dag_run_id={ENCODED}&task_id=t&map_index=3&tab=logs", Address("d", RUN, "t", 3)),
        (f"/dags/d/graph?execution_date={DATE}", Address("d", logical_date=DAY_1)),
        (f"/graph?dag_id=d&execution_date={DATE}", Address("d", logical_date=DAY_1)),
        (f"/task?dag_id=d&task_id=t&execution_date={DATE}&map_index=-1", Address("d", None, "t", None, DAY_1)),
        ("/log?execution_date=2024-01-01T08:00:00+08:00&task_id=t&dag_id=d", Address("d", None, "t", None, DAY_1)),
        ("/dags/d", Address("d")),
        ("/dags/d/runs", Address("d")),
        ("/dags/d/tasks/t", Address("d")),
        (f"/dags/d/runs/{RUN}/details", Address("d", RUN)),
        (f"/dags/d/runs/{ENCODED}/tasks/t/xcom?try_number=2", Address("d", RUN, "t")),
        (f"/dags/d/runs/{RUN}/tasks/t/mapped/3/details", Address("d", RUN, "t", 3)),
        (f"/dags/d/runs/{RUN}/tasks/group/g", Address("d", RUN)),
        ("/dags/d/runs/a%2Fb", Address("d", "a/b")),
        (f"/diagnostics/run?dag_id=d&run_id={ENCODED}", Address("d", RUN)),
        ("/login/?next=http%3A%2F%2Fhost%2Fdags%2Fd%2Fgrid", Address("d")),
        (f"/api/v1/dags/d/dagRuns/{ENCODED}/taskInstances/t/3", Address("d", RUN, "t", 3)),
        (f"/api/v2/dags/d/dagRuns/{ENCODED}/taskInstances/t/logs/2", Address("d", RUN, "t")),
        (f"/taskinstance/list/?_flt_3_dag_id=d&_flt_3_run_id={ENCODED}&_flt_3_task_id=t", Address("d", RUN, "t")),
        # What Copy link gives inside Airflow 3.
        (f"/plugin/diagnostics#diagnostics=/diagnostics/why?dag_id=d&run_id={ENCODED}", Address("d", RUN)),
        ("/dags/first/plugin/diagnostics_dag#diagnostics=/diagnostics/why?dag_id=d", Address("d")),
        ("/dags/d/plugin/diagnostics_dag#diagnostics=/diagnostics/checks", Address("d")),
    ],
)
def test_an_airflow_address_names_its_dag_run_and_task(base, path, address):
    assert read_url(base + path, utcnow()) == address


@pytest.mark.parametrize("link", ["<{}>", "Failed: <{}|Log>", "See [the log]({}).", '<a href="{}">Link</a>'])
def test_an_address_is_found_inside_a_link_from_a_chat_or_a_mail(link):
    url = f"https://host/dags/d/grid?dag_run_id={ENCODED}&task_id=t"
    assert read_url(link.format(url), utcnow()) == Address("d", RUN, "t")


def test_an_address_works_in_the_search_box_as_the_dag_and_as_the_first_argument(scene):
    scene.simple(run=RUN)
    for url in (f" https://host/x/log?dag_id=d&task_id=t&execution_date={DATE} ", f"/dags/D/runs/{RUN}/tasks/t"):
        assert scene.ask("why", q=url)["subject"] == scene.ask("why", dag_id=url)["subject"] == TASK
        assert json.loads(scene.ask.command("why", url, "--format", "json").out)["subject"] == TASK


@pytest.mark.parametrize(
    ("url", "status", "told"),
    [
        ("https://host/home", 400, "names no DAG"),
        ("http://[", 400, "names no DAG"),
        ("/graph?dag_id=d&execution_date=soon", 400, "execution_date"),
        ("/graph?dag_id=d&execution_date=2020-01-01", 404, "no run dated 2020-01-01"),
        ("/dags/%00", 400, "no database can store"),
    ],
)
def test_a_bad_address_is_refused_with_its_cause(scene, url, status, told):
    scene.simple()
    refusal = scene.ask.error("why", q=url)
    assert refusal[0] == status and told in refusal[1]


@pytest.mark.parametrize("index", ["{MAP_INDEX}", "-1", ""])
def test_an_unfilled_map_index_means_none(scene, index):
    scene.simple(run=RUN)
    assert scene.why("d", RUN, "t", map_index=index)["subject"] == TASK


def test_without_a_dag_the_page_offers_a_search_and_the_command_refuses(scene):
    for dag_id in ("sales", "sales_eu"):
        scene.simple(dag_id, run=None)
    assert "DAG id or Airflow URL" in scene.ask.html("why")
    assert [ref["dag_id"] for ref in scene.ask("why", q="SAL")["dags"]] == ["sales", "sales_eu"]
    assert scene.ask("why", q=" Sales ")["subject"]["dag_id"] == "sales"
    refused = scene.ask.command("why")
    assert (refused.status, refused.out) == (2, "")
    assert "airflow-meta why DAG" in refused.err


def test_an_unknown_dag_points_to_files_that_fail_to_import(scene):
    assert "import" not in scene.ask.error("why", dag_id="new_report")[1]
    for name in ("another.py", "new_report.py"):
        scene.import_error(name)
    status, message = scene.ask.error("why", dag_id="new_report")
    assert status == 404
    assert message.index("new_report.py") < message.index("another.py")
