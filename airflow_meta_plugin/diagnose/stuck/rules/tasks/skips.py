"""Words for a skip: what caused it, and which setting would have prevented it."""

from __future__ import annotations

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import UNMAPPED, Ref
from airflow_meta_plugin.diagnose.causes import Cause, Evidence
from airflow_meta_plugin.diagnose.stuck.rules.tasks.trigger_rules import Objection
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.structure import TaskStructure

# The rule that runs the task where this one skips it.
_INSTEAD = {
    "all_failed": "all_done",
    "all_skipped": "all_done",
    "one_failed": "all_done",
    "none_skipped": "all_done",
    "all_done_min_one_success": "all_done",
}


def to_prevent(task: Ref, objection: Objection) -> Message:
    if objection.check != "rule" or objection.rule == "all_done_setup_success":
        return Message("No setting of {task} prevents that.", task=task)
    is_join = len(objection.in_state("skipped")) < objection.total
    rule = _INSTEAD.get(objection.rule, "none_failed_min_one_success" if is_join else "none_failed")
    values = {"setting": Code(f'trigger_rule="{rule}"'), "task": task}
    if rule == "none_failed":
        return Message(
            "Usually the first skip is the one to prevent. To run {task} regardless, set {setting}.", **values
        )
    return Message("To run it in this case, set {setting} on {task}.", **values)


def to_be_chosen(task: Ref, branch: Ref, operator: str) -> Message:
    if "LatestOnly" in operator:
        return Message(
            "{branch} skips its downstream tasks in all but the latest run. For {task} to run every time, it must not "
            "be downstream of {branch}.",
            branch=branch,
            task=task,
        )
    if "ShortCircuit" in operator:
        return Message(
            "{branch} returned a false value. To let trigger rules decide beyond its direct downstream tasks, set "
            "`ignore_downstream_trigger_rules=False` on it.",
            branch=branch,
        )
    return Message("To run {task}, {branch} must return its task id.", task=task, branch=branch)


def may_lack_input(facts: Facts, run: Run, task: Task) -> bool:
    """Whether it is a mapped task that was skipped instead of being expanded."""
    own = facts.task_structure(run, task.task_id) if task.state == "skipped" and task.map_index == UNMAPPED else None
    return bool(own and (own.is_mapped or own.mapped_group))


def unexpanded(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Cause:
    empty = sorted(facts.empty_inputs.get(run.id, set()).intersection(structure.mapped_inputs))
    inputs = [Ref.task(*run.key, task_id) for task_id in empty or structure.mapped_inputs]
    if empty:
        why = Message("{inputs} returned an empty list, so it had nothing to map over.", inputs=inputs)
    elif inputs:
        why = Message("Either {inputs} gave it nothing to map over, or somebody marked it.", inputs=inputs)
    else:
        why = Message("Either the list in its `expand` is empty, or somebody marked it.")
    after = Message('To run its downstream tasks all the same, set `trigger_rule="none_failed"` on them.')
    summary = sentences(Message("{task} was skipped.", task=task.ref), why, structure.downstream and after)
    lengths = [Evidence("task_map", "length", 0, ref) for ref in inputs if empty]
    evidence = [Evidence("task_instance", "state", task.state), *lengths]
    return Cause("skipped", task.ref, summary, evidence, inputs, since=task.end_date)
