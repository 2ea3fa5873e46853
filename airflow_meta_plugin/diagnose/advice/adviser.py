"""Gives a cause its fix: the right one for its code, its place in the chain, and its reader."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Callable, Optional

from airflow_meta_plugin.core.errors import Unreadable
from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.advice import changes, dags, pools, reruns, run_limit
from airflow_meta_plugin.diagnose.advice.plan import Plan
from airflow_meta_plugin.diagnose.causes import Cause, Role
from airflow_meta_plugin.diagnose.codes import CLEARS, CODES, FINE, NEEDS_ACTION, Outlook
from airflow_meta_plugin.diagnose.stuck.judging import DAMAGE

if TYPE_CHECKING:
    from airflow_meta_plugin.diagnose.diagnosis import Diagnosis

# It returns None to leave the rule's own advice, or else the code's.
Planner = Callable[["Diagnosis", Cause], Optional[Plan]]

_CHECK_THE_DATE = Message(
    "First read the sensor's log to see which logical date it is waiting for. The rest of this fix applies only if "
    "that is the date assumed here."
)


def _for_deadlock(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    by_code = {each.code: each for each in cause.cycle}
    if "pool_full" in by_code:
        full = by_code["pool_full"]
        return pools.for_deadlock(diagnosis, full) if _may_read_source(diagnosis, full) else _for_an_admin(NEEDS_ACTION)
    if "max_active_runs" in by_code and (plan := run_limit.for_deadlock(diagnosis, by_code["max_active_runs"])):
        return plan
    if "workers_busy" in by_code:
        return Plan(Message('Add a worker now. To keep this from coming back, give the sensors `mode="reschedule"`.'))
    if "parallelism" in by_code:
        return changes.for_deadlocked_parallelism(diagnosis) or _for_an_admin(NEEDS_ACTION)
    limit = next((each for each in cause.cycle if each.code.startswith("max_active_")), None)
    if limit is None:
        return None
    if limit.code.startswith("max_active_tis"):
        return Plan(
            Message(
                "Set `{name}={size}` on the task {task}, in the file of {dag}. Do not mark a run as failed: that can "
                "skip its tasks.",
                name=limit.code,
                size=str(len(limit.culprits) + 1),
                task=limit.subject,
                dag=Ref.dag(limit.subject.dag_id or ""),
            )
        )
    return Plan(
        Message(
            "Set `{name}={size}` in the file of {dag}. Do not mark a run as failed: that can skip its tasks.",
            name=limit.code,
            size=str(len(limit.culprits) + 1),
            dag=Ref.dag(limit.subject.dag_id or ""),
        )
    )


def _for_unexplained(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    return reruns.for_marked_run(diagnosis, cause) if changes.was_marked(diagnosis, cause) else None


# Only these codes can have a command. Each needs a scenario that runs it: see tests/advice/test_guard.py.
WITH_COMMANDS: dict[str, Planner] = {
    "dag_paused": dags.for_paused,
    "no_schedule": dags.for_no_schedule,
    "external_run_missing": dags.for_missing_run,
    "pool_missing": pools.for_fault,
    "pool_closed": pools.for_fault,
    "pool_too_small": pools.for_fault,
    "pool_full": pools.for_full,
    "task_failed": reruns.for_failed_task,
    "upstream_failed": reruns.for_failed_task,
    "run_finished": reruns.for_left_behind,
    "unexplained": _for_unexplained,
    "deadlock": _for_deadlock,
}
_BY_HAND: dict[str, Planner] = {
    "max_active_runs": changes.for_run_limit,
    "max_active_tasks": changes.for_task_limit,
    "max_active_tis_per_dag": changes.for_task_limit,
    "max_active_tis_per_dagrun": changes.for_task_limit,
    "parallelism": changes.for_parallelism,
    "starved": changes.for_starved,
    "executor_unknown": changes.for_unknown_executor,
    "run_empty": changes.for_empty_run,
    "run_timed_out": reruns.for_timed_out,
    "logical_date_in_future": changes.for_future_run,
    "backfill_stalled": changes.for_stalled_backfill,
    "schedule_ended": changes.for_ended_schedule,
    "child_run_failed": changes.for_failed_child,
    "catchup_off": dags.for_date_without_run,
    "off_schedule": dags.for_date_without_run,
    "run_deleted": dags.for_date_without_run,
    "heartbeat_lost": changes.for_lost_heartbeat,
    "depends_on_past": changes.for_past,
    "wait_for_downstream": changes.for_past,
}
# These have something to add even where the chain goes on to what is stuck.
_MORE_THAN_THE_ROOT = ("child_run_failed", "external_run_missing", "external_failed", "dag_removed")
# Their advice is followed on the subject's own page in Airflow.
_ON_ITS_PAGE = ("awaiting_input", "queued_not_started", "deferred", "upstream_pending", "deadlock")


def advise(diagnosis: Diagnosis, cause: Cause, outlook: Outlook, *, is_awaited: bool) -> Plan:
    """`is_awaited` says that something is stuck behind the cause, which may be fine in itself."""
    if outlook is FINE and not (is_awaited and CODES[cause.code].for_others):
        return Plan()
    plan = _plan(diagnosis, cause, outlook)
    if cause.guess:
        plan = replace(plan, note=sentences(_CHECK_THE_DATE, plan.note))
    if cause.guess or cause.code not in WITH_COMMANDS or plan.command is None:
        plan = plan.by_hand()
    return diagnosis.redactor.plan(plan)


def _plan(diagnosis: Diagnosis, cause: Cause, outlook: Outlook) -> Plan:
    chains, redactor = diagnosis.chains, diagnosis.redactor
    usual = Plan(redactor.shown(cause.advice) or CODES[cause.code].advice)
    if cause.role is Role.NOT_EXAMINED:
        return usual
    stuck_behind = chains.stuck_behind(cause)
    # A sensor's missing run is no wait, since there is nothing to follow.
    elsewhere = stuck_behind or (cause.culprits[0] if cause.code == "external_run_missing" else None)
    if elsewhere and outlook is not CLEARS and not redactor.may_read(elsewhere):
        return _for_an_admin(outlook)
    if not _may_read_source(diagnosis, cause):
        return usual if outlook is CLEARS else Plan(sentences(CODES[cause.code].advice, _for_an_admin(outlook).note))
    adds_more = cause.code in _MORE_THAN_THE_ROOT or (cause.code == "parallelism" and cause.advice)
    if stuck_behind and outlook is NEEDS_ACTION and not adds_more:
        # Any fix of its own would only move the trouble.
        return Plan(
            Message("This stays blocked until {culprit} is fixed. Start at the root cause.", culprit=stuck_behind)
        )
    planner = WITH_COMMANDS.get(cause.code) or _BY_HAND.get(cause.code)
    try:
        plan = planner(diagnosis, cause) if planner else None
    except (Unreadable, *DAMAGE):
        return usual + Plan(effects=[reruns.NOT_WORKED_OUT])
    if plan is None and cause.code in _ON_ITS_PAGE and outlook is NEEDS_ACTION:
        return Plan(None, [changes.on_its_page(diagnosis.facts, cause.subject, usual.words)])
    return plan or usual


def _may_read_source(diagnosis: Diagnosis, cause: Cause) -> bool:
    return cause.source is None or diagnosis.redactor.may_read(cause.source)


def _for_an_admin(outlook: Outlook) -> Plan:
    if outlook is NEEDS_ACTION:
        return Plan(
            Message("This will not resolve by itself, and you have no access to its cause. Send this link to an admin.")
        )
    return Plan(
        Message("This may not resolve by itself, and you have no access to its cause. Send this link to an admin.")
    )
