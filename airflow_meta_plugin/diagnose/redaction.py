"""Turns a cause into a reason that this viewer may read. Nothing else from the rules reaches a page."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Sequence

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource, Viewer, missing_permission
from airflow_meta_plugin.db.release.ui_paths import airflow_path
from airflow_meta_plugin.diagnose.causes import Access, Cause, Evidence, Redactable
from airflow_meta_plugin.diagnose.codes import CODES, Outlook
from airflow_meta_plugin.model.facts.store import Facts

MOST_CULPRITS = 100
_MOST_IN_A_SENTENCE = 5
_KIND_OF_TABLE = {
    "dag": Resource.DAGS,
    "serialized_dag": Resource.DAGS,
    "dag_run": Resource.RUNS,
    "backfill": Resource.RUNS,
    "task_instance": Resource.TASKS,
    "hitl_detail": Resource.TASKS,
    "task_reschedule": Resource.RESCHEDULES,
    "xcom": Resource.XCOMS,
    "log": Resource.EVENTS,
    "import_error": Resource.IMPORT_ERRORS,
    "job": Resource.JOBS,
    "trigger": Resource.TRIGGERS,
    "slot_pool": Resource.POOLS,
    "asset_dag_run_queue": Resource.ASSETS,
    "asset_event": Resource.ASSETS,
}
_KINDS_OF_REF = {
    "dag": (Resource.DAGS,),
    "run": (Resource.DAGS, Resource.RUNS),
    "task": (Resource.DAGS, Resource.RUNS, Resource.TASKS),
}


@dataclass(frozen=True)
class Reason:
    code: str
    subject: Ref
    summary: Message
    outlook: Outlook
    inferred: bool
    # Not what holds the subject now, but what will next.
    later: bool
    since: datetime | None
    until: datetime | None
    evidence: list[Evidence]
    culprits: list[Ref]
    # Those beyond MOST_CULPRITS.
    more_culprits: int
    fix: Message
    # Also part of `fix`.
    command: Code | None
    # The path of the subject's log, below Airflow's base URL.
    log: str | None
    # Who paused, cleared or marked the subject.
    history: Sequence[Message] = ()

    @property
    def advice(self) -> Message:
        """The fix without its command."""
        return self.fix.params["advice"] if self.command else self.fix


class Redactor:
    def __init__(self, viewer: Viewer, facts: Facts) -> None:
        self._viewer = viewer
        self._facts = facts
        self._verdicts: dict[tuple[str, str | None], bool] = {}

    def may_read(self, what: Ref | Access) -> bool:
        if isinstance(what, Access):
            scope = self._viewer.scope(what.kind)
            return scope.permitted and (what.id is None or what.id in scope)
        if what.kind == "pool":
            return self.may_read(Access(Resource.POOLS, what.name))
        if what.kind == "asset":
            return self.may_read(Access(Resource.ASSETS))
        key = what.kind, what.dag_id
        if key not in self._verdicts:
            kinds = _KINDS_OF_REF.get(what.kind, ())
            self._verdicts[key] = all(what.dag_id in self._viewer.scope(kind) for kind in kinds)
        return self._verdicts[key]

    def reason(self, cause: Cause, outlook: Outlook) -> Reason:
        """For a cause whose subject the viewer may read."""
        code, summary, since = CODES[cause.code], cause.summary, cause.since
        if cause.source and not self.may_read(cause.source):
            summary = sentences(code.meaning, missing_permission(cause.source.kind))
            # How long a task has waited for a pool is on the task's own row.
            since = since if cause.source.kind is Resource.POOLS else None
        advice, command = self.shown(cause.advice) or code.advice, self.shown(cause.command)
        readable, hidden = self._split(cause.culprits)
        return Reason(
            code=cause.code,
            subject=cause.subject,
            summary=self.shown(summary),
            outlook=outlook,
            inferred=cause.inferred,
            later=cause.later,
            since=self.shown(since),
            until=self.shown(cause.until),
            evidence=[self._as_stored(each) for each in cause.evidence if self._may_see(each, cause.subject)],
            culprits=[*readable[:MOST_CULPRITS], *hidden],
            more_culprits=max(0, len(readable) - MOST_CULPRITS),
            fix=Message("{advice} Command: {command}", advice=advice, command=command) if command else advice,
            command=command,
            log=self._log(cause.subject) if cause.has_log else None,
        )

    def shown(self, value: Any) -> Any:
        """A message, or a value in one, with what is hidden counted or left out."""
        if isinstance(value, Redactable):
            return self.shown(value.shown if self.may_read(value.needs) else value.otherwise)
        if isinstance(value, Message):
            params = {name: self.shown(each) for name, each in value.params.items()}
            if params.keys() == {"first", "second"} and "" in params.values():
                return params["first"] or params["second"]
            return Message(value.msgid, **params)
        if isinstance(value, Ref):
            return value if self.may_read(value) else Ref.hidden(1)
        if isinstance(value, list) and value and isinstance(value[0], Ref):
            readable, hidden = self._split(value)
            rest = len(readable) - _MOST_IN_A_SENTENCE
            return [
                *readable[:_MOST_IN_A_SENTENCE],
                *([Message("{count} more", count=rest)] if rest > 0 else []),
                *hidden,
            ]
        return value

    def _split(self, refs: Sequence[Ref]) -> tuple[list[Ref], list[Ref]]:
        readable = [ref for ref in refs if self.may_read(ref)]
        return readable, [Ref.hidden(len(refs) - len(readable))] if len(readable) < len(refs) else []

    def _may_see(self, evidence: Evidence, subject: Ref) -> bool:
        about, kind = evidence.about or subject, _KIND_OF_TABLE[evidence.table]
        identifier = about.name if kind is Resource.POOLS else None if kind is Resource.ASSETS else about.dag_id
        return self.may_read(about) and self.may_read(Access(kind, identifier))

    def _as_stored(self, evidence: Evidence) -> Evidence:
        return Evidence(*self._facts.stored_name(evidence.table, evidence.column), evidence.value, evidence.about)

    def _log(self, task: Ref) -> str | None:
        run = self._facts.runs[task.dag_id or "", task.run_id or ""]
        return airflow_path(task, run.logical_date if run else None, log=True)
