"""Checks that the database has the schema that the installed Airflow expects."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check
from airflow_meta_plugin.checks.results import FAIL, OK, WARN, CheckOutcome, Finding, FixStep, gravest
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.release.expected_schema import (
    MIGRATE_COMMAND,
    ExpectedTable,
    added_by_next_migration,
    can_migrate_from,
    expected_tables,
    login_tables,
)
from airflow_meta_plugin.db.release.installed import VERSION
from airflow_meta_plugin.db.release.revisions import expected_revision, live_revisions, releases_of
from airflow_meta_plugin.db.schema import Index, LiveSchema


@check(
    Message("Schema revision"),
    Message("Fails if the database's migration revision is not the one of the installed Airflow."),
    cost=Cost.QUICK,
)
def schema_version(context: CheckContext) -> CheckOutcome:
    revisions = live_revisions(context.reader)
    expected = {"expected": Code(expected_revision()), "version": VERSION}
    if revisions == [expected_revision()]:
        return CheckOutcome(
            OK, Message("The database is at revision {expected}, as Airflow {version} expects.", **expected)
        )
    migrate = [FixStep(Message("After a backup, and with Airflow stopped:"), Code.command(*MIGRATE_COMMAND))]
    if not revisions:
        return CheckOutcome(
            FAIL,
            Message("The database records no revision; Airflow {version} expects {expected}.", **expected),
            advice=Message(
                "Check that `sql_alchemy_conn` names the right database. If it does, it was never migrated."
            ),
            steps=migrate,
        )
    summary = Message(
        "The database is at revision {found}, but Airflow {version} expects {expected}.",
        found=[Code(each) for each in revisions],
        **expected,
    )
    findings = [Finding(FAIL, Ref.table("alembic_version"), _origin(each)) for each in revisions]
    if len(revisions) == 1 and can_migrate_from(revisions[0]):
        advice = Message(
            "Migrate the database. If a migration has already failed, first see the check {drift} for what it left "
            "behind. Do not just edit `alembic_version`.",
            drift=Ref.named("check", "schema_drift"),
        )
        return CheckOutcome(FAIL, summary, findings, advice, migrate)
    advice = Message(
        "This Airflow version cannot migrate from that revision. Install the Airflow version that last migrated the "
        "database, and upgrade or run `airflow db downgrade` from it; or restore a backup. Do not just edit "
        "`alembic_version`."
    )
    return CheckOutcome(FAIL, summary, findings, advice)


def _origin(revision: str) -> Message:
    releases = releases_of(revision)
    if releases:
        return Message("{revision} belongs to Airflow {releases}.", revision=Code(revision), releases=releases)
    if can_migrate_from(revision):
        return Message("{revision} is an earlier step: a migration may have stopped there.", revision=Code(revision))
    return Message(
        "{revision} is unknown to this Airflow version, and may come from a newer one.", revision=Code(revision)
    )


@check(
    Message("Schema drift"),
    Message(
        "Fails if a table, column or primary key of Airflow's models is missing, or a migration stopped halfway. "
        "Warns about a missing index or foreign key, and a column that Airflow does not know. "
        "Tables and indexes of your own are fine."
    ),
    cost=Cost.MODERATE,
)
def schema_drift(context: CheckContext) -> CheckOutcome:
    live, revisions = context.reader.schema.fresh(), live_revisions(context.reader)
    migrated = revisions == [expected_revision()]
    findings = [finding for revision in revisions for finding in _half_applied(live, revision)]
    for name in (*expected_tables(), *login_tables()):
        if name not in live.table_names():
            findings.append(Finding(FAIL, Ref.table(name), Message("The table is missing.")))
        elif name in expected_tables():
            findings += _differences(live, expected_tables()[name], WARN if migrated else FAIL)
    if not findings:
        matching = Message(
            "All {count} tables match the models of Airflow {version}.", count=len(expected_tables()), version=VERSION
        )
        return CheckOutcome(OK, matching)
    summary = Message.counted(
        "The schema differs from that of Airflow {version} in {count} place.",
        "The schema differs from that of Airflow {version} in {count} places.",
        len(findings),
        version=VERSION,
    )
    return CheckOutcome(gravest(findings), summary, findings, _advice(context.reader.dialect, migrated))


def _advice(dialect: str, migrated: bool) -> Message:
    if migrated:
        return Message(
            "No migration will repair this, since the revision is current. Copy the definitions from a backup or from "
            "a freshly migrated database of the same version. An unknown column may be left from a failed upgrade."
        )
    if dialect == "postgresql":
        return Message("Back up and migrate the database: see {version}.", version=Ref.named("check", "schema_version"))
    return Message(
        "This database does not roll back schema changes. If a migration has failed, restore the backup or undo what "
        "it left, then migrate. Do not just edit `alembic_version`."
    )


def _half_applied(live: LiveSchema, revision: str) -> Iterator[Finding]:
    for table, column in added_by_next_migration(revision):
        if table not in live.table_names():
            continue
        if column is None:
            yield Finding(FAIL, Ref.table(table), Message("It already exists, but the next migration creates it."))
        elif column in {each.name for each in live.columns(table)}:
            early = Message("It already has the column {column}, but the next migration adds it.", column=Code(column))
            yield Finding(FAIL, Ref.table(table), early)


def _differences(live: LiveSchema, expected: ExpectedTable, lesser: str) -> Iterator[Finding]:
    name, subject = expected.name, Ref.table(expected.name)
    columns = [column.name for column in live.columns(name)]
    for column in expected.columns:
        if column not in columns:
            yield Finding(FAIL, subject, Message("The column {column} is missing.", column=Code(column)))
    for column in columns:
        if column not in expected.columns:
            yield Finding(lesser, subject, Message("Airflow does not know the column {column}.", column=Code(column)))
    # Partitioning a table adds its time to the key.
    if not set(expected.primary_key) <= set(live.primary_key(name)):
        yield Finding(
            FAIL, subject, Message("The primary key on {columns} is missing.", columns=_codes(expected.primary_key))
        )
    for index in _missing_indexes(expected.indexes, live.indexes(name)):
        values = {"name": Code(index.name or "?"), "columns": _codes(index.columns)}
        yield Finding(lesser, subject, Message("The index {name} on {columns} is missing.", **values))
    keys = [(key.referred_table, set(key.columns)) for key in live.foreign_keys(name)]
    for key in expected.foreign_keys:
        if (key.referred_table, set(key.columns)) not in keys:
            values = {"table": Ref.table(key.referred_table), "columns": _codes(key.columns)}
            yield Finding(lesser, subject, Message("The foreign key on {columns} to {table} is missing.", **values))


def _missing_indexes(expected: list[Index], live: list[Index]) -> Iterator[Index]:
    """An index under another name counts too, since Airflow's migrations and models name some differently."""
    spare = [index for index in live if index.name not in {each.name for each in expected if each.name}]
    for index in expected:
        alike = [each for each in live if each.columns == index.columns and each.unique >= index.unique]
        if not any(each in spare or each.name == index.name or (index.unique and each.unique) for each in alike):
            yield index


def _codes(names: list[str]) -> list[Code]:
    return [Code(name) for name in names]
