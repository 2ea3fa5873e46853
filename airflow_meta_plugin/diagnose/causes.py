"""What a rule finds, before anything is hidden from the viewer."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Hashable, Sequence, Union

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.codes import CLEARS, CODES, Outlook

# Of many like rows, how many a reason shows.
ROWS_AS_EVIDENCE = 5


@dataclass
class Evidence:
    table: str
    column: str
    value: Any
    # Whose row it is; None for the reason's subject.
    about: Ref | None = None


@dataclass(frozen=True)
class Access:
    """The right to read one thing's rows of one kind."""

    kind: Resource
    id: str | None = None


@dataclass(frozen=True)
class Redactable:
    """A value in a message that tells something about a row which not every viewer may read."""

    needs: Access | Ref
    shown: Any
    otherwise: Any = ""


@dataclass(eq=False)
class Wait:
    """Over when all its members have moved on or, with `any_of`, one has. Shared by all who wait for the same."""

    members: Sequence[Node]
    any_of: bool = False
    # The best that can be said of it, whatever its members do.
    outlook: Outlook = CLEARS


Node = Union[Ref, Wait]


@dataclass(eq=False)
class Cause:
    code: str
    subject: Ref
    summary: Message
    evidence: Sequence[Evidence] = ()
    culprits: Sequence[Ref] = ()
    wait: Wait | None = None
    # These two default to the code's.
    outlook: Outlook | None = None
    advice: Message | Redactable | None = None
    command: Code | Redactable | None = None
    inferred: bool = False
    since: datetime | Redactable | None = None
    until: datetime | Redactable | None = None
    # Where its numbers and times come from, if that is guarded apart from the subject.
    source: Access | None = None
    # Causes with the same value are one line of the overview; by default, those of one code and subject.
    group: Hashable = None
    # The subject is simply under way, so a chain names it and does not follow it.
    moving: bool = False
    # Its outlook is unknown, but most likely it is normal waiting, so the overview leaves it out.
    quiet: bool = False
    # Not what holds the subject now, but what will next.
    later: bool = False
    # Stands for the reasons of the most decisive member of `wait`, as a run stands for its tasks.
    stands_in: bool = False
    # The subject's log is worth reading.
    has_log: bool = False

    @property
    def own_outlook(self) -> Outlook:
        return self.outlook or CODES[self.code].outlook or CLEARS


def setting(name: str) -> Ref:
    return Ref.named("setting", name)


def row_evidence(table: str, row: Any, *columns: str) -> list[Evidence]:
    """For a row that is the subject's, and whose fields are named as its columns."""
    return [Evidence(table, column, getattr(row, column)) for column in columns]


def dag_key(key: str, value: Any) -> Evidence:
    """One key of the serialized DAG."""
    return Evidence("serialized_dag", "data", f"{key}={value}")
