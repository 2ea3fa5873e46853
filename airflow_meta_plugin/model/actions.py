"""What people asked Airflow to do to a run or its tasks, from the event log."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Mapping

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref, RunRef
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.requests import RequestFacts, request_facts
from airflow_meta_plugin.db.records import logged_for_run
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.sql.hints import by_one_index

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


def actions_on_run(
    reader: Reader, dag_id: str, run_id: str, logical_date: datetime | None, ended: datetime | None, recent: Any
) -> list[Action]:
    """The latest MAX_ACTIONS clears and marks, oldest first. `recent` is from `logged_since_creation`."""
    log = reader.tables.log
    of_run = sa.or_(*logged_for_run(log, run_id, logical_date))
    names_no_run = sa.and_(log.c.logical_date.is_(None), log.optional("run_id").is_(None))
    mentions_run = log.secret("extra").contains(run_id, autoescape=True) & log.c.event.notin_(list(_COMMANDS))
    # A clear that touched this run came after its first event and, since a clear reopens a run, before its end.
    may_be_for_run = log.c.event.in_(_MAY_NAME_NO_RUN) & (log.c.dttm <= ended if ended else sa.true())
    rows = reader.rows(
        by_one_index(sa.select(log.c.id, log.c.dttm, log.c.event, log.c.owner, log.c.task_id), log)
        .add_columns(sa.case((of_run, 1)).label("of_run"), sa.case((of_run | mentions_run, 1)).label("is_tied"))
        # A task's own `success` and `failed` events have a map index; requests have none.
        .where(log.c.dag_id == dag_id, log.c.event.in_(list(_REQUESTS)), log.c.map_index.is_(None))
        .where(recent, log.c.dttm.isnot(None), of_run | (names_no_run & (mentions_run | may_be_for_run)))
        .order_by(log.c.id.desc())
        .limit(MAX_ACTIONS)
    )
    if not all(row.is_tied for row in rows):
        first = by_one_index(sa.select(sa.func.min(log.c.dttm)), log)
        began = reader.value(first.where(log.c.dag_id == dag_id, of_run, recent))
        rows = [row for row in rows if row.is_tied or (began and row.dttm >= began)]
    facts = request_facts(reader, [row.id for row in rows if row.event not in _COMMANDS])
    actions = (_action(row, facts.get(row.id, _NO_FACTS), run_id, of_run=bool(row.of_run)) for row in reversed(rows))
    return [action for action in actions if action is not None]


MAY_MARK_AS_FAILED = [
    event for event, each in _REQUESTS.items() if each.verb == "mark" and each.state in (None, "failed")
]


def marks_as_failed(
    reader: Reader, rows: list[Any], runs: Mapping[RunRef, datetime | None]
) -> dict[RunRef, list[Action]]:
    """Of these `log` rows, the requests to mark one of the runs or its tasks as failed. `runs` gives logical dates."""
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


_NO_FACTS = RequestFacts(
    None, (), (), None, confirmed=False, dry_run=None, only_failed=None, downstream=False, upstream=False
)


def _action(row: Any, facts: RequestFacts, run_id: str, *, of_run: bool) -> Action | None:
    request = _REQUESTS[row.event]
    state = request.state or facts.state
    dry_run = not BEHAVIOUR.logs_only_real_requests if facts.dry_run is None else facts.dry_run
    only_a_preview = (request.previewed and not facts.confirmed) or (request.has_dry_run and dry_run)
    only_a_note = request.verb == "mark" and state is None
    names_the_run = of_run or facts.run_id == run_id
    for_another_run = not names_the_run and (facts.run_id is not None or row.event not in _MAY_NAME_NO_RUN)
    if only_a_preview or only_a_note or for_another_run:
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
        downstream=facts.downstream,
        upstream=facts.upstream,
        only_failed=request.only_failed_by_default if facts.only_failed is None else facts.only_failed,
        names_the_run=names_the_run,
    )
