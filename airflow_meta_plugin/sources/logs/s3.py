"""Logs on S3, through the Amazon provider and the connection that Airflow uploads them with."""

from __future__ import annotations

import importlib
import threading
import time
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any

from airflow_meta_plugin.sources.logs.tails import LogRefused, Tail

# A client takes longer to make than to use. A changed connection takes effect after this long, or after an error.
_CLIENT_SECONDS = 300
_making_a_client = threading.Lock()


def import_provider() -> None:
    """Takes seconds in a new process, which must not be counted as waiting for S3."""
    with suppress(ImportError):
        importlib.import_module("airflow.providers.amazon.aws.hooks.s3")


def read_tail(folder: str, connection_id: str, path: str, most_bytes: int, seconds: float) -> Tail | None:
    bucket, _, prefix = folder[len("s3://") :].partition("/")
    key = f"{prefix.rstrip('/')}/{path}".lstrip("/")
    with _making_a_client:
        client = _client(folder, connection_id, seconds, time.monotonic() // _CLIENT_SECONDS)
    try:
        answer = client.get_object(Bucket=bucket, Key=key, Range=f"bytes=-{most_bytes}")
    except Exception as error:
        code = (getattr(error, "response", None) or {}).get("Error", {}).get("Code")
        # An empty object has no range.
        if code in ("NoSuchKey", "InvalidRange"):
            return None
        # Who may not list the bucket gets AccessDenied for an absent key. The other is an archived object.
        if code in ("AccessDenied", "InvalidObjectState"):
            raise LogRefused(code) from error
        _client.cache_clear()
        raise
    with closing(answer["Body"]) as body:
        if answer["ContentLength"] > most_bytes:
            raise LogRefused("the store ignores ranges")
        cut = not answer.get("ContentRange", "bytes 0-").startswith("bytes 0-")
        return Tail(body.read(), cut, answer["LastModified"].timestamp())


@lru_cache(maxsize=1)
def _client(folder: str, connection_id: str, seconds: float, period: float) -> Any:
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook
    from botocore.config import Config

    limits = Config(connect_timeout=seconds, read_timeout=seconds, retries={"max_attempts": 0})
    # A config that is passed in replaces the connection's own, which may say how to address the store.
    own = getattr(getattr(S3Hook(aws_conn_id=connection_id), "conn_config", None), "botocore_config", None)
    return S3Hook(aws_conn_id=connection_id, config=own.merge(limits) if own else limits).get_conn()
