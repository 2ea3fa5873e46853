"""The check that history does not pile up, and the cleanup that would help."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check
from airflow_meta_plugin.checks.results import OK, UNKNOWN, WARN, CheckOutcome, Finding, FixStep, Gauge, gravest
from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.settings import Setting
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.db.release.cleanup import (
    age_column,
    also_cleaned,
    archived_with,
    clean_command,
    cleaned_through,
)
from airflow_meta_plugin.db.release.expected_schema import airflow_table_names
from airflow_meta_plugin.db.statistics.ages import Ages, row_ages
from airflow_meta_plugin.db.statistics.sizes import EXACT_UP_TO, bytes_on_disk, counted_rows, estimated_rows

LARGE_BYTES = Setting("large_table_bytes", 5_000_000_000, "The size, with indexes, from which a table is large.")
LARGE_ROWS = Setting("large_table_rows", 5_000_000, "The number of rows from which a table is large.", 1)
RETENTION = Setting("retention_days", 90, "How much history you keep; the suggested cleanup starts there.", 1, 36500)
TABLE_SIZE = Gauge("table_size_bytes", "The size of one of Airflow's tables, with its indexes.", "table")
_LARGEST_SHOWN = 8
# Rows may be this much past the retention period, so that a monthly cleanup raises no warning.
_GRACE = timedelta(days=31)
# These columns hold when a row expires, so it can go from then on, and they do not show how fast the table grows.
_EXPIRY_COLUMNS = ("expiry", "expires_at", "exp")
_EXPIRED_SHARE = 0.25


@dataclass(frozen=True)
class _Table:
    name: str
    size: int | None
    rows: int
    # What to name in `airflow db clean` to shrink it.
    cleaned_through: str | None
    # The ages of its own rows, or of the `cleaned_through` table's if that is another one.
    ages: Ages | None
    # Its rows are no history: they can go as soon as they have expired.
    expires: bool


@check(
    Message("Table growth"),
    Message(
        "Warns if a large table holds rows that are a month or more past the retention period, if over a quarter of "
        "its rows have expired, or if `airflow db clean` does not cover it. Lists the largest tables with their "
        "oldest row and their growth."
    ),
    cost=Cost.SCAN,
    needs_every_dag=True,
    settings=(LARGE_BYTES, LARGE_ROWS, RETENTION),
    gauges=(TABLE_SIZE,),
)
def table_growth(context: CheckContext) -> CheckOutcome:
    reader, size_limit, row_limit = context.reader, Bytes(context[LARGE_BYTES]), int(context[LARGE_ROWS])
    retention = timedelta(days=context[RETENTION])
    cutoff = (context.now - retention).replace(hour=0, minute=0, second=0, microsecond=0)
    names = [name for name in airflow_table_names() & reader.schema.table_names() if context.may_measure(name)]
    if not names:
        return CheckOutcome(UNKNOWN, Message("The database has none of Airflow's tables."))
    sizes, estimates, rows = bytes_on_disk(reader), estimated_rows(reader), counted_rows(reader, names)
    rows.update({name: max(count, estimates.get(name, 0)) for name, count in rows.items() if count > EXACT_UP_TO})
    names.sort(key=lambda name: (-sizes.get(name, 0), -rows[name], name))
    large = [name for name in names if sizes.get(name, 0) >= size_limit or rows[name] >= row_limit]
    filled = [name for name in names if rows[name]][:_LARGEST_SHOWN]
    tables = [
        _measure(context, name, sizes.get(name), rows, cutoff) for name in names if name in large or name in filled
    ]
    piling = [table for table in tables if table.name in large and _piles_up(table, cutoff)]
    findings = [
        Finding(WARN if table in piling else OK, Ref.table(table.name), _describe(table, cutoff)) for table in tables
    ]
    limits = {"size": size_limit, "rows": row_limit, "retention": retention}
    summary = (
        Message.counted(
            "{count} table is over {size} or {rows} rows, and is not kept to {retention} of history.",
            "{count} tables are over {size} or {rows} rows, and are not kept to {retention} of history.",
            len(piling),
            **limits,
        )
        if piling
        else Message("No table over {size} or {rows} rows holds much more than {retention} of history.", **limits)
    )
    if piling and all(table.expires for table in piling):
        summary = Message("Expired rows pile up in {tables}.", tables=[Ref.table(table.name) for table in piling])
    if sizes:
        total = Bytes(sum(sizes.get(name, 0) for name in names))
        summary = Message("{summary} Airflow's tables take {total}.", summary=summary, total=total)
    to_clean = list(dict.fromkeys(table.cleaned_through for table in piling if table.cleaned_through))
    measures = [TABLE_SIZE.at(name, sizes[name]) for name in names if name in sizes]
    expired = {table.cleaned_through for table in piling if table.expires}
    steps = [
        *_steps([name for name in to_clean if name not in expired], cutoff),
        *_steps([name for name in to_clean if name in expired], context.now),
    ]
    return CheckOutcome(gravest(findings), summary, findings, _advice(context, to_clean), steps, measures)


def _measure(context: CheckContext, name: str, size: int | None, rows: dict[str, int], cutoff: datetime) -> _Table:
    through = cleaned_through(context.reader, name)
    column = age_column(context.reader, through) if through and through in rows else None
    expires = column in _EXPIRY_COLUMNS
    before = context.now if expires else cutoff
    ages = row_ages(context.reader, through, column, rows[through], before, context.now) if through and column else None
    count = ages.rows if ages and through == name else rows[name]
    return _Table(name, size, count, through, ages, expires)


def _piles_up(table: _Table, cutoff: datetime) -> bool:
    if table.ages is None:
        return table.cleaned_through is None
    if table.expires:
        return table.ages.old_rows > table.ages.rows * _EXPIRED_SHARE
    # The command keeps each DAG's last run, however old, so a few old rows are always there.
    worth_cleaning = table.ages.old_rows * 100 >= table.ages.rows
    return worth_cleaning and table.ages.oldest is not None and table.ages.oldest < cutoff - _GRACE


def _describe(table: _Table, cutoff: datetime) -> Message:
    ages, own = table.ages, table.cleaned_through == table.name
    exact = table.rows <= EXACT_UP_TO or (own and ages is not None and not ages.sampled)
    facts = [
        Message.counted("It has {count} row.", "It has {count} rows.", table.rows)
        if exact
        else Message("It has about {count} rows.", count=table.rows)
    ]
    if table.size is not None:
        facts.append(Message("It takes {size}.", size=Bytes(table.size)))
    if own and ages and ages.oldest and not table.expires:
        growth = {"oldest": ages.oldest, "count": ages.rows_per_day}
        facts.append(
            Message("The oldest row in a sample is from {oldest}. New rows per day: about {count}.", **growth)
            if ages.sampled
            else Message("The oldest row is from {oldest}. New rows per day: {count}.", **growth)
        )
    if table.cleaned_through is None:
        facts.append(Message("`airflow db clean` does not cover this table."))
    elif not own:
        facts.append(Message("It shrinks when {owner} is cleaned.", owner=Ref.table(table.cleaned_through)))
    elif ages and ages.old_rows and table.expires:
        expired = {"count": ages.old_rows, "share": ages.old_rows / ages.rows}
        facts.append(Message("About {count} of them, or {share:.0%}, have expired and can go now.", **expired))
    elif ages and ages.old_rows:
        removed = {"cutoff": cutoff, "count": ages.old_rows, "share": ages.old_rows / ages.rows}
        facts.append(Message("Cleaning up to {cutoff} would remove about {count} of them, or {share:.0%}.", **removed))
    return sentences(*facts)


def _advice(context: CheckContext, to_clean: list[str]) -> Message:
    if not to_clean:
        return Message(
            "`airflow db clean` will not help. Find what writes these rows; back up before deleting by hand."
        )
    going = [Ref.table(name) for name in also_cleaned(to_clean) if context.tables.has(name)]
    lost = [table for table in going if table.name not in archived_with(to_clean)]
    history = Message(
        "The cleanup keeps runs and tasks that never started, and task log files. It deletes an old run even if that "
        "run is still running. It keeps each DAG's last scheduled run but not that run's tasks, so a "
        "`depends_on_past` task of a DAG that has not run since may then be stuck."
    )
    return sentences(
        Message("Back up the database first: this command keeps no copy."),
        going and Message("It also deletes related rows from {tables}.", tables=going),
        lost and Message("Even without `--skip-archive`, nothing is archived from {tables}.", tables=lost),
        Message(
            "The cleanup copies the old rows before it deletes them, even with `--skip-archive`, so it needs that "
            "much free space. If the disk is nearly full, start with an earlier date and go in steps."
        ),
        not {"dag_run", "task_instance"}.isdisjoint(archived_with(to_clean)) and history,
        Message(
            "The space goes back to the disk only after `VACUUM FULL` or `OPTIMIZE TABLE`. They can lock "
            "the table, so stop Airflow first."
        ),
    )


def _steps(to_clean: list[str], cutoff: datetime) -> list[FixStep]:
    if not to_clean:
        return []
    return [
        FixStep(Message("Preview what would be deleted:"), clean_command(to_clean, cutoff, "--dry-run")),
        FixStep(
            Message("After a backup, delete those rows. The command asks for confirmation:"),
            clean_command(to_clean, cutoff, "--skip-archive"),
        ),
    ]
