"""Checks that compare recent work with its own history, or with what was promised."""

from __future__ import annotations

import math
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.engine import Row

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check
from airflow_meta_plugin.checks.lateness import TIMING
from airflow_meta_plugin.checks.results import NOT_APPLICABLE, OK, WARN, CheckOutcome, Finding
from airflow_meta_plugin.core.messages import Code, Message, PageOrCommand, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.settings import Setting, seconds
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.failed.wording import PATTERNS
from airflow_meta_plugin.model.durations import SLOWER, SLOWER_BY, SlowThreshold, TimedTask, slow_tasks
from airflow_meta_plugin.model.failures.history import Pattern
from airflow_meta_plugin.model.structure import DagStructure
from airflow_meta_plugin.model.task_filter import TaskFilter
from airflow_meta_plugin.model.tries import failed_tries
from airflow_meta_plugin.queries import history, lateness

RECENT = seconds("recent_seconds", 86400, "For how long a slow task or a missed SLA or deadline is reported.")
SPIKE_FAILURES = Setting("spike_failures", 5, "The fewest failed tries in an hour that can be a spike.", 1)
SPIKE_FACTOR = Setting("spike_factor", 3, "How many times the usual failures of an hour make a spike.", 1, 1e6)
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)


@check(
    Message("Suddenly slower tasks"),
    Message(
        "Warns if a task's latest try takes far longer than its recent successful runs. A task with fewer than 3 of "
        "those is not judged."
    ),
    cost=Cost.SCAN,
    needs=(Resource.RUNS, Resource.TASKS),
    settings=(SLOWER, SLOWER_BY, RECENT),
)
def slower_tasks(context: CheckContext) -> CheckOutcome:
    window, threshold = context.duration(RECENT), SlowThreshold.configured(context.request.db.settings)
    recent = TaskFilter(context.scope, since=context.now - window)
    rows, count = context.first_rows(slow_tasks(context.reader, context.now, recent, threshold))
    limits = {"factor": threshold.percent / 100, "margin": threshold.margin, "window": window}
    if not count:
        usual = Message(
            "No task was much slower than usual within the last {window}. That means at least {factor} times the "
            "usual duration, and at least {margin} longer.",
            **limits,
        )
        return CheckOutcome(OK, usual)
    return CheckOutcome(
        WARN,
        Message.counted(
            "{count} task took at least {factor} times its usual duration, and at least {margin} longer, within the "
            "last {window}.",
            "{count} tasks took at least {factor} times their usual duration, and at least {margin} longer, within "
            "the last {window}.",
            count,
            **limits,
        ),
        [Finding(WARN, task.ref, task.summary) for task in map(TimedTask._make, rows)],
        _for_a_slower_task(TimedTask._make(rows[0])),
        count=count,
    )


def _for_a_slower_task(task: TimedTask) -> Message:
    return Message(
        "Start with {task} of {dag}: compare its log with the previous run's, and look for more input, a slow service "
        "or a crowded worker. To have Airflow fail a try that takes twice this long, set {setting} on it. If the "
        "new time is normal, this warning ends by itself after a few runs.",
        task=task.ref,
        dag=Ref.dag(task.dag_id),
        setting=_doubled("execution_timeout", timedelta(seconds=task.duration or 0)),
    )


def _doubled(setting: str, length: timedelta) -> Code:
    return Code(f"{setting}=timedelta(minutes={max(1, math.ceil(2 * length / timedelta(minutes=1)))})")


@check(
    Message("Failure spike"),
    Message(
        "Warns if far more tries failed in the last hour than usual. Usual is the hourly mean of the day before. "
        "A peak at this hour on both of the last two days also counts as usual."
    ),
    cost=Cost.SCAN,
    needs=(Resource.TASKS,),
    settings=(SPIKE_FAILURES, SPIKE_FACTOR),
)
def failure_spike(context: CheckContext) -> CheckOutcome:
    fewest, factor, began = context[SPIKE_FAILURES], context[SPIKE_FACTOR], context.now - _HOUR
    failures = _failures(context, began, context.now)
    measured = Message.counted(
        "{count} try failed in the last hour.", "{count} tries failed in the last hour.", failures
    )
    if failures < fewest:
        return CheckOutcome(
            OK, Message("{measured} Fewer than {limit} is never a spike.", measured=measured, limit=fewest)
        )
    same_hour = min(_failures(context, began - days * _DAY, context.now - days * _DAY) for days in (1, 2))
    usual = max(_failures(context, began - _DAY, began) / (_DAY / _HOUR), same_hour)
    limit = max(fewest, usual * factor)
    summary = Message(
        "{measured} The usual number is {usual}; {limit} or more counts as a spike.",
        measured=measured,
        usual=round(usual, 1),
        limit=round(limit, 1),
    )
    if failures < limit:
        return CheckOutcome(OK, summary)
    rows, count = context.first_rows(context.select(history.failure_ranking, since=began, until=context.now))
    return CheckOutcome(
        WARN,
        summary,
        list(map(_often_failing, rows, history.patterns_in_ranking(context.reader, rows))),
        Message(
            "Look for what the tasks share, such as a connection, a host or a deployment. To group them by cause, "
            "use {failures}.",
            failures=PageOrCommand(Message("the Failures page"), Code("airflow-meta failures --since 1h")),
        ),
        count=count,
    )


def _often_failing(row: Row, pattern: Pattern | None) -> Finding:
    failed = Message.counted(
        "{task} failed once.", "{task} failed {count} times.", row.failures, task=Code(row.task_id)
    )
    return Finding(WARN, Ref.dag(row.dag_id), sentences(failed, pattern and PATTERNS[pattern]))


def _failures(context: CheckContext, since: datetime, until: datetime) -> int:
    period, events = TaskFilter(context.scope, since=since, until=until), context.request.viewer.scope(Resource.EVENTS)
    tries = failed_tries(context.reader, period, events)
    return int(context.reader.value(sa.select(sa.func.sum(tries.c.failures))) or 0)


@check(
    Message("Missed SLAs and deadlines"),
    Message("Warns if a task has lately missed its SLA (Airflow 2), or a run its deadline (Airflow 3.2 and later)."),
    cost=Cost.MODERATE,
    needs=(Resource.RUNS,),
    settings=(RECENT,),
)
def sla_misses(context: CheckContext) -> CheckOutcome:
    window, has_slas = context.duration(RECENT), context.tables.has("sla_miss")
    query = lateness.sla_misses if has_slas else lateness.missed_deadlines
    unavailable = query.unavailable(context.tables)
    if unavailable:
        return CheckOutcome(NOT_APPLICABLE, unavailable)
    rows, count = context.first_rows(context.select(query, since=context.now - window, until=context.now))
    if not count:
        return CheckOutcome(OK, Message("No SLA or deadline was missed in the last {window}.", window=window))
    return CheckOutcome(
        WARN,
        Message.counted(
            "{count} SLA or deadline was missed in the last {window}.",
            "{count} SLAs or deadlines were missed in the last {window}.",
            count,
            window=window,
        ),
        [_missed_sla(row) if has_slas else _missed_deadline(row) for row in rows],
        _for_a_missed_sla(context, rows[0]) if has_slas else _for_a_missed_deadline(rows[0]),
        count=count,
    )


def _for_a_missed_sla(context: CheckContext, miss: Row) -> Message:
    diagnosis, dag, sla = context.diagnosis, Ref.dag(miss.dag_id), None
    if diagnosis.redactor.may_read(dag):
        diagnosis.load.structures([(miss.dag_id, None)])
        structure = diagnosis.facts.structures[miss.dag_id, None]
        if isinstance(structure, DagStructure) and miss.task_id in structure.tasks:
            sla = structure.tasks[miss.task_id].sla
    advice = Message(
        "Start with {task} of {dag}: {timing} shows whether it started late or ran long. If that time is normal, "
        "raise the task's `sla`, which counts from the end of the run's data interval and not from the task's start.",
        timing=TIMING,
        task=Code(miss.task_id),
        dag=dag,
    )
    return sentences(advice, sla and Message("To double the limit, set {setting}.", setting=_doubled("sla", sla)))


def _for_a_missed_deadline(miss: Row) -> Message:
    advice = Message(
        "Start with {run} of {dag}: {timing} shows whether it started late or ran long. If that time is normal, "
        "lengthen the `interval` of the `DeadlineAlert` in the DAG's `deadline`.",
        timing=TIMING,
        run=Ref.run(miss.dag_id, miss.run_id),
        dag=Ref.dag(miss.dag_id),
    )
    is_known = miss.end_date and miss.end_date > miss.deadline_time
    return sentences(
        advice, is_known and Message("It ended {time} after its deadline.", time=miss.end_date - miss.deadline_time)
    )


def _missed_sla(miss: Row) -> Finding:
    subject = Ref.task(miss.dag_id, miss.run_id, miss.task_id, None) if miss.run_id else Ref.dag(miss.dag_id)
    values = {"task": Code(miss.task_id), "date": miss.logical_date, "time": miss.timestamp}
    return Finding(WARN, subject, Message("{task} missed its SLA for {date}, as noticed at {time}.", **values))


def _missed_deadline(miss: Row) -> Finding:
    missed = Message("It missed its deadline of {time}.", time=miss.deadline_time)
    return Finding(WARN, Ref.run(miss.dag_id, miss.run_id), missed)
