"""Writes a command's answer to a file."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from airflow_meta_plugin.core.errors import BadParameter
from airflow_meta_plugin.core.messages import Code, Message


def write_file(typed_path: str, text: str) -> None:
    """A reader, such as a metrics collector, sees the old file or the new one and never half of it."""
    data = text.encode("utf-8", "backslashreplace")
    path = Path(os.path.expanduser(typed_path))
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device must be written to, not replaced.
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        cause = Message("Cannot write {path}: {cause}.", path=Code(typed_path), cause=error.strerror)
        raise BadParameter(cause) from None


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
