"""The counters behind integer ids. Deleting rows gives no ids back, so the rows cannot tell how many are left."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Code
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.release.expected_schema import expected_tables
from airflow_meta_plugin.db.sql.names_in_sql import quoted, quoted_table

_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64}
_LARGEST_BIGINT = 2**63 - 1
# Columns that store another table's id, and so overflow with it. Those with a foreign key need no entry.
_COPIES = {
    "job": (
        ("task_instance", "job_id"),
        ("task_instance", "queued_by_job_id"),
        ("task_instance_history", "job_id"),
        ("task_instance_history", "queued_by_job_id"),
        ("dag_run", "creating_job_id"),
        ("dag_run", "scheduled_by_job_id"),
        ("trigger", "triggerer_id"),
    ),
    "dag_run": (
        ("xcom", "dag_run_id"),
        ("dag_run_note", "dag_run_id"),
        ("dagrun_dataset_event", "dag_run_id"),
        ("dagrun_asset_event", "dag_run_id"),
        ("backfill_dag_run", "dag_run_id"),
        ("deadline", "dagrun_id"),
    ),
    "trigger": (("task_instance", "trigger_id"), ("task_instance_history", "trigger_id")),
    "dataset_event": (("dagrun_dataset_event", "event_id"), ("dataset_alias_dataset_event", "event_id")),
    "asset_event": (
        ("dagrun_asset_event", "event_id"),
        ("asset_alias_asset_event", "event_id"),
        ("partitioned_asset_key_log", "asset_event_id"),
    ),
    "asset_partition_dag_run": (("partitioned_asset_key_log", "asset_partition_dag_run_id"),),
}
_WRITTEN_AT = ("dttm", "created_at", "created_date", "timestamp", "start_date", "date_done", "expiry")
# How far back from the newest id to look for one that is a day old.
_ID_DISTANCES = (10**3, 10**4, 10**5, 10**6, 10**7, 10**8, 2**31)

# Flask-AppBuilder's and Celery's sequences are tied to their tables by name alone.
_POSTGRESQL_COLUMNS = """
    SELECT owner.relname, attname, format_type(atttypid, NULL), seqrelid::regclass::text, seqmax
    FROM pg_attribute JOIN pg_class owner ON owner.oid = attrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
    LEFT JOIN pg_sequence ON attname = 'id' AND seqrelid = COALESCE(
        (SELECT max(refobjid) FROM pg_attrdef JOIN pg_depend ON classid = 'pg_attrdef'::regclass
            AND objid = pg_attrdef.oid AND refobjid <> adrelid WHERE adrelid = attrelid AND adnum = attnum),
        to_regclass(pg_get_serial_sequence(owner.oid::regclass::text, attname)),
        to_regclass(quote_ident(nspname) || '.' || quote_ident(CASE owner.relname
            WHEN 'celery_taskmeta' THEN 'task_id_sequence' WHEN 'celery_tasksetmeta' THEN 'taskset_id_sequence'
            ELSE owner.relname || '_id_seq' END)))
    WHERE owner.relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped
        AND atttypid IN ('smallint'::regtype, 'integer'::regtype, 'bigint'::regtype)
        AND nspname NOT IN ('pg_catalog', 'information_schema')
        AND (nspname = :schema OR (:schema = '' AND pg_table_is_visible(owner.oid)))
"""
_MYSQL_COLUMNS = """
    SELECT c.table_name, c.column_name, c.data_type, c.column_type LIKE '%unsigned%',
        CASE WHEN c.extra LIKE '%auto_increment%' THEN COALESCE(t.auto_increment, 1) END
    FROM information_schema.columns c
    JOIN information_schema.tables t ON t.table_schema = c.table_schema AND t.table_name = c.table_name
    WHERE c.table_schema = COALESCE(NULLIF(:schema, ''), DATABASE()) AND c.data_type LIKE '%int'
"""


@dataclass(frozen=True)
class Counter:
    table: str
    last: int
    # The largest id that its column, its sequence and every column that copies it can all hold.
    largest: int
    # Which of those columns are narrower than 64 bits, as (table, column).
    narrow_columns: tuple[tuple[str, str], ...]
    sequence: str | None = None

    @property
    def share_used(self) -> float:
        return self.last / self.largest


def id_counters(reader: Reader) -> list[Counter]:
    """The counter of each table with an integer id. Do not call it on SQLite, whose ids all have 64 bits."""
    schema = {"schema": reader.schema.name or ""}
    if reader.dialect == "mysql":
        rows = reader.rows(sa.text(_MYSQL_COLUMNS).bindparams(**schema))
        holds = {(table, column): _largest(kind, unsigned) for table, column, kind, unsigned, _ in rows}
        return [_counter(row[0], row[1], int(row[4]) - 1, holds) for row in rows if row[4] is not None]
    rows = reader.rows(sa.text(_POSTGRESQL_COLUMNS).bindparams(**schema))
    holds = {(table, column): _largest(kind) for table, column, kind, _, _ in rows}
    counted = [row for row in rows if row[3] is not None]
    if not counted:
        return []
    # pg_sequences shows NULL both for a restarted sequence and for one that may not be read.
    last_values = [
        sa.select(sa.column("last_value")).select_from(sa.text(row[3].replace(":", r"\:"))).scalar_subquery()
        for row in counted
    ]
    return [
        _counter(table, column, last, holds, sequence, sequence_max)
        for (table, column, _, sequence, sequence_max), last in zip(counted, reader.rows(sa.select(*last_values))[0])
    ]


def _largest(integer_type: str, unsigned: bool = False) -> int:
    return 2 ** (_BITS.get(integer_type, 64) - (not unsigned)) - 1


def _counter(
    table: str,
    column: str,
    last: int,
    holds: dict[tuple[str, str], int],
    sequence: str | None = None,
    sequence_max: int = _LARGEST_BIGINT,
) -> Counter:
    columns = [each for each in dict.fromkeys([(table, column), *_copies(table, column)]) if each in holds]
    narrow = tuple(each for each in columns if holds[each] < _LARGEST_BIGINT)
    return Counter(table, last, max(1, min(sequence_max, *(holds[each] for each in columns))), narrow, sequence)


def _copies(table: str, column: str) -> list[tuple[str, str]]:
    keys = (key for each in expected_tables().values() for key in each.foreign_keys if key.referred_table == table)
    pairs = ((key.table, *pair) for key in keys for pair in zip(key.columns, key.referred_columns))
    return [*_COPIES.get(table, ()), *((owner, name) for owner, name, referred in pairs if referred == column)]


def ids_per_day(reader: Reader, name: str) -> float | None:
    """Ids used a day, over about the last day of rows. None if the rows span under an hour, or have no time."""
    if not reader.tables.has(name) or not reader.tables[name].has("id"):
        return None
    table = reader.tables[name]
    written = next((table.c[column] for column in _WRITTEN_AT if table.has(column)), None)
    if written is None:
        return None
    dated = sa.select(table.c.id, written.label("written")).where(written.isnot(None))
    last = sa.select(table.c.id).where(written.isnot(None)).order_by(table.c.id.desc()).limit(1).correlate(None)
    probes = [
        dated.where(table.c.id >= last.scalar_subquery() - back).order_by(table.c.id).limit(1)
        for back in (0, *_ID_DISTANCES)
    ]
    earlier = sorted(reader.rows(sa.union_all(*(sa.select(probe.subquery()) for probe in probes))), reverse=True)
    if not earlier:
        return None
    newest = earlier[0]
    start = next((row for row in earlier if newest.written - row.written >= timedelta(days=1)), earlier[-1])
    span = newest.written - start.written
    return (newest.id - start.id) / (span / timedelta(days=1)) if span >= timedelta(hours=1) else None


def statements_to_widen(reader: Reader, counter: Counter) -> Code:
    statements = []
    for table, column in counter.narrow_columns:
        altered = f"ALTER TABLE {quoted_table(reader, table)}"
        if reader.dialect == "postgresql":
            statements.append(f"{altered} ALTER COLUMN {quoted(reader, column)} TYPE bigint;")
        else:
            nullable = next(each.nullable for each in reader.schema.columns(table) if each.name == column)
            rest = " NOT NULL AUTO_INCREMENT" if table == counter.table else "" if nullable else " NOT NULL"
            statements.append(f"{altered} MODIFY {quoted(reader, column)} BIGINT{rest};")
    if counter.sequence:
        statements.append(f"ALTER SEQUENCE {counter.sequence} AS bigint NO MAXVALUE;")
    return Code("\n".join(statements))
