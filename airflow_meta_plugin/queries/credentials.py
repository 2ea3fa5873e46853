"""Connection fields without the credentials that people type into them.

Only what is plainly an address or a name is kept. Tokens also hide in a URL's path and query, so those go too.
"""

from __future__ import annotations

import re

from airflow_meta_plugin.queries.declaration import ResultRow

HIDDEN = "***"

_SCHEME = re.compile(r"(?:jdbc:)?[a-z][a-z0-9+._-]*://", re.IGNORECASE)
_ONE_ADDRESS = r"(?:[\w.-]+(?:\\\w+)?|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?"
_ADDRESSES = re.compile(rf"{_ONE_ADDRESS}(?:, ?{_ONE_ADDRESS})*")
_FILE_PATH = re.compile(r"/[\w./-]*")
# For these connection types a path is a file or a socket. For others it can be a webhook's secret.
_KINDS_WITH_PATHS = ("sqlite", "duckdb", "fs", "postgres", "mysql")
_WEB_KIND = re.compile("http|webhook|slack|discord|teams|telegram|generic")
_END_OF_ADDRESS = re.compile(r"[/?#;]")
_PLAIN_NAME = re.compile(r"[\w .,$@\\+-]*")


def scrubbed(connection: ResultRow) -> ResultRow:
    kind, host, schema = (connection["conn_type"] or "").lower(), connection["host"], connection["schema"]
    shown = {
        **connection,
        "host": without_credentials(host),
        "schema": plain_name(schema),
        "login": plain_name(connection["login"]),
    }
    if kind in _KINDS_WITH_PATHS and _FILE_PATH.fullmatch(host or ""):
        shown["host"] = host
    # Airflow stores the path of a URI as the schema.
    if schema and schema.lower() not in ("http", "https") and _WEB_KIND.search(kind):
        shown["schema"] = HIDDEN
    # A / in a URI's password makes Airflow take the user for the host, and the password for the port and the schema.
    if schema and "@" in schema:
        shown.update(host=HIDDEN, port=None, schema=HIDDEN, login=shown["login"] and HIDDEN)
    return shown


def without_credentials(host: str | None) -> str | None:
    host = host and host.strip()
    if not host:
        return host
    match = _SCHEME.match(host)
    scheme = match[0] if match else ""
    credentials, at, rest = host[len(scheme) :].rpartition("@")
    # With one of these before the @, there is no telling a password from a path, a query or a DSN.
    if re.search(r"[/?#;=\s]", credentials):
        return scheme + HIDDEN
    address = _END_OF_ADDRESS.split(rest, maxsplit=1)[0]
    tail = rest[len(address) :]
    if not _ADDRESSES.fullmatch(address):
        return scheme + HIDDEN
    return scheme + (HIDDEN + at if at else "") + address + (tail if tail in ("", "/") else tail[0] + HIDDEN)


def plain_name(name: str | None) -> str | None:
    """A login or schema, unless it looks like `user:password`, a URI or a list of options."""
    if name is None or _PLAIN_NAME.fullmatch(name):
        return name
    return without_credentials(name) if _SCHEME.match(name.strip()) else HIDDEN
