"""Loads rows with each database's bulk loader, in time order, as Airflow would have written them."""

import operator
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

NULL = r"\N"


class Loader:
    """A row holds the columns of every Airflow version; those that this one lacks are dropped."""

    def __init__(self, stage):
        self.stage = stage
        self._pending = defaultdict(list)
        self._threads, self._loading = ThreadPoolExecutor(2), []

    def add(self, table, written_at, row):
        """All rows of a table have the same keys, and text or numbers that need no escaping."""
        self._pending[table].append((written_at, row))

    def flush(self, before=None):
        """With `before`, only the rows up to then, and the database loads them while the caller makes the next."""
        files = {}
        for table, pending in self._pending.items():
            pending.sort(key=operator.itemgetter(0))
            due = [row for written_at, row in pending if before is None or written_at < before]
            del pending[: len(due)]
            if due and self.stage.has(table):
                files[table] = self._write(table, due)
        self._wait()
        self._loading = [self._threads.submit(self._load, table, *file) for table, file in files.items()]
        if before is None:
            self._wait()

    def _wait(self):
        for each in self._loading:
            each.result()

    def _write(self, table, rows):
        stored = {column.name for column in self.stage.tables[table].c}
        columns = [name for name in rows[0] if name in stored]
        line, values = "\t".join(["%s"] * len(columns)) + "\n", operator.itemgetter(*columns)
        file = tempfile.NamedTemporaryFile("w+")  # noqa: SIM115
        file.writelines(line % values(row) for row in rows)
        file.seek(0)
        return file, columns, isinstance(rows[0].get("id"), int)

    def _load(self, table, file, columns, sets_ids):
        engine = self.stage.engine
        names = ", ".join(map(engine.dialect.identifier_preparer.quote, columns))
        with file, engine.begin() as connection:
            cursor = connection.connection.cursor()
            # Foreign keys are off because a run's rows can straddle two flushes.
            if engine.dialect.name == "postgresql":
                cursor.execute("SET LOCAL session_replication_role = replica")
                cursor.copy_expert(f"COPY {table} ({names}) FROM STDIN", file, size=1 << 24)
                if sets_ids:
                    cursor.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
            else:
                cursor.execute("SET foreign_key_checks = 0")
                cursor.execute(f"LOAD DATA INFILE %s INTO TABLE {table} ({names})", [file.name])
                cursor.execute("SET foreign_key_checks = 1")
