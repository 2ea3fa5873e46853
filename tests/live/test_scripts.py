"""A script or Prometheus, which has no browser session: API credentials on Airflow 2, a bearer token on 3."""

import base64
import re

import httpx
import pytest
import yaml

from tests.support.accounts import PASSWORD
from tests.support.environment import AIRFLOW_3, ROOT
from tests.support.processes import Daemon, free_port

MONITORING = (ROOT / "docs" / "monitoring.md").read_text(encoding="utf-8")


def token_of(airflow, username):
    answer = airflow.anonymous().post("/auth/token", json={"username": username, "password": PASSWORD})
    return answer.json()["access_token"]


def basic(username, password=PASSWORD):
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def credentials(airflow, username):
    return f"Bearer {token_of(airflow, username)}" if AIRFLOW_3 else basic(username)


def get(airflow, authorization, path):
    return airflow.anonymous().get(f"/diagnostics/{path}", headers={"Authorization": authorization})


def test_credentials_open_every_machine_format_under_the_users_own_permissions(airflow):
    admin, limited, op = (credentials(airflow, name) for name in ("admin", "limited", "op"))
    for path in ("?format=json", "?format=markdown", "queries/pools?format=csv", "checks/scheduler?format=prometheus"):
        assert [get(airflow, each, path).status_code for each in (admin, op)] == [200, 403], path
    assert [row["dag_id"] for row in get(airflow, limited, "queries/dag_status?format=json").json()["rows"]] == ["mine"]
    assert get(airflow, limited, "queries/variables?format=json").status_code == 403


@pytest.mark.parametrize("wrong", [basic("admin", "wrong"), basic("nobody"), "Basic ???", "Bearer wrong"])
def test_wrong_credentials_get_401(airflow, wrong):
    response = get(airflow, wrong, "?format=json")
    assert (response.status_code, response.json()["error"]["code"]) == (401, "not_logged_in")
    assert response.headers.get("WWW-Authenticate") == (None if AIRFLOW_3 else "Basic")


def test_a_deactivated_users_credentials_get_401(airflow):
    airflow.add_user("retired_script", "Admin")
    retired = credentials(airflow, "retired_script")
    assert get(airflow, retired, "tables/dag?format=json").status_code == 200
    airflow.db.update("ab_user", {"username": "retired_script"}, active=False)
    assert get(airflow, retired, "tables/dag?format=json").status_code == 401


@pytest.mark.airflow(below="3")
def test_api_credentials_open_no_page_and_leave_no_session(airflow):
    sessions = len(airflow.db.rows("session"))
    response = get(airflow, basic("admin"), "tables/dag?format=json")
    assert response.status_code == 200 and "Set-Cookie" not in response.headers
    assert len(airflow.db.rows("session")) == sessions
    assert get(airflow, basic("admin"), "tables/dag").status_code == 302


@pytest.mark.airflow(below="3")
def test_a_backend_that_admits_everybody_opens_nothing(airflow):
    """The harness lists that backend first."""
    response = airflow.anonymous().get("/diagnostics/?format=json")
    assert response.status_code == 401


@pytest.mark.airflow(below="3")
@pytest.mark.parametrize("scheme", ["Token", "Proxy"])
def test_a_sites_own_backend_names_the_user_whose_permissions_apply(airflow, scheme):
    """The harness lists it last, after `deny_all`."""
    airflow.add_user(f"retired_{scheme}", "Admin")
    airflow.db.update("ab_user", {"username": f"retired_{scheme}"}, active=False)
    sessions, path = len(airflow.db.rows("session")), "queries/dag_status?format=json"
    names = ("admin", "limited", "op", "nobody", f"retired_{scheme}")
    answers = [get(airflow, f"{scheme} {name}", path) for name in names]
    assert [each.status_code for each in answers] == [200, 200, 403, 401, 401]
    assert [row["dag_id"] for row in answers[1].json()["rows"]] == ["mine"]
    assert len(airflow.db.rows("session")) == sessions and not any("Set-Cookie" in each.headers for each in answers)
    assert get(airflow, "Revoked admin", path).status_code == 401
    assert get(airflow, f"{scheme} admin", "tables/dag").status_code == 302


@pytest.mark.slow
@pytest.mark.airflow(below="3")
@pytest.mark.parametrize("backend", ["session", "deny_all", "default"])
def test_with_a_backend_that_takes_no_password_only_a_login_opens_the_data(airflow, backend):
    path = "tables/dag?format=json"
    with airflow.second_webserver({"AIRFLOW__API__AUTH_BACKENDS": f"airflow.api.auth.backend.{backend}"}) as web:
        assert web.anonymous().get(f"/diagnostics/{path}").status_code == 401
        assert get(web, basic("admin"), path).status_code == 401
        assert [web.login(name).get(f"/diagnostics/{path}").status_code for name in ("admin", "op")] == [200, 403]


@pytest.mark.needs("prometheus")
@pytest.mark.airflow(min="2.11")
def test_prometheus_scrapes_with_the_role_and_the_job_that_the_manual_shows(airflow, tmp_path):
    airflow.add_user("prometheus", "Monitoring")
    resources = re.search(r"for resource in (.*?); do", MONITORING, re.DOTALL)[1]
    for quoted, bare in re.findall(r'"([^"]+)"|(\w+)', resources):
        airflow.grant("Monitoring", "can_read", quoted or bare)
    secret = tmp_path / "secret"
    secret.write_text(token_of(airflow, "prometheus") if AIRFLOW_3 else PASSWORD)
    on_2, on_3 = re.findall(r"```yaml\n(.*?)```", MONITORING, re.DOTALL)
    text = re.sub(r"/etc/prometheus/[\w.-]+", str(secret), on_3 if AIRFLOW_3 else on_2)
    config = yaml.safe_load(text.replace("airflow.example.com", airflow.url.partition("//")[2]))
    config["scrape_configs"][0].update(scheme="http", scrape_interval="10s", scrape_timeout="10s")
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    prometheus = Daemon(command, airflow.home / "prometheus.log", cwd=tmp_path)

    def statuses():
        prometheus.check_alive()
        try:
            answer = httpx.get(f"http://{address}/api/v1/query?query=airflow_meta_check_status==1", trust_env=False)
        except httpx.TransportError:
            return {}
        series = answer.json()["data"]["result"] if answer.is_success else []
        return {each["metric"]["check"]: each["metric"]["status"] for each in series}

    try:
        scraped = airflow.wait_for(statuses, "Prometheus to scrape")
    finally:
        prometheus.stop()
    # One of the example DAGs does not import.
    assert (scraped["scheduler"], scraped["import_errors"]) == ("ok", "fail")
    every_check = get(airflow, credentials(airflow, "prometheus"), "checks?format=json&scans=no").json()["checks"]
    assert set(scraped) == {check["name"] for check in every_check}
    assert [check["name"] for check in every_check if check["error"] == "not_permitted"] == []
