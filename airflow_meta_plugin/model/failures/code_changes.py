"""When a DAG's file changed, from `dag_code`. The DAG's hash and version miss a change inside a callable.

Airflow 2 has one row a file, with the time it was last modified. Airflow 3 has one row a version, and overwrites the
newest when the source changes and the structure does not. So either can have lost an earlier change.
"""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any, Collection, NamedTuple, Sequence

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import seconds_between
from airflow_meta_plugin.db.sql.reuse import built_once, given, given_list

# A worker can run a new file before the DAG processor has recorded it.
_TO_BE_NOTICED = timedelta(minutes=5)
_MOST_CHANGES = 5000


class FileChange(NamedTuple):
    time: datetime
    # Changes from `overwrites_since` on would have been recorded in the same place, and are lost.
    overwrites: bool
    overwrites_since: datetime | None = None


def file_changes(reader: Reader, dag_ids: Collection[str], since: datetime) -> dict[str, list[FileChange]]:
    """Has an entry for each DAG whose file is recorded."""
    dag, code = reader.tables.dag, reader.tables.dag_code
    if not code.has("dag_version_id"):
        files = sa.select(dag.c.dag_id, code.c.last_updated).join_from(dag, code, dag.c.fileloc == code.c.fileloc)
        return {each: [FileChange(time, True)] for each, time in reader.rows(files.where(dag.c.dag_id.in_(dag_ids)))}
    rows = reader.rows(_versions(reader), dags=list(dag_ids), since=since)
    changes: dict[str, list[FileChange]] = {}
    for row in rows if len(rows) < _MOST_CHANGES else ():
        own = changes.setdefault(row.dag_id, [])
        if row.differs or row.is_oldest:
            # Nothing is known from before the oldest version that is left.
            own.append(FileChange(row.created_at, overwrites=bool(row.is_oldest)))
        if row.overwritten:
            own.append(FileChange(row.last_updated, True, row.created_at))
    return changes


@built_once
def _versions(reader: Reader) -> Any:
    version, code = reader.tables.dag_version, reader.tables.dag_code
    old_version, old_code = version.alias("old_version"), code.alias("old_code")
    follows = (old_version.c.dag_id == version.c.dag_id) & (
        old_version.c.version_number == version.c.version_number - 1
    )
    differs = old_code.c.source_code_hash != code.c.source_code_hash
    overwritten = seconds_between(version.c.created_at, code.c.last_updated) >= 1
    return (
        sa.select(version.c.dag_id, version.c.created_at, code.c.last_updated)
        .add_columns(sa.case((differs, 1)).label("differs"), sa.case((overwritten, 1)).label("overwritten"))
        .add_columns(sa.case((old_code.c.id.is_(None), 1)).label("is_oldest"))
        .join_from(version, code, code.c.dag_version_id == version.c.id)
        .outerjoin(old_version, follows)
        .outerjoin(old_code, old_code.c.dag_version_id == old_version.c.id)
        .where(version.c.dag_id.in_(given_list("dags")))
        .where(old_code.c.id.is_(None) | ((code.c.last_updated >= given("since")) & (differs | overwritten)))
        .limit(_MOST_CHANGES)
    )


def changed_between(changes: Sequence[FileChange], passed: datetime, failed: datetime) -> bool | None:
    """The times are when the two tries started, as each runs the file that it finds then."""
    if any(passed < change.time <= failed for change in changes):
        return True
    for change in changes:
        may_hide_one = change.overwrites and (change.overwrites_since is None or change.overwrites_since <= failed)
        if change.time > failed and (may_hide_one or change.time - failed <= _TO_BE_NOTICED):
            return None
    return False
