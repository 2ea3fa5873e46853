"""Which task instances a rerun has to clear, and the commands that clear just those."""

from __future__ import annotations

from typing import Collection, NamedTuple

from airflow_meta_plugin.core.messages import Code
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.db.release.commands import COMMANDS
from airflow_meta_plugin.diagnose.advice import fix_commands
from airflow_meta_plugin.model.facts.rows import Run, RunTasks, Task
from airflow_meta_plugin.model.structure import DagStructure

# What `--only-failed` clears.
FAILED = ("failed", "upstream_failed")
_AT_REST = (None, *FINISHED)


class Selection(NamedTuple):
    # The ids to clear, each with its downstream tasks.
    tops: list[str]
    only_failed: bool
    # All that this clears, in the order in which it runs again.
    cleared: list[Task]
    # Downstream tasks that have run, and are left as they are.
    kept: list[Task]
    # None if no command clears just `cleared`.
    command: Code | None


def select(run: Run, dag: DagStructure, rows: RunTasks, tasks: Collection[Task]) -> Selection:
    """For tasks that are in the DAG. Those that have succeeded are left alone wherever the rerun works without them."""
    task_ids = {task.task_id for task in tasks}
    tops = sorted(task_ids - _downstream(dag, task_ids))
    reached = _reach(dag, tops)
    reach = [task for task_id in dag.dependency_order if task_id in reached for task in rows.get(task_id, {}).values()]
    only_failed = all(task.state in FAILED for task in tasks) and not any(
        _must_run_again(dag, rows, task, reached) for task in reach
    )
    cleared = [task for task in reach if task.state in FAILED or not only_failed]
    kept = [task for task in reach if only_failed and task.state == "success" and task.task_id not in task_ids]
    selection = Selection(tops, only_failed, cleared, kept, None)
    # Without `--only-failed`, a command would also stop tasks under way, and rerun the good indexes of a mapped task.
    is_too_wide = not only_failed and any(
        (task.state not in _AT_REST and task not in tasks) or (task.state == "success" and task.task_id in task_ids)
        for task in cleared
    )
    return selection if is_too_wide else selection._replace(command=_command(run, dag, rows, selection))


def _downstream(dag: DagStructure, task_ids: Collection[str]) -> set[str]:
    found: set[str] = set()
    frontier = set(task_ids)
    while frontier:
        frontier = {each for task_id in frontier for each in dag.tasks[task_id].downstream} - found
        found |= frontier
    return found


def _reach(dag: DagStructure, task_ids: Collection[str]) -> set[str]:
    """As Airflow's `partial_subset`: these, their downstream tasks, and the setups and teardowns around any of them."""
    found = {*task_ids, *_downstream(dag, task_ids)}
    work = {each for each in found if not (dag.tasks[each].is_setup or dag.tasks[each].is_teardown)}
    for setup in (task for task in dag.tasks.values() if task.is_setup):
        teardowns = {each for each in setup.downstream if dag.tasks[each].is_teardown}
        after = work & dag.relatives(setup.task_id, "downstream")
        closing = {each for each in teardowns if after & dag.relatives(each, "upstream")}
        if closing or (after and not teardowns):
            found |= {setup.task_id, *closing}
    return found


def _must_run_again(dag: DagStructure, rows: RunTasks, task: Task, reached: set[str]) -> bool:
    """Whether the rerun fails, or leaves work undone, unless this task is cleared although it has not failed."""
    own = dag.tasks[task.task_id]
    if own.is_teardown:
        # It has taken away what the setup made.
        return task.state == "success"
    if task.state != "skipped" or own.trigger_rule != "all_success":
        return False
    # A timeout, or marking the run, skipped it: nothing upstream did.
    skipped_beside = any(
        row.state == "skipped" for each in own.upstream if each not in reached for row in rows.get(each, {}).values()
    )
    has_cleared_parent = any(row.state in FAILED for each in own.upstream for row in rows.get(each, {}).values())
    return has_cleared_parent and not skipped_beside and not any(dag.tasks[each].can_skip for each in own.upstream)


def _command(run: Run, dag: DagStructure, rows: RunTasks, selection: Selection) -> Code | None:
    tops, only_failed, cleared = selection[:3]
    options = ["--only-failed"] if only_failed else []
    if run.logical_date and COMMANDS.clears_by_regex:
        operators = {dag.tasks[task.task_id].operator for task in cleared}
        if COMMANDS.clear_follows_markers and "ExternalTaskMarker" in operators:
            options.append("--exclude-subdags")
        return fix_commands.clear_tasks(run.dag_id, tops, run.logical_date, *options)
    wanted = {task.key for task in cleared}

    def clears_just_these(task_ids: Collection[str]) -> bool:
        hit = (task for task_id in task_ids for task in rows.get(task_id, {}).values())
        return wanted == {task.key for task in hit if task.state in FAILED or not only_failed}

    alike = [task_id for task_id in dag.tasks if any(top in task_id for top in tops)]
    lines = []
    # A second line without `--only-failed` could stop a task that the first has started.
    if run.logical_date and (only_failed or len(tops) == 1) and clears_just_these(_reach(dag, alike)):
        lines = [fix_commands.clear_tasks(run.dag_id, [top], run.logical_date, *options) for top in tops]
    if len(lines) != 1 and COMMANDS.clears_by_run_id and only_failed and clears_just_these(rows):
        return fix_commands.clear_failed_in_run(run.dag_id, run.run_id)
    # One line must not clear again what another has started, and what has failed since.
    is_apart = len(alike) == len(tops) or len(tops) == 1
    return Code("\n".join(line.text for line in lines)) if lines and is_apart else None
