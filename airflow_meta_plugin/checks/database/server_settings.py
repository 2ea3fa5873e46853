"""The check for a database that is set up in a way that hurts Airflow."""

from __future__ import annotations

from typing import Iterator, Tuple

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check, percent
from airflow_meta_plugin.checks.results import OK, WARN, CheckOutcome, Finding
from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.settings import Setting
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.core.viewer import ONLY_READABLE_DAGS, Resource
from airflow_meta_plugin.db.release.expected_schema import expected_tables
from airflow_meta_plugin.db.statistics.server import dead_rows, id_collations, serialized_dags_over, server_settings

DEAD_SHARE = percent("dead_rows_percent", 40, "On PostgreSQL, the share of dead rows in a table that warns.")
DEAD_ROWS = Setting("dead_rows_minimum", 50_000, "On PostgreSQL, the fewest dead rows in a table that can warn.")

# Airflow's own migration leaves its `dag_id` in the database's collation, and no foreign key uses it.
_MIGRATED_WITHOUT_COLLATION = ("backfill",)

# The setting or table, what is wrong with it, and the fix.
_Problem = Tuple[Ref, Message, Message]


@check(
    Message("Database settings"),
    Message(
        "Warns about SQLite. On PostgreSQL: autovacuum off, an encoding other than UTF-8, tables full of dead rows. "
        "On MySQL: id columns in another collation than Airflow's, a serialized DAG larger than the sort buffer, "
        "`explicit_defaults_for_timestamp` off."
    ),
    cost=Cost.SCAN,
    needs=(Resource.CONFIGURATION,),
    settings=(DEAD_SHARE, DEAD_ROWS),
)
def db_settings(context: CheckContext) -> CheckOutcome:
    if context.reader.dialect == "sqlite":
        return CheckOutcome(
            WARN,
            Message("The database is SQLite, which allows one writer at a time and is meant for trying Airflow out."),
            [Finding(WARN, Ref.named("setting", "sql_alchemy_conn"), Message("This setting points to a SQLite file."))],
            Message("For production, point `[database] sql_alchemy_conn` at PostgreSQL or MySQL."),
        )
    if context.reader.dialect == "postgresql":
        problems = list(_on_postgresql(context))
        fine = Message(
            "Autovacuum is on, the encoding is UTF-8, and no table has {rows} dead rows that make {share:.0%} of it.",
            rows=context[DEAD_ROWS],
            share=context[DEAD_SHARE] / 100,
        )
    else:
        problems = list(_on_mysql(context))
        fine = Message("The id columns have Airflow's collation, and every serialized DAG fits the sort buffer.")
    if not problems:
        return CheckOutcome(OK, fine)
    advice = sentences(*dict.fromkeys(fix for _, _, fix in problems))
    summary = Message.counted(
        "{count} problem was found in the database's setup.",
        "{count} problems were found in the database's setup.",
        len(problems),
    )
    return CheckOutcome(WARN, summary, [Finding(WARN, subject, what) for subject, what, _ in problems], advice)


def _on_postgresql(context: CheckContext) -> Iterator[_Problem]:
    server, share_limit, fewest = server_settings(context.reader), context[DEAD_SHARE] / 100, context[DEAD_ROWS]
    if server.autovacuum != "on":
        unswept = Message("Autovacuum is off, so dead rows pile up in the tables that Airflow keeps updating.")
        yield (
            Ref.named("setting", "autovacuum"),
            unswept,
            Message("Set `autovacuum = on` in `postgresql.conf`, and reload the server."),
        )
    if server.encoding != "UTF8":
        encoding = Message("The encoding is {encoding}, but Airflow writes UTF-8.", encoding=Code(server.encoding))
        yield Ref.named("setting", "server_encoding"), encoding, Message("Restore a dump into a UTF-8 database.")
    vacuum = Message(
        "Run `VACUUM (ANALYZE)` on a table with dead rows. If they stay, an old transaction or a replication slot "
        "holds them: see {locks}.",
        locks=Ref.named("check", "blocking_locks"),
    )
    for table, dead, live in dead_rows(context.reader):
        if context.may_measure(table) and dead >= fewest and dead >= (dead + live) * share_limit:
            values = {"dead": dead, "share": dead / (dead + live), "limit": share_limit}
            bloated = Message("It has {dead} dead rows, which is {share:.0%}; the limit is {limit:.0%}.", **values)
            yield Ref.table(table), bloated, vacuum


def _on_mysql(context: CheckContext) -> Iterator[_Problem]:
    server = server_settings(context.reader)
    if not server.explicit_defaults_for_timestamp:
        yield (
            Ref.named("setting", "explicit_defaults_for_timestamp"),
            Message("This setting is off, so MySQL fills in timestamps that Airflow leaves empty."),
            Message("Set `explicit_defaults_for_timestamp` to 1."),
        )
    yield from _collations(context)
    readable = context.request.viewer.scope(Resource.DAGS)
    if not readable.everything:
        context.notes.append(ONLY_READABLE_DAGS)
    too_large = sorted(serialized_dags_over(context.reader, server.sort_buffer_size).items())
    enlarge = Message(
        "A statement that sorts so large a DAG fails with `Out of sort memory`: set `sort_buffer_size={size}` on the "
        "server, upgrade Airflow, or split the DAG.",
        size=str(2 * max((size for dag_id, size in too_large if dag_id in readable), default=0)),
    )
    for dag_id, size in too_large:
        if dag_id in readable:
            sizes = {"size": Bytes(size), "limit": Bytes(server.sort_buffer_size)}
            yield (
                Ref.dag(dag_id),
                Message("Serialized, it takes {size}; `sort_buffer_size` is {limit}.", **sizes),
                enlarge,
            )


def _collations(context: CheckContext) -> Iterator[_Problem]:
    convert = Message(
        "A migration cannot create a foreign key between columns of different collations. Convert these columns "
        "before migrating, or set `[database] sql_engine_collation_for_ids` to match them."
    )
    tables = expected_tables()
    for table, column, collation in id_collations(context.reader):
        expected = tables[table].collations.get(column) if table in tables else None
        if (
            expected
            and collation
            and table not in _MIGRATED_WITHOUT_COLLATION
            and _canonical(collation) != _canonical(expected)
        ):
            values = {"column": Code(column), "found": Code(collation), "expected": Code(expected)}
            yield (
                Ref.table(table),
                Message("{column} is {found}, but Airflow creates ids as {expected}.", **values),
                convert,
            )


def _canonical(collation: str) -> str:
    """Before 8.0.30, MySQL calls utf8mb3 just utf8."""
    return collation.lower().replace("utf8_", "utf8mb3_")
