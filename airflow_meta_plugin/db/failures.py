"""Database errors as fixed messages: a driver's own text can hold SQL, values and addresses."""

from __future__ import annotations

from datetime import timedelta

from sqlalchemy import exc

from airflow_meta_plugin.core import errors
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref

# PostgreSQL's SQLSTATE, MySQL's error number, or the start of SQLite's message.
_TOO_SLOW = {"57014", 3024, "interrupted"}
_LOCKED = {"55P03", 1205, "database is locked", "database table is locked"}
_NO_SUCH_OBJECT = {"42P01", "42703", 1146, 1054, "no such table", "no such column"}
_NO_PRIVILEGE = {"42501", 1044, 1142, 1143, 1227}
_UNSTORABLE_TEXT = {"22021", "22P05", 1267, 1270, 1271, 1366, 3854, 3988}
_DISCONNECTED = {"57P01", "57P02", "57P03", 1053, 1927, 2006, 2013, 4031}


def connection_lost() -> errors.ConnectionLost:
    return errors.ConnectionLost(
        Message(
            "Airflow's metadata database cannot be reached, or dropped the connection. "
            "Try again; `airflow db check` tests the connection."
        )
    )


def schema_mismatch(missing: str | None = None) -> errors.SchemaMismatch:
    return errors.SchemaMismatch(
        Message(
            "The database lacks {what}, which this Airflow expects. The database may not have been migrated to this "
            "Airflow version.",
            what=Code(missing) if missing else Message("a table or column"),
        )
    )


def too_busy() -> errors.TooBusy:
    return errors.TooBusy(Message("Too many requests are using the database. Try again in a moment."))


def past_deadline(allowed: timedelta, in_database: timedelta, elapsed: timedelta) -> errors.TooSlow:
    """Blames the database only if most of the time went there."""
    if 2 * in_database >= elapsed:
        message = Message(
            "The database is slow: this request used up its {allowed} (`[meta_plugin] request_timeout_seconds`).",
            allowed=allowed,
        )
    else:
        message = Message(
            "This request ran out of time (`[meta_plugin] request_timeout_seconds` is {allowed}). The database took "
            "only {in_database}: there is too much to examine, or the web process is busy.",
            allowed=allowed,
            in_database=in_database,
        )
    return errors.TooSlow(message)


def explain_failure(error: Exception, timeout: timedelta) -> errors.DiagnosticsError:
    code = _driver_code(getattr(error, "orig", None))
    if getattr(error, "connection_invalidated", False) or code in _DISCONNECTED:
        return connection_lost()
    if code in _LOCKED:
        return errors.TableLocked(
            Message(
                "The database did not answer, because another session holds a lock. See the check {check}.",
                check=Ref.named("check", "blocking_locks"),
            )
        )
    if code in _TOO_SLOW:
        return errors.TooSlow(
            Message(
                "The database did not answer within {timeout}: it is busy, a table is locked, or there is too much "
                "to read. Narrow the filters, or raise `[meta_plugin] statement_timeout_seconds`.",
                timeout=timeout,
            )
        )
    if code in _NO_SUCH_OBJECT or isinstance(error, exc.NoSuchTableError):
        return schema_mismatch()
    if code in _NO_PRIVILEGE:
        return errors.MissingPrivilege(
            Message("Airflow's database user lacks a privilege that is needed to read this.")
        )
    if code in _UNSTORABLE_TEXT or isinstance(error, UnicodeEncodeError):
        return errors.BadParameter(
            Message("A parameter contains a character, such as an emoji, that this database cannot store in an id.")
        )
    shown = code if isinstance(code, int) or (code and len(code) == 5) else type(error).__name__
    return errors.Unavailable(Message("The database refused a statement (error {code}).", code=str(shown)))


def _driver_code(driver_error: BaseException | None) -> str | int | None:
    if driver_error is None or not driver_error.args:
        return None
    first = driver_error.args[0]
    if isinstance(first, int):
        return first
    sqlstate = getattr(driver_error, "pgcode", None) or getattr(driver_error, "sqlstate", None)
    return sqlstate or str(first).partition(":")[0]
