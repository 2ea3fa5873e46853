"""Finds the critical path: back from the task that ended last, each time to what it had last waited for."""

from __future__ import annotations

from datetime import datetime
from typing import Callable, Iterable, NamedTuple

from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.diagnose.late.path.passes import JITTER, Pass, RunRecords

# These rules are met by the first upstream task that ends in one of these states.
_MET_BY_ONE = {
    "one_success": ("success",),
    "one_failed": ("failed", "upstream_failed"),
    "one_done": ("success", "failed"),
}
# Each of these may look at all tasks of the run.
_MOST_GUESSES, _MOST_CANDIDATES = 200, 25


class PathStep(NamedTuple):
    of: Pass
    # None if it waited only for the run to start.
    after: Pass | None
    # Whether somebody had to clear it, or its run, in between.
    was_cleared: bool
    # The times of an upstream task are lost, so nothing tells when it could start.
    follows_a_gap: bool = False


def critical_path(run: RunRecords, last: Pass | None) -> list[PathStep]:
    steps: list[PathStep] = []
    seen: set[Pass] = set()
    while last:
        seen.add(last)
        steps.append(step_of(run, last, seen))
        last = steps[-1].after
    return steps[::-1]


def last_pass(run: RunRecords, overrun: Callable[[Pass], float], among: Iterable[Pass] | None = None) -> Pass | None:
    """The one that ended last; in a live run, the one under way that is furthest beyond its usual length."""
    passes = list(run.every_pass() if among is None else among)
    unfinished = [each for each in passes if each.is_open]
    # One index stands for a mapped task: one that has yet to start, as that ends last.
    by_progress = sorted(unfinished, key=lambda each: (each.state is not None, each.state == "scheduled", each.began))
    tasks = list({each.task.task_id: each for each in by_progress}.values())
    under_way = [each for each in tasks if each.state] or [each for each in tasks if _is_ready(run, each)]
    if under_way:
        # A task that has not started may have no time yet, and so comes last.
        under_way.sort(key=lambda each: each.began)
        return max(
            {*under_way[:_MOST_CANDIDATES], *under_way[-_MOST_CANDIDATES:]},
            key=lambda each: (overrun(each), each.task.key),
        )
    if among is not None and unfinished and unfinished[0].structure and run.structure:
        # It waits for something further up.
        above = run.structure.relatives(unfinished[0].task.task_id, "upstream")
        waited_for = [each for task_id in above for each in run.passes(task_id) if each.state]
        return last_pass(run, overrun, waited_for) if waited_for else None
    return latest(each for each in passes if not each.is_open)


def step_of(run: RunRecords, own: Pass, seen: set[Pass]) -> PathStep:
    """`seen` are the passes that it cannot have waited for."""
    upstream = _upstream(run, own, seen)
    lost = _upstream_without_times(run, own) if not (upstream and own.began - upstream.end <= JITTER) else []
    if lost and run.structure:
        above = (each for task_id in run.structure.relatives(lost[0], "upstream") for each in run.passes(task_id))
        ended = [each for each in above if each.end <= own.began and each not in seen]
        upstream = latest([*ended, *filter(None, [upstream])])
    return _step_after(run, own, upstream, seen)._replace(follows_a_gap=bool(lost))


def _step_after(run: RunRecords, own: Pass, upstream: Pass | None, seen: set[Pass]) -> PathStep:
    after = latest(each for each in (upstream, own.before) if each and each not in seen)
    restart = run.queued
    run_was_cleared = restart is not None and restart <= own.began + JITTER and (after is None or after.end < restart)
    if after and after is not own.before and not run_was_cleared:
        return PathStep(own, after, was_cleared=False)
    if after is None and not (
        restart and run_was_cleared and run.first_end < restart and _ended_by(run, restart, seen)
    ):
        return PathStep(own, None, was_cleared=False)
    if after and after.state == "failed":
        return PathStep(own, after, was_cleared=True)
    if after and after is not own.before and run.started and run.started <= after.end:
        # On Airflow 3.3, clearing any task renews the `queued_at` of a run that goes on running.
        return PathStep(own, after, was_cleared=False)
    # What people wait for before they clear a run is a failure, or else its end.
    ended = _ended_by(run, restart if restart and run_was_cleared else own.began, seen)
    since = after.end if after else run.due
    failures = (each for each in ended if each.state == "failed" and each.end >= since)
    return PathStep(own, latest(failures) or latest(ended) or after, was_cleared=True)


def _ended_by(run: RunRecords, time: datetime, seen: set[Pass]) -> list[Pass]:
    return [each for each in run.every_pass() if each.end <= time and not each.is_open and each not in seen]


def _upstream(run: RunRecords, own: Pass, seen: set[Pass]) -> Pass | None:
    structure = own.structure
    if run.structure is None or structure is None:
        # Without the graph, the task that ended last before it began is the best guess.
        return latest(_ended_by(run, own.began, seen)) if len(seen) <= _MOST_GUESSES else None
    if structure.trigger_rule == "always":
        return None
    passes = [each for each in _upstream_passes(run, own) if not each.is_open and each not in seen]
    ended = [each for each in passes if each.end <= own.began + JITTER and each.began <= own.began + JITTER]
    enough = [each for each in ended if each.state in _MET_BY_ONE.get(structure.trigger_rule, ())]
    if enough and own.has_run:
        since = own.before.end if own.before else run.due
        return min(enough, key=lambda each: (each.end < since, each.end))
    if own.state == "upstream_failed":
        ended = [each for each in ended if each.state in _MET_BY_ONE["one_failed"]] or ended
    # A branch skips tasks before it ends itself.
    return latest(ended) or latest(each for each in passes if each.began <= own.began)


def _upstream_without_times(run: RunRecords, own: Pass) -> list[str]:
    """The upstream tasks that it must have waited for, but that have no record from before it began."""
    if own.structure is None or own.structure.trigger_rule in ("always", *_MET_BY_ONE) or not own.has_run:
        return []
    return [
        task_id
        for task_id in own.structure.upstream
        if not any(each.began <= own.began + JITTER for each in run.passes(task_id))
        and any(task.state in ("success", "failed") for task in run.tasks.get(task_id, {}).values())
    ]


def _upstream_passes(run: RunRecords, own: Pass) -> Iterable[Pass]:
    assert own.structure and run.structure
    group = own.structure.mapped_group
    for task_id in own.structure.upstream:
        # Inside a mapped task group, each index waits only for the same index.
        by_index = group is not None and run.structure.tasks[task_id].mapped_group == group
        yield from (each for each in run.passes(task_id) if not by_index or each.task.map_index == own.task.map_index)


def _is_ready(run: RunRecords, own: Pass) -> bool:
    upstream = own.structure.upstream if own.structure else ()
    return all(task.state in FINISHED for task_id in upstream for task in run.tasks.get(task_id, {}).values())


def latest(passes: Iterable[Pass]) -> Pass | None:
    """Of several that end together, the longest."""
    return max(passes, key=lambda each: (each.end, each.end - each.began), default=None)
