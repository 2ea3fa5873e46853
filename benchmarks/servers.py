"""Database servers sized for the data, and their own accounts of the work that a request caused."""

import contextlib
from dataclasses import dataclass

import sqlalchemy as sa

from tests.support import servers


@dataclass
class Cost:
    # Not counting the ends of transactions, or the pool's test of a connection.
    statements: int = 0
    # Buffers on PostgreSQL, rows on MySQL.
    read: int = 0
    sql_ms: float = 0


class Metered:
    @contextlib.contextmanager
    def metering(self, database):
        """The cost of every statement that runs in `database` during the block."""
        cost = Cost()
        with self._meter.connect() as connection:
            for statement in self.reset_meter:
                connection.exec_driver_sql(statement)
            yield cost
            statements, read, sql_ms = connection.execute(sa.text(self.read_meter), {"name": database}).one()
        cost.statements, cost.read, cost.sql_ms = int(statements or 0), int(read or 0), float(sql_ms or 0)

    @property
    def _meter(self):
        url = self.url(self.admin_database)
        return sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.pool.NullPool)


class Postgres(Metered, servers.Postgres):
    unit = "buffers"
    settings = (
        *servers.Postgres.settings,
        "--shared_buffers=1GB",
        # Rows stay in the order of their times. A vacuum midway would scatter the live ones, in some runs only.
        "--autovacuum=off",
        "--max_wal_size=4GB",
        "--wal_level=minimal",
        "--max_wal_senders=0",
        "--timezone=UTC",
        "--shared_preload_libraries=pg_stat_statements",
        "--pg_stat_statements.track_planning=on",
    )
    reset_meter = ("CREATE EXTENSION IF NOT EXISTS pg_stat_statements", "SELECT pg_stat_statements_reset()")
    read_meter = """
        SELECT sum(calls) FILTER (WHERE query NOT IN ('BEGIN', 'COMMIT', 'ROLLBACK', 'SELECT $1')),
            sum(shared_blks_hit + shared_blks_read), sum(total_plan_time + total_exec_time)
        FROM pg_stat_statements JOIN pg_database ON oid = dbid WHERE datname = :name"""


class Mysql(Metered, servers.Mysql):
    unit = "rows"
    settings = (
        *servers.Mysql.settings,
        "--innodb-buffer-pool-size=4G",
        "--innodb-redo-log-capacity=2G",
        "--max-allowed-packet=1G",
        "--secure-file-priv=",
    )
    reset_meter = (
        "TRUNCATE performance_schema.events_statements_summary_by_digest",
        "TRUNCATE performance_schema.table_io_waits_summary_by_table",
    )
    # A statement's own count of rows examined leaves out most of what its subqueries read.
    read_meter = """
        SELECT sum(IF(digest_text IN ('COMMIT', 'ROLLBACK', 'SELECT ?'), 0, count_star)),
            (SELECT sum(count_fetch) FROM performance_schema.table_io_waits_summary_by_table
                WHERE object_schema = :name),
            sum(sum_timer_wait) / 1e9
        FROM performance_schema.events_statements_summary_by_digest WHERE schema_name = :name"""


SERVERS = {server.kind: server for server in (Postgres, Mysql)}
