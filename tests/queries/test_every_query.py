"""What holds for all queries."""

import re

import pytest

from airflow_meta_plugin.core.viewer import PER_DAG, Resource
from airflow_meta_plugin.queries.catalogue import QUERIES
from airflow_meta_plugin.render.formatter import Formatter
from tests.support.asking import viewer
from tests.support.generated_docs import assert_generated, markdown_table
from tests.support.samples import ago, chain, column, ran

CONTRACT = """dag_status import_errors recent_runs run_tasks latest_tasks failed_tasks queued_tasks failure_ranking
sensor_reschedules largest_xcoms long_running_tasks slower_tasks sla_misses job_heartbeats event_log connections
variables pools users_and_roles schema_version"""
AWKWARD_RUN = "it's 100% a:b \\ +;--"


def stage_something_for_each_query(stage, dag_id):
    stage.dag(chain(dag_id, "broken", "waiting", "endless", "slow"))
    for day in (5, 4, 3):
        stage.run(dag_id, f"day{day}", state="success")
        stage.task(dag_id, f"day{day}", "slow", **ran(ago(days=day), 10))
    run = stage.run(dag_id, "today")
    stage.task(dag_id, "today", "slow", **ran(ago(hours=1), 100))
    stage.failed_try(dag_id, "today", "broken", retry=False)
    stage.task(dag_id, "today", "waiting", state="queued", queued_dttm=ago(hours=1))
    stage.task(dag_id, "today", "endless", state="running", start_date=ago(hours=3))
    stage.reschedule(dag_id, "today", "waiting")
    stage.xcom(dag_id, "today", "slow", value=1)
    stage.job("BackfillJob", dag_id=dag_id)
    stage.import_error(f"{dag_id}.py")
    stage.connection(f"conn{len(stage.rows('connection'))}", host="db")
    stage.variable(f"var{len(stage.rows('variable'))}", "1")
    if stage.has("sla_miss"):
        stage.insert("sla_miss", dag_id=dag_id, task_id="slow", logical_date=run.logical_date, timestamp=ago(hours=1))


@pytest.fixture
def filled(stage):
    for dag_id in ("theirs", "mine"):
        stage_something_for_each_query(stage, dag_id)


def answerable(ask):
    return [each["name"] for each in ask("queries")["queries"] if not each["unavailable"]]


def run_pasted(stage, sql):
    connection = stage.engine.raw_connection()
    try:
        cursor = connection.cursor()
        cursor.execute(sql)
        return [each[0] for each in cursor.description], cursor.fetchall()
    finally:
        connection.close()


def test_the_contract_names_exist(ask):
    assert set(CONTRACT.split()) <= set(column(ask("queries")["queries"], "name"))


def test_no_rows_come_with_what_that_means(stage, ask):
    stage.delete("slot_pool")
    for name in set(answerable(ask)) - {"schema_version"}:
        result = ask(f"queries/{name}")
        assert (result["rows"], bool(result["columns"])) == ([], True), name
        assert result["empty"] == Formatter().plain(QUERIES[name].when_empty)


def test_the_sql_shown_gives_the_same_rows_in_a_client(stage, ask, filled):
    for name in answerable(ask):
        result = ask(f"queries/{name}", who=viewer(["mine"]))
        names, rows = run_pasted(stage, result["sql"])
        assert names == result["columns"][: len(names)], name
        key = "id" if "id" in names else names[0]
        assert [row[names.index(key)] for row in rows] == column(result["rows"], key), name
        assert rows or name in ("users_and_roles", "missed_deadlines"), name
        read = set(re.findall(r"(?:FROM|JOIN) [`\"]?(\w+)", result["sql"])) & set(stage.tables)
        assert read <= set(result["tables"]), name


def test_an_awkward_id_stays_data_in_the_sql_shown(stage, ask):
    stage.dag(chain("mine", "a"))
    stage.run("mine", "plain", state="failed")
    stage.insert("dag_run", **{**stage.row("dag_run"), "id": 10**6, "run_id": AWKWARD_RUN, "logical_date": ago(days=1)})
    result = ask("queries/recent_runs", run_id=AWKWARD_RUN, since="2d")
    assert [row[1] for row in run_pasted(stage, result["sql"])[1]] == column(result["rows"], "run_id") == [AWKWARD_RUN]


def test_other_dags_are_in_no_row_and_no_sql(ask, filled):
    for name in answerable(ask):
        assert "theirs" not in ask.html(f"queries/{name}", who=viewer(["mine"])), name
        if PER_DAG.intersection(QUERIES[name].needs):
            assert ask.rows(name, who=viewer([])) == [], name
            assert len(ask.rows(name, who=viewer(["mine"]))) == len(ask.rows(name, dag_id="mine")), name


def test_a_hidden_id_gets_the_answer_of_an_unknown_one(stage, ask, filled):
    stage.dag(chain("hidden", "hidden"))
    stage.run("hidden", "hidden")
    stage.event("running", "hidden", "hidden", "hidden")
    for name in answerable(ask):
        for parameter in {"dag_id", "run_id", "task_id"} & {each.name for each in QUERIES[name].parameters}:
            hidden, unknown, *wildcards = (
                ask.error(f"queries/{name}", who=viewer(["mine"]), **{parameter: typed})
                for typed in ("hidden", "absent", "%", "~")
            )
            assert hidden == (404, unknown[1].replace("absent", "hidden")), (name, parameter)
            assert [status for status, _ in wildcards] == [404, 404]


def test_a_grant_does_not_reach_a_dag_that_differs_only_in_case(stage, ask):
    stage.event("clear", "Mine")
    stage.job("BackfillJob", dag_id="Mine")
    assert ask.rows("event_log", who=viewer(["mine"])) == ask.rows("job_heartbeats", who=viewer(["mine"])) == []


@pytest.mark.parametrize(
    ("kind", "closed"),
    [
        (Resource.RUNS, "recent_runs run_tasks slower_tasks missed_deadlines"),
        (
            Resource.TASKS,
            "run_tasks latest_tasks failed_tasks queued_tasks failure_ranking sensor_reschedules long_running_tasks"
            " slower_tasks",
        ),
        (Resource.RESCHEDULES, "sensor_reschedules"),
        (Resource.SLA_MISSES, "sla_misses"),
        (Resource.XCOMS, "largest_xcoms"),
        (Resource.EVENTS, "event_log"),
        (Resource.IMPORT_ERRORS, "import_errors"),
        (Resource.JOBS, "job_heartbeats"),
        (Resource.POOLS, "pools"),
        (Resource.CONNECTIONS, "connections"),
        (Resource.VARIABLES, "variables"),
        (Resource.USERS, "users_and_roles"),
        (Resource.ROLES, "users_and_roles"),
    ],
)
def test_a_missing_permission_closes_exactly_its_queries(ask, kind, closed):
    answers = {name: ask.get(f"queries/{name}", format="json", who=viewer(without=[kind])) for name in QUERIES}
    refused = {name for name, answer in answers.items() if answer.status == 403 and kind.value in answer.body}
    assert refused == set(closed.split())


def test_pages_join_up_to_the_whole(ask, filled):
    for name in answerable(ask):
        whole = ask.rows(name)
        first, rest = ask(f"queries/{name}", limit=1), ask(f"queries/{name}", offset=1)
        assert first["truncated"] == (len(whole) > 1) and not rest["truncated"], name
        assert [list(row.values())[:3] for row in first["rows"] + rest["rows"]] == [
            list(row.values())[:3] for row in whole
        ]


def test_every_filter_can_exclude(ask, filled):
    for name in answerable(ask):
        names = {each.name for each in QUERIES[name].parameters}
        if "since" in names:
            assert ask.rows(name, since="2100-01-01") == ask.rows(name, until="2001-01-01") == [], name
        if "dag_id" in names and name != "import_errors":
            assert set(column(ask.rows(name, dag_id=" THEIRS "), "dag_id")) <= {"theirs"}, name


@pytest.mark.parametrize(
    ("parameter", "typed"),
    [("limit", "1001"), ("limit", "0"), ("offset", "-1"), ("since", "01/02/2026"), ("state", "gone"),
     ("dag_id", "a\0b"), ("dag_id", "x" * 5000), ("dag", "mine"), ("format", "xml")],
)  # fmt: skip
def test_a_bad_parameter_is_named(ask, parameter, typed):
    response = ask.get("queries/recent_runs", **{parameter: typed})
    assert response.status == 400 and re.search(f"(`|<code>){parameter}(`|</code>)", response.body)


def test_an_emoji_is_never_a_database_error(ask):
    assert ask.error("queries/recent_runs", dag_id="\N{FIRE}")[0] in (400, 404)


def test_a_misspelled_query_gets_near_matches(ask):
    assert ask("queries/Failed-Tasks")["name"] == "failed_tasks"
    status, message = ask.error("queries/fail_tasks")
    assert status == 404 and "Did you mean `failed_tasks`" in message


def test_the_reference_page_is_current():
    plain = Formatter().plain
    parameters = {each.name: each for query in QUERIES.values() for each in query.parameters}
    text = """# Queries

<!-- Generated from the queries' declarations: UPDATE_DOCS=1 pytest tests/queries -->

Open one at `/diagnostics/queries/<name>`, or run `airflow-meta query NAME --param KEY=VALUE`. Each gives HTML, JSON or
CSV, and shows its SQL for your Airflow and database. All take `limit` and `offset`.

"""
    rows = [[f"`{name}`", plain(each.description), each.default or ""] for name, each in parameters.items()]
    text += markdown_table(["parameter", "meaning", "default"], rows)
    for query in QUERIES.values():
        text += f"\n## `{query.name}`\n\n**{plain(query.question)}** {plain(query.how_to_read)}\n\n"
        text += f"- Filters: {', '.join(f'`{each.name}`' for each in query.parameters) or 'none'}\n"
        text += f"- Needs: {', '.join(['Diagnostics', *(kind.value for kind in query.needs)])}\n"
    assert_generated("queries.md", text)
