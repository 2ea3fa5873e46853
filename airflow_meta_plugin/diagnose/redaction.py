"""Turns a cause into a reason that this viewer may read. Nothing else from the rules reaches a page."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import Any, Sequence

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.permissions import resources_of
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource, Viewer, missing_permission
from airflow_meta_plugin.db.release.ui_paths import airflow_path
from airflow_meta_plugin.db.tables import stored_names
from airflow_meta_plugin.diagnose.advice.plan import Plan
from airflow_meta_plugin.diagnose.causes import Access, Cause, Evidence, Joined, Redactable, Role
from airflow_meta_plugin.diagnose.codes import CODES, Outlook
from airflow_meta_plugin.diagnose.failed.results import Failure
from airflow_meta_plugin.model.facts.store import Facts

MOST_CULPRITS = 100
_MOST_EVIDENCE = 30
_MOST_IN_A_SENTENCE = 5
_NEEDED_FOR_REF = {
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
    # Empty where nothing is wrong.
    plan: Plan
    # The plan as one text, and its commands alone.
    fix: Message = field(init=False)
    command: Code | None = field(init=False)
    # The path of the subject's log, below Airflow's base URL.
    log: str | None
    # Who paused, cleared or marked the subject.
    history: Sequence[Message] = ()
    # How its task failed. Added once the transaction has closed, as it takes the log.
    failure: Failure | None = None

    def __post_init__(self) -> None:
        vars(self).update(fix=self.plan.fix, command=self.plan.command)

    @property
    def advice(self) -> Message:
        """The fix without its command."""
        return self.plan.words

    @property
    def until_label(self) -> Message:
        """A sensor's wait does not end at `until`: that is only when it checks again."""
        is_poke = any(each.column == "reschedule_date" and each.value == self.until for each in self.evidence)
        return Message("Next poke") if is_poke else Message("Until")


class Redactor:
    def __init__(self, viewer: Viewer, facts: Facts) -> None:
        self._viewer = viewer
        self._facts = facts
        self._readable: dict[tuple[str, str | None], bool] = {}

    def may_read(self, what: Ref | Access) -> bool:
        if isinstance(what, Access):
            scope = self._viewer.scope(what.resource)
            return scope.permitted and (what.id is None or what.id in scope)
        if what.kind == "pool":
            return self.may_read(Access(Resource.POOLS, what.name))
        if what.kind == "asset":
            return self.may_read(Access(Resource.ASSETS))
        key = what.kind, what.dag_id
        if key not in self._readable:
            needed = _NEEDED_FOR_REF.get(what.kind, ())
            self._readable[key] = all(what.dag_id in self._viewer.scope(resource) for resource in needed)
        return self._readable[key]

    def reason(self, cause: Cause, outlook: Outlook, plan: Plan) -> Reason:
        """For a cause whose subject the viewer may read."""
        source = cause.source
        # How long a task has waited for a pool is on the task's own row.
        since = None if source and source.resource is not Resource.POOLS and not self.may_read(source) else cause.since
        readable, hidden = self._split(cause.culprits)
        evidence = (each for each in cause.evidence if self._may_see(each, cause.subject))
        return Reason(
            code=cause.code,
            subject=cause.subject,
            summary=self.summary(cause),
            outlook=outlook,
            inferred=cause.inferred,
            later=cause.role is Role.LATER,
            since=self.shown(since),
            until=self.shown(cause.until),
            evidence=[self._as_stored(each) for each in islice(evidence, _MOST_EVIDENCE)],
            culprits=[*readable[:MOST_CULPRITS], *hidden],
            more_culprits=max(0, len(readable) - MOST_CULPRITS),
            plan=plan,
            log=self._log(cause.subject) if cause.has_log else None,
        )

    def plan(self, plan: Plan) -> Plan:
        """Hides names in its words. A step's command and link are made only for a viewer who may read its subject."""
        steps = [replace(step, text=self.shown(step.text)) for step in plan.steps]
        return Plan(self.shown(plan.note), steps, [self.shown(each) for each in plan.effects])

    def summary(self, cause: Cause) -> Message:
        if cause.source and not self.may_read(cause.source):
            return sentences(CODES[cause.code].meaning, missing_permission(cause.source.resource))
        return self.shown(cause.summary)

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
        if isinstance(value, (list, Joined)) and value and isinstance(value[0], Ref):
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
        about, resource = evidence.about or subject, resources_of(evidence.table)[0]
        identifier = about.name if resource is Resource.POOLS else None if resource is Resource.ASSETS else about.dag_id
        return self.may_read(about) and self.may_read(Access(resource, identifier))

    def _as_stored(self, evidence: Evidence) -> Evidence:
        return Evidence(*stored_names(evidence.table, evidence.column), evidence.value, evidence.about)

    def _log(self, task: Ref) -> str | None:
        run = self._facts.runs.get((task.dag_id or "", task.run_id or ""))
        return airflow_path(task, run.logical_date if run else None, log=True)
