"""Airflow's own login and roles, in front of every route."""

import re
from urllib.parse import quote, unquote, urlsplit

import pytest

from tests.security.hostile import ATTRIBUTE, ELEMENT, EVALUATED, FRAGMENTS
from tests.security.readers import Page
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION
from tests.support.sweep import SECRET, every_request, plant_secrets, static_requests
from tests.support.webserver import SIMPLE_AUTH_MANAGER

MINE = {"dag_id": "mine", "run_id": "mine_run"}
NAMES_THEIRS = re.compile(r".{0,60}theirs.{0,60}")


@pytest.fixture(scope="module")
def requests(airflow):
    """Every request there is, over a database with a secret in every place that can hold one."""
    for dag_id in ("mine", "theirs"):
        airflow.trigger(dag_id, f"{dag_id}_run", conf={"colour": SECRET})
    for dag_id in ("mine", "theirs"):
        airflow.wait_for_run(dag_id, f"{dag_id}_run")
        plant_secrets(airflow.db, dag_id, f"{dag_id}_run", f"{dag_id}_task")
    admin = airflow.login("admin")
    yield [
        *every_request(lambda path: get(admin, path, format="json").json(), *MINE.values(), "mine_task"),
        *static_requests(),
    ]
    for dag_id in ("mine", "theirs"):
        airflow.db.delete("connection", conn_id=f"plain_{dag_id}")
        airflow.db.delete("variable", key=f"colour_{dag_id}")


def get(client, path, /, **parameters):
    return client.get(f"/diagnostics/{path}", params=parameters)


def sweep(client, requests):
    return ((each, get(client, each.path, **each.parameters)) for each in requests)


def assert_shut_out(client, requests, *statuses):
    for request, response in sweep(client, requests):
        assert response.status_code in statuses, request
        assert not re.search(f"{SECRET}|mine_run|default_pool|theirs", response.text), request


def test_the_sweep_covers_every_registered_route():
    """Each host has one route, behind which the sweep takes its paths from the registry."""
    if AIRFLOW_3:
        from airflow_meta_plugin.hosts.fastapi import app

        assert [(route.path, route.methods) for route in app.routes] == [("/{path:path}", {"GET"})]
    else:
        from airflow_meta_plugin.hosts.fab import BLUEPRINTS, DiagnosticsView

        assert [name for name in dir(DiagnosticsView) if hasattr(getattr(DiagnosticsView, name), "_urls")] == ["page"]
        assert not any(each.has_static_folder or each.deferred_functions for each in BLUEPRINTS)


def test_anonymous_is_sent_to_the_login_page_or_gets_401(airflow, requests):
    assert_shut_out(airflow.anonymous(), requests, 302, 401)


@pytest.mark.parametrize(("name", "site"), [("next", "https://elsewhere.example/"), ("origin", "//elsewhere.example")])
def test_no_request_chooses_where_it_is_redirected(airflow, name, site):
    target = urlsplit(get(airflow.anonymous(), "tables/dag", **{name: site}).headers["Location"])
    assert target.netloc in ("", urlsplit(airflow.url).netloc) and "/login" in target.path
    assert not target.query or unquote(target.query).startswith("next=/diagnostics/tables/dag")
    logged_in = get(airflow.login("admin"), "tables/dag", **{name: site})
    assert logged_in.status_code == 400 and "Location" not in logged_in.headers


def test_hostile_text_stays_text_on_its_way_through_the_web_framework(airflow):
    text = "".join(FRAGMENTS)
    for client, statuses in ((airflow.anonymous(), (302, 404)), (airflow.login("admin"), (400, 404))):
        for path, parameters in ((quote(text, safe=""), {}), ("why", {"dag_id": text}), ("tables", {text: "1"})):
            response = get(client, path, **parameters)
            assert response.status_code in statuses and "X-Forged" not in response.headers, path
            assert EVALUATED not in response.text
            assert [each for each in Page(response.text).elements if each[0] == ELEMENT or ATTRIBUTE in each[1]] == []


def test_revoking_diagnostics_closes_every_route_to_a_session_that_is_open(airflow, requests):
    limited = airflow.login("limited")
    assert get(limited, "run", **MINE).status_code == 200
    airflow.revoke("Limited", "can_read", "Diagnostics")
    try:
        assert_shut_out(limited, requests, 403)
    finally:
        airflow.grant("Limited", "can_read", "Diagnostics")


@pytest.mark.parametrize("username", ["viewer", "op"])
def test_stock_roles_other_than_admin_get_403(airflow, requests, username):
    assert_shut_out(airflow.login(username), requests, 403)


def test_admin_gets_every_page_and_no_secret_and_a_one_dag_role_then_gets_only_its_own(airflow, requests):
    for request, response in sweep(airflow.login("admin"), requests):
        assert response.status_code == 200 and SECRET not in response.text, request
        assert "no-store" in response.headers["Cache-Control"] or request.path.startswith("static/"), request
    refused = set()
    for request, response in sweep(airflow.login("limited"), requests):
        assert response.status_code in (200, 403), request
        assert SECRET not in response.text and not NAMES_THEIRS.findall(response.text), request
        refused |= {request.path} if response.status_code == 403 else set()
    assert {path for path in refused if not path.startswith("checks/")} == {
        f"queries/{name}" for name in ("connections", "variables", "pools", "job_heartbeats", "users_and_roles")
    }
    assert "theirs_run" in get(airflow.login("admin"), "queries/recent_runs", limit=1000).text


def test_a_hidden_dag_is_an_unknown_dag(airflow, requests):
    limited = airflow.login("limited")
    for path in ("run", "queries/recent_runs", "queries/event_log", "queries/largest_xcoms"):
        hidden, unknown = (get(limited, path, dag_id=dag_id, format="json") for dag_id in ("theirs", "absent"))
        assert (hidden.status_code, hidden.text) == (404, unknown.text.replace("absent", "theirs"))
    assert get(limited, "run", **MINE, format="json").json()["tasks"][0]["xcoms"]


@pytest.mark.parametrize(
    ("resource", "query", "part"),
    [
        ("XComs", "largest_xcoms", "xcoms"),
        ("Audit Logs", "event_log", "events"),
        ("ImportError", "import_errors", None),
        ("Task Instances", "failed_tasks", None),
        ("DAG Runs", "recent_runs", None),
    ],
)
def test_revoking_a_permission_closes_its_data_at_once(airflow, requests, resource, query, part):
    limited = airflow.login("limited")
    assert get(limited, f"queries/{query}").status_code == 200
    airflow.revoke("Limited", "can_read", resource)
    try:
        assert get(limited, f"queries/{query}").status_code == 403
        if part:
            assert get(limited, "run", **MINE, format="json").json()["omitted"] == [part]
    finally:
        airflow.grant("Limited", "can_read", resource)


@pytest.mark.parametrize(
    ("resources", "query"),
    [
        (["Connections"], "connections"),
        (["Variables"], "variables"),
        (["Pools"], "pools"),
        (["Jobs"], "job_heartbeats"),
        (["Users", "Roles"], "users_and_roles"),
    ],
)
def test_granting_a_permission_opens_its_data(airflow, requests, resources, query):
    airflow.add_user(query, query)
    for resource in ("Diagnostics", "Website", *resources):
        airflow.grant(query, "can_read", resource)
    client = airflow.login(query)
    assert get(client, f"queries/{query}", format="json").json()["rows"]
    assert get(client, "queries/dag_status", format="json").json()["rows"] == []


def test_a_deactivated_user_is_shut_out(airflow):
    airflow.add_user("leaver", "Admin")
    client = airflow.login("leaver")
    assert get(client, "tables", format="json").status_code == 200
    airflow.db.update("ab_user", {"username": "leaver"}, active=False)
    assert get(client, "tables", format="json").status_code in (302, 401, 403)


def test_post_is_not_allowed(airflow):
    # The error handler of Airflow 2.3 turns every 405 into a 404.
    assert airflow.login("admin").post("/diagnostics/tables").status_code == (404 if AIRFLOW_VERSION < (2, 4) else 405)


@pytest.mark.airflow(below="3")
def test_the_menu_shows_only_with_the_permission_and_pages_sit_in_airflows_frame(airflow):
    def has_menu(username):
        return 'href="/diagnostics/"' in airflow.login(username).get("/home").text

    assert [has_menu(name) for name in ("admin", "limited", "op", "viewer")] == [True, True, False, False]
    assert 'class="navbar' in get(airflow.login("admin"), "tables").text


@pytest.mark.airflow(min="3")
def test_under_the_simple_auth_manager_only_admin_passes(airflow, requests):
    with airflow.second_webserver({"AIRFLOW__CORE__AUTH_MANAGER": SIMPLE_AUTH_MANAGER}, prefix="/team") as web:
        assert_shut_out(web.anonymous(), requests, 302, 401)
        for username in ("viewer", "op"):
            assert_shut_out(web.login(username), requests, 403)
        admin = web.login("admin")
        for request, response in sweep(admin, requests):
            assert response.status_code == 200 and SECRET not in response.text, request
        assert all(link.startswith("/team/") for link in re.findall(r'href="(/[^"]*)"', get(admin, "run", **MINE).text))
        (plugin,) = [
            each for each in admin.get("/api/v2/plugins").json()["plugins"] if each["name"] == "airflow_meta_plugin"
        ]
        assert plugin["external_views"][0]["href"] == "/team/diagnostics/"


@pytest.mark.airflow(min="3")
def test_any_other_auth_manager_is_asked_and_a_failure_refuses(airflow, requests):
    with airflow.second_webserver({"AIRFLOW__CORE__AUTH_MANAGER": "tests.live.auth_managers.Choosy"}) as web:
        admin = web.login("admin")
        statuses = {}
        for request, response in sweep(admin, [each for each in requests if each.parameters.get("format") == "json"]):
            assert SECRET not in response.text and not NAMES_THEIRS.findall(response.text), request
            statuses[request.path] = response.status_code
        assert set(statuses.values()) == {200, 403}
        assert [statuses[f"queries/{name}"] for name in ("largest_xcoms", "variables", "pools")] == [403] * 3
        assert "mine_run" in get(admin, "queries/recent_runs", dag_id="mine").text
        assert "plain_mine" in get(admin, "queries/connections").text


@pytest.fixture
def in_team_blue(airflow):
    if AIRFLOW_VERSION < (3, 3):
        yield
        return
    bundle = airflow.db.row("dag", dag_id="mine").bundle_name
    airflow.db.insert_many("team", [{"name": "blue"}])
    airflow.db.insert_many("dag_bundle_team", [{"dag_bundle_name": bundle, "team_name": "blue"}])
    yield
    airflow.db.delete("dag_bundle_team", team_name="blue")
    airflow.db.delete("team", name="blue")


@pytest.mark.airflow(min="2.11")
def test_a_minimal_auth_manager_decides_who_sees_what(airflow, requests, in_team_blue):
    with airflow.second_webserver({"AIRFLOW__CORE__AUTH_MANAGER": "tests.live.minimal_auth_manager.Minimal"}) as web:
        nobody, guest, oncall = web.anonymous(), web.anonymous(), web.anonymous()
        guest.headers["Authorization"], oncall.headers["Authorization"] = "Bearer guest", "Bearer oncall"
        assert get(nobody, "").headers["Location"] == "/sso?realm=airflow"
        assert [get(each, "", format="json").status_code for each in (nobody, guest, oncall)] == [401, 403, 200]
        assert [get(each, "").status_code for each in (guest, oncall)] == [403, 200]
        runs = get(oncall, "queries/recent_runs", format="json").text
        assert "mine_run" in runs and "theirs" not in runs
        assert get(oncall, "why", **MINE).status_code == 200
        assert get(oncall, "queries/variables").status_code == 403


@pytest.mark.slow
@pytest.mark.airflow(below="3")
def test_on_airflow_2_every_link_keeps_the_base_urls_prefix(airflow, requests):
    with airflow.second_webserver(prefix="/team") as web:
        admin = web.login("admin")
        for path in ("run", "why", "queries/run_tasks"):
            ours = get(admin, path, **MINE).text.partition('<div class="diag"')[2].partition("<footer")[0]
            links = re.findall(r'(?:href|action)="(/[^"]*)"', ours)
            assert any("/dags/mine/grid" in link for link in links) and all(link.startswith("/team/") for link in links)
        assert urlsplit(get(web.anonymous(), "tables").headers["Location"]).path.startswith("/team/login")
