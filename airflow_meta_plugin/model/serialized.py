"""DAGs' structures, read as plain JSON: Airflow's deserializer would import the classes that they name."""

from __future__ import annotations

import enum
import json
import threading
import zlib
from collections import OrderedDict
from itertools import chain
from typing import Any, Collection, Optional, Tuple

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.release.scheduling import dag_defaults
from airflow_meta_plugin.db.sql.reuse import built_once, given_list
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.facts.reads import in_batches
from airflow_meta_plugin.model.structure import DagStructure, parse_structure

# A DAG's id, and the id of one of its versions or None for the latest.
StructureKey = Tuple[str, Optional[str]]

_NEWEST_FORMAT = 3
_CACHED_TASKS = 100_000
# The driver holds all of a statement's documents in memory.
_DOCUMENTS_AT_ONCE = 300


class NoStructure(enum.Enum):
    MISSING = "missing"
    CORRUPT = "corrupt"
    NEWER_FORMAT = "newer_format"


class StructureCache:
    """Forgets the least recently used DAGs once it holds more than so many tasks."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._shapes: OrderedDict[Any, DagStructure] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Any) -> DagStructure | None:
        with self._lock:
            if key in self._shapes:
                self._shapes.move_to_end(key)
            return self._shapes.get(key)

    def put(self, key: Any, structure: DagStructure) -> None:
        with self._lock:
            if key not in self._shapes:
                self._shapes[key] = structure
                self._room -= len(structure.tasks) + 1
            while self._room < 0:
                self._room += len(self._shapes.popitem(last=False)[1].tasks) + 1


_CACHE = StructureCache(_CACHED_TASKS)


def load_structure(reader: Reader, dag_id: str, dag_version_id: Any = None) -> DagStructure | None:
    """The given version of a DAG, or else its latest. None if it is missing or unreadable."""
    structure = load_structures(reader, [(dag_id, dag_version_id)])[dag_id, dag_version_id]
    return structure if isinstance(structure, DagStructure) else None


def load_structures(reader: Reader, keys: Collection[StructureKey]) -> dict[StructureKey, DagStructure | NoStructure]:
    """In one statement, and one more for each batch of those that are not cached."""
    latest = [dag_id for dag_id, version in keys if version is None]
    chosen = [version for _, version in keys if version is not None]
    found = list(reader.each(_stamps(reader), latest=latest, chosen=chosen))
    stamp_of = {each: (dag_id, dag_hash, updated) for dag_id, each, dag_hash, updated, _ in found}
    structures: dict[Any, Any] = {each: _CACHE.get(stamp) for each, stamp in stamp_of.items()}
    unread = [each for each, structure in structures.items() if structure is None]
    batches = (reader.each(_documents(reader), rows=rows) for rows in in_batches(unread, _DOCUMENTS_AT_ONCE))
    for each, data, compressed in chain.from_iterable(batches):
        structures[each] = _parse(data, compressed)
        if isinstance(structures[each], DagStructure):
            _CACHE.put(stamp_of[each], structures[each])
    by_key = {(dag_id, None if is_latest else each): structures[each] for dag_id, each, _, _, is_latest in found}
    return {key: by_key.get(key) or NoStructure.MISSING for key in keys}


def _row_id(serialized: Table) -> Any:
    return serialized.c.dag_version_id if serialized.has("dag_version_id") else serialized.c.dag_id


@built_once
def _stamps(reader: Reader) -> Any:
    serialized = reader.tables.serialized_dag
    row_id = _row_id(serialized)
    stamps = sa.select(serialized.c.dag_id, row_id.label("row_id"), serialized.c.dag_hash, serialized.c.last_updated)
    return sa.union_all(
        _latest(reader, stamps, given_list("latest")).add_columns(sa.literal_column("1").label("latest")),
        stamps.where(row_id.in_(given_list("chosen"))).add_columns(sa.literal_column("0").label("latest")),
    )


@built_once
def _documents(reader: Reader) -> Any:
    serialized = reader.tables.serialized_dag
    documents = sa.select(_row_id(serialized), serialized.secret("data"), serialized.secret("data_compressed"))
    return documents.where(_row_id(serialized).in_(given_list("rows")))


def _latest(reader: Reader, stamps: Any, dag_ids: Any) -> Any:
    serialized = reader.tables.serialized_dag
    if not serialized.has("dag_version_id"):
        return stamps.where(serialized.c.dag_id.in_(dag_ids))
    # Versions are sorted rather than documents, since MySQL cannot sort rows that hold large JSON.
    dag, version = reader.tables.dag, reader.tables.dag_version
    newest = sa.select(version.c.id).where(version.c.dag_id == dag.c.dag_id).order_by(version.c.version_number.desc())
    on = serialized.c.dag_version_id == newest.limit(1).correlate(dag.source).scalar_subquery()
    return stamps.select_from(sa.join(dag.source, serialized.source, on)).where(dag.c.dag_id.in_(dag_ids))


def _parse(data: str | None, compressed: bytes | None) -> DagStructure | NoStructure:
    try:
        document = json.loads(zlib.decompress(compressed) if compressed else data or "")
        if document["__version"] > _NEWEST_FORMAT:
            return NoStructure.NEWER_FORMAT
        return parse_structure(document, dag_defaults())
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, OSError, zlib.error):
        return NoStructure.CORRUPT
