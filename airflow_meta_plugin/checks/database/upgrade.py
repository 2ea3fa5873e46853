"""The check for rows that would make the migration to Airflow 3 fail, or be lost in it."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.checks.database.capacity import xcom_finding, xcoms_over
from airflow_meta_plugin.checks.database.leftovers import orphan_finding, orphan_steps
from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check
from airflow_meta_plugin.checks.results import FAIL, NOT_APPLICABLE, OK, WARN, CheckOutcome, Finding, gravest, task_ref
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.settings import Setting
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.schema import ForeignKey
from airflow_meta_plugin.db.sql.conditions import TASK_KEY, task_key
from airflow_meta_plugin.db.statistics.orphans import can_follow, find_orphans
from airflow_meta_plugin.db.statistics.server import server_settings

XCOM_LIMIT = Setting(
    "upgrade_xcom_bytes",
    240_000_000,
    "The XCom size that stops the upgrade to Airflow 3. PostgreSQL's `jsonb` ends at 268,435,455 bytes; "
    "on MySQL, `max_allowed_packet` applies if it is lower.",
    1,
)
_PICKLE_START = b"\x80"
_JSON_STARTS = [bytes([start]) for start in b'{["-0123456789 \t\r\n']
# NaN and Infinity are not JSON, but Python writes them and the migration repairs them.
_JSON_WORDS = [b"true", b"false", b"null", b"NaN", b"Infinity"]
_LONGEST_ASSET_URI = 1500
# The migration adds a NOT NULL task instance id to these tables, so it fails on a row whose task instance is gone.
_KEYS_TO_TASKS = [
    ForeignKey(table, list(TASK_KEY), "task_instance", list(TASK_KEY), "CASCADE")
    for table in ("task_reschedule", "task_instance_history", "task_instance_note")
]


@check(
    Message("Upgrade to Airflow 3"),
    Message(
        "On Airflow 2, fails on rows that stop the migration to Airflow 3: an XCom that is too large or does not start "
        "like JSON, a dataset URI that is too long, or a task's records without the task. "
        "Warns about pickled XComs, which the migration takes away from their tasks."
    ),
    cost=Cost.SCAN,
    needs=(Resource.XCOMS,),
    needs_every_dag=True,
    settings=(XCOM_LIMIT,),
)
def upgrade_blockers(context: CheckContext) -> CheckOutcome:
    # Decided by the schema and not the version, so that the check also runs on Airflow 3 after a failed migration.
    if isinstance(context.tables.xcom.source.c.value.type, sa.JSON):
        return CheckOutcome(NOT_APPLICABLE, Message("The database is migrated to Airflow 3 already."))
    limit = Bytes(context[XCOM_LIMIT])
    if context.reader.dialect == "mysql":
        limit = Bytes(min(limit, server_settings(context.reader).max_allowed_packet))
    keys = [key for key in _KEYS_TO_TASKS if can_follow(context.reader, key) and context.may_measure(key.table)]
    orphans = list(find_orphans(context.reader, keys))
    huge, huge_count = xcoms_over(context, limit)
    malformed, malformed_count = context.first_rows(_malformed_xcoms(context))
    others = [*(orphan_finding(FAIL, each) for each in orphans), *_long_uris(context), *_pickled_xcoms(context)]
    findings = [
        *(xcom_finding(FAIL, xcom) for xcom in huge),
        *(Finding(FAIL, task_ref(row), Message("The XCom {key} is not JSON.", key=Code(row.key))) for row in malformed),
        *others,
    ]
    if not findings:
        clear = Message("No row was found that stops the migration, and no XCom is over {limit}.", limit=limit)
        return CheckOutcome(OK, clear)
    count = huge_count + malformed_count + len(others)
    return CheckOutcome(
        gravest(findings),
        Message.counted(
            "{count} thing needs attention before the upgrade to Airflow 3. The limit for an XCom is {limit}.",
            "{count} things need attention before the upgrade to Airflow 3. The limit for an XCom is {limit}.",
            count,
            limit=limit,
        ),
        findings,
        Message(
            "Back up, then delete these rows before upgrading. Keep large data in object storage and pass its path, "
            "turn `enable_xcom_pickling` off, and shorten long URIs."
        ),
        [step for each in orphans for step in orphan_steps(each)],
        count=count,
    )


def _start_of_value(context: CheckContext, length: int) -> Any:
    """The first bytes of an XCom value. Use it only in a WHERE clause, so that the value is never fetched."""
    value = context.tables.xcom.secret("value")
    stored = sa.cast(value, sa.LargeBinary) if context.reader.dialect == "sqlite" else value
    return sa.func.substr(stored, 1, length, type_=sa.LargeBinary)


def _malformed_xcoms(context: CheckContext) -> Any:
    xcom = context.tables.xcom
    starts_wrong = sa.and_(
        _start_of_value(context, 1).notin_([_PICKLE_START, *_JSON_STARTS]),
        _start_of_value(context, 9).notin_(_JSON_WORDS),
    )
    malformed = sa.or_(xcom.bytes_in("value") == 0, starts_wrong)
    return sa.select(*task_key(xcom), xcom.c.key).where(malformed).order_by(*task_key(xcom), xcom.c.key)


def _pickled_xcoms(context: CheckContext) -> list[Finding]:
    xcom = context.tables.xcom
    count = context.reader.value(
        sa.select(sa.func.count()).select_from(xcom).where(_start_of_value(context, 1) == _PICKLE_START)
    )
    summary = Message.counted(
        "{count} XCom is pickled. The migration moves it to `_xcom_archive`, where no task can read it.",
        "{count} XComs are pickled. The migration moves them to `_xcom_archive`, where no task can read them.",
        count,
    )
    return [Finding(WARN, Ref.table("xcom"), summary)] if count else []


def _long_uris(context: CheckContext) -> list[Finding]:
    if not (context.tables.has("dataset") and context.may_measure("dataset")):
        return []
    dataset = context.tables.dataset
    length = sa.func.char_length(dataset.c.uri)
    # By id, since a URI can hold a credential.
    rows = context.reader.rows(
        sa.select(dataset.c.id, length).where(length > _LONGEST_ASSET_URI).order_by(dataset.c.id)
    )
    return [
        Finding(
            FAIL,
            Ref.table("dataset"),
            Message(
                "The URI of dataset {id} has {length} characters, and Airflow 3 stores {limit}.",
                id=str(dataset_id),
                length=characters,
                limit=_LONGEST_ASSET_URI,
            ),
        )
        for dataset_id, characters in rows
    ]
