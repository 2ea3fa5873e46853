"""Checks on what can run out: integer ids, and room for XComs."""

from __future__ import annotations

from sqlalchemy.engine import Row

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check, percent
from airflow_meta_plugin.checks.results import (
    FAIL,
    NOT_APPLICABLE,
    OK,
    UNKNOWN,
    WARN,
    CheckOutcome,
    Finding,
    FixStep,
    Gauge,
    gravest,
    task_ref,
)
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.settings import Setting
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.cleanup import LEFTOVER_PREFIXES
from airflow_meta_plugin.db.statistics.counters import Counter, id_counters, ids_per_day, statements_to_widen
from airflow_meta_plugin.queries import xcoms

IDS_WARN = percent("ids_warn_percent", 70, "The share of an id column's range in use that warns.")
IDS_FAIL = percent("ids_fail_percent", 90, "The share of an id column's range in use that fails.")
IDS_DAYS = Setting("ids_warn_days", 90, "Warn if ids will run out within this many days at their present rate.")
XCOM_SIZE = Setting("large_xcom_bytes", 1_000_000, "The size above which an XCom is too large.")
IDS_USED = Gauge("ids_used_ratio", "The share of its range that a table's id counter has used.", "table")
# Below this share the ids will last for years, so the two statements for a forecast are skipped.
_WORTH_A_FORECAST = 0.001


@check(
    Message("Id headroom"),
    Message(
        "Warns, then fails, as the counter behind an integer id nears the largest value that its column, its sequence "
        "or a column that copies it can hold. Days left come from the rate of the newest rows."
    ),
    cost=Cost.QUICK,
    needs_every_dag=True,
    settings=(IDS_WARN, IDS_FAIL, IDS_DAYS),
    gauges=(IDS_USED,),
)
def id_headroom(context: CheckContext) -> CheckOutcome:
    limits = {"warn": context[IDS_WARN] / 100, "fail": context[IDS_FAIL] / 100, "days": context[IDS_DAYS]}
    if context.reader.dialect == "sqlite":
        return CheckOutcome(NOT_APPLICABLE, Message("SQLite's ids have 64 bits, and do not run out."))
    counters = [
        counter
        for counter in id_counters(context.reader)
        if not counter.table.startswith(LEFTOVER_PREFIXES) and context.may_measure(counter.table)
    ]
    if not counters:
        return CheckOutcome(UNKNOWN, Message("The database shows no id counter. It may not be migrated."))
    counters.sort(key=lambda counter: (-counter.share_used, counter.table))
    findings = [_headroom(context, counter, **limits) for counter in counters]
    return CheckOutcome(
        gravest(findings),
        Message(
            "{table} has used the largest share of its ids, {share:.1%}. This check warns at {warn:.0%} or with "
            "{days} days left, and fails at {fail:.0%}.",
            table=Ref.table(counters[0].table),
            share=counters[0].share_used,
            **limits,
        ),
        findings,
        Message(
            "When the ids run out, every insert fails, and deleting rows frees none. Widen the column. That rewrites "
            "and locks the table, so clean the table and stop Airflow first; on MySQL, also drop the column's foreign "
            "keys until it is done. If you do not need the table's rows, as with `session`, you can instead empty it "
            "and restart its counter. Then find what writes so many rows: for `session`, a client that logs in at "
            "each request."
        ),
        [
            FixStep(
                Message("Widen {table}:", table=Ref.table(counter.table)), statements_to_widen(context.reader, counter)
            )
            for counter, finding in zip(counters, findings)
            if finding.status != OK
        ],
        [IDS_USED.at(counter.table, counter.share_used) for counter in counters],
    )


def _headroom(context: CheckContext, counter: Counter, warn: float, fail: float, days: float) -> Finding:
    share = counter.share_used
    summary = Message(
        "{last} of {largest} ids are used, which is {share:.1%}.",
        last=counter.last,
        largest=counter.largest,
        share=share,
    )
    rate = ids_per_day(context.reader, counter.table) if share >= _WORTH_A_FORECAST else None
    days_left = max(counter.largest - counter.last, 0) / rate if rate else float("inf")
    if rate:
        summary = Message.counted(
            "{used} At {rate} a day, about {count} day is left.",
            "{used} At {rate} a day, about {count} days are left.",
            int(days_left),
            used=summary,
            rate=round(rate),
        )
    elif share >= warn:
        summary = Message("{used} How fast ids are being used is unknown.", used=summary)
    status = FAIL if share >= fail else WARN if share >= warn or days_left < days else OK
    return Finding(status, Ref.table(counter.table), summary)


@check(
    Message("Large XComs"),
    Message("Warns about XComs that are too large, in runs of any age. Their values are measured and never read."),
    cost=Cost.SCAN,
    needs=(Resource.XCOMS,),
    settings=(XCOM_SIZE,),
)
def large_xcoms(context: CheckContext) -> CheckOutcome:
    limit = Bytes(context[XCOM_SIZE])
    rows, count = xcoms_over(context, limit)
    if not count:
        return CheckOutcome(OK, Message("No XCom is over {limit}.", limit=limit))
    return CheckOutcome(
        WARN,
        Message.counted(
            "{count} XCom is over {limit}, at {largest}.",
            "{count} XComs are over {limit}, the largest at {largest}.",
            count,
            limit=limit,
            largest=Bytes(rows[0].bytes),
        ),
        [xcom_finding(WARN, row) for row in rows],
        Message(
            "Keep such data in object storage and pass its path, or set up an XCom backend. "
            "Delete the old values, above all before an upgrade, whose migration rewrites each one."
        ),
        count=count,
    )


def xcoms_over(context: CheckContext, size: int) -> tuple[list[Row], int]:
    largest = context.select(xcoms.largest_xcoms, runs=0)
    return context.first_rows(largest.where(largest.selected_columns.bytes > int(size)))


def xcom_finding(status: str, xcom: Row) -> Finding:
    summary = Message("The XCom {key} takes {size}.", key=Code(xcom.key), size=Bytes(xcom.bytes))
    return Finding(status, task_ref(xcom), summary)
