"""What a rule finds, before anything is hidden from the viewer."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any, Hashable, Iterator, Sequence, Union

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.codes import CLEARS, CODES, Outlook

# How many rows a reason shows as evidence, where many would do.
ROWS_AS_EVIDENCE = 5


@dataclass(frozen=True)
class Evidence:
    table: str
    column: str
    value: Any
    # Whose row it is; None for the reason's subject.
    about: Ref | None = None


@dataclass(frozen=True)
class Access:
    """The permission to read one resource, for one DAG or pool if `id` is given."""

    resource: Resource
    id: str | None = None


@dataclass(frozen=True)
class Redactable:
    """A value that only a viewer with this permission is shown."""

    needs: Access | Ref
    shown: Any
    otherwise: Any = ""


@dataclass(frozen=True, eq=False)
class Wait:
    """Ends when all its members have moved on or, with `any_of`, when one has. Subjects can share one."""

    members: Sequence[Node]
    any_of: bool = False
    # Its outlook at best, whatever its members do.
    outlook: Outlook = CLEARS


Node = Union[Ref, Wait]


class Role(enum.Enum):
    """What a cause means for its subject."""

    # It holds the subject now, or says how the subject ended.
    HOLDS = enum.auto()
    # The subject is simply under way, so a chain names it and does not follow it.
    MOVING = enum.auto()
    # The outlook is unknown, but this is most likely normal waiting, so the overview leaves it out.
    LIKELY_NORMAL = enum.auto()
    # It does not hold the subject now, but will once the other causes are gone.
    LATER = enum.auto()
    # The subject's reasons are those of the most decisive member of `wait`, as a run's are those of a task.
    DELEGATES = enum.auto()
    # The subject was not judged: time ran out, or a table could not be read.
    NOT_EXAMINED = enum.auto()


@dataclass(frozen=True, eq=False)
class Cause:
    code: str
    subject: Ref
    summary: Message
    evidence: Sequence[Evidence] = ()
    culprits: Sequence[Ref] = ()
    wait: Wait | None = None
    role: Role = Role.HOLDS
    # These two default to the code's.
    outlook: Outlook | None = None
    advice: Message | Redactable | None = None
    inferred: bool = False
    # It rests on a date that is only assumed for a sensor. Its outlook is then unknown, whatever it waits for.
    guess: bool = False
    since: datetime | Redactable | None = None
    until: datetime | Redactable | None = None
    # The permission that its summary needs, if the subject's own is not enough.
    source: Access | None = None
    # Root causes with the same code and `group` are one line of the overview. None gives each subject its own.
    group: tuple[Hashable, ...] | None = None
    # The subject's log is worth reading.
    has_log: bool = False
    # For a deadlock, the causes that wait for each other.
    cycle: Sequence[Cause] = ()

    @property
    def own_outlook(self) -> Outlook:
        """Without regard to what it waits for."""
        return self.outlook or CODES[self.code].outlook or CLEARS

    @property
    def group_key(self) -> tuple[Hashable, ...]:
        return self.code, *((self.subject,) if self.group is None else self.group)


def moving_if(condition: bool) -> Role:
    return Role.MOVING if condition else Role.HOLDS


class Joined(Sequence[Ref]):
    """Two lists as one, without a copy: thousands of map indexes can share thousands of culprits."""

    def __init__(self, first: Sequence[Ref], second: Sequence[Ref]) -> None:
        self._parts = first, second

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def __iter__(self) -> Iterator[Ref]:
        return chain(*self._parts)

    def __getitem__(self, position: Any) -> Any:
        return list(self)[position]


def setting(name: str) -> Ref:
    return Ref.named("setting", name)


def row_evidence(table: str, row: Any, *columns: str) -> list[Evidence]:
    """For a row that is the subject's, and whose fields are named as its columns."""
    return [Evidence(table, column, getattr(row, column)) for column in columns]


def dag_key(key: str, value: Any) -> Evidence:
    """One key of the serialized DAG."""
    return Evidence("serialized_dag", "data", f"{key}={value}")
