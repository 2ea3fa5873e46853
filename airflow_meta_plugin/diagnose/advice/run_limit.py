"""Gets a run past `max_active_runs` where the running runs wait for it, which would otherwise be a deadlock."""

from __future__ import annotations

from typing import TYPE_CHECKING, Collection, Sequence

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.release.ui_paths import list_of_runs
from airflow_meta_plugin.diagnose.advice import fix_commands
from airflow_meta_plugin.diagnose.advice.plan import Plan, Step
from airflow_meta_plugin.diagnose.causes import Cause, Node, Role, Wait
from airflow_meta_plugin.diagnose.stuck.ranking import WaitGraph
from airflow_meta_plugin.diagnose.stuck.rules import runs
from airflow_meta_plugin.model.facts.rows import Run

if TYPE_CHECKING:
    from airflow_meta_plugin.diagnose.advice.reruns import Rerun
    from airflow_meta_plugin.diagnose.diagnosis import Diagnosis

# More runs than this are not started beside each other. A higher limit lets them through one by one.
_MOST_STARTED = 3


def past_the_limit(diagnosis: Diagnosis, reruns: Sequence[Rerun]) -> Plan:
    """For runs of one DAG that are about to be cleared, the oldest first. Clearing queues a run that has ended."""
    facts = diagnosis.facts
    ended = [each.run for each in reruns if not each.run.is_live and each.cleared and not each.run.backfill_id]
    if not ended:
        return Plan()
    limit, running = runs.limit_of(facts, ended[0]).value, _running(diagnosis, ended[0])
    if limit is None or len(running) < limit:
        return Plan()
    if limit <= 0:
        return Plan(None, [Step(Message("Set `max_active_runs=1` in {dag}.", dag=Ref.dag(ended[0].dag_id)))])
    structure, blocked = facts.structure(ended[-1]), []
    # Only through these can one run wait for another.
    if structure and (structure.depending_on_past or structure.linked):
        diagnosis.judge(run.ref for run in running)
        if diagnosis.stopped:
            raise diagnosis.stopped
        blocked = [run for run in running if _waits_for(diagnosis.chains.graph, run.ref, ended)]
    if len(blocked) < limit:
        waits = Message(
            "The rerun of {dag} starts once one of the DAG's running runs has ended (`max_active_runs={limit}`).",
            dag=Ref.dag(ended[0].dag_id),
            limit=str(limit),
        )
        return Plan(effects=[waits])
    return _starting(ended, blocked, limit)


def for_deadlock(diagnosis: Diagnosis, at_limit: Cause) -> Plan | None:
    facts, subject = diagnosis.facts, at_limit.subject
    run = facts.runs.get((subject.dag_id or "", subject.run_id or ""))
    if run is None:
        return None
    # With `depends_on_past` it would only wait for the queued runs before it.
    live, structure = facts.live_runs[run.dag_id], facts.structure(run)
    earlier = live[: live.index(run)] if run in live and structure and structure.depending_on_past else []
    queued = [each for each in earlier if each.state == "queued" and each.backfill_id == run.backfill_id]
    return _starting([*queued, run], _running(diagnosis, run), runs.limit_of(facts, run).value)


def _running(diagnosis: Diagnosis, run: Run) -> list[Run]:
    return [
        each for each in runs.sharing_limit(diagnosis.facts, run.dag_id, run.backfill_id) if each.state == "running"
    ]


def _waits_for(graph: WaitGraph, waiter: Ref, awaited: Collection[Run]) -> bool:
    keys = {run.key for run in awaited}
    seen: set[Node] = set()
    pending: list[Node] = [waiter]
    while pending:
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if isinstance(node, Wait):
            pending += graph.members.get(node, ())
        elif (node.dag_id, node.run_id) in keys:
            return True
        else:
            pending += (each.wait for each in graph.causes.get(node, ()) if each.wait and each.role is not Role.LATER)
    return False


def _starting(queued: list[Run], blocked: list[Run], limit: int) -> Plan:
    dag, waiting = Ref.dag(queued[0].dag_id), [run.ref for run in blocked]
    values = {"dag": dag, "waiting": waiting, "limit": str(limit), "higher": str(max(limit, len(blocked)) + 1)}
    why = Message(
        "It cannot start by itself: `max_active_runs={limit}` is used up by {waiting}, which is waiting for it.",
        **values,
    )
    warning = Message(
        "Do not mark {waiting} as failed instead: that can skip its tasks, and let later runs go ahead out of order.",
        waiting=waiting,
    )
    if len(queued) > _MOST_STARTED:
        higher = Message("Then set `max_active_runs={higher}` in {dag}, until {waiting} has ended.", **values)
        return Plan(None, [Step(higher)], [warning])
    steps = []
    for run in queued:
        link = list_of_runs(run.ref)
        in_the_ui = link and Message(
            "In Airflow's list of runs, select the queued run and choose Set state to 'running'."
        )
        in_the_file = Message("Or set `max_active_runs={higher}` in {dag} until the queued run has ended.", **values)
        text = sentences(
            Message("Move {run} from `queued` to `running` by hand.", run=run.ref), why, in_the_ui, in_the_file
        )
        steps.append(Step(text, fix_commands.start_run(*run.key), link))
    over = Message(
        "{dag} will have {count} runs running for a while, which is more than `max_active_runs`.",
        dag=dag,
        count=len(blocked) + len(queued),
    )
    writes = Message("Moving a run to `running` from the command line writes directly to the metadata database.")
    return Plan(None, steps, [over, writes, warning])
