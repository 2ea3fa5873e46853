"""The order in which a run's task instances are listed."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import Iterable, Sequence

from airflow_meta_plugin.lineage.rows import Instance
from airflow_meta_plugin.model.structure import DagStructure

# A task with more indexes than this lists only its worst few in order, and the rest after the last task.
LARGE_MAPPING = 50
INDEXES_IN_PLACE = 20

_WORST_FIRST = ("failed", "up_for_retry", "upstream_failed")
UNREMARKABLE = ("success", "skipped", "removed")


@lru_cache(maxsize=None)
def state_rank(state: str | None) -> int:
    if state in _WORST_FIRST:
        return _WORST_FIRST.index(state)
    return len(_WORST_FIRST) + (state in UNREMARKABLE)


def dependency_order(task_ids: Iterable[str], structure: DagStructure | None) -> list[str]:
    """Each task after its upstreams. Tasks that the structure does not know come last, in the order given."""
    present = dict.fromkeys(task_ids)
    order = structure.dependency_order if structure else []
    return [task_id for task_id in dict.fromkeys([*order, *present]) if task_id in present]


def by_task(instances: Iterable[Instance], structure: DagStructure | None) -> dict[str, list[Instance]]:
    """Tasks in dependency order, each with its indexes: failures first, then those that needed several tries."""
    indexes = defaultdict(list)
    for instance in instances:
        indexes[instance.task_id].append(instance)
    return {
        task_id: sorted(
            indexes[task_id], key=lambda each: (state_rank(each.state), -(each.try_number or 0), each.map_index)
        )
        for task_id in dependency_order(indexes, structure)
    }


def neighbours(task_id: str, structure: DagStructure | None) -> tuple[Sequence[str], Sequence[str]]:
    """The task's upstream and downstream tasks, as far as they are known."""
    task = structure.tasks.get(task_id) if structure else None
    return (task.upstream, task.downstream) if task else ((), ())


def mapping_length(indexes: list[Instance]) -> int | None:
    states = [each.state for each in indexes if each.map_index >= 0]
    return len(states) - states.count("removed") if states else None


def listing_order(tasks: dict[str, list[Instance]]) -> list[Instance]:
    in_place, surplus = [], []
    for indexes in tasks.values():
        kept = INDEXES_IN_PLACE if len(indexes) > LARGE_MAPPING else len(indexes)
        in_place += indexes[:kept]
        surplus += indexes[kept:]
    return in_place + (surplus if len(tasks) == 1 else sorted(surplus, key=lambda each: state_rank(each.state)))
