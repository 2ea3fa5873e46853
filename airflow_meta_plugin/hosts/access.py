"""Builds a Viewer by asking Airflow's auth manager. Unless a grant surely covers everything, it lists the ids."""

from __future__ import annotations

import logging
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Callable, Iterable

import sqlalchemy as sa

from airflow_meta_plugin.core.errors import DiagnosticsError, NotLoggedIn, NotPermitted
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.viewer import DENIED, EVERYTHING, Resource, Scope, Viewer
from airflow_meta_plugin.db.database import Database

log = logging.getLogger(__name__)

MENU = RESOURCE = "Diagnostics"
ACTION = "can_read"

# Names in DagAccessEntity. Airflow 3 lacks the last two, so the task instance permission covers them.
_ENTITIES = {
    Resource.RUNS: "RUN",
    Resource.TASKS: "TASK_INSTANCE",
    Resource.TASK_LOGS: "TASK_LOGS",
    Resource.XCOMS: "XCOM",
    Resource.EVENTS: "AUDIT_LOG",
    Resource.RESCHEDULES: "TASK_RESCHEDULE",
    Resource.SLA_MISSES: "SLA_MISS",
}
_VIEWS = {Resource.IMPORT_ERRORS: "IMPORT_ERRORS", Resource.JOBS: "JOBS", Resource.TRIGGERS: "TRIGGERS"}
_NAMED_THINGS = {Resource.CONNECTIONS: "connection", Resource.VARIABLES: "variable", Resource.POOLS: "pool"}
_STORED_NAMES = {
    Resource.CONNECTIONS: ("connection", "conn_id"),
    Resource.VARIABLES: ("variable", "key"),
    Resource.POOLS: ("slot_pool", "pool"),
}


def not_logged_in() -> NotLoggedIn:
    return NotLoggedIn(Message("Log in to Airflow first."))


def lacks_permission() -> NotPermitted:
    return NotPermitted(
        Message("You have no access to Diagnostics. Ask an admin to give your role `can_read` on `Diagnostics`.")
    )


def listed_dags(database: Database, ask: Callable[[Any], Iterable[str]]) -> Scope:
    """Airflow's list of readable DAGs, made in our session so that it has our timeout."""
    with database.read() as reader:
        return Scope.of(ask(reader.session))


def _teams_of(dag_ids: list[str], session: Any) -> dict[str, str | None]:
    from airflow.models.dag import DagModel

    ask = getattr(DagModel, "get_dag_id_to_team_name_mapping", None)
    return ask(dag_ids, session=session) if ask else {}


@dataclass
class ManagerAccess:
    database: Database
    manager: Any
    user: Any
    # Airflow's resource_details module, which has moved between versions.
    details: Any
    may_read_resource: Callable[[str], bool]
    list_dags: Callable[[Any], Iterable[str]]
    # True for Airflow's own FAB and simple auth managers, which grant a resource either whole or by DAG.
    stock: bool
    # Whether a stock manager lets the user read every DAG.
    reads_every_dag: bool
    # By DAG id, for another auth manager on an Airflow that has teams.
    _teams: dict[str, str | None] = field(default_factory=dict, init=False)

    def viewer(self) -> Viewer:
        viewer = Viewer(self._scope_or_refusal)
        # Asked up front, so that no page needs a second connection for it while holding one.
        viewer.scope(Resource.DAGS)
        return viewer

    @cached_property
    def _listed(self) -> Scope:
        return listed_dags(self.database, self.list_dags)

    @cached_property
    def _dags(self) -> Scope:
        if self.stock:
            return EVERYTHING if self.reads_every_dag else self._listed
        with self.database.read() as reader:
            existing = reader.values(sa.select(reader.tables.dag.c.dag_id))
            if hasattr(self.details.DagDetails, "team_name"):
                self._teams = _teams_of(existing, reader.session)
        return (
            EVERYTHING if all(each in self._listed for each in existing) and self._may_read_any(None) else self._listed
        )

    def _scope_or_refusal(self, kind: Resource) -> Scope:
        try:
            return self._scope(kind)
        except DiagnosticsError:
            raise
        except Exception:
            log.exception("The auth manager could not say who may read %s, so Diagnostics refuses", kind.value)
            return DENIED

    def _scope(self, kind: Resource) -> Scope:
        if kind is Resource.DAGS:
            return self._dags
        if kind in _ENTITIES:
            entities = self.details.DagAccessEntity
            return self._dag_entity(getattr(entities, _ENTITIES[kind], entities.TASK_INSTANCE))
        if not self._may_read(kind):
            return DENIED
        if kind is Resource.IMPORT_ERRORS:
            return self._dags
        return EVERYTHING if self.stock or kind not in _NAMED_THINGS else self._named_things(kind)

    def _named_things(self, kind: Resource) -> Scope:
        thing = _NAMED_THINGS[kind]
        # Newer auth managers can list the ids themselves, and take teams into account.
        list_ids = getattr(self.manager, f"get_authorized_{thing}s", None)
        table, column = _STORED_NAMES[kind]
        with self.database.read() as reader:
            if list_ids:
                return Scope.of(list_ids(user=self.user, session=reader.session))
            names = reader.values(sa.select(reader.tables[table].c[column]))
        allows, details = (
            getattr(self.manager, f"is_authorized_{thing}"),
            getattr(self.details, f"{thing.title()}Details"),
        )
        return Scope.of(name for name in names if allows(method="GET", details=details(name), user=self.user))

    def _may_read(self, kind: Resource) -> bool:
        if kind in _VIEWS:
            view = getattr(self.details.AccessView, _VIEWS[kind])
            return self.manager.is_authorized_view(access_view=view, user=self.user)
        if kind in (Resource.USERS, Resource.ROLES):
            return self.may_read_resource(kind.value)
        asset = "asset" if hasattr(self.manager, "is_authorized_asset") else "dataset"
        thing = {**_NAMED_THINGS, Resource.ASSETS: asset, Resource.CONFIGURATION: "configuration"}[kind]
        return getattr(self.manager, f"is_authorized_{thing}")(method="GET", user=self.user)

    def _dag_entity(self, entity: Any) -> Scope:
        everywhere = self._dags.everything and self._may_read_any(entity)
        if everywhere and self.stock:
            return EVERYTHING
        candidates = self._listed.ids or frozenset()
        ids = {dag_id for dag_id in candidates if self._may_read_dag(dag_id, entity)}
        if everywhere and ids == candidates:
            return EVERYTHING
        # Somebody who may read no DAG gets no rows, rather than a refusal.
        return Scope.of(ids) if ids or not (candidates or self._dags.everything) else DENIED

    def _may_read_any(self, entity: Any) -> bool:
        """Whether the grant covers all DAGs, tested with a made-up id.

        Asking with no id can mean "at least one DAG".
        """
        return self._may_read_dag(uuid.uuid4().hex, entity)

    def _may_read_dag(self, dag_id: str, entity: Any) -> bool:
        team = self._teams.get(dag_id)
        details = self.details.DagDetails(id=dag_id, **({"team_name": team} if team else {}))
        return self.manager.is_authorized_dag(method="GET", access_entity=entity, details=details, user=self.user)
