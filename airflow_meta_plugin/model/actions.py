"""What people asked Airflow to do to a run or its tasks, from the event log."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Mapping

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref, RunRef, TaskRef
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.requests import RequestFacts, request_facts, request_says
from airflow_meta_plugin.db.recency import after_given_id
from airflow_meta_plugin.db.records import logged_for_run
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.sql.hints import by_one_index
from airflow_meta_plugin.db.sql.reuse import built_once, given, of_given_run
from airflow_meta_plugin.db.tables import Table

MAX_ACTIONS = 200


@dataclass(frozen=True)
class _Request:
    verb: str
    whole_run: bool = False
    state: str | None = None
    # The UI logs the preview of these as well, without `confirmed`.
    previewed: bool = False
    has_dry_run: bool = False
    only_failed_by_default: bool = False
    downstream: bool = False


_UI_REQUESTS = {
    "clear": _Request("clear", previewed=True),
    "success": _Request("mark", state="success"),
    "failed": _Request("mark", state="failed"),
    "dagrun_clear": _Request("clear", whole_run=True, previewed=True),
    "dagrun_success": _Request("mark", whole_run=True, state="success", previewed=True),
    "dagrun_failed": _Request("mark", whole_run=True, state="failed", previewed=True),
    "dagrun_queued": _Request("mark", whole_run=True, state="queued", previewed=True),
}
_REST_REQUESTS = {
    "post_clear_task_instances": _Request("clear", has_dry_run=True, only_failed_by_default=True),
    "post_set_task_instances_state": _Request("mark", has_dry_run=True),
    "patch_task_instance": _Request("mark", has_dry_run=True),
    "patch_mapped_task_instance": _Request("mark", has_dry_run=True),
    "patch_task_group_instances": _Request("mark"),
    "clear_dag_run": _Request("clear", whole_run=True, has_dry_run=True),
    "update_dag_run_state": _Request("mark", whole_run=True),
    "patch_dag_run": _Request("mark", whole_run=True),
}
_COMMANDS = {"cli_task_clear": _Request("clear")}
_REQUESTS = {
    **_UI_REQUESTS,
    **_COMMANDS,
    **{prefix + event: request for event, request in _REST_REQUESTS.items() for prefix in ("", "api.", "ui.")},
}
# Airflow 2's lists under Browse log these with no DAG. The lists of runs and of task instances use the same names.
_BROWSE_REQUESTS = {
    "action_clear": _Request("clear"),
    "action_clear_downstream": _Request("clear", downstream=True),
    **{
        f"action_set_{each}": _Request("mark", state=each)
        for each in ("failed", "success", "skipped", "running", "queued")
    },
    "action_set_retry": _Request("mark", state="up_for_retry"),
}
# Airflow 3's list of runs logs these under the DAG id `~`, and names the runs only in the request's body.
_BULK_REQUESTS = {
    "clear_dag_runs": _Request("clear", whole_run=True),
    "bulk_dag_runs": _Request("mark", whole_run=True),
}
_ANY_DAG = "~"
_EVERY_REQUEST = {**_REQUESTS, **_BROWSE_REQUESTS, **_BULK_REQUESTS}
# Unlike Airflow 3's other requests, these are logged even as a dry run, which is their default.
_LOGGED_AS_DRY_RUNS = ["clear_dag_runs", "clear_dag_run_partitions"]
# These choose their runs by a range of dates, which the log does not keep in a column.
_MAY_NAME_NO_RUN = [event for event in _REQUESTS if event.endswith(("cli_task_clear", "post_clear_task_instances"))]


@dataclass(frozen=True)
class Action:
    """Airflow logs a request before it carries it out, so this is what was asked for."""

    time: datetime
    event: str
    owner: str | None
    # "clear", or "mark" with the state.
    verb: str
    state: str | None
    whole_run: bool
    # (task id, map index or None for all of them); empty if the log does not say.
    tasks: tuple[tuple[str, int | None], ...]
    downstream: bool
    upstream: bool
    only_failed: bool
    # False if the log names only the DAG, so that it may have been for another run.
    names_the_run: bool

    def is_for(self, subject: Ref) -> bool:
        names_it = any(task == subject.task_id and index in (None, subject.map_index) for task, index in self.tasks)
        return self.names_the_run and (self.whole_run or names_it)


def was_carried_out(log: Table) -> Any:
    """A condition that leaves out previews and dry runs. Airflow logs one whenever a dialog opens."""
    previewed, with_dry_run = (
        [event for event, request in _REQUESTS.items() if getattr(request, flag)]
        for flag in ("previewed", "has_dry_run")
    )
    is_real = (
        ~request_says(log, "dry_run", True)
        if BEHAVIOUR.logs_only_real_requests
        else request_says(log, "dry_run", False)
    )
    # `confirm` is the preview of a mark.
    is_preview = sa.or_(
        log.c.event == "confirm",
        log.c.event.in_(previewed) & ~request_says(log, "confirmed", True),
        log.c.event.in_(with_dry_run) & ~is_real,
        log.c.event.in_(_LOGGED_AS_DRY_RUNS) & ~request_says(log, "dry_run", False),
    )
    return log.c.event.is_(None) | ~is_preview


def actions_on_run(
    reader: Reader,
    dag_id: str,
    run_id: str,
    logical_date: datetime | None,
    ended: datetime | None,
    logged_after: int | None,
    *,
    reads_every_event: bool = False,
) -> list[Action]:
    """The latest MAX_ACTIONS clears and marks, oldest first. `logged_after` is from `log_id_before_creation`.

    Those made in Airflow's lists are events of no DAG, and so only for a viewer who `reads_every_event`.
    """
    skips_old = logged_after is not None
    values = {"dag_id": dag_id, "run_id": run_id, "logical_date": logical_date, "after": logged_after, "ended": ended}
    rows = reader.rows(
        _requests(reader, skips_old, ended is not None), **values, mention=re.sub("[/%_]", r"/\g<0>", run_id)
    )
    if not all(row.is_tied for row in rows):
        began = reader.value(_first_event(reader, skips_old), **values)
        rows = [row for row in rows if row.is_tied or (began and row.dttm >= began)]
    has_browse_menu = reads_every_event and not BEHAVIOUR.react_ui
    browsed = reader.rows(_browse_requests(reader, skips_old), **values) if has_browse_menu else []
    bulk = reader.rows(_bulk_requests(reader, skips_old, reads_every_event), **values) if BEHAVIOUR.react_ui else []
    facts = request_facts(reader, [row.id for row in (*rows, *browsed, *bulk) if row.event not in _COMMANDS])
    actions = [
        *(_action(row, facts.get(row.id, _NO_FACTS), run_id, of_run=bool(row.of_run)) for row in reversed(rows)),
        *(_browse_action(row, facts.get(row.id, _NO_FACTS), dag_id, run_id) for row in reversed(browsed)),
        *(_bulk_action(row, facts.get(row.id, _NO_FACTS), dag_id, run_id) for row in reversed(bulk)),
    ]
    return sorted(filter(None, actions), key=lambda action: action.time)


def _of_given_run(log: Table) -> Any:
    return sa.or_(*logged_for_run(log, given("run_id"), given("logical_date")))


def _latest_requests(log: Table, skips_old_events: bool) -> Any:
    return (
        by_one_index(sa.select(log.c.id, log.c.dttm, log.c.event, log.c.owner, log.c.task_id), log)
        .where(after_given_id(log, skips_old_events), log.c.dttm.isnot(None))
        .order_by(log.c.id.desc())
        .limit(MAX_ACTIONS)
    )


@built_once
def _requests(reader: Reader, skips_old_events: bool, has_ended: bool) -> Any:
    log = reader.tables.log
    of_run = _of_given_run(log)
    names_no_run = sa.and_(log.c.logical_date.is_(None), log.optional("run_id").is_(None))
    mentions_run = log.secret("extra").contains(given("mention"), escape="/") & log.c.event.notin_(list(_COMMANDS))
    # A clear that touched this run came after its first event and, since a clear reopens a run, before its end.
    may_be_for_run = log.c.event.in_(_MAY_NAME_NO_RUN) & (log.c.dttm <= given("ended") if has_ended else sa.true())
    return (
        _latest_requests(log, skips_old_events)
        .add_columns(sa.case((of_run, 1)).label("of_run"), sa.case((of_run | mentions_run, 1)).label("is_tied"))
        # A task's own `success` and `failed` events have a map index; requests have none.
        .where(log.c.dag_id == given("dag_id"), log.c.event.in_(list(_REQUESTS)), log.c.map_index.is_(None))
        .where(of_run | (names_no_run & (mentions_run | may_be_for_run)), was_carried_out(log))
    )


@built_once
def _first_event(reader: Reader, skips_old_events: bool) -> Any:
    log = reader.tables.log
    first = by_one_index(sa.select(sa.func.min(log.c.dttm)), log)
    return first.where(log.c.dag_id == given("dag_id"), _of_given_run(log), after_given_id(log, skips_old_events))


@built_once
def _browse_requests(reader: Reader, skips_old_events: bool) -> Any:
    log, run = reader.tables.log, reader.tables.dag_run
    run_key = sa.select(run.c.id).where(of_given_run(run)).scalar_subquery()
    requests = _latest_requests(log, skips_old_events).add_columns(run_key.label("run_key"))
    return requests.where(log.c.dag_id.is_(None), log.c.event.in_(list(_BROWSE_REQUESTS)))


def _browse_action(row: Any, facts: RequestFacts, dag_id: str, run_id: str) -> Action | None:
    ticked = (each for each in facts.ticked if isinstance(each, TaskRef) and each.in_run == Ref.run(dag_id, run_id))
    tasks = tuple((each.task_id, each.map_index) for each in ticked)
    whole_run = row.run_key in facts.ticked
    action = _action(row, replace(_NO_FACTS, tasks=tasks), run_id, of_run=True)
    return replace(action, whole_run=whole_run) if action and (tasks or whole_run) else None


@built_once
def _bulk_requests(reader: Reader, skips_old_events: bool, reads_every_event: bool) -> Any:
    log = reader.tables.log
    dags = [given("dag_id"), _ANY_DAG] if reads_every_event else [given("dag_id")]
    requests = _latest_requests(log, skips_old_events).add_columns(log.c.dag_id)
    return requests.where(log.c.dag_id.in_(dags), log.c.event.in_(list(_BULK_REQUESTS)), was_carried_out(log))


def _bulk_action(row: Any, facts: RequestFacts, dag_id: str, run_id: str) -> Action | None:
    states = [state for dag, run, state in facts.ticked_runs if (dag or row.dag_id, run) == (dag_id, run_id)]
    return _action(row, replace(facts, state=states[-1]), run_id, of_run=True) if states else None


MAY_MARK_AS_FAILED = [
    event for event, each in _REQUESTS.items() if each.verb == "mark" and each.state in (None, "failed")
]


def marks_as_failed(
    reader: Reader, rows: list[Any], runs: Mapping[RunRef, datetime | None]
) -> dict[RunRef, list[Action]]:
    """Of these `log` rows that `was_carried_out`, the requests to mark one of the runs or its tasks as failed.

    `runs` gives logical dates.
    """
    facts = request_facts(reader, [row.id for row in rows])
    by_date = {(run.dag_id, date): run.run_id for run, date in runs.items() if date}
    marks: dict[RunRef, list[Action]] = {}
    for row in rows:
        asked = facts.get(row.id, _NO_FACTS)
        run = Ref.run(row.dag_id, row.run_id or asked.run_id or by_date.get((row.dag_id, row.logical_date), ""))
        action = _action(row, asked, run.run_id, of_run=True) if run in runs else None
        if action and action.state == "failed":
            marks.setdefault(run, []).append(action)
    return marks


_NO_FACTS = RequestFacts(None, (), (), None, only_failed=None, downstream=False, upstream=False)


def _action(row: Any, facts: RequestFacts, run_id: str, *, of_run: bool) -> Action | None:
    request = _EVERY_REQUEST[row.event]
    state = request.state or facts.state
    only_a_note = request.verb == "mark" and state is None
    names_the_run = of_run or facts.run_id == run_id
    for_another_run = not names_the_run and (facts.run_id is not None or row.event not in _MAY_NAME_NO_RUN)
    if only_a_note or for_another_run:
        return None
    indexes: tuple[int | None, ...] = facts.map_indexes or (None,)
    tasks = tuple((row.task_id, index) for index in indexes) if row.task_id else facts.tasks
    return Action(
        time=row.dttm,
        event=row.event,
        owner=row.owner,
        verb=request.verb,
        state=state,
        whole_run=request.whole_run,
        tasks=tasks,
        downstream=request.downstream or facts.downstream,
        upstream=facts.upstream,
        only_failed=request.only_failed_by_default if facts.only_failed is None else facts.only_failed,
        names_the_run=names_the_run,
    )
