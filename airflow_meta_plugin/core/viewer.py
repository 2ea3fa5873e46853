"""What the person asking may read."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Callable, Iterable

from airflow_meta_plugin.core.errors import NotPermitted
from airflow_meta_plugin.core.messages import Message


class Resource(enum.Enum):
    """A kind of data that Airflow guards. The value is its resource's name in Airflow's role editor."""

    DAGS = "DAGs"
    RUNS = "DAG Runs"
    TASKS = "Task Instances"
    TASK_LOGS = "Task Logs"
    RESCHEDULES = "Task Reschedules"
    SLA_MISSES = "SLA Misses"
    XCOMS = "XComs"
    EVENTS = "Audit Logs"
    IMPORT_ERRORS = "ImportError"
    JOBS = "Jobs"
    TRIGGERS = "Triggers"
    ASSETS = "Assets"
    POOLS = "Pools"
    CONNECTIONS = "Connections"
    VARIABLES = "Variables"
    USERS = "Users"
    ROLES = "Roles"
    CONFIGURATION = "Configurations"


# The ids in these kinds' scopes are DAG ids. Pools, connections and variables go by their own names.
PER_DAG = frozenset(
    {
        Resource.DAGS,
        Resource.RUNS,
        Resource.TASKS,
        Resource.TASK_LOGS,
        Resource.RESCHEDULES,
        Resource.SLA_MISSES,
        Resource.XCOMS,
        Resource.EVENTS,
        Resource.IMPORT_ERRORS,
    }
)


@dataclass(frozen=True)
class Scope:
    """All of a kind, some ids of it, or no permission for it at all."""

    permitted: bool
    ids: frozenset[str] | None

    @classmethod
    def of(cls, ids: Iterable[str]) -> Scope:
        return cls(True, frozenset(ids))

    @property
    def everything(self) -> bool:
        return self.ids is None

    def __contains__(self, identifier: object) -> bool:
        return self.ids is None or identifier in self.ids

    def __and__(self, other: Scope) -> Scope:
        if self.ids is None:
            return other
        return Scope(self.permitted and other.permitted, frozenset(each for each in self.ids if each in other))


EVERYTHING = Scope(True, None)
DENIED = Scope(False, frozenset())
ONLY_READABLE_DAGS = Message("Only the DAGs that you have access to are included.")


class Viewer:
    """Lives for one request, and asks Airflow about each kind at most once."""

    def __init__(self, ask: Callable[[Resource], Scope]) -> None:
        self._ask = ask
        self._scopes: dict[Resource, Scope] = {}

    @classmethod
    def unrestricted(cls) -> Viewer:
        return cls(lambda kind: EVERYTHING)

    def scope(self, kind: Resource) -> Scope:
        if kind not in self._scopes:
            scope = self._ask(kind)
            # Airflow 2's log view asks for both. On 3, a log is no use without its task instance either.
            if kind is Resource.TASK_LOGS and scope.permitted:
                scope &= self.scope(Resource.TASKS)
            self._scopes[kind] = scope
        return self._scopes[kind]

    def require(self, *kinds: Resource) -> Scope:
        """The ids readable under all these kinds; refuses if one kind is not permitted at all."""
        common = EVERYTHING
        for kind in kinds:
            if not self.scope(kind).permitted:
                raise NotPermitted(missing_permission(kind))
            common &= self.scope(kind)
        return common


def missing_permission(kind: Resource) -> Message:
    return Message(
        "Your role lacks permission to read {resource} in Airflow. An admin can grant it.", resource=kind.value
    )
