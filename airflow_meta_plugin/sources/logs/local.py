"""Logs in this machine's log folder."""

from __future__ import annotations

import os
import stat
from typing import Tuple

from airflow_meta_plugin.sources.logs.tails import LogRefused, Tail

# Where there is O_PATH, a folder need not be listable.
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY
# Without O_NONBLOCK, opening a named pipe would wait for ever.
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

# Changes when a file is written or replaced.
FileVersion = Tuple[int, int, int]


def read_tail(folder: str, path: str, most_bytes: int) -> tuple[Tail, FileVersion] | None:
    """Follows no link below the folder: a task can make one, to any file or to another DAG's log."""
    *folders, name = path.split("/")
    opened: list[int] = []
    try:
        opened.append(os.open(folder, _FOLDER))
        for each in folders:
            opened.append(os.open(each, _FOLDER | os.O_NOFOLLOW, dir_fd=opened[-1]))
        opened.append(os.open(name, _FILE, dir_fd=opened[-1]))
        status = os.fstat(opened[-1])
        if not stat.S_ISREG(status.st_mode):
            raise LogRefused("not a file")
        start = max(0, status.st_size - most_bytes)
        return Tail(os.pread(opened[-1], status.st_size - start, start), start > 0, status.st_mtime), _version(status)
    except FileNotFoundError:
        return None
    except (OSError, UnicodeError) as error:
        raise LogRefused(type(error).__name__) from error
    finally:
        for descriptor in opened:
            os.close(descriptor)


def version_of(file: str) -> FileVersion | None:
    try:
        return _version(os.lstat(file))
    except OSError:
        return None


def _version(status: os.stat_result) -> FileVersion:
    return status.st_ino, status.st_size, status.st_mtime_ns
