"""The live runs that are well behind their usual end, or will pass an SLA, a deadline or their timeout."""

from __future__ import annotations

from datetime import datetime, timedelta
from functools import partial
from typing import Iterator, NamedTuple

from airflow_meta_plugin.core.errors import BadSetting, Unavailable
from airflow_meta_plugin.core.messages import Message, left_out, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.late.path.forecast import Example, forecast
from airflow_meta_plugin.diagnose.late.results import LateRun, LateRuns
from airflow_meta_plugin.model.facts.rows import Run
from airflow_meta_plugin.model.structure import DagStructure
from airflow_meta_plugin.model.timing.live import BEHIND_BY, LiveRun, LiveRuns, compare_live_runs
from airflow_meta_plugin.model.timing.runs import usable

MOST_LISTED = 100
# How many runs are compared with their limits, and for how many tasks in all an end is forecast.
_MOST_WITH_LIMITS, _MOST_TASKS = 200, 1000
_TITLE = Message("Late runs")


class _Limit(NamedTuple):
    time: datetime
    name: str
    # For an SLA.
    task_id: str | None = None


class _Watched(NamedTuple):
    run: Run
    compared: LiveRun
    structure: DagStructure | None
    # The earliest first.
    limits: list[_Limit]


def late_runs(diagnosis: Diagnosis, most: int = MOST_LISTED) -> LateRuns:
    """Two statements at most, once the live runs and their DAGs' structures are loaded. Raises Unreadable."""
    load, facts, viewer = diagnosis.load, diagnosis.facts, diagnosis.request.viewer
    scope = viewer.scope(Resource.RUNS) & viewer.scope(Resource.DAGS) & diagnosis.narrowed_to
    backlog, margin = load.backlog(), diagnosis.request.db.settings[BEHIND_BY]
    oldest = [backlog.run(keys[0]) for dag_id, keys in backlog.by_dag.items() if dag_id in scope]
    found = LiveRuns([], 0, [], 0, 0)
    load.structures(map(facts.structure_key, oldest))
    structures = {run.dag_id: facts.structure(run) for run in oldest}
    if structures:
        limited = [dag_id for dag_id, structure in structures.items() if _has_limits(structure)]
        wanted = max(most, _MOST_WITH_LIMITS)
        read = partial(
            compare_live_runs, dag_ids=list(structures), with_limits=limited, now=facts.now, margin=margin, most=wanted
        )
        found = load.reads.needed(_TITLE, read)

    def watched(rows: list[LiveRun]) -> Iterator[_Watched]:
        # The run may have been created since the backlog was read.
        for row in (each for each in rows if backlog.has(each.id) and usable(each.counted_from)):
            run = backlog.run(row.id)
            # MySQL also matches a DAG whose id differs only in case.
            if run.dag_id in structures:
                limits = sorted(_limits(run, row, structures[run.dag_id]), key=lambda limit: limit.time)
                yield _Watched(run, row, structures[run.dag_id], limits)

    behind, others = list(watched(found.behind[:most])), list(watched(found.with_limits))
    passing, unchecked = _limits_passed(diagnosis, [*others, *behind])
    late = [_late(each, passing.get(each.run.id), facts.now, is_behind=True) for each in behind]
    in_danger = [
        _late(each, passing[each.run.id], facts.now, is_behind=False) for each in others if each.run.id in passing
    ]
    count = len(late) + max(0, found.count_behind - most) + len(in_danger)
    listed = sorted([*late, *in_danger], key=lambda each: (each.limit is None, -each.behind_seconds))[:most]
    unchecked += found.count_with_limits - len(found.with_limits)
    return LateRuns(_summary(count), listed, count - len(listed), list(_notes(found, unchecked)), [])


def late_runs_if_readable(diagnosis: Diagnosis, most: int = MOST_LISTED) -> LateRuns:
    try:
        return late_runs(diagnosis, most)
    except (Unavailable, BadSetting) as error:
        return LateRuns(Message("Late runs could not be examined."), [], 0, [], [left_out(_TITLE, error.message)])


def _has_limits(structure: DagStructure | None) -> bool:
    return bool(structure and (structure.run_timeout or (structure.with_slas and BEHAVIOUR.checks_slas)))


def _limits(run: Run, compared: LiveRun, structure: DagStructure | None) -> Iterator[_Limit]:
    if deadline := usable(compared.deadline):
        yield _Limit(deadline, "deadline")
    if structure and structure.run_timeout and run.state == "running" and (start := usable(run.start_date)):
        yield _Limit(start + structure.run_timeout, "dagrun_timeout")
    # An old date's SLA had passed before its run was queued.
    if structure and BEHAVIOUR.checks_slas and run.run_type == "scheduled" and compared.due == compared.counted_from:
        for task in structure.with_slas:
            yield _Limit(compared.counted_from + (task.sla or timedelta(0)), "sla", task.task_id)


def _limits_passed(diagnosis: Diagnosis, runs: list[_Watched]) -> tuple[dict[int, _Limit], int]:
    """By `dag_run.id`, the first limit that a run has passed or will; and how many runs there was no room for."""
    facts, now = diagnosis.facts, diagnosis.facts.now
    # The others could start all over again, and still end in time.
    near = [each for each in runs if each.limits and each.limits[0].time < now + each.compared.usual]
    readable = [each for each in near if each.structure and diagnosis.redactor.may_read(Ref.task(*each.run.key, ""))]
    chosen, room = [], _MOST_TASKS
    for each in readable:
        if room > 0:
            chosen.append(each)
            room -= len(each.structure.tasks) if each.structure else 0
    # Only their ids are needed, to load their tasks.
    examples = {
        each.run.id: each.run._replace(id=each.compared.example_id, run_id=each.compared.example_run_id)
        for each in chosen
    }
    diagnosis.load.tasks([*(each.run for each in chosen), *examples.values()])
    passed = {}
    for each in near:
        run, compared = each.run, each.compared
        # Without a forecast, only a limit on the whole run can be known to have passed.
        ends: dict[str | None, datetime] = {None: now}
        if run.id in examples and each.structure:
            since, tasks = compared.example_from, facts.tasks[run.id]
            example = Example(since, None, since + compared.usual, facts.tasks[compared.example_id])
            start = (usable(run.start_date) if run.state == "running" else None) or max(now, compared.counted_from)
            expected = forecast(each.structure, tasks, compared.counted_from, start, example, now)
            ends.update([(None, expected.end), *expected.task_ends.items()])
        if limit := next((one for one in each.limits if ends.get(one.task_id, one.time) > one.time), None):
            passed[run.id] = limit
    return passed, len(readable) - len(chosen)


def _late(watched: _Watched, limit: _Limit | None, now: datetime, *, is_behind: bool) -> LateRun:
    run, compared = watched.run, watched.compared
    usual_end = compared.counted_from + compared.usual
    behind = max(now - usual_end, timedelta(0))
    times = {"time": behind, "usual": compared.usual}
    told = Message("It is {time} past its usual end: its runs usually take {usual}.", **times) if is_behind else None
    summary = sentences(told, limit and _passing(run, limit, now))
    name, time = (limit.name, limit.time) if limit else (None, None)
    return LateRun(run.ref, run.state, summary, compared.due, usual_end, behind.total_seconds(), name, time)


def _passing(run: Run, limit: _Limit, now: datetime) -> Message:
    what = {"deadline": Message("its deadline"), "dagrun_timeout": Message("its `dagrun_timeout`")}.get(
        limit.name, Message("the SLA of {task}", task=Ref.task(*run.key, limit.task_id or "", None))
    )
    if limit.time <= now:
        return Message("It passed {limit} at {time}.", limit=what, time=limit.time)
    return Message("At the usual pace, it will not meet {limit} at {time}.", limit=what, time=limit.time)


def _summary(count: int) -> Message:
    if not count:
        return Message("No run in progress is known to be late.")
    return Message.counted("{count} run in progress is late.", "{count} runs in progress are late.", count)


def _notes(found: LiveRuns, unchecked: int) -> Iterator[Message]:
    if found.dags_without_history:
        yield Message.counted(
            "{count} DAG with a run in progress has too few successful runs to compare with.",
            "{count} DAGs with runs in progress have too few successful runs to compare with.",
            found.dags_without_history,
        )
    if unchecked:
        yield Message(
            "Only the runs that are furthest along were compared with their SLAs, deadlines and timeouts; {count} "
            "were not.",
            count=unchecked,
        )
