"""Every page in every format, on the staged database. tests/live repeats this through Airflow's own login."""

import json
import logging
import pickle
import re
import sys

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.api.operations import commands
from tests.security.hostile import EVALUATED
from tests.support.airflow_api import DAG, BashOperator
from tests.support.asking import viewer
from tests.support.faults import recorded_statements
from tests.support.sweep import SECRET, every_path, every_request, plant_secrets, plant_trigger, subjects_of

TEMPLATE = "{{ 1234*5678 }}"
READS = re.compile(r"\s*(SELECT|WITH|SHOW|SET|BEGIN|START TRANSACTION READ ONLY|PRAGMA)\b", re.IGNORECASE)


@pytest.fixture
def planted(stage):
    for dag_id in ("mine", "theirs"):
        with DAG(dag_id, default_args={"env": {"colour": f"{SECRET}-default"}}, doc_md=f"{SECRET}-doc") as dag:
            BashOperator(task_id="a", bash_command=f"{SECRET}-template") >> BashOperator(task_id="b", bash_command="x")
        stage.dag(dag, source=f"# {SECRET}-source")
        stage.run(dag_id, "r")
        stage.failed_try(dag_id, "r", "a", retry=False)
        plant_secrets(stage, dag_id, "r", "a")
        plant_trigger(stage, dag_id, "r", "b")
    stage.insert("ab_user", id=1000, username="ada", first_name="", last_name="", email="a", password=f"{SECRET}-hash")


def sweep(ask, who=None, ids=("mine", "r", "a")):
    for request in every_request(ask, *ids):
        yield request, ask.get(request.path, who=who, **request.parameters)


def contents(stage):
    with stage.engine.connect() as connection:
        tables = sa.inspect(connection).get_table_names()
        quote = connection.dialect.identifier_preparer.quote
        return {
            name: sorted(map(comparable, connection.exec_driver_sql(f"SELECT * FROM {quote(name)}"))) for name in tables
        }


def comparable(row):
    return repr([bytes(value) if isinstance(value, memoryview) else value for value in row])


def test_a_fresh_database_renders_every_page(ask):
    for path, formats in every_path(ask):
        for each in formats:
            response = ask.get(path, format=each)
            assert (response.status, response.headers["Cache-Control"]) == (200, "no-store"), (
                path,
                each,
                response.body,
            )


def test_no_page_writes_or_shows_a_secret(stage, ask, planted, caplog):
    before = contents(stage)
    with recorded_statements(stage.engine) as statements, caplog.at_level(logging.DEBUG, "airflow_meta_plugin"):
        for request, response in sweep(ask):
            assert response.status == 200 and SECRET not in response.body, request
    assert len(statements) > 100
    assert [statement for statement in statements if not READS.match(statement)] == []
    assert contents(stage) == before
    assert SECRET not in caplog.text


def test_no_command_shows_a_secret(ask, planted):
    lines = [[each.name] for each in commands()] + [["query", each["name"]] for each in ask("queries")["queries"]]
    for command, (operation, *_) in commands().items():
        lines += [[command.name, *ids.values()] for ids in subjects_of(operation, "mine", "r", "a") if ids]
    for command in lines:
        finished = ask.command(*command)
        assert finished.out + finished.err and SECRET not in finished.out + finished.err, command


def test_nothing_of_a_hidden_dag_reaches_a_limited_viewer(stage, ask, planted):
    stage.import_error("theirs.py", "theirs trace")
    for request, response in sweep(ask, viewer(["mine"])):
        leaked = re.findall(r".{0,40}(?<!plain_)(?<!colour_)theirs.{0,40}", response.body)
        assert response.status in (200, 403) and not leaked, request


class Bomb:
    def __reduce__(self):
        return exec, ("import sys; sys.modules['unpickled'] = sys",)


def test_nothing_stored_is_unpickled_imported_or_rendered(stage, ask):
    with DAG("mine", description=TEMPLATE) as dag:
        BashOperator(task_id="a", bash_command=TEMPLATE, queue=TEMPLATE)
    stage.dag(dag)
    stage.run("mine", "r")
    typed = {"__classname__": "this.d", "__version__": 1, "__data__": {}}
    stage.xcom("mine", "r", "a", value=typed)
    stage.xcom("mine", "r", "a", "trigger_run_id", typed)
    stage.update("dag_run", {}, conf=typed)
    document = json.dumps(stage.row("serialized_dag").data)
    document, modules = re.subn(r'"airflow[\w.]*operators\.bash"', '"this"', document)
    assert modules and TEMPLATE in document
    stage.update("serialized_dag", {}, data=json.loads(document))
    assert {row["bytes"] for row in ask.rows("largest_xcoms")} == {len(json.dumps(typed))}
    pickled = [("task_instance", "executor_config")] + (
        [("dag_run", "conf"), ("xcom", "value")] if stage.has("task_fail") else []
    )
    with stage.engine.begin() as connection:
        for table, column in pickled:
            bomb = sa.bindparam("bomb", pickle.dumps(Bomb()), type_=sa.LargeBinary)
            connection.execute(sa.text(f"UPDATE {table} SET {column} = :bomb").bindparams(bomb))
    for request, response in sweep(ask):
        assert response.status == 200 and EVALUATED not in response.body, request
    if ("xcom", "value") in pickled:
        assert {row["bytes"] for row in ask.rows("largest_xcoms")} == {len(pickle.dumps(Bomb()))}
    assert not {"unpickled", "this"} & set(sys.modules)
