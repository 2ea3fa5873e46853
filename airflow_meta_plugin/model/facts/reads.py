"""Reads that survive a locked or slow table, and remember what could not be read."""

from __future__ import annotations

from contextlib import suppress
from typing import Callable, Iterable, Iterator, TypeVar

from airflow_meta_plugin.core.errors import Unavailable
from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.shared_read import SharedRead

T = TypeVar("T")

# Few enough for every database's limit on parameters, and for other threads to get a turn between statements.
_MOST_KEYS = 5000


class Reads:
    def __init__(self, transaction: SharedRead) -> None:
        self._transaction = transaction
        # By table. It is not waited for a second time.
        self.failures: dict[str, Unavailable] = {}

    def needed(self, table: str, read: Callable[[Reader], T]) -> T:
        """Raises as `Database.read` does."""
        self.require(table)
        try:
            with self._transaction.part() as reader:
                return read(reader)
        except Unavailable as error:
            self.failures[table] = error
            raise

    def require(self, table: str) -> None:
        """Raises the error with which a read of this table has failed, if one has."""
        if table in self.failures:
            raise self.failures[table]

    def optional(self, table: str, read: Callable[[Reader], T]) -> T | None:
        """For a fact that only refines the answer. None if it cannot be read."""
        with suppress(Unavailable):
            return self.needed(table, read)
        return None

    @property
    def gaps(self) -> list[Message]:
        by_cause: dict[str, list[str]] = {}
        for table, error in self.failures.items():
            by_cause.setdefault(error.message.msgid, []).append(table)
        return [
            left_out(
                Message("What {tables} would tell", tables=[*map(Ref.table, tables)]), self.failures[tables[0]].message
            )
            for tables in by_cause.values()
        ]


def in_batches(keys: Iterable[T]) -> Iterator[list[T]]:
    """Nothing for no keys, so that a loop over it then runs no statement."""
    listed = list(keys)
    return (listed[start : start + _MOST_KEYS] for start in range(0, len(listed), _MOST_KEYS))
