"""The example DAGs load on the installed Airflow. The demo's slow test runs them."""

import json
import os
import sys

import pytest

from tests.support.environment import ROOT
from tests.support.processes import run_checked

# In a process of its own, as Airflow would: loading them changes sys.path and sys.modules.
DESCRIBE = """
import json, os, sys
from airflow.models import DagBag

sys.path.append(sys.argv[1])
bag = DagBag(sys.argv[1])
with open(sys.argv[2], "w") as file:
    json.dump({
        "edges": {
            dag_id: {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks}
            for dag_id, dag in bag.dags.items()
        },
        "scheduled": [name for name, dag in bag.dags.items() if type(dag.timetable).__name__ != "NullTimetable"],
        "parsed": sorted(os.path.basename(stat.file) for stat in bag.dagbag_stats),
        "errors": {os.path.basename(path): str(error) for path, error in bag.import_errors.items()},
        "warnings": getattr(bag, "captured_warnings", {}),
    }, file)
"""


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    output = tmp_path_factory.mktemp("example_dags") / "loaded.json"
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    run_checked([sys.executable, "-c", DESCRIBE, ROOT / "example_dags", output], env=env)
    return json.loads(output.read_text())


def chain(*task_ids):
    return {task_id: list(task_ids[position + 1 : position + 2]) for position, task_id in enumerate(task_ids)}


def test_each_dag_has_its_tasks_in_order(loaded):
    assert loaded["edges"] == {
        "order_etl": chain("extract", "clean", "load", "aggregate", "sync", "notify"),
        "flaky_api": chain("fetch", "store"),
        "broken_report": chain("render", "publish"),
        "wait_for_file": chain("wait", "ingest"),
        "regional_sales": chain("list_regions", "load_region", "summarise"),
        "warehouse_load": {**{f"load_{name}": ["loaded"] for name in ("orders", "customers", "returns")}, "loaded": []},
        "finance_report": chain("wait_for_orders", "build_report"),
        "marketing_digest": chain("wait_for_orders", "send_digest"),
        "churn_model": chain("train"),
        "search_reindex": chain("rebuild_index"),
        "crm_sync": chain("push_contacts"),
        "ledger_close": chain("post_entries"),
        "nightly_backup": chain("back_up"),
        "partner_export": chain("upload"),
        **dict.fromkeys(("invoices", "refunds", "revenue_daily", "tax_export"), chain("extract")),
        "sales_mart": {"extract_shop": ["merge"], "extract_stores": ["merge"], **chain("merge", "publish")},
        "bulk_export": chain("dump"),
        "feature_store": chain("build_features"),
    }


def test_only_one_dag_has_a_schedule(loaded):
    assert loaded["scheduled"] == ["nightly_backup"]


def test_only_the_broken_file_fails_to_import(loaded):
    assert list(loaded["errors"]) == ["broken_import.py"]
    assert "warehouse_client_not_installed" in loaded["errors"]["broken_import.py"]


def test_the_shared_module_is_not_parsed_as_a_dag_file(loaded):
    assert "order_etl.py" in loaded["parsed"]
    assert "example_support.py" not in loaded["parsed"]


@pytest.mark.airflow(min="2.10")
def test_loading_raises_no_warning(loaded):
    assert loaded["warnings"] == {}
