"""Every way a request can fail, with its HTTP status and exit status."""

from __future__ import annotations

from airflow_meta_plugin.core.messages import Message


class DiagnosticsError(Exception):
    code: str
    http_status: int
    exit_status: int

    def __init__(self, message: Message) -> None:
        super().__init__(message.msgid)
        self.message = message
        # A result that the page can still show under the error, such as a query's form and SQL.
        self.partial: object = None


class BadParameter(DiagnosticsError):
    code, http_status, exit_status = "bad_parameter", 400, 2


class BadSetting(DiagnosticsError):
    code, http_status, exit_status = "bad_setting", 503, 2


class NotLoggedIn(DiagnosticsError):
    code, http_status, exit_status = "not_logged_in", 401, 2


class NotPermitted(DiagnosticsError):
    code, http_status, exit_status = "not_permitted", 403, 2


class NotFound(DiagnosticsError):
    """Also raised for what exists but the viewer may not read, so that its existence is not revealed."""

    code, http_status, exit_status = "not_found", 404, 2


class NoSuchRun(NotFound):
    """`missing` is its message without suggestions."""

    def __init__(self, message: Message, missing: Message, dag_id: str, typed: str) -> None:
        super().__init__(message)
        self.missing, self.dag_id, self.typed = missing, dag_id, typed


class Unavailable(DiagnosticsError):
    """The database gave no answer. Catch this to show the rest of a page."""

    code, http_status, exit_status = "database_error", 503, 3


class ConnectionLost(Unavailable):
    code = "connection_lost"


class Unreadable(Unavailable):
    """The database answers, but not to this read. Other tables may still be readable."""


class TooSlow(Unreadable):
    code = "too_slow"


class TableLocked(TooSlow):
    """The statement gave up waiting for another session's lock."""


class TooBusy(Unavailable):
    code = "too_busy"


class SchemaMismatch(Unreadable):
    code = "schema_mismatch"


class MissingPrivilege(Unreadable):
    code = "missing_privilege"


class Fault(DiagnosticsError):
    """A bug of ours, reported without its traceback."""

    code, http_status, exit_status = "internal_error", 500, 1
