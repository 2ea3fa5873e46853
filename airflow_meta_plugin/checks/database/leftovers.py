"""Checks for tables and rows that migrations, cleanups and restores leave behind."""

from __future__ import annotations

from collections import Counter

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check
from airflow_meta_plugin.checks.results import OK, UNKNOWN, WARN, CheckOutcome, Finding, FixStep
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.db.release.cleanup import (
    ARCHIVE_PREFIX,
    DROP_ARCHIVES,
    LEFTOVER_PREFIXES,
    XCOM_ARCHIVE,
    is_dropped_by_command,
)
from airflow_meta_plugin.db.sql.names_in_sql import quoted_table
from airflow_meta_plugin.db.statistics.orphans import Orphans, can_follow, find_orphans, ownerships
from airflow_meta_plugin.db.statistics.sizes import bytes_on_disk, counted_rows

_MOST_STATEMENTS = 20


@check(
    Message("Leftover tables"),
    Message("Warns about the copies of rows that `airflow db clean` and migrations leave in tables of their own."),
    cost=Cost.MODERATE,
    needs_every_dag=True,
)
def leftover_tables(context: CheckContext) -> CheckOutcome:
    reader = context.reader
    names = [
        name
        for name in reader.schema.fresh().table_names()
        if name.startswith(LEFTOVER_PREFIXES) and context.may_measure(name)
    ]
    # Every upgrade to Airflow 3 creates this table, and it is usually empty.
    if XCOM_ARCHIVE in names and not counted_rows(reader, [XCOM_ARCHIVE])[XCOM_ARCHIVE]:
        names.remove(XCOM_ARCHIVE)
    if not names:
        return CheckOutcome(OK, Message("No cleanup or migration has left a table behind."))
    sizes = bytes_on_disk(reader)
    names.sort(key=lambda name: (-sizes.get(name, 0), name))
    summary = Message.counted("{count} table is left over.", "{count} tables are left over.", len(names))
    if sizes:
        total = Bytes(sum(sizes.get(name, 0) for name in names))
        summary = Message("{summary} The total size is {size}.", summary=summary, size=total)
    # `airflow db drop-archived` would also drop the XCom archive, the only copy of the XComs that an upgrade set aside.
    by_command = DROP_ARCHIVES and XCOM_ARCHIVE not in names
    by_hand = [name for name in names if not (by_command and is_dropped_by_command(name))]
    steps = []
    if DROP_ARCHIVES and by_hand != names:
        steps.append(
            FixStep(
                Message("Permanently drop the archives of `airflow db clean`. The command asks for confirmation:"),
                DROP_ARCHIVES,
            )
        )
    if by_hand:
        drops = "\n".join(f"DROP TABLE {quoted_table(reader, name)};" for name in by_hand[:_MOST_STATEMENTS])
        steps.append(FixStep(Message("Permanently drop these tables with SQL:"), Code(drops)))
    findings = [Finding(WARN, Ref.table(name), _leftover(name, sizes.get(name))) for name in names]
    return CheckOutcome(WARN, summary, findings, _leftover_advice(names), steps)


def _leftover(name: str, size: int | None) -> Message:
    cleanup = name.startswith(ARCHIVE_PREFIX)
    origin = Message("A cleanup copied rows here.") if cleanup else Message("A migration set rows aside here.")
    return origin if size is None else Message("{origin} It takes {size}.", origin=origin, size=Bytes(size))


def _leftover_advice(names: list[str]) -> Message:
    advice = Message("Airflow never reads these tables again. Export what you want to keep, then drop them.")
    archived = Counter(name.split("__")[1] for name in names if name.startswith(ARCHIVE_PREFIX))
    repeated = sorted(table for table, count in archived.items() if count > 1)
    if not repeated:
        return advice
    return Message(
        "{advice} There are several archives of {tables}. If the old rows are still there too, the cleanup may be "
        "failing after it has made its copy. It needs free space for that copy, even with `--skip-archive`, so clean "
        "in smaller steps of dates.",
        advice=advice,
        tables=[Ref.table(table) for table in repeated],
    )


@check(
    Message("Orphan rows"),
    Message("Warns about rows whose run, task or other parent row is gone. They make some migrations fail."),
    cost=Cost.SCAN,
    needs_every_dag=True,
)
def orphan_rows(context: CheckContext) -> CheckOutcome:
    keys = [key for key in ownerships() if context.may_measure(key.table)]
    usable = [key for key in keys if can_follow(context.reader, key)]
    found = list(find_orphans(context.reader, usable))
    incomplete = Message(
        "Some relationships could not be checked, because a table or column is missing. See the check {drift}.",
        drift=Ref.named("check", "schema_drift"),
    )
    if not found:
        if usable != keys:
            return CheckOutcome(UNKNOWN, incomplete)
        return CheckOutcome(OK, Message("No orphaned rows in the {count} relationships checked.", count=len(keys)))
    if usable != keys:
        context.notes.append(incomplete)
    return CheckOutcome(
        WARN,
        Message.counted(
            "{count} table has orphaned rows, whose parent row is gone.",
            "{count} tables have orphaned rows, whose parent rows are gone.",
            len({orphans.key.table for orphans in found}),
        ),
        [orphan_finding(WARN, orphans) for orphans in found],
        Message("Rows were deleted or restored with foreign keys off. List the orphans, back up, then delete them."),
        [step for orphans in found for step in orphan_steps(orphans)],
    )


def orphan_finding(status: str, orphans: Orphans) -> Finding:
    owner = Ref.table(orphans.key.referred_table)
    if not orphans.samples:
        summary = Message.counted(
            "{count} row has no {owner}.", "{count} rows have no {owner}.", orphans.count, owner=owner
        )
        return Finding(status, Ref.table(orphans.key.table), summary)
    summary = Message.counted(
        "{count} row has no {owner}: {samples}.",
        "{count} rows have no {owner}, such as {samples}.",
        orphans.count,
        owner=owner,
        samples=[Code(" / ".join(sample)) for sample in orphans.samples],
    )
    return Finding(status, Ref.table(orphans.key.table), summary)


def orphan_steps(orphans: Orphans) -> list[FixStep]:
    table = Ref.table(orphans.key.table)
    return [
        FixStep(Message("List those in {table}:", table=table), orphans.select),
        FixStep(Message("After a backup, delete them from {table}:", table=table), orphans.delete),
    ]
