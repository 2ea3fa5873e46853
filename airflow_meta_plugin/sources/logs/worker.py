"""The log server that a Celery worker, or a scheduler with a local executor, runs."""

from __future__ import annotations

import re
import socket
import time
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse
from ipaddress import IPv6Address
from urllib.parse import quote

from airflow.configuration import conf

from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.sources.cache import BoundedCache
from airflow_meta_plugin.sources.logs.tails import LogRefused, Tail

_NAME_OR_IPV4 = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")
_RANGE = re.compile(r"bytes (\d{1,18})-(\d{1,18})/(\d{1,18})")
_AUDIENCE = "task-instance-logs"
# Otherwise many vanished workers would take every thread of every request, and the others would never be asked.
_LEAVE_ALONE_SECONDS = 30
_silent_until: BoundedCache[float] = BoundedCache(2**20)


def read_tail(host: str, port: int, path: str, most_bytes: int, seconds: float) -> Tail | None:
    # A task can write its own host name, and must not choose the port or the path with it.
    if not _is_host(host):
        raise LogRefused("not a host name")
    if time.monotonic() < (_silent_until.get((host, port)) or 0):
        raise TimeoutError
    try:
        return _get(host, port, path, most_bytes, seconds)
    except socket.timeout:
        _silent_until.put((host, port), time.monotonic() + _LEAVE_ALONE_SECONDS, size=500)
        raise


def _get(host: str, port: int, path: str, most_bytes: int, seconds: float) -> Tail | None:
    """Uses http.client, since it follows no redirect and takes no proxy or credentials from the environment."""
    url, headers = f"/log/{quote(path)}", {"Authorization": _token(path)}
    deadline = time.monotonic() + seconds
    # Some versions refuse a range that is longer than the file.
    for wanted_range in ({"Range": f"bytes=-{most_bytes}"}, {}):
        with closing(HTTPConnection(host, port, timeout=seconds)) as connection:
            connection.request("GET", url, headers={**headers, **wanted_range})
            with connection.getresponse() as response:
                if response.status == HTTPStatus.NOT_FOUND:
                    return None
                if response.status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
                    cut = _start_of(response) > 0
                    return Tail(_body(response, most_bytes, deadline), cut, _last_modified(response))
                if response.status != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    break
    raise HTTPException(f"status {response.status}")


def _is_host(text: str) -> bool:
    with suppress(ValueError):
        return "%" not in text and bool(IPv6Address(text))
    return bool(_NAME_OR_IPV4.fullmatch(text))


def _token(path: str) -> str:
    """Opens this one file, for a few seconds."""
    seconds = conf.getint("webserver", "log_request_clock_grace", fallback=30)
    if not BEHAVIOUR.react_ui:
        from airflow.utils.jwt_signer import JWTSigner

        signer = JWTSigner(conf.get("webserver", "secret_key"), seconds, _AUDIENCE)
        return signer.generate_signed_token({"filename": path})
    from airflow.api_fastapi.auth.tokens import JWTGenerator

    key = conf.get("api", "secret_key")
    generator = JWTGenerator(
        secret_key=key, algorithm="HS512", private_key=None, issuer=None, valid_for=seconds, audience=_AUDIENCE
    )
    return generator.generate({"filename": path})


def _start_of(response: HTTPResponse) -> int:
    if response.status == HTTPStatus.OK:
        return 0
    given = _RANGE.fullmatch(response.getheader("Content-Range", ""))
    if not given or int(given[2]) + 1 != int(given[3]):
        raise LogRefused("the server sent another part than the end")
    return int(given[1])


def _body(response: HTTPResponse, most_bytes: int, deadline: float) -> bytes:
    body = bytearray()
    while part := response.read1(most_bytes + 1 - len(body)):
        body += part
        if len(body) > most_bytes:
            raise LogRefused("the server ignores ranges")
        if time.monotonic() > deadline:
            raise TimeoutError
    if response.length:
        raise HTTPException("the answer broke off")
    return bytes(body)


def _last_modified(response: HTTPResponse) -> float | None:
    try:
        return parsedate_to_datetime(response.getheader("Last-Modified", "")).timestamp()
    except (TypeError, ValueError):
        return None
