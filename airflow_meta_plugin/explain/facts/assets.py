"""The assets that DAGs are scheduled on, who updates them, and which updates count."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Collection, Iterator, Union

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.explain.facts.rows import Dag
from airflow_meta_plugin.metadb.database import Reader
from airflow_meta_plugin.metadb.payloads.capped import plain_json


@dataclass(eq=False)
class Asset:
    name: str
    id: int | None = None
    last_update: datetime | None = None
    # (DAG id, task id)
    producers: list[tuple[str, str]] = field(default_factory=list)

    @property
    def ref(self) -> Ref:
        return Ref.named("asset", self.name)


@dataclass(frozen=True)
class Combination:
    any_of: bool
    parts: tuple[Condition, ...]


Condition = Union[Asset, Combination]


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


def _leaf(expression: Any) -> tuple[str, str]:
    """How the leaf names its asset ("uri", "name" or "alias"), and by what."""
    if not isinstance(expression, dict):
        return "uri", str(expression)
    kind, value = next(iter(expression.items()), ("uri", ""))
    if not isinstance(value, dict):
        return kind, str(value)
    if "name" in value:
        return "alias" if kind == "alias" else "name", value["name"]
    return "uri", value.get("uri", "")


def _leaves(expression: Any) -> Iterator[tuple[str, str]]:
    parts = _parts(expression)
    if parts is not None:
        yield from (leaf for part in parts for leaf in _leaves(part))
    elif expression:
        yield _leaf(expression)


def _condition(expression: Any, assets: dict[tuple[str, str], list[Asset]]) -> Condition:
    parts = _parts(expression)
    if parts is not None:
        return Combination("any" in expression, tuple(_condition(part, assets) for part in parts))
    leaf = _leaf(expression)
    return Combination(True, tuple(assets.get(leaf) or [Asset(_without_credentials(leaf[1]))]))


def _assets(reader: Reader, leaves: set[tuple[str, str]]) -> dict[tuple[str, str], list[Asset]]:
    tables = reader.tables
    asset, event, outlet = tables.asset, tables.asset_event, tables.task_outlet_asset_reference
    name = asset.c.name if asset.has("name") else asset.c.uri
    aliased = _aliased(reader, [value for kind, value in leaves if kind == "alias"])
    names = [value for _, value in leaves]
    last_update = sa.select(sa.func.max(event.c.timestamp)).where(event.c.asset_id == asset.c.id).scalar_subquery()
    rows = reader.rows(
        sa.select(asset.c.id, name.label("shown"), asset.c.uri, last_update, outlet.c.dag_id, outlet.c.task_id)
        .select_from(sa.outerjoin(asset.source, outlet.source, outlet.c.asset_id == asset.c.id))
        .where(sa.or_(name.in_(names), asset.c.uri.in_(names), asset.c.id.in_([each[1] for each in aliased])))
        .order_by(asset.c.id, outlet.c.dag_id, outlet.c.task_id)
    )
    by_id: dict[int, Asset] = {}
    found: dict[tuple[str, str], list[Asset]] = {}
    for asset_id, shown, uri, updated, dag_id, task_id in rows:
        if asset_id not in by_id:
            by_id[asset_id] = Asset(_without_credentials(shown), asset_id, updated)
            for leaf in (("name", shown), ("uri", uri)):
                found.setdefault(leaf, []).append(by_id[asset_id])
        if dag_id is not None:
            by_id[asset_id].producers.append((dag_id, task_id))
    for alias, asset_id in aliased:
        found.setdefault(("alias", alias), []).append(by_id[asset_id])
    return found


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
