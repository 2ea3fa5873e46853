"""Reads which DAG, run or task a pasted address or name is about."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from airflow_meta_plugin.core.errors import BadParameter
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import DAG_ID, MAP_INDEX, RUN_ID, TASK_ID, Parameter
from airflow_meta_plugin.core.times import parse_instant

# Whatever comes before is Airflow's base path, which may itself hold a `/dags`.
_RUN_PATH = re.compile(
    r"/dags/(?P<dag_id>[^/]+)/(?:runs|dagRuns)/(?P<run_id>[^/]+)"
    r"(?:/(?:tasks|taskInstances)/(?!group/.)(?P<task_id>[^/]+)(?:(?:/mapped)?/(?P<map_index>\d+))?)?"
)
# As Slack, Markdown and HTML write a link.
_IN_A_LINK = re.compile(r'<(https?://[^|>]+)|\]\((https?://\S+)\)|href="([^"]+)"')
_DAG_PATH = re.compile(r".*/dags/(?P<dag_id>[^/]+)")
_PASTED = (
    re.compile(r"<?TaskInstance: (?P<dotted>[\w.-]+) (?P<run_id>.+?)(?: map_index=(?P<map_index>\d{1,9}))? \[\w+\]"),
    re.compile(r"<?DagRun (?P<dag_id>[\w.-]+) @ .*?: (?P<run_id>.+?), state:"),
    re.compile(r"^(?P<dag_id>[\w.-]+) / (?P<run_id>.+?)(?: / (?P<task_id>[\w.-]+)(?: ?\[(?P<map_index>\d{1,9})\])?)?$"),
    # The command that Airflow 2 logs as it starts a task, with or without the quotes of a list.
    re.compile(
        r"\btasks[', ]+run[', ]+(?P<dag_id>\w[\w.-]*)[', ]+(?P<task_id>\w[\w.-]*)[', ]+(?P<run_id>[^\s,']+)"
        r"(?:.*--map-index[', ]+(?P<map_index>\d{1,9}))?"
    ),
)
# As in a log line, plain or JSON, a TaskInstanceKey, or a task's environment.
_NAMED_ID = re.compile(
    r"\b(?:airflow_ctx_)?(?:dag_(?=run))?(dag_id|run_id|task_id|map_index)(?:=|['\"]?: ?)['\"]?([^\s,'\")}]{1,250})",
    re.IGNORECASE,
)
_IN_A_LOGS_PATH = re.compile(r"/(?=(?:run_id|task_id|map_index|attempt)=)")
_MOST_MEANINGS = 5
_DATE = Parameter("execution_date", Message("The run's logical date"), parse_instant)


@dataclass(frozen=True)
class Address:
    dag_id: str
    run_id: str | None = None
    task_id: str | None = None
    map_index: int | None = None
    # Airflow 2's older pages name a run only by this.
    logical_date: datetime | None = None


def is_url(text: str) -> bool:
    """No DAG id holds a slash or a question mark."""
    return "/" in text or "?" in text


def read_url(url: str, now: datetime) -> Address:
    link = _IN_A_LINK.search(url)
    try:
        parts = urlsplit(next(filter(None, link.groups())) if link else url.strip("<>\"'"))
    except ValueError:
        raise _names_no_dag() from None
    # Inside Airflow 3, our own page is in the fragment.
    if parts.fragment.startswith("diagnostics=") and "dag_id=" in parts.fragment:
        return read_url(parts.fragment, now)
    # The lists under Browse filter by `_flt_3_dag_id`.
    query = {re.sub("^_flt_3_", "", name): value for name, value in parse_qsl(parts.query.replace("&amp;", "&"))}
    if "next" in query and "dag_id" not in query:
        return read_url(query["next"], now)
    in_path = _RUN_PATH.search(parts.path) or (None if "dag_id" in query else _DAG_PATH.match(parts.path))
    named = {name: unquote(value) for name, value in (in_path.groupdict() if in_path else {}).items() if value}
    typed = {"run_id": query.get("dag_run_id"), **query, **named}
    dag_id, run_id, task_id, date = (each.read(typed.get(each.name), now) for each in (DAG_ID, RUN_ID, TASK_ID, _DATE))
    if dag_id is None:
        raise _names_no_dag()
    if run_id is None and date is None:
        return Address(dag_id)
    index = typed.get("map_index") or ""
    return Address(dag_id, run_id, task_id, MAP_INDEX.read(index, now) if task_id and index.isdecimal() else None, date)


def _names_no_dag() -> BadParameter:
    return BadParameter(Message("That URL names no DAG. Paste the URL of a DAG, run or task page in Airflow."))


def read_pasted(text: str) -> list[Address]:
    """What a name copied from an alert, a log or one of our answers may mean. Empty if the text is no such name.

    There can be several meanings, as both a DAG id and a task id may hold dots.
    """
    text = text.replace("`", "").strip()
    found = next(filter(None, (pattern.search(text) for pattern in _PASTED)), None)
    ids = found.groupdict() if found else _named_ids(text)
    if not found and ("dag_id" not in ids or "?" in text):
        return []
    index = ids.get("map_index") or ""
    rest: dict[str, Any] = {
        "run_id": ids.get("run_id"),
        "map_index": int(index) if index.isdecimal() and len(index) < 10 else None,
    }
    if "dotted" in ids:
        words = ids["dotted"].split(".")
        splits = range(1, min(len(words), _MOST_MEANINGS + 1))
        return [Address(".".join(words[:at]), task_id=".".join(words[at:]), **rest) for at in splits]
    return [Address(ids["dag_id"], task_id=ids.get("task_id"), **rest) if rest["run_id"] else Address(ids["dag_id"])]


def _named_ids(text: str) -> dict[str, str]:
    """The first value of each."""
    apart = _IN_A_LOGS_PATH.sub(" ", unquote(text) if text.startswith("http") else text)
    return {name.lower(): value for name, value in reversed(_NAMED_ID.findall(apart))}
