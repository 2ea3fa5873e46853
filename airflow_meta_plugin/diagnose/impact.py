"""What cannot go on because of a task, run or DAG. It follows the rules' own waits, backwards."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Iterator

from airflow_meta_plugin.core.errors import Unreadable
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import DagRef, Ref, RunRef, TaskRef
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.diagnose.causes import Node, Role, Wait
from airflow_meta_plugin.diagnose.codes import FINE
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.stuck.judging import judge
from airflow_meta_plugin.diagnose.stuck.rules import runs
from airflow_meta_plugin.diagnose.stuck.rules.tasks import trigger_rules
from airflow_meta_plugin.model.facts.reading import dependents
from airflow_meta_plugin.model.facts.rows import Run, every_task

MOST_NAMED = 100
# Past this many tasks, runs and DAGs the count is a lower bound.
_MOST_JUDGED = 10_000
_JUDGED_AT_ONCE = 500
_MOST_PARENT_SEARCHES = 10
_NEVER_RAN = (None, "upstream_failed")


@dataclass(frozen=True)
class Impact:
    count: int = 0
    # The nearest first, and at most MOST_NAMED. Those that the viewer may not read are one hidden ref, at the end.
    affected: tuple[Ref, ...] = ()
    # False if there may be more than `count`.
    complete: bool = True

    @property
    def summary(self) -> Message:
        if self.complete:
            return Message.counted(
                "This is blocking {count} task, run or DAG.",
                "This is blocking {count} tasks, runs or DAGs.",
                self.count,
            )
        return Message("This is blocking at least {count} tasks, runs or DAGs.", count=self.count)

    @property
    def unnamed(self) -> int:
        """How many readable ones `affected` has no room for."""
        return self.count - sum(ref.count or 1 for ref in self.affected)


def impact_of(diagnosis: Diagnosis, subject: Ref) -> Impact:
    search = _Search(diagnosis)
    try:
        complete = search.run(subject)
    except Unreadable:
        complete = False
    readable = [ref for ref in search.affected if diagnosis.redactor.may_read(ref)]
    hidden = [Ref.hidden(len(search.affected) - len(readable))] if len(readable) < len(search.affected) else []
    return Impact(len(search.affected), (*readable[:MOST_NAMED], *hidden), complete)


class _Search:
    def __init__(self, diagnosis: Diagnosis) -> None:
        self._diagnosis, self._facts, self._load = diagnosis, diagnosis.facts, diagnosis.load
        self.affected: list[Ref] = []
        self._blocked: set[Node] = set()
        self._dependents: dict[Node, list[Node]] = defaultdict(list)
        # For a wait: how many more of its members must be blocked before it is.
        self._missing: dict[Wait, int] = {}
        self._to_judge: list[Ref] = []
        self._offered: set[Ref] = set()
        self._dags_to_search: set[str] = set()
        self._dags_searched: set[str] = set()
        self._failed_runs: list[RunRef] = []
        self._parent_searches = 0

    def run(self, subject: Ref) -> bool:
        """Says whether it found all."""
        self._diagnosis.prepare.subjects([subject])
        origins = self._origins(subject)
        self._offered.update(origins)
        for origin in origins:
            self._block(origin)
        self._block_what_did_not_run(subject)
        judged = 0
        while judged < _MOST_JUDGED and (self._to_judge or self._search_other_dags()):
            batch, self._to_judge = self._to_judge[:_JUDGED_AT_ONCE], self._to_judge[_JUDGED_AT_ONCE:]
            self._diagnosis.check_time()
            self._diagnosis.prepare.subjects(batch)
            for candidate in batch:
                for node in self._awaited_by(candidate):
                    self._connect(node, candidate)
            judged += len(batch)
        return not (self._to_judge or self._dags_to_search or self._failed_runs)

    def _run_of(self, ref: Ref) -> Run | None:
        return self._facts.runs.get((ref.dag_id, ref.run_id)) if isinstance(ref, (RunRef, TaskRef)) else None

    def _origins(self, subject: Ref) -> list[Ref]:
        """The subject, and those of its tasks that failed or are under way."""
        run = self._run_of(subject)
        if run is None or run.id not in self._facts.tasks:
            return [subject]
        if isinstance(subject, TaskRef):
            return [task.ref for task in self._facts.rows_of(run, subject) if task.state != "success"]
        tasks = every_task(self._facts.tasks[run.id])
        return [subject, *(task.ref for task in tasks if task.state == "failed" or task.state not in (None, *FINISHED))]

    def _block_what_did_not_run(self, subject: Ref) -> None:
        run = self._run_of(subject)
        if isinstance(subject, RunRef) and run and run.state == "failed":
            states = (*_NEVER_RAN, "skipped") if runs.timed_out(self._facts, run) else _NEVER_RAN
            for task in every_task(self._facts.tasks[run.id]):
                if task.state in states:
                    self._block(task.ref, is_affected=True)

    def _awaited_by(self, candidate: Ref) -> Iterator[Node]:
        for cause in judge(self._facts, candidate):
            if cause.role is Role.DELEGATES or (cause.role is not Role.LATER and cause.own_outlook is not FINE):
                # A task that its run or DAG holds carries their cause.
                if cause.subject != candidate:
                    yield cause.subject
                if cause.wait:
                    yield cause.wait
            if cause.code == "run_finished":
                yield from self._upstream_waits(candidate)

    def _upstream_waits(self, left_behind: Ref) -> Iterator[Wait]:
        run = self._run_of(left_behind)
        if run and isinstance(left_behind, TaskRef) and self._facts.task_structure(run, left_behind.task_id):
            for objection in trigger_rules.objections(self._facts, run, self._facts.rows_of(run, left_behind)[0]):
                yield objection.wait_for("failed", "upstream_failed") if objection.becomes else objection.wait

    def _connect(self, awaited: Node, waiter: Node) -> None:
        if isinstance(awaited, Wait) and awaited not in self._missing:
            self._missing[awaited] = len(awaited.members) if awaited.any_of else 1
            for member in awaited.members:
                self._connect(member, awaited)
        if awaited not in self._blocked:
            self._dependents[awaited].append(waiter)
        elif self._is_decided(waiter):
            self._block(waiter, is_affected=True)

    def _is_decided(self, waiter: Node) -> bool:
        """Call it once for each thing that the waiter waits for, when that is found to be blocked."""
        if isinstance(waiter, Wait):
            self._missing[waiter] -= 1
            return self._missing[waiter] == 0
        return True

    def _block(self, first: Node, *, is_affected: bool = False) -> None:
        pending = [first]
        while pending:
            node = pending.pop()
            if node in self._blocked:
                continue
            self._blocked.add(node)
            pending += filter(self._is_decided, self._dependents.pop(node, ()))
            if isinstance(node, Ref):
                run = self._run_of(node)
                # A run that has started is counted through its tasks.
                is_counted = not (isinstance(node, RunRef) and run and run.state != "queued")
                if is_counted and (is_affected or node is not first):
                    self.affected.append(node)
                self._look_beyond(node, run)

    def _look_beyond(self, blocked: Ref, run: Run | None) -> None:
        """Offers all that may wait for it."""
        if blocked.dag_id and blocked.dag_id not in self._dags_searched:
            self._dags_to_search.add(blocked.dag_id)
        if isinstance(blocked, DagRef):
            self._offer([each.ref for each in self._facts.live_runs[blocked.dag_id]])
        elif isinstance(blocked, TaskRef) and run:
            structure, rows = self._facts.task_structure(run, blocked.task_id), self._facts.tasks[run.id]
            if (every_index := Ref.task(*run.key, blocked.task_id, None)) not in self._offered:
                self._offered.add(every_index)
                below = (
                    task for each in (structure.downstream if structure else ()) for task in rows.get(each, {}).values()
                )
                self._offer([*(task.ref for task in below if task.state in _NEVER_RAN), run.ref])
        elif run and run.state == "failed":
            self._failed_runs.append(run.ref)
        elif run and run.state == "running" and Ref.dag(run.dag_id) in self._blocked:
            self._offer([task.ref for task in every_task(self._facts.tasks[run.id]) if task.state not in FINISHED])

    def _search_other_dags(self) -> bool:
        """Says whether that gave more to judge."""
        load, facts, dag_ids = self._load, self._facts, self._dags_to_search
        self._dags_searched |= dag_ids
        if dag_ids:
            waiting = load.reads.needed("task_instance", partial(dependents.waiting_tasks, dag_ids=dag_ids))
            consumers = load.reads.needed(
                "dag_schedule_asset_reference", partial(dependents.asset_consumers, dag_ids=dag_ids)
            )
            live = [run for dag_id in sorted(dag_ids) for run in facts.live_runs[dag_id]]
            load.structures(map(facts.structure_key, live))
            looking_back = (
                Ref.task(*run.key, task.task_id, None)
                for run in live
                if run.state == "running" and (structure := facts.structure(run))
                for task in structure.depending_on_past
            )
            self._offer([*(task.ref for task in waiting), *map(Ref.dag, consumers), *self._indexes(list(looking_back))])
            self._offer([run.ref for run in live if run.state == "queued"])
        self._dags_to_search = set()
        while self._failed_runs and self._parent_searches < _MOST_PARENT_SEARCHES:
            self._parent_searches += 1
            parents = load.reads.needed("xcom", partial(dependents.trigger_tasks, run=self._failed_runs.pop()))
            self._offer([task.ref for task in parents if task.state == "failed"])
        return bool(self._to_judge)

    def _indexes(self, tasks: list[TaskRef]) -> list[TaskRef]:
        self._diagnosis.prepare.subjects(tasks)
        rows = (row for task in tasks if (run := self._run_of(task)) for row in self._facts.rows_of(run, task))
        return [row.ref for row in rows if row.state not in FINISHED]

    def _offer(self, candidates: list[Ref]) -> None:
        self._to_judge += [each for each in dict.fromkeys(candidates) if each not in self._offered]
        self._offered.update(candidates)
