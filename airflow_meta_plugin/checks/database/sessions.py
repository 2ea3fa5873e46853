"""Checks on the database server's sessions."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check, percent
from airflow_meta_plugin.checks.results import (
    FAIL,
    NOT_APPLICABLE,
    OK,
    UNKNOWN,
    WARN,
    CheckOutcome,
    Finding,
    FixStep,
    Gauge,
    gravest,
)
from airflow_meta_plugin.core.errors import MissingPrivilege
from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.settings import seconds
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.statistics.sessions import (
    Session,
    TableLock,
    connection_limits,
    grant_to_see_sessions,
    own_table_lock_waits,
    sessions,
    statement_to_end,
    table_locks,
)

LOCK_WAIT = seconds("lock_wait_seconds", 10, "How long a session may wait for a lock.")
TRANSACTION = seconds("long_transaction_seconds", 600, "How long a transaction may stay open.")
CONNECTIONS_WARN = percent("connections_warn_percent", 80, "The share of a connection limit in use that warns.")
CONNECTIONS_FAIL = percent("connections_fail_percent", 95, "The share of a connection limit in use that fails.")
CONNECTIONS_USED = Gauge("db_connections_used_ratio", "The share of a database connection limit in use.", "limit")
_MOST_SESSIONS = 5


@check(
    Message("Locks and long transactions"),
    Message(
        "Fails if one of Airflow's tables is locked against reads, or a session has waited long for a lock, and names "
        "the session that holds the lock. Warns about a table that is locked only against writes, and about "
        "a transaction that stays open. No session's SQL is read. MySQL needs the `PROCESS` privilege and `SELECT` on "
        "`performance_schema`; PostgreSQL needs `pg_read_all_stats` while other users have a transaction open."
    ),
    cost=Cost.QUICK,
    needs=(Resource.CONFIGURATION,),
    settings=(LOCK_WAIT, TRANSACTION),
)
def blocking_locks(context: CheckContext) -> CheckOutcome:
    limits = {"wait": context.duration(LOCK_WAIT), "age": context.duration(TRANSACTION)}
    dialect = context.reader.dialect
    if dialect == "sqlite":
        return CheckOutcome(NOT_APPLICABLE, Message("SQLite has no sessions to look at."))
    found = sessions(context.reader)
    if found is None:
        return _without_mysql_privileges(context, limits["wait"])
    # Use the server's clock and not `--now`: even a restored backup's sessions are current.
    now = max((each.seen_at for each in found), default=context.now)
    by_id = {session.id: session for session in found}
    blockers = _waiters_by_blocker(by_id, now - limits["wait"])
    locks = table_locks(context.reader)
    holders = [lock.session_id for lock in locks]
    lingering = [
        session.id
        for session in by_id.values()
        if session.is_client and session.id not in (*holders, *blockers) and not session.blocked_by
        if session.transaction_began and session.transaction_began <= now - limits["age"]
    ]

    def describe(session_id: int) -> Message:
        session, waiters = by_id.get(session_id), blockers.get(session_id)
        return _blocking(session_id, session, waiters, now) if waiters else _who(session_id, session, now)

    findings = [
        *(_lock_finding(lock, describe(lock.session_id), lock.session_id in blockers) for lock in locks),
        *(Finding(FAIL, None, describe(each)) for each in blockers if each not in holders),
        *(Finding(WARN, None, describe(each)) for each in lingering),
    ]
    if not findings:
        if any(session.is_client and session.state is None for session in by_id.values()):
            return _cannot_see(dialect)
        return CheckOutcome(
            OK,
            Message(
                "No Airflow table is locked. No session has waited {wait} for a lock, or kept a transaction open "
                "for {age}.",
                **limits,
            ),
        )
    waited = Message.counted(
        "{count} session has kept others waiting for a lock for over {wait}.",
        "{count} sessions have kept others waiting for locks for over {wait}.",
        len(blockers),
        **limits,
    )
    left_open = Message.counted(
        "{count} transaction has been open for over {age}.",
        "{count} transactions have been open for over {age}.",
        len(lingering),
        **limits,
    )
    summary = sentences(
        *_who_locked_what(locks)[:_MOST_SESSIONS], waited if blockers else left_open if lingering else None
    )
    steps = [
        FixStep(Message("End session {id}, which rolls its work back:", id=str(each)), statement_to_end(dialect, each))
        for each in list(dict.fromkeys([*blockers, *holders, *lingering]))[:_MOST_SESSIONS]
        if each in by_id
    ]
    advice = Message(
        "Find out whose session it is, since a backup or a migration should be left to finish. Restarting the process "
        "that waits does not help. {setting} makes the server end forgotten sessions by itself.",
        setting=Code("idle_in_transaction_session_timeout" if dialect == "postgresql" else "wait_timeout"),
    )
    return CheckOutcome(gravest(findings), summary, findings, advice, steps)


def _who_locked_what(locks: list[TableLock]) -> list[Message]:
    """Names every table, since MySQL also locks those that a foreign key ties to the one that was asked for."""
    tables = defaultdict(list)
    for lock in locks:
        tables[lock.session_id].append(Ref.table(lock.table))
    return [Message("Session {id} has locked {tables}.", id=str(each), tables=tables[each]) for each in tables]


def _lock_finding(lock: TableLock, holder: Message, keeps_others_waiting: bool) -> Finding:
    effect = (
        Message("No other session can read or write this table ({mode} lock).", mode=Code(lock.mode))
        if lock.blocks_reads
        else Message("No other session can write to this table ({mode} lock).", mode=Code(lock.mode))
    )
    status = FAIL if lock.blocks_reads or keeps_others_waiting else WARN
    return Finding(status, Ref.table(lock.table), sentences(effect, holder))


def _cannot_see(dialect: str) -> CheckOutcome:
    return CheckOutcome(
        UNKNOWN,
        Message("Airflow's database user lacks the privilege to see other sessions' transactions."),
        advice=Message("Have a database administrator grant it, or leave this check out with `--skip blocking_locks`."),
        steps=[
            FixStep(
                Message("As an administrator, with the name of Airflow's user in place of `airflow`:"),
                grant_to_see_sessions(dialect),
            )
        ],
        error=MissingPrivilege.code,
    )


def _without_mysql_privileges(context: CheckContext, wait: timedelta) -> CheckOutcome:
    blind = _cannot_see("mysql")
    waits = [each for each in own_table_lock_waits(context.reader) if each >= wait]
    if not waits:
        seen = Message(
            "No session of Airflow's database user has waited {wait} for a table lock. Row locks and open "
            "transactions could not be checked.",
            wait=wait,
        )
        return replace(blind, summary=sentences(blind.summary, seen))
    waited = Message("A session of Airflow's user has waited {wait} for a table lock.", wait=max(waits))
    advice = Message("Have a database administrator find the session that holds the lock, or grant the privilege.")
    return CheckOutcome(FAIL, sentences(waited, blind.summary), [Finding(FAIL, None, waited)], advice, blind.steps)


def _waiters_by_blocker(by_id: dict[int, Session], cutoff: datetime) -> dict[int, list[Session]]:
    """The long waiters, by the session at the head of their lock chain. Ending any other would free nobody."""
    waiters = defaultdict(list)
    for waiter in by_id.values():
        if not (waiter.is_client and waiter.state_began and waiter.state_began <= cutoff):
            continue
        ahead, frontier = set(), set(waiter.blocked_by)
        while frontier:
            ahead |= frontier
            frontier = {further for each in frontier if each in by_id for further in by_id[each].blocked_by} - ahead
        for each in sorted(ahead):
            if each not in by_id or _has_held_since(by_id[each], cutoff):
                waiters[each].append(waiter)
    return waiters


def _has_held_since(holder: Session, cutoff: datetime) -> bool:
    """Whether the holder has been there since `cutoff`. A long statement that just met a lock has not waited long."""
    began = holder.transaction_began or holder.state_began
    return not holder.blocked_by and (began is None or began <= cutoff)


def _who(session_id: int, session: Session | None, now: datetime) -> Message:
    if session is None or session.state is None:
        return Message("The server does not show Airflow's user the details of session {id}.", id=str(session_id))
    values = {"id": str(session_id), "user": Code(session.user or "?"), "state": Code(session.state)}
    if session.transaction_began is None:
        return Message("Session {id} of {user} is {state}.", **values)
    age = now - session.transaction_began
    return Message("Session {id} of {user} is {state}, with a transaction open for {age}.", age=age, **values)


def _blocking(session_id: int, session: Session | None, waiters: list[Session], now: datetime) -> Message:
    return Message.counted(
        "{who} {count} session has waited {wait} for it.",
        "{who} {count} sessions wait for it, the first for {wait}.",
        len(waiters),
        who=_who(session_id, session, now),
        wait=now - min(waiter.state_began or now for waiter in waiters),
    )


@check(
    Message("Database connections"),
    Message("Warns, then fails, as connections near the limit of the server, of Airflow's user or of its database."),
    cost=Cost.QUICK,
    needs=(Resource.CONFIGURATION,),
    settings=(CONNECTIONS_WARN, CONNECTIONS_FAIL),
    gauges=(CONNECTIONS_USED,),
)
def db_connections(context: CheckContext) -> CheckOutcome:
    warn, fail = context[CONNECTIONS_WARN] / 100, context[CONNECTIONS_FAIL] / 100
    if context.reader.dialect == "sqlite":
        return CheckOutcome(NOT_APPLICABLE, Message("SQLite has no limit on connections."))
    limits = sorted(connection_limits(context.reader), key=lambda limit: -limit.used / limit.allowed)
    findings = [
        Finding(
            FAIL if limit.used >= limit.allowed * fail else WARN if limit.used >= limit.allowed * warn else OK,
            Ref.named("setting", limit.name),
            Message("{used} of {allowed} connections are in use.", used=limit.used, allowed=limit.allowed),
        )
        for limit in limits
    ]
    return CheckOutcome(
        gravest(findings),
        Message(
            "{fullest} This check warns at {warn:.0%} and fails at {fail:.0%}.",
            fullest=findings[0].summary,
            warn=warn,
            fail=fail,
        ),
        findings,
        Message(
            "At the limit, tasks and components cannot connect. Put a pooler such as PgBouncer in front, lower "
            "`sql_alchemy_pool_size` and `sql_alchemy_max_overflow`, or raise {limit} above {allowed}.",
            limit=Code(limits[0].name),
            allowed=limits[0].allowed,
        ),
        measures=[CONNECTIONS_USED.at(limit.name, limit.used / limit.allowed) for limit in limits],
    )
