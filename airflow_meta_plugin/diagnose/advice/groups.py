"""One fix for all the tasks that failed for one cause."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Sequence

from airflow_meta_plugin.core.errors import Unreadable
from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import TaskRef
from airflow_meta_plugin.diagnose.advice import dags, pools, reruns, run_limit
from airflow_meta_plugin.diagnose.advice.plan import Plan
from airflow_meta_plugin.diagnose.advice.reruns import Rerun
from airflow_meta_plugin.diagnose.stuck.judging import DAMAGE
from airflow_meta_plugin.diagnose.stuck.rules.runs import timed_out
from airflow_meta_plugin.model.facts.rows import Run, RunKey, Task, count_tasks_of_runs
from airflow_meta_plugin.model.failures.rows import Try

if TYPE_CHECKING:
    from airflow_meta_plugin.diagnose.diagnosis import Diagnosis

# What one page loads for its scripts. Tasks that are cleared leave their group, so the next script goes on from there.
_MOST_RUNS, _MOST_TASKS = 100, 20_000


def for_groups(diagnosis: Diagnosis, groups: Sequence[Sequence[Try]]) -> list[Plan]:
    """A plan for each group's unresolved tasks."""
    wanted = [_by_run(group) for group in groups]
    try:
        # The smallest first, so that one large outage leaves the other groups their scripts.
        chosen = _load(diagnosis, [key for each in sorted(wanted, key=len) for key in each])
        plans = [_script(diagnosis, each, chosen) + _passed_since(group) for each, group in zip(wanted, groups)]
    except (Unreadable, *DAMAGE):
        plans = [Plan(effects=[reruns.NOT_WORKED_OUT]) for _ in groups]
    return [diagnosis.redactor.plan(plan) if each else Plan() for plan, each in zip(plans, wanted)]


def _by_run(tries: Sequence[Try]) -> dict[RunKey, list[TaskRef]]:
    """The oldest run first, since it takes a free place first, and the others may depend on it."""
    found: dict[RunKey, list[TaskRef]] = {}
    unresolved = (each for each in tries if each.is_unresolved)
    for each in sorted(unresolved, key=lambda each: (each.run_date is None, each.run_date, each.task.path)):
        found.setdefault((each.task.dag_id, each.task.run_id), []).append(each.task)
    return found


def _load(diagnosis: Diagnosis, wanted: list[RunKey]) -> set[RunKey]:
    """As many of the first runs as one page may load. Returns their keys."""
    load, facts = diagnosis.load, diagnosis.facts
    diagnosis.renew_time()
    keys = list(dict.fromkeys(wanted))[:_MOST_RUNS]
    load.dags(dag_id for dag_id, _ in keys)
    load.live_runs(dag_id for dag_id, _ in keys)
    load.runs(keys)
    runs = [run for run in map(facts.runs.get, keys) if run]
    count = partial(count_tasks_of_runs, run_ids=[run.id for run in runs])
    sizes = load.reads.needed("task_instance", count) if len(runs) > 1 else {}
    loaded_before = accumulate((sizes.get(run.id, 0) for run in runs), initial=0)
    too_many = {run.key for run, tasks in zip(runs, loaded_before) if tasks >= _MOST_TASKS}
    runs = [run for run in runs if run.key not in too_many]
    load.tasks(runs)
    load.structures(map(facts.structure_key, runs))
    return set(keys) - too_many


def _script(diagnosis: Diagnosis, wanted: dict[RunKey, list[TaskRef]], loaded: set[RunKey]) -> Plan:
    facts = diagnosis.facts
    runs = [(run, wanted[key]) for key in wanted if key in loaded and (run := facts.runs[key])]
    # The logs were read in between, so a task may have been cleared already.
    still = [(run, tasks) for run, refs in runs if (tasks := _still_failed(diagnosis, run, refs))]
    found = [(_exactly(diagnosis, run, tasks), tasks) for run, tasks in still]
    scripted = [each for each, _ in found if each.step.command]
    by_hand = [task.ref for each, tasks in found if not each.step.command for task in tasks]
    effects = []
    if later := sum(len(refs) for key, refs in wanted.items() if key not in loaded):
        effects.append(
            Message(
                "The script leaves out {count} more tasks of this group. Run it and reload to get the next script, or "
                "filter by DAG.",
                count=later,
            )
        )
    if not scripted:
        return Plan(None, [each.step for each, _ in found], effects)
    if by_hand:
        effects.append(
            Message(
                "The script leaves out {tasks}, as no command clears only that. Why? on each task shows its fix.",
                tasks=by_hand,
            )
        )
    return _in_order(diagnosis, scripted) + Plan(effects=effects)


def _still_failed(diagnosis: Diagnosis, run: Run, refs: list[TaskRef]) -> list[Task]:
    tasks = [task for ref in refs for task in diagnosis.facts.rows_of(run, ref) if task.state in ("failed", "skipped")]
    # What skipped one task of the run has cut its other tasks short too.
    others = reruns.cut_short(diagnosis.facts, run) if any(task.state == "skipped" for task in tasks) else []
    return list({task.key: task for task in (*tasks, *others)}.values())


def _exactly(diagnosis: Diagnosis, run: Run, tasks: list[Task]) -> Rerun:
    """Without a command if that would take along a map index that failed for another cause, or could not work."""
    found, task_ids = reruns.rerun(diagnosis.facts, run, tasks), {task.task_id for task in tasks}
    keys = {task.key for task in tasks}
    strangers = [task for task in found.cleared if task.task_id in task_ids and task.key not in keys]
    if strangers or dags.repair_first(diagnosis, run.dag_id) or timed_out(diagnosis.facts, run):
        return found._replace(step=replace(found.step, command=None))
    return found


def _in_order(diagnosis: Diagnosis, scripted: list[Rerun]) -> Plan:
    cleared = [task for each in scripted for task in each.cleared]
    total = Message.counted(
        "This reruns {count} task in {runs}, including downstream tasks.",
        "This reruns {count} tasks in {runs}, including downstream tasks.",
        len(cleared),
        runs=Message.counted("{count} run", "{count} runs", len(scripted)),
    )
    plan = Plan(None, [each.step for each in scripted], [total, *reruns.effects_of(diagnosis.facts, scripted)])
    # A script for many DAGs does not undo what somebody may have done on purpose.
    held = pools.ahead_of(diagnosis, cleared)
    for dag_id, of_dag in groupby(sorted(scripted, key=_dag_id), _dag_id):
        starting = run_limit.past_the_limit(diagnosis, list(of_dag))
        plan += starting
        held += Plan(None, dags.unpause_steps(diagnosis, dag_id))
    if held.steps:
        also = Message("Some of them will not start until you also do this, which the script does not:")
        plan += Plan(effects=[sentences(also, *(step.text for step in held.steps))])
    return plan if plan.command else plan.by_hand()


def _dag_id(rerun: Rerun) -> str:
    return rerun.run.dag_id


def _passed_since(tries: Sequence[Try]) -> Plan:
    count = sum(each.is_latest and each.state == "failed" and each.passed_in_a_later_run for each in tries)
    left = Message.counted(
        "The script leaves out {count} task that has since succeeded in a later run.",
        "The script leaves out {count} tasks that have since succeeded in a later run.",
        count,
    )
    return Plan(effects=[left] if count else [])
