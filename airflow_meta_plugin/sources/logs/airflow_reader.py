"""Any other store, through Airflow's own reader. That loads the whole log, so few may run at once."""

from __future__ import annotations

import re
import threading
import time
from collections import deque
from types import SimpleNamespace
from typing import Any, Iterator

from airflow.configuration import conf
from sqlalchemy.orm import class_mapper
from sqlalchemy.orm.attributes import set_committed_value

from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.sources.logs.tails import FailedTry, LogRefused, Tail

_MOST_PAGES = 200
_FIRST_RECORD = re.compile(r"^\[?\d{4}-\d\d-\d\d", re.MULTILINE)
_readers = threading.BoundedSemaphore(2)


def read_tail(template: str, wanted: FailedTry, most_bytes: int, seconds: float) -> Tail:
    if not _readers.acquire(timeout=seconds):
        raise LogRefused("too many whole logs are being read")
    try:
        parts: deque[bytes] = deque()
        kept = total = 0
        for text in _texts(_task_instance(template, wanted), wanted.try_number, time.monotonic() + seconds):
            parts.append(text[-most_bytes - 1 :].encode(errors="replace") + b"\n")
            kept, total = kept + len(parts[-1]), total + len(parts[-1])
            while kept - len(parts[0]) >= most_bytes:
                kept -= len(parts.popleft())
    finally:
        _readers.release()
    if not parts:
        raise LogRefused("Airflow's reader gave no log, as it does both for an absent log and for a broken store")
    return Tail(b"".join(parts)[-most_bytes:], total > most_bytes)


def _texts(ti: Any, try_number: int, deadline: float) -> Iterator[str]:
    """Leaves out the reader's own remarks about where it looked."""
    from airflow.utils.log.log_reader import TaskLogReader

    reader = TaskLogReader()
    metadata: dict[str, Any] = {}
    for _ in range(_MOST_PAGES):
        chunk, metadata = reader.read_log_chunks(ti, try_number, metadata)
        empty = True
        for text in _json_lines(chunk) if BEHAVIOUR.react_ui else _plain_texts(chunk):
            empty = False
            yield text
        if empty or metadata.get("end_of_log", True):
            return
        if time.monotonic() > deadline:
            break
    raise LogRefused("the end of the log was not reached")


def _json_lines(chunk: Any) -> Iterator[str]:
    return (message.model_dump_json() for message in chunk if message.timestamp)


def _plain_texts(chunk: Any) -> Iterator[str]:
    for _host, text in chunk[0]:
        if first := _FIRST_RECORD.search(text):
            yield text[first.start() :].rstrip("\n")


def _task_instance(template: str, wanted: FailedTry) -> Any:
    """Made up, since loading one unpickles. It has no host, so the reader asks no worker, and no stored template."""
    from airflow.models.dagrun import DagRun
    from airflow.models.taskinstance import TaskInstance

    task, date = wanted.task, wanted.logical_date
    ids = {"dag_id": task.dag_id, "run_id": task.run_id}
    interval = {"data_interval_start": wanted.data_interval_start, "data_interval_end": wanted.data_interval_end}
    run = _unsaved(DagRun, **ids, **interval, execution_date=date, logical_date=date, run_after=date)
    log_id = conf.get(
        "elasticsearch", "log_id_template", fallback="{dag_id}-{task_id}-{run_id}-{map_index}-{try_number}"
    )
    run.get_log_template = lambda **_: SimpleNamespace(filename=template, elasticsearch_id=log_id)
    times = {"start_date": wanted.start, "end_date": wanted.end}
    number = {"try_number": wanted.try_number, "_try_number": wanted.try_number}
    ti = _unsaved(TaskInstance, **ids, **times, **number, task_id=task.task_id, map_index=task.map_index, dag_run=run)
    ti.state, ti.hostname, ti.get_dagrun = "failed", "", lambda session=None: run
    return ti


def _unsaved(model: Any, **values: object) -> Any:
    """Sets those of the values that this version has."""
    mapper = class_mapper(model)
    instance = mapper.class_manager.new_instance()
    for name in values.keys() & {*mapper.column_attrs.keys(), *mapper.relationships.keys()}:
        set_committed_value(instance, name, values[name])
    return instance
