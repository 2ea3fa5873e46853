"""Whether a task's upstream tasks let it run, decided as the scheduler's dependency checks decide it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Callable, Iterable, NamedTuple

from airflow_meta_plugin.core.refs import UNMAPPED, Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.causes import Wait
from airflow_meta_plugin.model.facts.rows import Run, RunTasks, Task
from airflow_meta_plugin.model.facts.store import Facts, memoized
from airflow_meta_plugin.model.structure import DagStructure, TaskStructure

EAGER_RULES = ("one_success", "one_failed", "one_done")


class Tally(NamedTuple):
    total: int
    ok: int
    failed: int
    # Failed, or upstream_failed.
    bad: int
    skipped: int
    removed: int
    # Those removed that this version leaves out of the total.
    overlooked: int
    setups: int
    setups_ok: int
    setups_skipped: int

    @property
    def done(self) -> bool:
        return self.ok + self.bad + self.skipped + self.removed >= self.total

    @property
    def needed(self) -> int:
        return self.total - self.overlooked


def _never(tally: Tally) -> bool:
    return False


class Rule(NamedTuple):
    runs: Callable[[Tally], object]
    fails: Callable[[Tally], object] = _never
    skips: Callable[[Tally], object] = _never


_ALL_SUCCESS = Rule(lambda t: t.ok >= t.needed, lambda t: t.bad, lambda t: t.skipped)
_RULES = {
    "all_success": _ALL_SUCCESS,
    "all_failed": Rule(lambda t: t.bad >= t.needed, skips=lambda t: t.ok or t.skipped),
    "all_done": Rule(lambda t: t.done),
    "one_success": Rule(
        lambda t: t.ok,
        fails=lambda t: t.done and not t.ok and (t.bad or t.removed),
        skips=lambda t: t.done and not t.ok,
    ),
    "one_failed": Rule(lambda t: t.bad, skips=lambda t: t.done and not t.bad),
    "one_done": Rule(lambda t: t.ok or t.failed, skips=lambda t: t.done and not (t.ok or t.failed)),
    "none_failed": Rule(lambda t: t.ok + t.skipped >= t.needed, lambda t: t.bad),
    "none_failed_min_one_success": Rule(
        lambda t: t.ok + t.skipped >= t.needed and (t.ok or not RULES.min_one_success_needs_one),
        fails=lambda t: t.bad or (RULES.min_one_success_needs_one and t.done and not t.ok and t.skipped != t.total),
        skips=lambda t: t.skipped == t.total,
    ),
    "none_skipped": Rule(lambda t: t.done and not t.skipped, skips=lambda t: t.skipped),
    "all_skipped": Rule(
        lambda t: t.skipped >= t.total,
        skips=lambda t: t.ok or t.failed or (RULES.all_skipped_sees_upstream_failed and t.bad),
    ),
    "all_done_min_one_success": Rule(
        lambda t: t.done and t.ok and not t.skipped,
        fails=lambda t: t.done and not t.ok and not t.skipped,
        skips=lambda t: t.skipped,
    ),
    "all_done_setup_success": Rule(
        lambda t: t.done and (t.setups_ok or not t.setups),
        fails=lambda t: t.done and not t.setups_ok and t.setups_skipped < t.setups,
        skips=lambda t: t.done and 0 < t.setups <= t.setups_skipped,
    ),
}


@dataclass(eq=False)
class Objection:
    # Which check objects: "rule", "setups", "scope" (of a teardown) or "inputs" (of a mapped task).
    check: str
    rule: str
    # The state that the scheduler gives the task for it; None while the task only waits.
    becomes: str | None
    upstreams: list[Task]
    total: int

    def in_state(self, *states: str) -> list[Ref]:
        return [task.ref for task in self.upstreams if task.state in states]

    @cached_property
    def states(self) -> dict[tuple[str | None, int | None], str | None]:
        return {(task.task_id, task.map_index): task.state for task in self.upstreams}

    @cached_property
    def unfinished(self) -> list[Ref]:
        return [task.ref for task in self.upstreams if task.state not in FINISHED]

    @cached_property
    def wait(self) -> Wait:
        return Wait(self.unfinished, any_of=self.check == "rule" and self.rule in EAGER_RULES)


def is_known_rule(rule: str) -> bool:
    return rule in _RULES or rule == "always"


def waits_only_by_rule(structure: DagStructure, task: TaskStructure) -> bool:
    """Whether, while none of its upstream tasks has finished, its one objection is that it waits for them all."""
    has_more_checks = structure.has_setups or task.is_teardown or task.mapped_group or task.mapped_inputs
    return bool(task.upstream) and task.trigger_rule in _RULES and not has_more_checks


def objections(facts: Facts, run: Run, task: Task) -> list[Objection]:
    """For a task that is in its run's DAG. Empty if its upstream tasks let it run."""
    structure = facts.structure(run)
    assert structure is not None
    removals = _has_removed_tasks(facts, run.id)
    # The indexes of a mapped task share one verdict, unless each has its own upstream rows or may be surplus.
    alike = not structure.tasks[task.task_id].mapped_group and not removals
    return _objections(facts, run, task.task_id, min(task.map_index, 0) if alike else task.map_index)


@memoized
def _has_removed_tasks(facts: Facts, run_key: int) -> bool:
    return any(task.state == "removed" for indexes in facts.tasks[run_key].values() for task in indexes.values())


@memoized
def _objections(facts: Facts, run: Run, task_id: str, map_index: int) -> list[Objection]:
    structure = facts.structure(run)
    assert structure is not None
    upstreams = _Upstreams(structure, facts.tasks[run.id], structure.tasks[task_id], map_index)
    task, found = upstreams.task, []
    if task.upstream and task.trigger_rule in _RULES:
        setups = [] if task.is_teardown else _indirect_setups(facts, facts.structure_key(run), task_id)
        if setups:
            found += upstreams.judge("setups", _ALL_SUCCESS, setups)
        if not any(each.becomes for each in found):
            found += upstreams.judge("rule", _RULES[task.trigger_rule], task.upstream)
        if task.is_teardown and RULES.teardowns_await_their_scope and not found:
            found += upstreams.judge("scope", _RULES["all_done"], _teardown_scope(structure, task))
    return found + upstreams.judge_inputs() if task.mapped_inputs else found


@dataclass
class _Upstreams:
    structure: DagStructure
    rows: RunTasks
    task: TaskStructure
    map_index: int

    def judge(self, check: str, rule: Rule, task_ids: Iterable[str]) -> list[Objection]:
        by_task = {task_id: self._relevant_rows(task_id) for task_id in task_ids}
        tally = self._tally(by_task, overlook_removed=check == "rule" and RULES.all_tasks_overlook_removed)
        becomes = "upstream_failed" if rule.fails(tally) else "skipped" if rule.skips(tally) else None
        if becomes is None and rule is _ALL_SUCCESS and RULES.mapped_tasks_overlook_removed:
            becomes = "removed" if tally.removed and 0 < tally.ok <= self.map_index else None
        if becomes is None and rule.runs(tally):
            return []
        rows = [row for each in by_task.values() for row in each]
        return [Objection(check, self.task.trigger_rule, becomes, rows, tally.total)]

    def judge_inputs(self) -> list[Objection]:
        inputs = [self.rows[each][UNMAPPED] for each in self.task.mapped_inputs if UNMAPPED in self.rows.get(each, ())]
        ended = {row.state for row in inputs if row.state in FINISHED} - {"success"}
        if not ended or not RULES.mapped_inputs_pass_on_their_fate:
            return []
        becomes = (
            "upstream_failed" if ended & {"failed", "upstream_failed"} else "skipped" if "skipped" in ended else None
        )
        return [Objection("inputs", self.task.trigger_rule, becomes, inputs, len(inputs))]

    def _relevant_rows(self, upstream_id: str) -> list[Task]:
        indexes, group = self.rows.get(upstream_id, {}), self.task.mapped_group
        if group and self.structure.tasks[upstream_id].mapped_group == group and not self._sees_all_indexes():
            return [indexes[index] for index in sorted({UNMAPPED, self.map_index}) if index in indexes]
        return list(indexes.values())

    def _sees_all_indexes(self) -> bool:
        rule = self.task.trigger_rule
        if RULES.eager_rules_narrow_on_expansion and self.map_index != UNMAPPED:
            return False
        if RULES.more_tasks_see_all_indexes:
            return rule in (*EAGER_RULES, "none_failed_min_one_success")
        directly_inside = self.task.groups[-1] == self.task.mapped_group
        return RULES.eager_rules_see_all_indexes and rule in EAGER_RULES and directly_inside

    def _tally(self, by_task: dict[str, list[Task]], *, overlook_removed: bool) -> Tally:
        structures = [self.structure.tasks[task_id] for task_id in by_task]
        if not RULES.counts_upstream_rows:
            sizes = {task_id: 1 + sum(row.map_index > 0 for row in rows) for task_id, rows in by_task.items()}
        elif any(structure.is_mapped or structure.mapped_group for structure in structures):
            sizes = {task_id: len(rows) for task_id, rows in by_task.items()}
        else:
            sizes = dict.fromkeys(by_task, 1)
        count = [row.state for rows in by_task.values() for row in rows].count
        failed, removed = count("failed"), count("removed")
        setups = [structure.task_id for structure in structures if structure.is_setup]
        setup_states = [row.state for task_id in setups for row in by_task[task_id]]
        overlooks = overlook_removed or (RULES.mapped_tasks_overlook_removed and self.map_index != UNMAPPED)
        return Tally(
            total=sum(sizes.values()),
            ok=count("success"),
            failed=failed,
            bad=failed + count("upstream_failed"),
            skipped=count("skipped"),
            removed=removed,
            overlooked=removed if overlooks else 0,
            setups=sum(sizes[task_id] for task_id in setups),
            setups_ok=setup_states.count("success"),
            setups_skipped=setup_states.count("skipped"),
        )


def relatives(structure: DagStructure, task_id: str, direction: str) -> set[str]:
    """All the tasks "upstream" or "downstream" of this one, however far."""
    found: set[str] = set()
    frontier = [task_id]
    while frontier:
        nearest = set(getattr(structure.tasks[frontier.pop()], direction)) - found
        found |= nearest
        frontier += nearest
    return found


@memoized
def _setup_reach(facts: Facts, key: tuple[str, object]) -> dict[str, set[str]]:
    """For each setup: the tasks that need it. Those are its descendants, as far as one of its teardowns follows."""
    structure = facts.structures[key]
    assert isinstance(structure, DagStructure)
    reach = {}
    for setup in (task for task in structure.tasks.values() if task.is_setup):
        teardowns = [each for each in setup.downstream if structure.tasks[each].is_teardown]
        before_teardown = {each for teardown in teardowns for each in relatives(structure, teardown, "upstream")}
        after = relatives(structure, setup.task_id, "downstream")
        reach[setup.task_id] = (after & before_teardown if teardowns else after) - set(setup.downstream)
    return reach


def _indirect_setups(facts: Facts, key: tuple[str, object], task_id: str) -> list[str]:
    return [setup for setup, needers in _setup_reach(facts, key).items() if task_id in needers]


def _teardown_scope(structure: DagStructure, task: TaskStructure) -> list[str]:
    indirect = relatives(structure, task.task_id, "upstream") - set(task.upstream)
    setups = [each for each in task.upstream if structure.tasks[each].is_setup]
    return sorted({each for setup in setups for each in relatives(structure, setup, "downstream") & indirect})
