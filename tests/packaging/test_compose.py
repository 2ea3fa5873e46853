"""The Compose file, as far as it can be tested without a Docker engine. `.ci/compose` does the rest."""

import json
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from tests.packaging.compose import VERSION, LocalService, compose_config, set_up_as_the_image_does
from tests.support.demo import anonymous, dags_seen, has_menu, log_in
from tests.support.processes import free_port, wait_for

pytestmark = pytest.mark.needs("docker-compose")

AIRFLOW_SERVICES = ("init", "webserver", "scheduler", "triggerer")
DRIVERS = {"postgres": "postgresql+psycopg2", "mysql": "mysql+mysqldb"}
PASSWORD = """it's "$HOME" & 100%"""


def test_the_default_is_airflow_2_on_postgres():
    assert compose_config() == compose_config(AIRFLOW_VERSION="2.11.2", AIRFLOW_DATABASE="postgres")


@pytest.mark.parametrize("database", DRIVERS)
@pytest.mark.parametrize("version", ["2.3.4", "2.11.2", "3.3.2"])
def test_the_switches_reach_every_service(version, database):
    config = compose_config(AIRFLOW_VERSION=version, AIRFLOW_DATABASE=database, AIRFLOW_PORT="9090")
    services = config["services"]
    assert set(services) == {"database", *AIRFLOW_SERVICES}
    assert services["database"]["image"].startswith(f"{database}:")
    assert services["database"]["labels"] == {"airflow-version": version}
    for name in AIRFLOW_SERVICES:
        environment = services[name]["environment"]
        assert services[name]["build"]["args"] == {"AIRFLOW_VERSION": version, "PYTHON_VERSION": "3.10"}
        assert environment["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].startswith(DRIVERS[database])
        assert environment["AIRFLOW__CORE__EXECUTOR"] == "LocalExecutor"
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["init"]
    ports = [(port["host_ip"], port["published"]) for service in services.values() for port in service.get("ports", [])]
    assert ports == [("127.0.0.1", "9090")]
    names = {volume["name"] for volume in config["volumes"].values()}
    assert names == {f"airflow-meta-{version}-{database}-{kind}" for kind in ("config", "data", "logs")}


@pytest.mark.parametrize("version", ["2.11.2", "3.3.2"])
def test_celery_adds_a_broker_a_worker_and_a_second_scheduler(version):
    services = compose_config("-f", "docker-compose.yaml", "-f", "docker/celery.yaml", AIRFLOW_VERSION=version)[
        "services"
    ]
    assert set(services) == {"database", "broker", "worker", *AIRFLOW_SERVICES}
    worker, scheduler = services["worker"], services["scheduler"]
    assert (scheduler["deploy"]["replicas"], worker.get("deploy"), worker["command"][-1]) == (2, None, "worker")
    assert (worker["build"], worker["volumes"]) == (scheduler["build"], scheduler["volumes"])
    assert worker["environment"]["AIRFLOW__CORE__EXECUTOR"] == "CeleryExecutor"
    assert worker["environment"] == scheduler["environment"] == services["webserver"]["environment"]
    assert "ports" not in services["broker"]


def test_an_unknown_database_is_named():
    with pytest.raises(RuntimeError, match=r"docker/oracle\.yaml"):
        compose_config(AIRFLOW_DATABASE="oracle")


@pytest.mark.slow
@pytest.mark.database("postgres", "mysql")
def test_the_services_run_as_local_processes(database_server, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    switches = {"AIRFLOW_VERSION": VERSION, "AIRFLOW_DATABASE": database_server.kind, "AIRFLOW_PORT": str(port)}
    services = compose_config(**switches, AIRFLOW_ADMIN_PASSWORD=PASSWORD)["services"]
    engine = set_up_as_the_image_does(database_server, services["database"])
    init, webserver, scheduler, triggerer = (
        LocalService(name, services[name], tmp_path, database_server.port) for name in AIRFLOW_SERVICES
    )

    def select(sql):
        with engine.connect() as connection:
            return connection.execute(sa.text(sql)).fetchall()

    def made_by_init():
        keys = (tmp_path / "config" / "airflow.cfg").read_text()
        return keys, set(select("SELECT dag_id, run_id FROM dag_run")), set(select("SELECT password FROM ab_user"))

    init.run()
    after_the_first_start = made_by_init()
    init.run()
    assert made_by_init() == after_the_first_start
    assert not any(service.is_healthy() for service in (webserver, scheduler, triggerer))

    with ExitStack() as running:
        for service in (webserver, triggerer, scheduler):
            service.start()
            running.callback(service.daemon.stop)
            webserver.wait_until_healthy()
        ended = "SELECT state FROM dag_run WHERE dag_id = 'order_etl' AND end_date IS NOT NULL"
        wait_for(lambda: scheduler.daemon.check_alive() or select(ended), "order_etl to end", timeout=900)
        scheduler.wait_until_healthy()
        triggerer.wait_until_healthy()

        admin, restricted = log_in(url, "admin", PASSWORD), log_in(url, "oncall", "oncall")
        assert has_menu(url, admin) and has_menu(url, restricted)
        assert dags_seen(url, restricted) == {"order_etl", "flaky_api", "finance_report"}
        groups = admin.get(f"{url}/diagnostics/?format=json").json()["groups"]
        assert {"pool_closed", "pool_missing", "dag_paused"} <= {group["root"]["code"] for group in groups}

        # What .ci/compose asks of the containers.
        assert anonymous().get(f"{url}/diagnostics/", allow_redirects=False).status_code == 302
        scheduler.run("airflow-meta", "check", "scheduler", "triggerer", "blocking_locks")
        runs = scheduler.run("airflow-meta", "query", "recent_runs", "--param", "dag_id=order_etl", "--format", "json")
        assert json.loads(runs)["rows"][0]["state"] == "success"
