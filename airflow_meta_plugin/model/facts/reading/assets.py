"""The assets that DAGs are scheduled on, who updates them, and which updates count."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Collection, Iterator, NamedTuple, Union

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.capped import plain_json
from airflow_meta_plugin.model.facts.rows import Dag


@dataclass(eq=False)
class Asset:
    name: str
    id: int | None = None
    last_update: datetime | None = None
    # (DAG id, task id)
    producers: list[tuple[str, str]] = field(default_factory=list)
    # An alias stands for no asset until a task sends an update through it.
    is_unused_alias: bool = False

    @property
    def ref(self) -> Ref:
        return Ref.named("asset", self.name)


@dataclass(frozen=True)
class Combination:
    any_of: bool
    parts: tuple[Condition, ...]


Condition = Union[Asset, Combination]


class _Leaf(NamedTuple):
    """How a condition names an asset: by name, by URI, by both, or through an alias."""

    name: str | None = None
    uri: str | None = None
    alias: str | None = None


def queued_updates(reader: Reader) -> dict[str, dict[int, datetime]]:
    """By consuming DAG and asset id: when the update was queued."""
    found: dict[str, dict[int, datetime]] = {}
    if reader.tables.has("asset_dag_run_queue"):
        queue = reader.tables.asset_dag_run_queue
        for dag_id, asset_id, at in reader.rows(sa.select(queue.c.target_dag_id, queue.c.asset_id, queue.c.created_at)):
            found.setdefault(dag_id, {})[asset_id] = at
    return found


def is_scheduled_on_assets(dag: Dag) -> bool:
    return dag.asset_expression not in (None, "null") or dag.timetable_description == "Triggered by datasets"


def conditions(reader: Reader, dags: Collection[Dag]) -> dict[str, Condition]:
    expressions = {dag.dag_id: plain_json(dag.asset_expression) for dag in dags}
    expressions.update(_from_references(reader, [dag_id for dag_id, each in expressions.items() if not each]))
    leaves = {leaf for expression in expressions.values() for leaf in _leaves(expression)}
    assets = _assets(reader, leaves)
    return {dag_id: _condition(expression, assets) for dag_id, expression in expressions.items() if expression}


def _from_references(reader: Reader, dag_ids: list[str]) -> dict[str, Any]:
    """Before there were expressions, a DAG needed all of its assets."""
    if not dag_ids:
        return {}
    asset, reference = reader.tables.asset, reader.tables.dag_schedule_asset_reference
    found: dict[str, Any] = {}
    statement = sa.select(reference.c.dag_id, asset.c.uri).where(asset.c.id == reference.c.asset_id)
    for dag_id, uri in reader.rows(statement.where(reference.c.dag_id.in_(dag_ids))):
        found.setdefault(dag_id, {"all": []})["all"].append(uri)
    return found


def _parts(expression: Any) -> list[Any] | None:
    return expression.get("all", expression.get("any")) if isinstance(expression, dict) else None


def _leaf(expression: Any) -> _Leaf:
    if not isinstance(expression, dict):
        return _Leaf(uri=str(expression))
    kind, value = next(iter(expression.items()), ("asset", ""))
    fields = value if isinstance(value, dict) else {"name": str(value)}
    return _Leaf(alias=fields.get("name")) if kind == "alias" else _Leaf(fields.get("name"), fields.get("uri"))


def _leaves(expression: Any) -> Iterator[_Leaf]:
    parts = _parts(expression)
    if parts is not None:
        yield from (leaf for part in parts for leaf in _leaves(part))
    elif expression:
        yield _leaf(expression)


def _condition(expression: Any, assets: dict[_Leaf, list[Asset]]) -> Condition:
    parts = _parts(expression)
    if parts is not None:
        return Combination("any" in expression, tuple(_condition(part, assets) for part in parts))
    leaf = _leaf(expression)
    unknown = Asset(_without_credentials(leaf.alias or leaf.name or leaf.uri or ""), is_unused_alias=bool(leaf.alias))
    return Combination(True, tuple(assets.get(leaf) or [unknown]))


def _assets(reader: Reader, leaves: set[_Leaf]) -> dict[_Leaf, list[Asset]]:
    tables = reader.tables
    asset, event, outlet = tables.asset, tables.asset_event, tables.task_outlet_asset_reference
    name = asset.c.name if asset.has("name") else asset.c.uri
    aliased = _aliased(reader, [leaf.alias for leaf in leaves if leaf.alias])
    names = [each for leaf in leaves for each in (leaf.name, leaf.uri) if each]
    last_update = sa.select(sa.func.max(event.c.timestamp)).where(event.c.asset_id == asset.c.id).scalar_subquery()
    rows = reader.rows(
        sa.select(asset.c.id, name.label("shown"), asset.c.uri, _is_active(reader), last_update)
        .add_columns(outlet.c.dag_id, outlet.c.task_id)
        .select_from(sa.outerjoin(asset.source, outlet.source, outlet.c.asset_id == asset.c.id))
        .where(sa.or_(name.in_(names), asset.c.uri.in_(names), asset.c.id.in_([each[1] for each in aliased])))
        .order_by(asset.c.id, outlet.c.dag_id, outlet.c.task_id)
    )
    by_id: dict[int, Asset] = {}
    found: dict[_Leaf, list[Asset]] = {}
    for asset_id, shown, uri, active, updated, dag_id, task_id in rows:
        if asset_id not in by_id:
            by_id[asset_id] = Asset(_without_credentials(shown), asset_id, updated)
            # A renamed asset leaves its old row behind, which a name or a URI alone does not mean.
            for leaf in (_Leaf(shown, uri), *([_Leaf(name=shown), _Leaf(uri=uri)] if active else [])):
                found.setdefault(leaf, []).append(by_id[asset_id])
        if dag_id is not None:
            by_id[asset_id].producers.append((dag_id, task_id))
    for alias, asset_id in aliased:
        found.setdefault(_Leaf(alias=alias), []).append(by_id[asset_id])
    undeclared = [each.id for each in by_id.values() if each.last_update and not each.producers]
    for asset_id, dag_id, task_id in _last_senders_through_aliases(reader, undeclared):
        by_id[asset_id].producers.append((dag_id, task_id))
    return found


def _is_active(reader: Reader) -> Any:
    if not reader.tables.has("asset_active"):
        return sa.literal_column("1").label("active")
    asset, active = reader.tables.asset, reader.tables.asset_active
    return sa.exists().where(active.c.name == asset.c.name, active.c.uri == asset.c.uri).label("active")


def _last_senders_through_aliases(reader: Reader, asset_ids: list[Any]) -> list[Any]:
    """A task whose outlet is an alias is not listed as a producer. Only the updates that it sent name it."""
    if not asset_ids or not reader.tables.has("asset_alias_asset_event"):
        return []
    asset, event, link = reader.tables.asset, reader.tables.asset_event, reader.tables.asset_alias_asset_event
    sent = event.alias("sent")
    last = sa.select(sent.c.id).where(sent.c.asset_id == asset.c.id).order_by(sent.c.timestamp.desc()).limit(1)
    return reader.rows(
        sa.select(asset.c.id, event.c.source_dag_id, event.c.source_task_id)
        .join_from(asset, event, event.c.id == last.correlate(asset.source).scalar_subquery())
        .where(asset.c.id.in_(asset_ids), event.c.source_task_id.isnot(None))
        .where(sa.exists().where(link.c.event_id == event.c.id))
    )


def _aliased(reader: Reader, names: list[str]) -> list[Any]:
    if not names:
        return []
    alias, link = reader.tables.asset_alias, reader.tables.asset_alias_asset
    return reader.rows(
        sa.select(alias.c.name, link.c.asset_id).where(link.c.alias_id == alias.c.id, alias.c.name.in_(names))
    )


def _without_credentials(uri: str) -> str:
    """A URI's user and query can hold a password or a token."""
    scheme, separator, rest = uri.partition("://")
    if not separator:
        return uri
    host, slash, path = rest.partition("?")[0].partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"
