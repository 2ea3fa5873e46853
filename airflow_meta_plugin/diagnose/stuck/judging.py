"""Picks the rules that apply to one subject."""

from __future__ import annotations

import logging

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import DagRef, Ref, RunRef, TaskRef
from airflow_meta_plugin.diagnose.causes import Cause
from airflow_meta_plugin.diagnose.stuck.rules.components import down
from airflow_meta_plugin.diagnose.stuck.rules.dags import judge_dag
from airflow_meta_plugin.diagnose.stuck.rules.damage import unreadable
from airflow_meta_plugin.diagnose.stuck.rules.runs import judge_run
from airflow_meta_plugin.diagnose.stuck.rules.tasks.by_state import judge_indexes, judge_task
from airflow_meta_plugin.model.facts.store import Facts

log = logging.getLogger(__name__)

# What a rule raises on a value that Airflow never writes, such as a NULL limit or a date in the year 9999.
DAMAGE = (TypeError, ValueError, ArithmeticError)


def judge(facts: Facts, subject: Ref) -> list[Cause]:
    """For a subject that has been prepared. Never empty."""
    try:
        return _judge(facts, subject)
    except DAMAGE as error:
        # Without its text, which can quote a stored value.
        log.warning("Diagnostics could not judge a %s: %s", subject.kind, type(error).__name__)
        return [unreadable(subject)]


def _judge(facts: Facts, subject: Ref) -> list[Cause]:
    if isinstance(subject, DagRef):
        return judge_dag(facts, subject.dag_id)
    if not isinstance(subject, (RunRef, TaskRef)):
        return down(facts, subject.name or "")
    run = facts.runs[subject.dag_id, subject.run_id]
    if run and isinstance(subject, RunRef):
        return judge_run(facts, run)
    tasks = facts.rows_of(run, subject) if run and isinstance(subject, TaskRef) else []
    if run and tasks:
        return judge_indexes(subject, tasks) if subject.map_index is None else judge_task(facts, run, tasks[0])
    return [Cause("unexplained", subject, Message("The row of {subject}, or of its run, is gone.", subject=subject))]
