"""Who paused, cleared or marked the subject of a reason, where the event log knows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.recency import log_id_before_creation
from airflow_meta_plugin.diagnose.causes import Access, Evidence
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.redaction import Reason
from airflow_meta_plugin.model import pauses
from airflow_meta_plugin.model.actions import Action, actions_on_run
from airflow_meta_plugin.model.facts.rows import Run

_SOMEBODY = Message("somebody")


class History:
    """The event log is large, and the answer stands without it."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self._diagnosis, self._reads = diagnosis, diagnosis.load.reads
        self._actions: dict[int, list[Action]] = {}

    def added_to(self, reason: Reason) -> Reason:
        subject = reason.subject
        if subject.dag_id is None or not self._diagnosis.redactor.may_read(Access(Resource.EVENTS, subject.dag_id)):
            return reason
        if reason.code == "dag_paused":
            return self._reads.optional("log", partial(_with_pause, reason=reason)) or reason
        run = self._diagnosis.facts.runs.get((subject.dag_id, subject.run_id or ""))
        if run is None:
            return reason
        if run.id not in self._actions:
            self._actions[run.id] = self._reads.optional("log", partial(self._actions_on, run=run)) or []
        return replace(reason, history=_last_request(self._actions[run.id], run, subject))

    def _actions_on(self, reader: Reader, run: Run) -> list[Action]:
        after = log_id_before_creation(reader, run.dag_id, run.run_id)
        everything = self._diagnosis.request.viewer.scope(Resource.EVENTS).everything
        return actions_on_run(reader, *run.key, run.logical_date, run.end_date, after, reads_every_event=everything)


def _with_pause(reader: Reader, reason: Reason) -> Reason:
    last = next(iter(pauses.switches(reader, reason.subject.dag_id or "")), None)
    if last is None or last.event == pauses.UNPAUSE_COMMAND:
        return reason
    values: dict[str, Any] = {"owner": last.owner or _SOMEBODY, "time": last.time}
    if last.event == pauses.PAUSE_COMMAND:
        told = Message("It was paused from the command line by {owner}, at {time}.", **values)
    elif last.owner == "scheduler":
        told = Message("The scheduler paused it at {time}, after `max_consecutive_failed_dag_runs` failures.", **values)
    else:
        told = Message("It was last paused or unpaused by {owner}, at {time}.", **values)
    evidence = [Evidence("log", "event", last.event), Evidence("log", "owner", last.owner)]
    return replace(reason, history=[told], since=last.time, evidence=[*reason.evidence, *evidence])


def _last_request(actions: list[Action], run: Run, subject: Ref) -> list[Message]:
    """The latest clear or mark that names this run or task."""
    action = next((each for each in reversed(actions) if each.is_for(subject)), None)
    if action is None:
        return []
    values: dict[str, Any] = {
        "owner": action.owner or _SOMEBODY,
        "time": action.time,
        "target": run.ref if action.whole_run else subject,
    }
    if action.verb == "clear":
        return [Message("At {time}, {owner} asked to clear {target}.", **values)]
    return [Message("At {time}, {owner} asked to mark {target} as {state}.", state=Code(action.state or ""), **values)]
