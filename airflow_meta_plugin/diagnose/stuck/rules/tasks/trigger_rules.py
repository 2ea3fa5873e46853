"""Whether a task's upstream tasks let it run, decided as the scheduler's dependency checks decide it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Callable, NamedTuple, Sequence

from airflow_meta_plugin.core.refs import UNMAPPED, Ref
from airflow_meta_plugin.core.states import FINISHED, UNFINISHED
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.causes import Joined, Wait
from airflow_meta_plugin.diagnose.stuck.rules.tasks.upstream_rows import UpstreamRows, upstream_rows
from airflow_meta_plugin.model.facts.rows import Run, Task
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
    """Why one of Airflow's dependency checks does not let a task run."""

    # "rule", "setups", "scope" (of a teardown) or "inputs" (of a mapped task).
    check: str
    rule: str
    # The state that the scheduler gives the task for it; None while the task only waits.
    becomes: str | None
    # The rows at the task's own map index, if any, and those that all its indexes share.
    upstreams: list[UpstreamRows]
    total: int

    @property
    def rows(self) -> int:
        return sum(len(each.rows) for each in self.upstreams)

    @property
    def only_waits(self) -> bool:
        return self.becomes is None and bool(self.unfinished)

    @property
    def unfinished(self) -> Sequence[Ref]:
        return self.in_state(None, *UNFINISHED)

    @cached_property
    def wait(self) -> Wait:
        return self.wait_for(None, *UNFINISHED, any_of=self.check == "rule" and self.rule in EAGER_RULES)

    def in_state(self, *states: str | None) -> Sequence[Ref]:
        return reduce(Joined, (each.in_state(states) for each in self.upstreams))

    def state_of(self, ref: Ref) -> str | None:
        return next(each.states[ref] for each in self.upstreams if ref in each.states)

    def wait_for(self, *states: str | None, any_of: bool = False) -> Wait:
        *own, shared = [each.wait_for(states, any_of) for each in self.upstreams]
        members = [member for wait in own for member in wait.members]
        return Wait([*members, *([shared] if shared.members else [])], any_of) if members else shared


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
    # The indexes of a mapped task share their objections, unless each has its own upstream rows or may be surplus.
    alike = not structure.tasks[task.task_id].mapped_group and not removals
    return _objections(facts, run, task.task_id, min(task.map_index, 0) if alike else task.map_index)


@memoized
def _has_removed_tasks(facts: Facts, run_key: int) -> bool:
    return any(task.state == "removed" for indexes in facts.tasks[run_key].values() for task in indexes.values())


@memoized
def _objections(facts: Facts, run: Run, task_id: str, map_index: int) -> list[Objection]:
    structure = facts.structure(run)
    assert structure is not None
    upstreams = _Upstreams(facts, run, structure, structure.tasks[task_id], map_index)
    task, found = upstreams.task, []
    if task.upstream and task.trigger_rule in _RULES:
        setups = () if task.is_teardown else _indirect_setups(facts, structure, task_id)
        if setups:
            found += upstreams.judge("setups", _ALL_SUCCESS, setups)
        if not any(each.becomes for each in found):
            found += upstreams.judge("rule", _RULES[task.trigger_rule], task.upstream)
        if task.is_teardown and RULES.teardowns_await_their_scope and not found:
            found += upstreams.judge("scope", _RULES["all_done"], _teardown_scope(facts, structure, task_id))
    return found + upstreams.judge_inputs() if task.mapped_inputs else found


@dataclass
class _Upstreams:
    facts: Facts
    run: Run
    structure: DagStructure
    task: TaskStructure
    map_index: int

    def judge(self, check: str, rule: Rule, task_ids: tuple[str, ...]) -> list[Objection]:
        parts = self._relevant_rows(task_ids)
        tally = self._tally(parts, overlook_removed=check == "rule" and RULES.all_tasks_overlook_removed)
        becomes = "upstream_failed" if rule.fails(tally) else "skipped" if rule.skips(tally) else None
        if becomes is None and rule is _ALL_SUCCESS and RULES.mapped_tasks_overlook_removed:
            becomes = "removed" if tally.removed and 0 < tally.ok <= self.map_index else None
        if becomes is None and rule.runs(tally):
            return []
        return [Objection(check, self.task.trigger_rule, becomes, parts, tally.total)]

    def judge_inputs(self) -> list[Objection]:
        inputs = upstream_rows(self.facts, self.run, self.task.mapped_inputs, (UNMAPPED,))
        ended = {state for state in inputs.counts if state in FINISHED} - {"success"}
        if not ended or not RULES.mapped_inputs_pass_on_their_fate:
            return []
        becomes = (
            "upstream_failed" if ended & {"failed", "upstream_failed"} else "skipped" if "skipped" in ended else None
        )
        return [Objection("inputs", self.task.trigger_rule, becomes, [inputs], len(inputs.rows))]

    def _relevant_rows(self, task_ids: tuple[str, ...]) -> list[UpstreamRows]:
        """Inside a mapped task group, a task depends only on the same index of the group's other tasks."""
        group = self.task.mapped_group
        narrows = group and not self._sees_all_indexes()
        inside = tuple(each for each in task_ids if self.structure.tasks[each].mapped_group == group) if narrows else ()
        shared = upstream_rows(self.facts, self.run, tuple(each for each in task_ids if each not in inside), None)
        own = [upstream_rows(self.facts, self.run, inside, (UNMAPPED, self.map_index))] if inside else []
        return [*own, shared]

    def _sees_all_indexes(self) -> bool:
        rule = self.task.trigger_rule
        if RULES.eager_rules_narrow_on_expansion and self.map_index != UNMAPPED:
            return False
        if RULES.more_tasks_see_all_indexes:
            return rule in (*EAGER_RULES, "none_failed_min_one_success")
        directly_inside = self.task.groups[-1] == self.task.mapped_group
        return RULES.eager_rules_see_all_indexes and rule in EAGER_RULES and directly_inside

    def _tally(self, parts: list[UpstreamRows], *, overlook_removed: bool) -> Tally:
        any_mapped = any(part.any_mapped for part in parts)
        counts, setups = parts[-1].counts.copy(), parts[-1].setup_counts.copy()
        for part in parts[:-1]:
            counts.update(part.counts)
            setups.update(part.setup_counts)
        sizes = [part.size(any_mapped) for part in parts]
        overlooks = overlook_removed or (RULES.mapped_tasks_overlook_removed and self.map_index != UNMAPPED)
        return Tally(
            total=sum(size.total for size in sizes),
            ok=counts["success"],
            failed=counts["failed"],
            bad=counts["failed"] + counts["upstream_failed"],
            skipped=counts["skipped"],
            removed=counts["removed"],
            overlooked=counts["removed"] if overlooks else 0,
            setups=sum(size.setups for size in sizes),
            setups_ok=setups["success"],
            setups_skipped=setups["skipped"],
        )


@memoized
def _setup_reach(facts: Facts, structure: DagStructure) -> dict[str, set[str]]:
    """For each setup: the tasks that need it. Those are its descendants, as far as one of its teardowns follows."""
    reach = {}
    for setup in (task for task in structure.tasks.values() if task.is_setup):
        teardowns = [each for each in setup.downstream if structure.tasks[each].is_teardown]
        before_teardown = {each for teardown in teardowns for each in structure.relatives(teardown, "upstream")}
        after = structure.relatives(setup.task_id, "downstream")
        reach[setup.task_id] = (after & before_teardown if teardowns else after) - set(setup.downstream)
    return reach


def _indirect_setups(facts: Facts, structure: DagStructure, task_id: str) -> tuple[str, ...]:
    return tuple(setup for setup, needers in _setup_reach(facts, structure).items() if task_id in needers)


@memoized
def _teardown_scope(facts: Facts, structure: DagStructure, task_id: str) -> tuple[str, ...]:
    task = structure.tasks[task_id]
    indirect = structure.relatives(task_id, "upstream") - set(task.upstream)
    setups = [each for each in task.upstream if structure.tasks[each].is_setup]
    return tuple(sorted({each for setup in setups for each in structure.relatives(setup, "downstream") & indirect}))
