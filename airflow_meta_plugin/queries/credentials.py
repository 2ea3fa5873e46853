"""Connection fields without the credentials that people type into them.

Only what is plainly an address or a name is kept. Tokens also hide in a URL's path and query, so those go too.
"""

from __future__ import annotations

import re

HIDDEN = "***"

_SCHEME = re.compile(r"(?:jdbc:)?[a-z][a-z0-9+._-]*://", re.IGNORECASE)
_ONE_ADDRESS = r"(?:[\w.-]+(?:\\\w+)?|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?"
_ADDRESSES = re.compile(rf"{_ONE_ADDRESS}(?:, ?{_ONE_ADDRESS})*")
_FILE_PATH = re.compile(r"/[\w./-]*")
_END_OF_ADDRESS = re.compile(r"[/?#;]")
_PLAIN_NAME = re.compile(r"[\w .,$@\\+-]*")


def without_credentials(host: str | None) -> str | None:
    host = host and host.strip()
    if not host or _FILE_PATH.fullmatch(host):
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
