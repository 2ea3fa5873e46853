"""PostgreSQL last analyzed the tables when they were empty, as after `airflow db clean`, and expects one row."""

import pytest
import sqlalchemy as sa

from tests.support.samples import ago, chain

pytestmark = pytest.mark.database("postgres")

RUN = {"dag_id": "d", "run_id": "r"}
ROWS = 1_000
TABLES = ("task_instance", "task_reschedule", "log", "xcom")


def execute(stage, *statements):
    with stage.engine.begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def multiply(stage, table, where="true", **changed):
    """Copies the matching rows ROWS times. `changed` gives columns as SQL of the copy's number, `n`."""
    names = [column.name for column in stage.tables[table].c if column.name != "id" or "id" in changed]
    columns, values = ", ".join(names), ", ".join(changed.get(name, name) for name in names)
    execute(
        stage,
        f"INSERT INTO {table} ({columns}) SELECT {values} FROM {table}, generate_series(1, {ROWS}) n WHERE {where}",
    )


def a_sensor_beside_a_mapped_task(stage):
    stage.dag(chain("d", "sensor", "each"))
    stage.run("d", "r")
    stage.reschedule("d", "r", "sensor", start=ago(days=1))
    stage.event("running", "d", "r", "sensor")
    stage.xcom("d", "r", "each")


@pytest.fixture(params=[TABLES, ("task_reschedule",)], ids=["all", "pokes"])
def stale(stage, request):
    execute(stage, *(f"ALTER TABLE {name} SET (autovacuum_enabled = off)" for name in TABLES))
    execute(stage, f"TRUNCATE {', '.join(TABLES)} CASCADE")
    # A table that has never had a page is not taken for empty.
    a_sensor_beside_a_mapped_task(stage)
    stage.reset()
    execute(stage, *(f"ANALYZE {name}" for name in request.param))
    yield
    execute(stage, f"TRUNCATE {', '.join(TABLES)} CASCADE")
    execute(stage, *(f"ALTER TABLE {name} RESET (autovacuum_enabled)" for name in TABLES))


def most_work(plan):
    """The most rows that one step of the plan looked at, over all the times that it ran."""
    rows = plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0) + plan.get("Rows Removed by Join Filter", 0)
    return max([rows * plan["Actual Loops"], *map(most_work, plan.get("Plans", ()))])


PAGES = {
    "run": ("run", RUN),
    "sensor": ("run", {**RUN, "task_id": "sensor"}),
    "mapped": ("run", {**RUN, "task_id": "each"}),
    "why": ("why", {**RUN, "task_id": "sensor"}),
    "overview": ("", {}),
}


@pytest.mark.parametrize("page", PAGES)
def test_no_statement_reads_one_table_again_for_each_row_of_another(stage, ask, stale, page):
    a_sensor_beside_a_mapped_task(stage)
    stage.task("d", "r", "sensor", state="up_for_reschedule")
    new_id = {"id": "gen_random_uuid()"} if stage.has("task_instance", "id") else {}
    multiply(stage, "task_instance", "task_id = 'each'", map_index="n - 1", **new_id)
    multiply(stage, "xcom", map_index="n - 1")
    multiply(stage, "task_reschedule")
    multiply(stage, "log")
    work = {}

    def explain(connection, cursor, statement, parameters, *_):
        if any(f"{name}." in statement for name in TABLES):
            cursor.execute(f"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {statement}", parameters)
            work[statement] = most_work(cursor.fetchone()[0][0]["Plan"])

    sa.event.listen(stage.engine, "before_cursor_execute", explain)
    try:
        answer = ask(PAGES[page][0], **PAGES[page][1])
    finally:
        sa.event.remove(stage.engine, "before_cursor_execute", explain)
    assert answer.get("omitted", answer["gaps"]) == [] and max(work.values()) >= ROWS
    assert {statement: rows for statement, rows in work.items() if rows > 5 * ROWS} == {}
