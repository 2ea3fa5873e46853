import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_meta_plugin.queries.credentials import plain_name, without_credentials
from tests.support.faults import temporarily
from tests.support.samples import chain, column


@pytest.mark.parametrize(
    ("host", "shown"),
    [
        ("db.example.com", "db.example.com"),
        ("https://api.example.com:8443/", "https://api.example.com:8443/"),
        ("a:9092,b:9092", "a:9092,b:9092"),
        ("[::1]:5432", "[::1]:5432"),
        ("/services/T0/B0/token", "***"),
        ("postgresql://user:pw@db:5432/sales", "postgresql://***@db:5432/***"),
        ("user:p@ss@db", "***@db"),
        ("https://hooks.example.com/services/T0/B0/token", "https://hooks.example.com/***"),
        ("https://api.example.com?key=token", "https://api.example.com?***"),
        ("https://api.example.com/?key=to@ken", "https://***"),
        ("mysql://user:p/w@db", "mysql://***"),
        ("jdbc:sqlserver://db;user=u;password=pw", "jdbc:sqlserver://db;***"),
        ("jdbc:oracle:thin:scott/tiger@db:1521:x", "***"),
        ("host=db password=pw", "***"),
        ("user:password", "***"),
    ],
)
def test_a_host_keeps_its_address_and_nothing_else(host, shown):
    assert without_credentials(host) == shown


@given(st.text("ab1:/@?#;=&% .,", max_size=6), st.text("ab1:/@?#;=&% .,", max_size=6))
def test_no_password_in_a_uri_survives(before, after):
    for form in ("postgresql://user:{}@db/x", "user:{}@db", "https://db/x?token={}", "Server=db;Password={}"):
        uri = form.format(f"{before}MARK{after}")
        assert "MARK" not in without_credentials(uri) + plain_name(uri)


def test_connections_show_where_they_point(stage, ask):
    stage.connection("dwh", "postgres", host="db", schema="sales", login="etl@corp", port=5432, password="pw")
    stage.connection("other")
    assert ask.rows("connections", q="DW") == [
        {"conn_id": "dwh", "conn_type": "postgres", "host": "db", "schema": "sales", "login": "etl@corp", "port": 5432}
    ]


def test_a_secret_that_airflow_split_out_of_a_uri_is_not_shown(stage, ask):
    for conn_id, uri in (("hook", "https://ping.example/MARK"), ("slash", "mysql://root:4242/MARK@db")):
        stage.connection(conn_id, conn_type=None, uri=uri)
    stage.connection("web", host="api.example", schema="https")
    stage.connection("file", "sqlite", host="/var/data/app.db")
    assert [(row["host"], row["schema"], row["port"]) for row in ask.rows("connections")] == [
        ("/var/data/app.db", None, None),
        ("ping.example", "***", None),
        ("***", "***", None),
        ("api.example", "https", None),
    ]


def test_variables_show_keys_and_no_values(stage, ask):
    stage.variable("a_b", "value")
    stage.variable("aXb", "value")
    assert [(row["key"], row["is_encrypted"]) for row in ask.rows("variables", q="a_b")] == [("a_b", True)]


def test_pools_count_slots_not_tasks(stage, ask):
    stage.pool("default_pool", -1)
    stage.pool("dwh", 10, include_deferred=True)
    states = {"running": 3, "queued": 2, "deferred": 1, "scheduled": 7, "success": 9}
    stage.dag(chain("d", *states))
    stage.run("d", "r")
    for state, slots in states.items():
        stage.task("d", "r", state, state=state, pool="dwh", pool_slots=slots)
    unlimited, dwh = ask.rows("pools")
    assert (unlimited["open_slots"], unlimited["running_slots"]) == (None, 0)
    assert [dwh[f"{state}_slots"] for state in ("running", "queued", "deferred", "scheduled")] == [3, 2, 1, 7]
    assert dwh["open_slots"] == (4 if stage.has("slot_pool", "include_deferred") else 5)


def test_users_are_listed_with_each_role_or_none(stage, ask):
    for number, name in enumerate(("ada", "bo"), 1000):
        stage.insert("ab_user", id=number, username=name, first_name="", last_name="", email=name, password="hash")
    stage.insert("ab_role", id=1000, name="OnCall")
    stage.insert("ab_user_role", id=1000, user_id=1000, role_id=1000)
    assert [(row["username"], row["role"]) for row in ask.rows("users_and_roles")] == [("ada", "OnCall"), ("bo", None)]
    if stage.has("ab_group"):
        stage.insert("ab_group", id=1000, name="night")
        stage.insert("ab_user_group", id=1000, user_id=1001, group_id=1000)
        stage.insert("ab_group_role", id=1000, group_id=1000, role_id=1000)
        assert column(ask.rows("users_and_roles"), "via_group") == [None, "night"]


def test_without_fab_tables_it_says_where_users_are(stage, ask, altered_schema):
    with temporarily(
        stage.engine, "ALTER TABLE ab_user RENAME TO set_aside", "ALTER TABLE set_aside RENAME TO ab_user"
    ):
        assert "FAB auth manager" in ask("queries/users_and_roles")["unavailable"]
