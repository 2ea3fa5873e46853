import pytest

from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.queries.catalogue import QUERIES
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_VERSION
from tests.support.faults import temporarily
from tests.support.samples import ago, chain, column


def by_name(listing):
    return {table["name"]: table for table in listing["tables"]}


def test_lists_every_table_with_the_revision_and_its_release(stage, ask):
    listing = ask("tables")
    present = {name for name, table in by_name(listing).items() if table["present"]}
    assert present == set(stage.tables) - {"sqlite_sequence"}
    assert listing["revision"] == stage.row("alembic_version").version_num
    assert "{}.{}".format(*AIRFLOW_VERSION) in listing["revision_releases"]
    assert "unknown" not in column(listing["tables"], "category")


@pytest.mark.airflow(below="2.4")
def test_the_reference_installation_has_33_tables_in_seven_groups(ask):
    listing = ask("tables")
    present = [table for table in listing["tables"] if table["present"]]
    assert (listing["revision"], len(present), len(set(column(present, "category")))) == ("f5fcbda3e651", 33, 7)


def test_counts_a_small_table_exactly_and_marks_a_large_one_as_estimated(stage, ask):
    stage.insert_many("log", [{"dttm": ago(days=1), "event": "e"}] * 12_000)
    stage.pool("second", 1)
    tables = by_name(ask("tables"))
    assert (tables["slot_pool"]["rows"], tables["slot_pool"]["rows_estimated"]) == (2, False)
    assert (tables["xcom"]["rows"], tables["xcom"]["rows_estimated"]) == (0, False)
    assert tables["log"]["rows_estimated"] and tables["log"]["rows"] > 10_000
    assert tables["log"]["bytes"] > 0
    assert "about 1" in ask.html("tables")


def test_whole_table_figures_need_permission_for_all_rows(stage, ask):
    stage.dag(chain("theirs", "a"))
    tables = by_name(ask("tables", who=viewer(["mine"], without=[Resource.VARIABLES])))
    for hidden in ("dag", "dag_run", "task_instance", "log", "job", "serialized_dag", "variable"):
        assert (tables[hidden]["rows"], tables[hidden]["bytes"]) == (None, None)
    assert tables["slot_pool"]["rows"] == 1
    assert ask("tables/dag", who=viewer(["mine"]))["rows"] is None
    assert ask("tables/dag")["rows"] == 1


def test_searches_table_and_column_names(ask):
    assert by_name(ask("tables", q=" Latest Heartbeat "))["job"]["matching_columns"] == ["latest_heartbeat"]
    assert "slot_pool" in by_name(ask("tables", q="SLOT_P"))
    assert list(by_name(ask("tables", q="slot_pool.slots"))) == ["slot_pool"]
    assert "No table or column" in ask.html("tables", q="%")


def test_a_table_page_has_live_columns_keys_both_ways_and_its_queries(ask):
    table = ask("tables/ Task_Instance ")
    state = next(each for each in table["columns"] if each["name"] == "state")
    assert state["type"].startswith("VARCHAR(20)") and state["meaning"]
    assert table["primary_key"] == ["id"] or set(table["primary_key"]) == {"dag_id", "task_id", "run_id", "map_index"}
    assert "dag_run" in column(table["foreign_keys"], "referred_table")
    assert "xcom" in column(table["referenced_by"], "table")
    assert ["state"] in column(table["indexes"], "columns")
    assert "failed_tasks" in column(table["queries"], "name")
    assert 'href="/diagnostics/tables/xcom"' in ask.html("tables/task_instance")


def test_every_table_has_a_page(ask):
    for table in ask("tables")["tables"]:
        assert table["name"] in ask.html(f"tables/{table['name']}")


@pytest.mark.airflow(min="3")
def test_a_table_that_is_gone_names_what_replaced_it(ask):
    table = ask("tables/task_fail")
    assert (table["present"], table["replaced_by"]) == (False, ["task_instance_history"])
    assert "Not in this database" in ask.html("tables/task_fail")


def test_an_unknown_table_is_listed_as_unknown(stage, ask, altered_schema):
    name = stage.engine.dialect.identifier_preparer.quote("Odd <b>table")
    with temporarily(stage.engine, f"CREATE TABLE {name} (note VARCHAR(5))", f"DROP TABLE {name}"):
        listed = by_name(ask("tables"))["Odd <b>table"]
        assert (listed["category"], listed["rows"]) == ("unknown", 0)
        assert column(ask("tables/Odd <b>table")["columns"], "name") == ["note"]
        assert "<b>" not in ask.html("tables")


def test_a_misspelled_table_gets_near_matches(ask):
    status, message = ask.error("tables/dagrun")
    assert status == 404 and "`dagrun`" in message and "Did you mean `dag_run`" in message


def test_triage_walks_the_tables_in_order_with_a_query_for_each_step(ask):
    steps = ask("triage")["steps"]
    assert [step["tables"][0] for step in steps if "xcom" not in step["tables"]] == [
        "dag", "dag_run", "task_instance", "job", "log", "connection",
    ]  # fmt: skip
    assert all(step["queries"] and set(step["queries"]) <= set(QUERIES) for step in steps)
