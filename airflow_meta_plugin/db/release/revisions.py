"""Which Airflow releases a schema revision belongs to."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Any

import airflow
import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.release.installed import VERSION

# Patch releases often share a revision. An Airflow knows no revision newer than itself, so the list is ours.
_RELEASES = {
    "f5fcbda3e651": "2.3.3 to 2.3.4",
    "ecb43d2a1842": "2.4.0 to 2.4.1",
    "b0d31815b5a6": "2.4.2",
    "e07f49787c9d": "2.4.3",
    "290244fb8b83": "2.5",
    "98ae134e6fff": "2.6.0 to 2.6.1",
    "c804e5c76e3e": "2.6.2 to 2.6.3",
    "405de8318b3a": "2.7",
    "10b52ebd31f7": "2.8.0",
    "88344c1d9134": "2.8.1 to 2.8.4",
    "1949afb29106": "2.9.0 to 2.9.1",
    "686269002441": "2.9.2 to 2.9.3",
    "22ed7efa9da2": "2.10.0 to 2.10.2",
    "5f2621c13b39": "2.10.3 to 2.11",
    "29ce7909c52b": "3.0.0 to 3.0.2",
    "fe199e1abd77": "3.0.3 to 3.0.6",
    "cc92b33c6709": "3.1.0 to 3.1.7",
    "509b94a1042d": "3.1.8",
    "1d6611b6ab7c": "3.2",
    "d2f4e1b3c5a7": "3.3",
}


def live_revisions(reader: Reader) -> list[str]:
    """The revisions in `alembic_version`: exactly one, unless the database was never migrated or is damaged."""
    if not reader.tables.has("alembic_version"):
        return []
    return sorted(reader.values(sa.select(reader.tables.alembic_version.c.version_num)))


def live_revision(reader: Reader) -> str | None:
    return min(live_revisions(reader), default=None)


def releases_of(revision: str | None) -> str | None:
    """The Airflow releases at this revision. None if it lies between releases, or is newer than the installed one."""
    if revision in _RELEASES:
        return _RELEASES[revision]
    return VERSION if revision == expected_revision() else None


@lru_cache(maxsize=1)
def expected_revision() -> str:
    """The last migration that the installed Airflow ships."""
    return str(migration_scripts().get_current_head())


def migration_scripts() -> Any:
    from alembic.script import ScriptDirectory

    return ScriptDirectory(str(Path(airflow.__file__).with_name("migrations")))
