"""Why a DAG, run or task is in its state."""

from __future__ import annotations

import argparse
from typing import Any, Iterator, Mapping

from airflow_meta_plugin.core.errors import BadParameter, NotFound
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.names import folded
from airflow_meta_plugin.core.parameters import (
    MAP_INDEX,
    NESTED_IDS,
    RUN_ID,
    TASK_ID,
    Parameter,
    check_needs,
    read_parameters,
    unpadded,
)
from airflow_meta_plugin.core.refs import UNMAPPED
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.lookup import Matches, matching_dags
from airflow_meta_plugin.diagnose.urls import Address, is_url, read_url
from airflow_meta_plugin.diagnose.why import Why, why
from airflow_meta_plugin.pages.explain.reasons import reason_blocks
from airflow_meta_plugin.pages.page import Command, Page, View
from airflow_meta_plugin.pages.render.terminal import Block, Facts, Grid, Heading, Paragraph

_DAG = Parameter("dag_id", Message("The DAG's id, or the address of a page in Airflow"))
_SEARCH = Parameter("q", Message("Part of a DAG's id, or the address of a page in Airflow"))
# Airflow 3's tabs leave this in the address of a task that is not mapped.
_UNFILLED_INDEX = "{map_index}"


def _why(request: RequestContext, typed: Mapping[str, str]) -> View:
    given = {name: text for name, text in typed.items() if (name, folded(text)) != ("map_index", _UNFILLED_INDEX)}
    values = read_parameters((_DAG, RUN_ID, TASK_ID, MAP_INDEX, _SEARCH), given, request.now)
    try:
        address = _address(request, values)
        if isinstance(address, Matches):
            return _search_view(address)
        answer = why(request, address)
    except (BadParameter, NotFound) as error:
        error.partial = _search_view(Matches([], truncated=False))
        raise
    title = Message("Why is {name} in this state?", name=Code(answer.subject.path[-1]))
    return View(answer, title, "why.html", _why_blocks)


def _address(request: RequestContext, values: dict[str, Any]) -> Address | Matches:
    # Airflow sends -1 for a mapped task as a whole, too.
    index = None if values["map_index"] == UNMAPPED else values["map_index"]
    text = values["dag_id"] or values["q"]
    if text and is_url(text):
        if values["run_id"] or values["task_id"] or index is not None:
            raise BadParameter(Message("Give either an address or ids, not both."))
        return read_url(text, request.now)
    check_needs({**values, "map_index": index}, NESTED_IDS)
    if values["dag_id"]:
        return Address(values["dag_id"], values["run_id"], values["task_id"], index)
    if text is None:
        return Matches([], truncated=False)
    matches = matching_dags(request, text)
    named = [ref for ref in matches.dags if folded(ref.dag_id or "") == folded(text)]
    # With no match, asking for it by id gives the nearest ids and the files that fail to import.
    return Address(text) if named or not matches.dags else matches


def _search_view(matches: Matches) -> View:
    return View(matches, Message("Why is it not running?"), "why_search.html", lambda result: ())


def _why_blocks(result: Why) -> Iterator[Block]:
    yield Facts(
        [
            (Message("Subject"), result.subject),
            (Message("State"), result.state or "none"),
            (Message("Outlook"), result.outlook.value),
        ]
    )
    if result.stuck_run:
        yield Paragraph(
            Message("The DAG itself needs no action, but its run {run} does.", run=result.stuck_run.subject)
        )
    for number, reason in enumerate(result.chain, 1):
        if number == len(result.chain) > 1:
            yield Heading(Message("{number}. {code}, the root cause", number=number, code=Code(reason.code)))
        else:
            yield Heading(Message("{number}. {code}", number=number, code=Code(reason.code)))
        yield from reason_blocks(reason, with_evidence=True)
    for reason in result.reasons[1:]:
        code = Code(reason.code)
        yield Heading(Message("After that: {code}", code=code) if reason.later else Message("Also: {code}", code=code))
        yield from reason_blocks(reason, with_evidence=True)
    if result.parts:
        yield Heading(
            Message("Its active runs") if result.subject.kind == "dag" else Message("Its unfinished and failed tasks")
        )
        rows = [[part.subject.path[-1], part.state or "none", part.code, part.outlook.value] for part in result.parts]
        yield Grid([Message("Name"), Message("State"), Message("Reason"), Message("Outlook")], rows)
    if result.more_parts:
        yield Paragraph(Message("{count} more", count=result.more_parts))
    if result.gaps:
        yield Heading(Message("What this cannot show"))
        yield from map(Paragraph, result.gaps)


def _needs_a_dag(arguments: argparse.Namespace) -> list[tuple[str, str]]:
    if not unpadded(arguments.dag_id or ""):
        raise BadParameter(
            Message("Give a DAG's id, or the address of a page in Airflow: `airflow-meta why DAG [RUN [TASK]]`.")
        )
    return []


WHY = Page("why", _why, Message("Why?"))

WHY_COMMAND = Command(
    "why",
    Message("Explain why a DAG, run or task is in its state, down to the root cause"),
    WHY,
    (_DAG, RUN_ID, TASK_ID),
    (MAP_INDEX,),
    more_parameters=_needs_a_dag,
)
