"""Loads rows with each database's bulk loader, in time order, as Airflow would have written them."""

import operator
import tempfile
from collections import defaultdict

NULL = r"\N"


class Loader:
    """A row holds the columns of every Airflow version; those that this one lacks are dropped."""

    def __init__(self, stage):
        self.stage = stage
        self._pending = defaultdict(list)

    def add(self, table, written_at, row):
        """All rows of a table have the same keys, and text or numbers that need no escaping."""
        self._pending[table].append((written_at, row))

    def flush(self, before=float("inf")):
        for table, pending in self._pending.items():
            pending.sort(key=operator.itemgetter(0))
            due = [row for written_at, row in pending if written_at < before]
            del pending[: len(due)]
            if due and self.stage.has(table):
                self._load(table, due)

    def _load(self, table, rows):
        stored = {column.name for column in self.stage.tables[table].c}
        columns = [name for name in rows[0] if name in stored]
        line, values = "\t".join(["%s"] * len(columns)) + "\n", operator.itemgetter(*columns)
        engine = self.stage.engine
        names = ", ".join(map(engine.dialect.identifier_preparer.quote, columns))
        with tempfile.NamedTemporaryFile("w+") as file, engine.begin() as connection:
            file.writelines(line % values(row) for row in rows)
            file.seek(0)
            cursor = connection.connection.cursor()
            # Foreign keys are off because a run's rows can straddle two flushes.
            if engine.dialect.name == "postgresql":
                cursor.execute("SET LOCAL session_replication_role = replica")
                cursor.copy_expert(f"COPY {table} ({names}) FROM STDIN", file)
                if isinstance(rows[0].get("id"), int):
                    cursor.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
            else:
                cursor.execute("SET foreign_key_checks = 0")
                cursor.execute(f"LOAD DATA INFILE %s INTO TABLE {table} ({names})", [file.name])
                cursor.execute("SET foreign_key_checks = 1")
