"""Finds all that is stuck, and sorts it by root cause."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from operator import attrgetter
from typing import Hashable, Iterator, NamedTuple, Sequence

from airflow_meta_plugin.core.errors import Unreadable
from airflow_meta_plugin.core.refs import DagRef, Ref, TaskRef
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.causes import Cause, Role
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION, SEVERITY, Outlook
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.stuck.likeness import examples
from airflow_meta_plugin.diagnose.stuck.rules import components, dags, moving_start
from airflow_meta_plugin.diagnose.stuck.rules.runs import gates
from airflow_meta_plugin.diagnose.stuck.rules.tasks import waits
from airflow_meta_plugin.diagnose.stuck.situations import Situation, Situations
from airflow_meta_plugin.model.facts import progress
from airflow_meta_plugin.model.facts.reading.assets import is_scheduled_on_assets
from airflow_meta_plugin.model.facts.rows import Dag, Run, Task, every_task
from airflow_meta_plugin.model.facts.store import GRACE

# How much is loaded and judged at a time. A late answer keeps all the batches before.
_TASKS_IN_A_BATCH = 10_000
_HANDED_ON = ("queued", "running", "restarting")


class Waiter(NamedTuple):
    subject: Ref
    since: datetime | None


class Held(NamedTuple):
    """Subjects with one root cause and outlook: those of one run, and their like in each of `other_runs`."""

    root: Cause
    outlook: Outlook
    # The longest waiting first.
    waiters: list[Waiter]
    # By `dag_run.id`.
    other_runs: Sequence[int] = ()
    # The other runs' tasks differ from `waiters`, and all their unfinished ones are held.
    whole_runs: bool = False


class Survey:
    def __init__(self, diagnosis: Diagnosis) -> None:
        self._diagnosis, self._facts, self._load = diagnosis, diagnosis.facts, diagnosis.load
        self.held: list[Held] = []
        # How many tasks, runs and DAGs were counted but not judged.
        self.not_examined = 0

    def run(self) -> None:
        """Each part stands if another cannot be read."""
        for part in (self._components, self._dags, self._runs, self._tasks_outside_running_runs):
            with suppress(Unreadable):
                part()

    def _covers(self, ref: Ref) -> bool:
        return ref.dag_id in self._diagnosis.narrowed_to and self._diagnosis.redactor.may_read(ref)

    def waiters(self, held: Held) -> Iterator[Waiter]:
        """All of them, the longest waiting run first."""
        yield from held.waiters
        for run in self._load.backlog().runs(held.other_runs) if held.other_runs else ():
            refs: Iterator[Ref]
            if held.whole_runs:
                refs = (Ref.task(*run.key, *task) for task in self._situations.unfinished_tasks(run))
            else:
                own = (waiter.subject for waiter in held.waiters)
                refs = (
                    Ref.task(*run.key, ref.task_id, ref.map_index) if isinstance(ref, TaskRef) else run.ref
                    for ref in own
                )
            yield from (Waiter(ref, self._waiting_since(run)) for ref in refs)

    def count(self, held: Held) -> int:
        own = len(held.waiters)
        return own + (sum(map(self._size, held.other_runs)) if held.whole_runs else own * len(held.other_runs))

    @cached_property
    def _situations(self) -> Situations:
        return Situations(self._diagnosis, self._load.backlog())

    def _waiting_since(self, run: Run) -> datetime:
        of_tasks, own = self._load.backlog().summary(run.id).since, run.waiting_since
        return min(of_tasks, own) if of_tasks and own else of_tasks or own or self._facts.now

    def _components(self) -> None:
        """These matter before anything waits for them."""
        self._load.broker()
        self._load.components()
        for name in ("scheduler", "dag_processor", "triggerer"):
            if name == "triggerer" and not self._facts.components[name].alive:
                self._load.need_for_triggerer()
                if not self._facts.needs_triggerer:
                    continue
            self.held += [Held(cause, cause.own_outlook, []) for cause in components.down(self._facts, name)]

    def _dags(self) -> None:
        self._load.backlog()
        waiters = []
        for dag in (each for each in dags_owed_a_run(self._diagnosis) if self._covers(each.ref)):
            due = dag.next_dagrun_create_after
            waiters.append(Waiter(dag.ref, due if due and due < self._facts.now else None))
        self._judge_singly(waiters)

    def _runs(self) -> None:
        load, facts, backlog = self._load, self._facts, self._load.backlog()
        readable = [dag_id for dag_id in backlog.by_dag if self._covers(Ref.run(dag_id, ""))]
        keys = [key for dag_id in readable for key in backlog.by_dag[dag_id]]
        if not keys:
            return
        scope = self._diagnosis.request.viewer.scope(Resource.RUNS)
        load.reads.needed("task_instance", partial(backlog.read_summaries, dags=scope, recently=facts.now - GRACE))
        unrefined: deque[Situation] = deque([keys])
        refined: deque[Situation] = deque()
        try:
            load.dags(readable)
            since, structures = {}, set()
            for run in backlog.runs(keys):
                since[run.id] = self._waiting_since(run)
                structures.add(facts.structure_key(run))
            load.structures(structures)
            load.tasks_under_way()
            found = self._situations.across_dags(self._situations.by_tasks(keys))
            # The largest first, so that a late answer covers the most.
            unrefined = deque(sorted((sorted(runs, key=since.__getitem__) for runs in found), key=len, reverse=True))
            while unrefined or refined:
                if not refined:
                    batch = self._next_batch(unrefined)
                    self._prepare_first_runs(batch)
                    refined += self._situations.refined(batch)
                    _drop(unrefined, len(batch))
                batch = self._next_batch(refined)
                refined += self._judge_situations(batch)
                _drop(refined, len(batch))
        finally:
            self.not_examined += sum(self._size(key) for runs in (*unrefined, *refined) for key in runs)

    def _size(self, run_key: int) -> int:
        return self._load.backlog().summary(run_key).unfinished or 1

    def _next_batch(self, pending: deque[Situation]) -> list[Situation]:
        self._diagnosis.check_time()
        batch, tasks = [], 0
        for situation in pending:
            batch.append(situation)
            tasks += self._size(situation[0])
            if tasks >= _TASKS_IN_A_BATCH:
                break
        return batch

    def _prepare_first_runs(self, batch: list[Situation]) -> list[Run]:
        firsts = [self._load.backlog().run(runs[0]) for runs in batch]
        running = [run for run in firsts if run.state == "running"]
        self._diagnosis.prepare.runs_with_tasks(running)
        tasks = (task for run in running for task in every_task(self._facts.tasks[run.id]))
        self._diagnosis.prepare.tasks([task for task in tasks if task.state not in FINISHED])
        return firsts

    def _waiters_in(self, run: Run) -> list[Waiter]:
        tasks = every_task(self._facts.tasks[run.id]) if run.state == "running" else []
        unfinished = [task for task in tasks if task.state not in FINISHED]
        # A pause does not stop tasks that are under way, but it keeps their run from ending.
        only_run_is_held = (
            unfinished and all(task.state in _HANDED_ON for task in unfinished) and gates(self._facts, run)
        )
        if unfinished and self._covers(unfinished[0].ref):
            waiters = (Waiter(task.ref, self._task_waiting_since(run, task)) for task in unfinished)
            own = [Waiter(run.ref, run.waiting_since)] if only_run_is_held else []
            return sorted([*waiters, *own], key=lambda waiter: waiter.since or self._facts.now)
        return [Waiter(run.ref, run.waiting_since)]

    def _task_waiting_since(self, run: Run, task: Task) -> datetime | None:
        if task.state is None:
            return run.start_date
        if task.state == "scheduled":
            return progress.scheduled_since(run, task)
        if task.state == "up_for_reschedule":
            return self._diagnosis.redactor.shown(waits.sensing_since(self._facts, task)) or run.start_date
        return (task.queued_dttm if task.state == "queued" else task.start_date) or run.start_date

    def _judge_situations(self, batch: list[Situation]) -> list[Situation]:
        """Returns the parts of those whose runs turn out to have root causes of their own."""
        firsts = self._prepare_first_runs(batch)
        waiters = [self._waiters_in(run) for run in firsts]
        example_of = examples(self._facts, [waiter.subject for each in waiters for waiter in each])
        self._diagnosis.judge(example_of.values())
        again = []
        for runs, first, each in zip(batch, firsts, waiters):
            again += self._keep_or_split(runs, first, each, self._by_root(each, example_of))
        return again

    def _keep_or_split(self, runs: Situation, first: Run, waiters: list[Waiter], found: list[Held]) -> list[Situation]:
        """Takes what was found in the first run for the others too, or else returns the parts to judge apart."""
        named = {part for held in found for part in _named_by(held.root, first)}
        parts = self._situations.split(runs, attrgetter("id" if "run" in named else "dag_id")) if named else [runs]
        if len(parts) > 1:
            return parts
        parts = self._situations.split(runs, self._situations.same_tasks) if self._situations.has_joined else parts
        if len(parts) == 1:
            self._keep([held._replace(other_runs=runs[1:]) for held in found])
            return []
        verdicts = {(held.root.group_key, held.outlook) for held in found}
        held_tasks = sum(isinstance(waiter.subject, TaskRef) for held in found for waiter in held.waiters)
        if found and (len(verdicts) > 1 or held_tasks < len(waiters)):
            return parts
        self._keep([held._replace(waiters=waiters, other_runs=runs[1:], whole_runs=True) for held in found[:1]])
        return []

    def _tasks_outside_running_runs(self) -> None:
        """They hold a slot, whatever the state of their runs."""
        self._load.tasks_under_way()
        backlog, tasks = (
            self._load.backlog(),
            [task for task in self._facts.tasks_under_way if task.state in _HANDED_ON],
        )
        live = backlog.runs(key for dag_id in {task.dag_id for task in tasks} for key in backlog.by_dag.get(dag_id, ()))
        running = {run.key for run in live if run.state == "running"}
        outside = (task for task in tasks if task[:2] not in running and self._covers(task.ref))
        self._judge_singly([Waiter(task.ref, task.queued_dttm) for task in outside])

    def _judge_singly(self, waiters: list[Waiter]) -> None:
        self._diagnosis.judge(waiter.subject for waiter in waiters)
        self._keep(self._by_root(waiters, {}))

    def _by_root(self, waiters: list[Waiter], example_of: dict[Ref, Ref]) -> list[Held]:
        by_example: dict[Ref, list[Waiter]] = {}
        for waiter in waiters:
            by_example.setdefault(example_of.get(waiter.subject, waiter.subject), []).append(waiter)
        verdicts = ((self._if_stuck(example), alike) for example, alike in by_example.items())
        return [Held(*verdict, alike) for verdict, alike in verdicts if verdict]

    def _if_stuck(self, subject: Ref) -> tuple[Cause, Outlook] | None:
        chains = self._diagnosis.chains
        first = chains.reasons(subject)[0]
        if first.role is Role.MOVING:
            return None
        outlook, (root, notable, troubled) = chains.outlook(first), chains.ending(subject)
        # Not knowing a sensor's date is no reason for alarm.
        if root.guess and not troubled and outlook is not NEEDS_ACTION and root.role is not Role.NOT_EXAMINED:
            return None
        # A DAG whose assets have no known producer is idle, not stuck.
        in_doubt = (
            not isinstance(subject, DagRef) and root.role is not Role.LIKELY_NORMAL and (SEVERITY[outlook] or notable)
        )
        return (root, outlook) if outlook is NEEDS_ACTION or in_doubt or root.role is Role.NOT_EXAMINED else None

    def _keep(self, found: list[Held]) -> None:
        for held in found:
            if held.root.role is Role.NOT_EXAMINED:
                self.not_examined += self.count(held)
            else:
                self.held.append(held)


def _drop(pending: deque[Situation], count: int) -> None:
    for _ in range(count):
        pending.popleft()


def _named_by(root: Cause, run: Run) -> Iterator[str]:
    """Whether the root cause's line of the overview is for this "dag" alone, or even for this "run"."""
    parts: list[Hashable] = [
        each for part in root.group_key for each in (part.path if isinstance(part, Ref) else [part])
    ]
    if run.dag_id in parts and root.role is not Role.NOT_EXAMINED:
        yield "run" if run.run_id in parts else "dag"


def dags_owed_a_run(diagnosis: Diagnosis) -> list[Dag]:
    """The readable DAGs that may be overdue, whose file is broken, or whose start date moves."""
    load, facts = diagnosis.load, diagnosis.facts
    unpaused = [dag for dag in load.all_dags() if not dag.is_paused]
    if any(map(is_scheduled_on_assets, unpaused)):
        load.queued_updates()
    with suppress(Unreadable):
        diagnosis.prepare.moving_starts(unpaused)
    due = [
        dag
        for dag in unpaused
        if dag.is_broken or dags.may_be_due(facts, dag) or moving_start.start_date_moves(facts, dag)
        if diagnosis.redactor.may_read(dag.ref)
    ]
    load.live_runs(dag.dag_id for dag in due)
    # At its limit, the DAG's runs speak for it.
    return [dag for dag in due if dag.is_broken or not dags.is_at_run_limit(facts, dag)]
