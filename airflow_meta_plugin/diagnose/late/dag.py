"""When a DAG's recent runs ended, and what most often made them late."""

from __future__ import annotations

from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Hashable

from airflow_meta_plugin.core.errors import Unreadable
from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import DagRef
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.late.results import CommonCause, DagTiming, Part, RecentRun
from airflow_meta_plugin.diagnose.late.run import run_timing
from airflow_meta_plugin.diagnose.late.timer import Timer
from airflow_meta_plugin.diagnose.late.wording import TOO_LITTLE_HISTORY
from airflow_meta_plugin.model.timing.runs import TimedRun, Usual, read_recent, usual_of

RECENT_RUNS = 30
# Each takes a few statements.
_MOST_EXPLAINED = 10


def dag_timing(diagnosis: Diagnosis, dag: DagRef) -> DagTiming:
    now, timer = diagnosis.facts.now, Timer(diagnosis)
    known = diagnosis.load.reads.needed("dag_run", partial(read_recent, dag_id=dag.dag_id, count=RECENT_RUNS))
    usual, runs = usual_of(known), []
    explained = 0
    for place, timed in enumerate(known[:RECENT_RUNS]):
        own = usual if timed.run.is_live else usual_of(known[place + 1 :])
        length, end = timed.length(now), timed.end(now)
        if timed.due is None or length is None or timed.due > now:
            continue
        is_late = bool(own and own.is_late(length))
        explained += is_late
        cause = _cause(diagnosis, timer, timed, own) if is_late and explained <= _MOST_EXPLAINED else None
        seconds, usual_seconds = length.total_seconds(), own.length.total_seconds() if own else None
        end = None if timed.run.is_live else end
        runs.append(RecentRun(timed.run.ref, timed.run.state, timed.due, end, seconds, usual_seconds, is_late, cause))
    oldest_live = next((each for each in reversed(known) if each.run.is_live), None)
    live = run_timing(diagnosis, timer, oldest_live, usual) if oldest_live else None
    causes = _common(runs)
    gaps = [*timer.records.gaps, *diagnosis.gaps]
    if explained > _MOST_EXPLAINED:
        gaps.append(Message("Only the latest {count} late runs were examined for their cause.", count=_MOST_EXPLAINED))
    return DagTiming(
        dag,
        sentences(_summary(runs, usual, causes), _failures(runs)),
        usual.length.total_seconds() if usual else None,
        runs,
        causes,
        live,
        live.expected_end if live else None,
        list(dict.fromkeys(gaps)),
    )


def _cause(diagnosis: Diagnosis, timer: Timer, timed: TimedRun, usual: Usual | None) -> Part | None:
    with suppress(Unreadable):
        diagnosis.check_time()
        timing = timer.timing(timed, usual)
        return timing.parts[timing.causes[0]] if timing.causes else None
    return None


def _common(runs: list[RecentRun]) -> list[CommonCause]:
    alike: dict[Hashable, list[tuple[RecentRun, Part]]] = {}
    for run in runs:
        if part := run.cause:
            what = part.pool or part.limit or (part.subject and part.subject.task_id)
            alike.setdefault((part.kind, what), []).append((run, part))
    causes = (
        CommonCause(
            each[0][1].kind,
            each[0][1].summary,
            [run.run for run, _ in each],
            sum(part.extra_seconds for _, part in each),
        )
        for each in alike.values()
    )
    return sorted(causes, key=lambda cause: (-len(cause.runs), -cause.seconds))


def _failures(runs: list[RecentRun]) -> Message | None:
    """A run that fails early is not late."""
    failed = sum(run.state == "failed" for run in runs)
    return Message("Failed runs: {count} of the last {total}.", count=failed, total=len(runs)) if failed else None


def _summary(runs: list[RecentRun], usual: Usual | None, causes: list[CommonCause]) -> Message:
    if not runs:
        return Message("No run of this DAG has been due yet.")
    if usual is None:
        return TOO_LITTLE_HISTORY
    usually = Message("Runs of this DAG usually end {time} after they are due.", time=usual.length)
    late = sum(run.late for run in runs)
    if not late:
        return sentences(usually, Message("None of the last {count} was late.", count=len(runs)))
    how_many = Message.counted(
        "{count} of the last {total} was late.", "{count} of the last {total} were late.", late, total=len(runs)
    )
    if not causes:
        return sentences(usually, how_many)
    count = len(causes[0].runs)
    why = Message.counted(
        "The largest delay was {time} {what}.",
        "In {count} of them, most of the delay was spent {what}: {time} on average.",
        count,
        what=causes[0].summary,
        time=timedelta(seconds=causes[0].seconds / count),
    )
    return sentences(usually, how_many, why)
