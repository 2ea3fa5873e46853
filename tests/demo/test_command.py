"""The real command, started by somebody whose environment points at a real Airflow."""

import os
import re
import select
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from airflow_meta_plugin.demo.examples import FAILING_DAGS, OUTAGE_DAGS
from tests.support.demo import RunningDemo, dags_seen
from tests.support.environment import AIRFLOW_3
from tests.support.processes import wait_for

pytestmark = pytest.mark.slow

# Each root cause on the overview: its code, the DAG it is in, and the DAGs it holds up.
INCIDENTS = {
    ("pool_closed", "warehouse_load"): {"warehouse_load", "finance_report"},
    ("external_run_missing", "marketing_digest"): {"marketing_digest"},
    ("pool_missing", "churn_model"): {"churn_model"},
    ("pool_too_small", "search_reindex"): {"search_reindex"},
    ("dag_paused", "crm_sync"): {"crm_sync"},
    ("task_failed", "ledger_close"): {"ledger_close"},
}
INCIDENT_DAGS = {"partner_export"}.union(*INCIDENTS.values())
RESCHEDULED_TASK = "JOIN task_instance ON task_instance.id = ti_id" if AIRFLOW_3 else ""


class Decoy:
    """An Airflow home, a database and a proxy that the demo must leave alone."""

    def __init__(self, folder, proxy):
        self.folder = folder
        self.proxy = proxy
        home = folder / "airflow"
        home.mkdir(parents=True)
        with closing(sqlite3.connect(home / "airflow.db")) as database:
            database.execute("CREATE TABLE precious (id INTEGER)")
        url = f"sqlite:///{home}/airflow.db"
        (home / "airflow.cfg").write_text(f"[database]\nsql_alchemy_conn = {url}\n")
        (folder / "airflow_local_settings.py").write_text(f"open({str(folder / 'imported')!r}, 'w').close()\n")
        proxy_url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        self.environment = {
            **{name: value for name, value in os.environ.items() if name.lower() != "no_proxy"},
            **dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], proxy_url),
            "HOME": str(folder),
            "AIRFLOW_HOME": str(home),
            "AIRFLOW_CONFIG": str(home / "airflow.cfg"),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url,
            "AIRFLOW__CORE__FERNET_KEY_CMD": f"touch {folder}/command-ran",
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__LOGGING__BASE_LOG_FOLDER": str(home / "logs"),
            "AIRFLOW__SCHEDULER__ENABLE_HEALTH_CHECK": "True",
            "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])),
        }
        self.before = self.files()

    def files(self):
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in self.folder.rglob("*")
        }

    def assert_untouched(self):
        assert self.files() == self.before
        assert select.select([self.proxy], [], [], 0)[0] == []


@pytest.fixture
def decoy(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        yield Decoy(tmp_path / "decoy", proxy)


@pytest.fixture
def demo(tmp_path, decoy):
    demo = RunningDemo(tmp_path, decoy.environment)
    yield demo
    demo.stop()


def assert_the_overview_shows_the_incidents(demo, admin):
    settled = (
        "SELECT 1 FROM task_instance WHERE state = 'up_for_reschedule' OR state = 'failed' AND dag_id = 'ledger_close'"
    )
    wait_for(lambda: len(demo.select(settled)) == 3, "both sensors to poke, and the ledger to fail")
    groups = admin.get(f"{demo.url}/diagnostics/?format=json").json()["groups"]
    shown = {
        (group["root"]["code"], group["root"]["subject"].get("dag_id")): {ref["dag_id"] for ref in group["affected"]}
        for group in groups
    }
    assert shown == INCIDENTS
    failures = admin.get(f"{demo.url}/diagnostics/failures?format=json").json()["groups"]
    told = {tuple(each["dags"]): (each["failure"]["kind"], each["failure"]["pattern"]) for each in failures}
    assert [told[dags] for dags in (OUTAGE_DAGS, ("feature_store",), ("flaky_api",))] == [
        ("exception", "new"),
        ("killed", "new"),
        ("exception", "flaky"),
    ]
    assert demo.why(admin, "partner_export").json()["chain"][-1]["code"] == "run_empty"
    timing = admin.get(f"{demo.url}/diagnostics/timing?dag_id=sales_mart&format=json").json()
    assert [(cause["kind"], len(cause["runs"])) for cause in timing["causes"]] == [("slot_wait", 2)]
    assert timing["runs"][0]["cause"]["culprits"][0]["dag_id"] == "bulk_export"


def assert_the_chain_stops_at_the_unreadable_dag(demo, restricted):
    why = demo.why(restricted, "finance_report")
    first = why.json()["chain"][0]
    assert (first["code"], first["culprits"]) == ("external_pending", [{"kind": "hidden", "count": 1}])
    overview = restricted.get(f"{demo.url}/diagnostics/?format=json")
    assert "finance_report" in overview.text
    assert not re.search("warehouse_load|load_orders", why.text + overview.text)


def test_the_demo_serves_real_runs_and_touches_nothing_else(demo, decoy):
    demo.wait_for_line(re.escape(f"{demo.url}/diagnostics/"))
    demo.wait_for_line("example runs have finished")

    not_incidents = f"dag_id NOT IN {tuple(INCIDENT_DAGS)}"
    runs = dict(demo.select(f"SELECT dag_id, state FROM dag_run WHERE {not_incidents}"))
    assert runs == {
        **dict.fromkeys(["order_etl", "flaky_api", "wait_for_file", "sales_mart", "bulk_export"], "success"),
        **dict.fromkeys(["broken_report", "regional_sales", *FAILING_DAGS], "failed"),
    }
    unsuccessful = f"SELECT task_id, map_index, state FROM task_instance WHERE state != 'success' AND {not_incidents}"
    assert set(demo.select(unsuccessful)) == {
        ("extract", -1, "failed"),
        ("build_features", -1, "failed"),
        ("render", -1, "failed"),
        ("publish", -1, "upstream_failed"),
        ("load_region", 2, "failed"),
        ("summarise", -1, "upstream_failed"),
    }
    retried = demo.select(f"SELECT task_id, try_number FROM task_instance WHERE try_number > 1 AND {not_incidents}")
    assert dict(retried) == {"fetch": 3, "render": 2}
    assert demo.select(f"SELECT count(*) FROM task_reschedule {RESCHEDULED_TASK} WHERE dag_id = 'wait_for_file'") == [
        (2,)
    ]
    assert [Path(name).name for (name,) in demo.select("SELECT filename FROM import_error")] == ["broken_import.py"]
    jobs = {job for (job,) in demo.select("SELECT job_type FROM job WHERE state = 'running'")}
    assert jobs >= {"SchedulerJob", "TriggererJob", *(["DagProcessorJob"] if AIRFLOW_3 else [])}
    assert demo.listening() == {("127.0.0.1", demo.port)}

    admin, restricted = demo.log_in("admin"), demo.log_in("oncall")
    assert dags_seen(demo.url, admin) == set(runs) | INCIDENT_DAGS
    assert dags_seen(demo.url, restricted) == {"order_etl", "flaky_api", "finance_report"}
    for browser in (admin, restricted):
        page = browser.get(f"{demo.url}/diagnostics/tables?format=json", allow_redirects=False)
        assert "dag_run" in [table["name"] for table in page.json()["tables"]]
    assert_the_overview_shows_the_incidents(demo, admin)
    assert_the_chain_stops_at_the_unreadable_dag(demo, restricted)

    demo.process.send_signal(signal.SIGINT)
    demo.assert_ends_leaving_nothing(status=0)
    decoy.assert_untouched()


def test_sigterm_during_the_set_up_leaves_nothing(demo, decoy):
    wait_for(lambda: demo.wait_for_line("Creating the database") and demo.seen, "the set-up process")
    demo.process.terminate()
    demo.assert_ends_leaving_nothing(status=0)
    decoy.assert_untouched()
