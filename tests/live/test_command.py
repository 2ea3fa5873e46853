"""The command in a process of its own, and Airflow's own pages while the plugin's are in trouble."""

import json
import subprocess

import pytest

from tests.support.environment import AIRFLOW_3, BIN
from tests.support.faults import locked
from tests.support.processes import free_port


def meta(airflow, *arguments, **env):
    return subprocess.run(
        [BIN / "airflow-meta", *arguments], env={**airflow.env, **env}, capture_output=True, text=True
    )


def test_standard_output_is_the_document_alone_however_much_airflow_logs(airflow):
    finished = meta(airflow, "query", "dag_status", "--format", "json", AIRFLOW__LOGGING__LOGGING_LEVEL="DEBUG")
    assert finished.returncode == 0 and finished.stderr
    assert "order_etl" in [row["dag_id"] for row in json.loads(finished.stdout)["rows"]]


def test_a_command_that_succeeds_prints_none_of_airflows_logging(airflow):
    # A renamed option makes Airflow warn as it loads.
    noisy = {"AIRFLOW__LOGGING__LOGGING_LEVEL": "INFO", "AIRFLOW__CORE__SQL_ALCHEMY_POOL_SIZE": "5"}
    finished = meta(airflow, "status", **noisy)
    assert (finished.returncode, finished.stderr) == (0, "") and finished.stdout


def test_with_the_database_down_it_exits_3_and_shows_no_password(airflow, tmp_path):
    url = airflow.engine.url
    if url.get_backend_name() == "sqlite":
        down = url.set(database=str(tmp_path / "gone.db"))
    else:
        down = url.set(port=free_port(), password="s3cr3t")
    finished = meta(
        airflow, "tables", "--format", "json", AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=down.render_as_string(False)
    )
    assert (finished.returncode, json.loads(finished.stdout)["error"]["code"]) == (3, "connection_lost")
    assert "Traceback" not in finished.stderr and "s3cr3t" not in finished.stdout + finished.stderr


@pytest.mark.database("postgres", "mysql")
def test_a_timeout_is_a_503_and_airflow_can_write_straight_after(airflow):
    admin = airflow.login("admin")
    with locked(airflow.engine, "variable"):
        response = admin.get("/diagnostics/queries/variables?format=json")
        assert admin.get("/api/v2/dags" if AIRFLOW_3 else "/home").status_code == 200
    assert (response.status_code, response.json()["error"]["code"]) == (503, "too_slow")
    # More than Airflow's pool holds, so that each of its connections is tried.
    for number in range(8):
        assert admin.get("/diagnostics/queries/variables").status_code == 200
        airflow.api("POST", "/variables", {"key": f"written_{number}", "value": "1"})
    assert len([row for row in airflow.db.rows("variable") if row.key.startswith("written_")]) == 8
