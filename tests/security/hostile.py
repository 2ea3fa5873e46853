"""A troubled Airflow whose every stored text is then made hostile. The columns come from the live schema."""

import json
import uuid
from collections import defaultdict
from contextlib import contextmanager
from datetime import timedelta

import sqlalchemy as sa
from hypothesis import strategies as st

from tests.diagnose.scenes import Scene, ago, bash
from tests.support.airflow_api import DAG, Asset, TaskGroup
from tests.support.faults import other_engine
from tests.support.tables import FOREIGN_KEYS

# What a reader would get if it took the text for markup or for a template.
ELEMENT, ATTRIBUTE, EVALUATED = "x-m", "onx", "7006652"
FRAGMENTS = (
    f"<{ELEMENT}>",
    f'" {ATTRIBUTE}="',
    f"' {ATTRIBUTE}='",
    "</script></style></title></pre>-->",
    "{{ 1234*5678 }}{0}%s:a",
    "\x1b[2J\x9b\x07\x15\u202e",
    "\r\nX-Forged: 1\n",
    "[/red]",
    "任务\N{FULLWIDTH COMMA}",
    ";$(true)`true`|&",
    "/../+%2F#?\\",
    ",=1+1",
)
STARTS = ("=", "+", "-", "@", "javascript:")
# Airflow itself chooses what these hold. While they keep their meaning, the rules go deepest.
VOCABULARY = {"state", "job_type", "run_type", "event", "operator", "custom_operator_name", "classpath"}
FREE_TEXT = "free_text"
VERY_LONG = 5000
_DOCUMENTS = (("serialized_dag", "data"), ("dag", "asset_expression"), ("dag", "dataset_expression"))
# MySQL's ids hold no emoji, and PostgreSQL holds no NUL.
STORABLE = st.characters(min_codepoint=1, max_codepoint=0xD7FF)


def hostile_texts():
    """Always all fragments. Their order decides which ones a narrow column has room for."""
    # Without the filter, the first example would be the simplest: the fragments as they are listed.
    shuffled = st.permutations(FRAGMENTS).filter(lambda order: order[0] != FRAGMENTS[0])
    parts = st.tuples(st.sampled_from(STARTS), shuffled, st.text(STORABLE, max_size=9))
    return parts.map(lambda drawn: (drawn[0], "".join(drawn[1]) + drawn[2]))


def stage_trouble(stage, ask):
    """One of each common kind of trouble. Gives the (dag_id, run_id, task_id) that are worth asking about."""
    scene = Scene(stage, ask)
    scene.pool("closed", 0)
    outlets = {"outlets": [Asset("orders")]} if Asset else {}
    with DAG("etl", doc_md=FREE_TEXT, description=FREE_TEXT, tags=["tagged"]) as dag:
        with TaskGroup(FREE_TEXT, prefix_group_id=False, tooltip=FREE_TEXT):
            bash("broken", doc_md=FREE_TEXT, **outlets) >> bash("after")
        bash("pooled", pool="closed"), bash("poolless", pool="absent"), bash("waiting"), bash("lost")
    scene.dag(dag)
    scene.run("etl", "good", state="success")
    scene.set("success", "broken", "good", "etl", duration=60)
    scene.run("etl", "bad")
    scene.failed_try("etl", "bad", "broken")
    scene.failed_try("etl", "bad", "broken", retry=False)
    for task_id in ("pooled", "poolless"):
        scene.set("scheduled", task_id, "bad", "etl")
    scene.set("queued", "waiting", "bad", "etl", queued_dttm=ago(hours=2))
    scene.set("running", "lost", "bad", "etl", start_date=ago(hours=5))
    scene.xcom("etl", "bad", "broken", value=1)
    scene.event("clear", "etl", "bad", "broken", extra=json.dumps({"confirmed": "true", "task_id": "broken"}))
    scene.sensor("watcher", target="etl", task="broken")
    scene.set("up_for_reschedule", dag_id="watcher")
    scene.reschedule("watcher", "r", "t")
    scene.update("dag", {"dag_id": "watcher"}, is_paused=True)
    scene.simple(dag={"schedule": [Asset("orders")] if Asset else timedelta(days=1)})
    scene.defer()
    scene.simple("unparsed", run=None)
    scene.deactivate("unparsed", has_import_errors=True)
    scene.import_error("unparsed.py")
    scene.kill("TriggererJob")
    scene.connection("warehouse", password="p")
    scene.variable("colour", "v")
    tasks = [("etl", "bad", task_id) for task_id in ("broken", "pooled", "lost")]
    return [*tasks, ("watcher", "r", "t"), ("d", "r", "t")]


class Spoiler:
    """Gives each table a row, and then replaces each stored text by a hostile one.

    Equal texts stay equal, so that rows still join.
    """

    def __init__(self, stage):
        self._stage = stage
        self._schema = sa.MetaData()
        self._schema.reflect(stage.engine, only=lambda name, _: not name.startswith("sqlite_"))
        with self._without_foreign_keys() as connection:
            self._fill_empty_tables(connection)

    @contextmanager
    def _without_foreign_keys(self):
        suspend, _ = FOREIGN_KEYS[self._stage.engine.dialect.name]
        with other_engine(self._stage.engine).begin() as connection:
            connection.execute(sa.text(suspend))
            yield connection

    def spoil(self, start, text, keep=(), long=False):
        """Leaves the columns named in `keep`. Gives the new text of each old one."""
        with self._without_foreign_keys() as connection:
            held = {
                column: connection.execute(sa.select(column).distinct()).scalars().all()
                for table in self._schema.sorted_tables
                for column in table.c
                if self._is_text(column) and column.name not in keep
            }
            spoilt = _replacements(held, start, text, long)
            # Airflow allows neither in a DAG's id, and `why` takes one that has them for a pasted address.
            for dag_id in held[self._schema.tables["dag"].c.dag_id]:
                spoilt[dag_id] = spoilt[dag_id].replace("/", "|").replace("?", "|")
            for table in self._schema.sorted_tables:
                changes = {column: _replacing(column, held[column], spoilt) for column in table.c if column in held}
                if changes:
                    connection.execute(table.update().values(changes))
            self._spoil_documents(connection, spoilt)
        return spoilt

    def _is_text(self, column):
        """Both to the database and to Airflow, which keeps JSON and UUIDs in text columns too."""
        types = (column.type, self._stage.tables[column.table.name].c.get(column.name, column).type)
        return all(isinstance(each, sa.String) and not isinstance(each, sa.Enum) for each in types)

    def _fill_empty_tables(self, connection):
        for table in self._schema.sorted_tables:
            if not connection.execute(sa.select(sa.literal(1)).select_from(table).limit(1)).first():
                row = {column.name: self._some_value(connection, column) for column in table.c}
                connection.execute(
                    table.insert().values({name: each for name, each in row.items() if each is not None})
                )

    def _some_value(self, connection, column):
        for key in column.foreign_keys:
            first = sa.select(key.column).order_by(*key.column.table.primary_key).limit(1)
            return connection.execute(first).scalar()
        if column.name in ("dag_id", "task_id", "run_id"):
            return {"dag_id": "etl", "run_id": "bad", "task_id": "broken"}[column.name]
        if column.nullable:
            return None
        if isinstance(column.type, sa.Enum):
            return column.type.enums[0]
        if self._is_text(column):
            return "some"
        samples = {sa.DateTime: ago(hours=1), sa.Boolean: True, sa.Integer: 1, sa.Float: 1.0, sa.JSON: {}}
        other = b"" if "B" in type(column.type).__name__.upper() else uuid.uuid4().hex
        return next((value for kind, value in samples.items() if isinstance(column.type, kind)), other)

    def _spoil_documents(self, connection, spoilt):
        """The JSON that names tasks and assets, which must still match their rows."""

        def spoil(value):
            if isinstance(value, dict):
                return {key: each if key == "__type" else spoil(each) for key, each in value.items()}
            if isinstance(value, list):
                return [spoil(each) for each in value]
            return spoilt.get(value, value) if isinstance(value, str) else value

        for name, column in _DOCUMENTS:
            table = self._schema.tables[name]
            if column in table.c:
                for dag_id, document in connection.execute(sa.select(table.c.dag_id, table.c[column])).all():
                    if document:
                        connection.execute(
                            table.update().where(table.c.dag_id == dag_id).values({column: spoil(document)})
                        )


def _replacements(held, start, text, long):
    """By old text, and by column for a NULL. Each fits the narrowest column that holds it."""
    room = defaultdict(lambda: VERY_LONG)
    for column, values in held.items():
        for value in values:
            old = str(column) if value is None else value
            room[old] = min(room[old], column.type.length or VERY_LONG)
    padded = text + "长" * VERY_LONG if long else text
    # An id that ends in a space could not be typed.
    return {
        old: f"{start}{number}{padded}"[: width - 1] + "!" for number, (old, width) in enumerate(sorted(room.items()))
    }


def _replacing(column, values, spoilt):
    cases = [(column == value, spoilt[value]) for value in values if value is not None]
    if None in values and not column.foreign_keys:
        cases.append((column.is_(None), spoilt[str(column)]))
    return sa.case(*cases, else_=column) if cases else column
