"""Reads that survive a locked or slow table, and remember what could not be read."""

from __future__ import annotations

from contextlib import suppress
from typing import Callable, Iterable, Iterator, TypeVar, Union

from airflow_meta_plugin.core.errors import Unavailable
from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.shared_read import SharedRead

T = TypeVar("T")
# A table; or the title of a read whose failure says nothing about other reads of its tables.
Part = Union[str, Message]

# Few enough for every database's limit on parameters, and for other threads to get a turn between statements.
_MOST_KEYS = 5000


class Reads:
    def __init__(self, transaction: SharedRead) -> None:
        self._transaction = transaction
        # What has failed is not waited for a second time.
        self.failures: dict[Part, Unavailable] = {}

    def needed(self, part: Part, read: Callable[[Reader], T]) -> T:
        """Raises as `Database.read` does."""
        self.require(part)
        try:
            with self._transaction.part() as reader:
                return read(reader)
        except Unavailable as error:
            self.failures[part] = error
            raise

    def require(self, part: Part) -> None:
        """Raises the error with which a read of this part has failed, if one has."""
        if part in self.failures:
            raise self.failures[part]

    def optional(self, part: Part, read: Callable[[Reader], T]) -> T | None:
        """For a fact that only refines the answer. None if it cannot be read."""
        with suppress(Unavailable):
            return self.needed(part, read)
        return None

    @property
    def gaps(self) -> list[Message]:
        tables_by_cause: dict[Message, list[Ref]] = {}
        titled = []
        for part, error in self.failures.items():
            if isinstance(part, Message):
                titled.append(left_out(part, error.message))
            else:
                alike = next((each for each in tables_by_cause if each.msgid == error.message.msgid), error.message)
                tables_by_cause.setdefault(alike, []).append(Ref.table(part))
        by_table = (
            left_out(Message("Information from {tables}", tables=each), why) for why, each in tables_by_cause.items()
        )
        return [*by_table, *titled]


def in_batches(keys: Iterable[T], size: int = _MOST_KEYS) -> Iterator[list[T]]:
    """Nothing for no keys, so that a loop over it then runs no statement."""
    listed = list(keys)
    return (listed[start : start + size] for start in range(0, len(listed), size))
