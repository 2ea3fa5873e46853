"""One transaction for the parts of a page, and a new one only after a part has failed."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from typing import Iterator

from airflow_meta_plugin.db.database import Database, Reader


class SharedRead:
    """Use it with `contextlib.closing`."""

    def __init__(self, db: Database, statement_seconds: float | None = None, lock_seconds: float | None = None) -> None:
        self.db = db
        # A change takes effect with the next transaction.
        self.statement_seconds = statement_seconds
        self.lock_seconds = lock_seconds
        self._transaction = ExitStack()
        self._reader: Reader | None = None
        self._open_parts = 0

    @contextmanager
    def part(self) -> Iterator[Reader]:
        """Raises as `Database.read` does."""
        reader, self._reader = self._reader, None
        # An error ends the transaction on its way out of this block; otherwise it is kept open.
        with self._transaction as transaction:
            reader = reader or transaction.enter_context(self.db.read(self.statement_seconds, self.lock_seconds))
            self._open_parts += 1
            try:
                yield reader
            finally:
                self._open_parts -= 1
            self._reader, self._transaction = reader, transaction.pop_all()

    def pause(self) -> None:
        """Ends the transaction, unless a part is using it. The next part opens another."""
        if not self._open_parts:
            self.close()

    def close(self) -> None:
        self._reader = None
        self._transaction.close()
