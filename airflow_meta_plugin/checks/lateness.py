"""The check on live runs that are late."""

from __future__ import annotations

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check
from airflow_meta_plugin.checks.results import OK, WARN, CheckOutcome, Finding
from airflow_meta_plugin.core.messages import Code, Message, PageOrCommand
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.late import live
from airflow_meta_plugin.model.timing.live import BEHIND_BY

TIMING = PageOrCommand(Message("the run's Timing page"), Code("airflow-meta timing DAG RUN"))


@check(
    Message("Late runs"),
    Message(
        "Warns if a run in progress is well past its usual end, or will not meet an SLA, a deadline or its "
        "`dagrun_timeout`. A DAG with too little history is not judged."
    ),
    # The overview has a list of its own.
    cost=Cost.MODERATE,
    needs=(Resource.DAGS, Resource.RUNS),
    settings=(BEHIND_BY,),
)
def late_runs(context: CheckContext) -> CheckOutcome:
    found = live.late_runs(context.diagnosis, context.wanted)
    context.notes.extend(found.notes)
    return CheckOutcome(
        WARN if found.late else OK,
        found.summary,
        [Finding(WARN, each.run, each.summary) for each in found.late],
        Message("To see where the time went, use {timing}.", timing=TIMING),
        count=len(found.late) + found.more_late,
    )
