"""Groups running runs that the rules cannot tell apart, so that the overview judges only one run of each group.

A key here must cover all that a rule reads about a run. tests/diagnose/test_same_root.py compares the two.
"""

from __future__ import annotations

from collections import defaultdict
from datetime import timedelta
from functools import cached_property, partial
from typing import Callable, Container, Hashable, Iterator, Mapping, Sequence

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.stuck.heads import way_of_waiting
from airflow_meta_plugin.diagnose.stuck.rules.tasks.order import delay_range
from airflow_meta_plugin.diagnose.stuck.watched_runs import WatchedRuns
from airflow_meta_plugin.model.facts import progress, slots, workers
from airflow_meta_plugin.model.facts.reading import waiting
from airflow_meta_plugin.model.facts.reading.backlog import Backlog, task_patterns
from airflow_meta_plugin.model.facts.reads import in_batches
from airflow_meta_plugin.model.facts.rows import Run, RunKey, Task, every_task
from airflow_meta_plugin.model.facts.store import GRACE, Facts

# The `dag_run.id` of runs in the same situation, the one that has waited longest first.
Situation = Sequence[int]
# Gives a run's value for one thing that the rules read, or `run.id` where the run must be judged on its own.
_Trait = Callable[[Run], Hashable]

# Joining takes a statement, which a few situations do not repay.
_FEWEST_WORTH_JOINING = 10
_RUNS_IN_A_BATCH = 1500
_NOT_WAITING = (None, "success")
_COMPARABLE_STATES = {None, "scheduled", "queued", "running", "up_for_retry", "up_for_reschedule", *FINISHED}


def _same_tasks(facts: Facts, backlog: Backlog, run: Run) -> tuple[Hashable, Hashable]:
    """Equal for runs with the same tasks in the same states."""
    return backlog.summary(run.id).digest, facts.structure(run) or facts.structure_key(run)


class Situations:
    def __init__(self, diagnosis: Diagnosis, backlog: Backlog) -> None:
        self._diagnosis, self._facts, self._load = diagnosis, diagnosis.facts, diagnosis.load
        self._backlog = backlog
        self._dag_keys: dict[str, Hashable] = {}
        self._unfinished: dict[Hashable, tuple[tuple[str, int], ...]] = {}
        # As a method it would make a reference cycle, and the whole backlog would outlive the request.
        self.same_tasks = partial(_same_tasks, self._facts, backlog)
        self._watched = WatchedRuns(diagnosis, self.same_tasks)

    def split(self, runs: Situation, trait: _Trait) -> list[Situation]:
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for run in self._backlog.runs(runs):
            groups[trait(run)].append(run.id)
        # The garbage collector ignores a tuple of numbers.
        return list(map(tuple, groups.values()))

    def by_tasks(self, runs: Situation) -> list[Situation]:
        """The first step: runs with the same structure, the same states of their tasks, and no gate of their own."""
        return self.split(runs, self._first_key)

    def across_dags(self, situations: list[Situation]) -> list[Situation]:
        """Joins those whose runs wait in the same way. `same_tasks` tells their runs apart again."""
        comparable = {runs[0]: runs for runs in situations if self._backlog.summary(runs[0]).digest is not None}
        if len(comparable) < _FEWEST_WORTH_JOINING:
            return situations
        joined: dict[Hashable, list[int]] = defaultdict(list)
        for batch in in_batches(comparable, _RUNS_IN_A_BATCH):
            self._diagnosis.check_time()
            read = partial(task_patterns, run_keys=batch, recently=self._facts.now - GRACE)
            for key, tasks in self._load.reads.needed("task_instance", read).items():
                run = self._backlog.run(key)
                structure, own = self._facts.structure(run), self._own_key(run)
                way = way_of_waiting(structure, tasks) if structure else None
                joined[(way, own) if way else key] += comparable[key]
                if way:
                    self._watched.note_started(run, (task[0] for task in tasks if task[2] not in _NOT_WAITING))
                    self._unfinished[self.same_tasks(run)] = tuple([task[:2] for task in tasks if task[2] != "success"])
        return [*joined.values(), *(runs for runs in situations if runs[0] not in comparable)]

    @property
    def has_joined(self) -> bool:
        return bool(self._unfinished)

    def unfinished_tasks(self, run: Run) -> Sequence[tuple[str, int]]:
        """The ids and map indexes, for a run that `across_dags` has joined with others."""
        return sorted(self._unfinished[self.same_tasks(run)])

    def refined(self, situations: list[Situation]) -> list[Situation]:
        """The second step, once each first run is prepared: its tasks tell what else can differ between the runs."""
        shared = [(runs, every_task(self._facts.tasks[runs[0]])) for runs in situations if len(runs) > 1]
        self._load_for(shared)
        found = [runs for runs in situations if len(runs) == 1]
        for runs, tasks in shared:
            parts = [runs]
            for trait in self._traits(self._backlog.run(runs[0]), tasks):
                parts = [part for each in parts for part in self.split(each, trait)]
            found += parts
        return found

    def _first_key(self, run: Run) -> Hashable:
        digest, structure = self.same_tasks(run)
        return run.id if digest is None else (digest, structure, self._own_key(run))

    def _own_key(self, run: Run) -> Hashable:
        """All that the rules read of the run's row and its DAG's."""
        facts = self._facts
        if run.state != "running" or max(run.logical_date or facts.now, run.run_after or facts.now) > facts.now:
            return run.id
        if run.dag_id not in self._dag_keys:
            self._dag_keys[run.dag_id] = self._dag_key(run)
        backfill = run.run_type == "backfill" and (run.dag_id, run.backfill_id, run.creating_job_id)
        return self._dag_keys[run.dag_id], backfill, facts.is_recent(run.waiting_since)

    def _dag_key(self, run: Run) -> Hashable:
        dag = self._facts.dags[run.dag_id]
        if dag is None or dag.is_held or dag.has_task_concurrency_limits:
            return run.dag_id
        may_read_tasks = self._diagnosis.redactor.may_read(Ref.task(run.dag_id, run.run_id, ""))
        return dag.max_active_tasks, dag.bundle_name, may_read_tasks

    def _load_for(self, shared: list[tuple[Situation, list[Task]]]) -> None:
        load, facts, backlog = self._load, self._facts, self._backlog
        load.decisions(key for runs, tasks in shared if any(task.state in FINISHED for task in tasks) for key in runs)
        if queued := [task for task in facts.tasks_under_way if task.state == "queued"]:
            load.workers(queued)
        with_links: list[int] = []
        for runs, tasks in shared:
            first = backlog.run(runs[0])
            self._watched.note_started(first, (task.task_id for task in tasks if task.state not in _NOT_WAITING))
            with_links += runs if self._watched.started_links(first) else []
        self._watched.load(with_links)

    def _traits(self, first: Run, tasks: list[Task]) -> Iterator[_Trait]:
        facts, states = self._facts, {task.state for task in tasks}
        structure, unfinished = facts.structure(first), {task.task_id for task in tasks if task.state not in FINISHED}
        looks_back = structure and any(task.task_id in unfinished for task in structure.depending_on_past)
        if looks_back or states - _COMPARABLE_STATES:
            yield lambda run: run.id
            return
        if states.intersection(FINISHED):
            yield self._branch_choices
        if states & {"queued", "running"}:
            yield self._progress
        if "scheduled" in states:
            yield self._place_in_line
        if "up_for_retry" in states:
            yield self._retry_trait(first, tasks)
        if asleep := sum(task.state == "up_for_reschedule" for task in tasks):
            yield lambda run: {0: "on time", asleep: "late"}.get(self._overslept.get(run.key, 0), run.id)
            yield lambda run: run.key in self._put_back and run.id
        if self._watched.started_links(first):
            yield self._watched.key

    def _branch_choices(self, run: Run) -> Hashable:
        choices = self._facts.decisions_of(run).branches
        return (frozenset(choices.items()), self.same_tasks(run)) if choices else None

    def _progress(self, run: Run) -> Hashable:
        facts, tasks = self._facts, self._under_way.get(run.key, [])
        if any(progress.has_lost_heartbeat(facts, task) or progress.is_running_long(facts, task) for task in tasks):
            return run.id
        queued = (task for task in tasks if task.state == "queued")
        return tuple((task.queue, progress.in_queue(facts, task), workers.verdict(facts, task)) for task in queued)

    def _place_in_line(self, run: Run) -> Hashable:
        if run.key in self._in_next_pass:
            return run.id
        dag = self._facts.dags[run.dag_id]
        # On Airflow 3 the limit is for each run, and equal states then use it equally.
        if dag is None or RULES.limits_tasks_per_run or dag.max_active_tasks is None:
            return None
        return self._used_after_next_pass[slots.dag_limit_key(*run.key)] >= dag.max_active_tasks and run.dag_id

    def _retry_trait(self, first: Run, tasks: list[Task]) -> _Trait:
        facts, retrying = self._facts, {task.task_id for task in tasks if task.state == "up_for_retry"}
        ranges = [delay_range(facts, each) for task_id in retrying if (each := facts.task_structure(first, task_id))]
        if not ranges:
            return lambda run: None
        shortest, longest = min(each[0] for each in ranges), max(each[1] for each in ranges)

        def phase(run: Run) -> Hashable:
            summary = self._backlog.summary(run.id)
            if summary.own_delays or not (summary.first_failure and summary.last_failure):
                return run.id
            if timedelta(0) <= facts.now - summary.last_failure and facts.now - summary.first_failure <= shortest:
                return "in the delay"
            return "overdue" if facts.now - summary.last_failure - GRACE >= longest else run.id

        return phase

    @cached_property
    def _under_way(self) -> dict[RunKey, list[Task]]:
        by_run = defaultdict(list)
        for task in self._facts.tasks_under_way:
            by_run[task[:2]].append(task)
        return by_run

    @cached_property
    def _overslept(self) -> dict[RunKey, int]:
        cutoff = self._facts.now - GRACE
        return self._load.reads.optional("task_reschedule", partial(waiting.overslept_sensors, cutoff=cutoff)) or {}

    @cached_property
    def _put_back(self) -> set[RunKey]:
        self._load.rescheduled_unrendered()
        return {task[:2] for task in self._facts.rescheduled_unrendered or ()}

    @property
    def _in_next_pass(self) -> Container[RunKey]:
        return self._facts.next_pass.runs if hasattr(self._facts, "next_pass") else ()

    @property
    def _used_after_next_pass(self) -> Mapping[slots.LimitKey, int]:
        return self._facts.next_pass.used if hasattr(self._facts, "next_pass") else slots.usage(self._facts).used
