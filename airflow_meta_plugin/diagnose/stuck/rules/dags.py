"""Why a DAG has no new run, and the gates of a DAG that also hold its runs and tasks."""

from __future__ import annotations

from datetime import datetime
from typing import Iterator, NamedTuple

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.payloads.capped import plain_json
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.causes import (
    ROWS_AS_EVIDENCE,
    Access,
    Cause,
    Evidence,
    Redactable,
    Wait,
    dag_key,
    setting,
)
from airflow_meta_plugin.diagnose.codes import CLEARS, NEEDS_ACTION
from airflow_meta_plugin.diagnose.stuck.rules import assets
from airflow_meta_plugin.diagnose.stuck.rules.components import down, wait_if_down
from airflow_meta_plugin.diagnose.stuck.rules.moving_start import start_date_moves
from airflow_meta_plugin.model.facts.reading.assets import is_scheduled_on_assets
from airflow_meta_plugin.model.facts.rows import Dag, Run
from airflow_meta_plugin.model.facts.store import Facts, memoized
from airflow_meta_plugin.model.serialized import NoStructure, StructureKey
from airflow_meta_plugin.model.structure import DagStructure


def judge_dag(facts: Facts, dag_id: str) -> list[Cause]:
    dag = facts.dags[dag_id]
    if dag is None:
        return inactive(facts, dag_id)
    gates = [*(_import_error(facts, dag) or inactive(facts, dag_id)), *paused(facts, dag_id)]
    if not dag.is_active:
        return gates
    gates += not_serialized(facts, (dag_id, None))
    if dag.is_manual:
        summary = Message("{dag} has no schedule, so it runs only when triggered.", dag=dag.ref)
        evidence = [Evidence("dag", "timetable_description", dag.timetable_description)]
        manual = Cause("no_schedule", dag.ref, summary, evidence)
        return [*gates, manual, *_at_run_limit(facts, dag), *down(facts, "scheduler")]
    gates += [*_scheduling_off(facts, dag), *_at_run_limit(facts, dag)]
    causes = [*gates, *_schedule(facts, dag, is_held=bool(gates))]
    return causes if causes[0].code == "schedule_ended" else [*causes, *down(facts, "scheduler")]


@memoized
def paused(facts: Facts, dag_id: str) -> list[Cause]:
    dag = facts.dags[dag_id]
    if dag is None or not dag.is_paused:
        return []
    summary = Message("{dag} is paused, so none of its runs or tasks will start.", dag=dag.ref)
    evidence = [Evidence("dag", "is_paused", True)]
    return [Cause("dag_paused", dag.ref, summary, evidence, [dag.ref])]


@memoized
def inactive(facts: Facts, dag_id: str) -> list[Cause]:
    dag, ref = facts.dags[dag_id], Ref.dag(dag_id)
    if dag is None:
        summary = Message("{dag} has no row in `dag` any more, so the scheduler does not see it.", dag=ref)
        return [Cause("dag_removed", ref, summary, [Evidence("dag", "dag_id", None)])]
    if dag.is_active:
        return []
    if dag.is_broken:
        return _import_error(facts, dag)
    summary = Message(
        "{dag} is inactive. Its file {file} is gone, no longer defines it, or is no longer parsed: "
        "the database cannot tell which.",
        dag=ref,
        file=Code(dag.fileloc or "?"),
    )
    stale = BEHAVIOUR.uses_new_names
    flag = Evidence("dag", "is_stale" if stale else "is_active", stale)
    advice = Message(
        "Restore the file, or the DAG in it. If the file is there, check that the DAG processor is alive and gets "
        "to it in time: see its `--num-runs`, and `dag_stale_not_seen_duration` on Airflow 2."
    )
    evidence = [flag, Evidence("dag", "last_parsed_time", dag.last_parsed_time)]
    wait = wait_if_down(facts, "dag_processor") if facts.components["dag_processor"].has_job else None
    return [Cause("dag_removed", ref, summary, evidence, [dag.file], wait, advice=advice, since=dag.last_parsed_time)]


@memoized
def not_serialized(facts: Facts, key: StructureKey) -> list[Cause]:
    dag = facts.dags[key[0]]
    # A SubDAG is stored inside its parent.
    if facts.structures[key] is not NoStructure.MISSING or (dag and dag.is_subdag):
        return []
    ref = Ref.dag(key[0])
    summary = Message("{dag} has no row in `serialized_dag`, so the scheduler ignores it.", dag=ref)
    evidence = [Evidence("serialized_dag", "dag_id", None)]
    return [Cause("dag_not_serialized", ref, summary, evidence, [ref], wait_if_down(facts, "dag_processor"))]


class RunHolders(NamedTuple):
    refs: list[Ref]
    wait: Wait
    evidence: list[Evidence]


def run_holders(runs: list[Run]) -> RunHolders:
    refs: list[Ref] = [run.ref for run in runs]
    evidence = [Evidence("dag_run", "state", run.state, run.ref) for run in runs[:ROWS_AS_EVIDENCE]]
    return RunHolders(refs, Wait(refs, any_of=True), evidence)


def run_limit(
    subject: Ref, summary: Message, limit: Evidence, holders: RunHolders, since: datetime | None = None
) -> Cause:
    return Cause(
        "max_active_runs",
        subject,
        summary,
        [limit, *holders.evidence],
        holders.refs,
        holders.wait if limit.value else None,
        outlook=None if limit.value else NEEDS_ACTION,
        since=since,
        group=(subject.dag_id,),
    )


def _import_error(facts: Facts, dag: Dag) -> list[Cause]:
    if not dag.is_broken:
        return []
    evidence = [Evidence("dag", "has_import_errors", bool(dag.has_import_errors))]
    if dag.import_error_time is not None:
        evidence.append(Evidence("import_error", "timestamp", dag.import_error_time))
    cause = Cause(
        "import_error",
        dag.ref,
        Message("The file of {dag}, {file}, fails to import, so the DAG gets no new runs.", dag=dag.ref, file=dag.file),
        evidence,
        [dag.file],
        source=Access(Resource.IMPORT_ERRORS, dag.dag_id),
        group=(dag.bundle_name, dag.fileloc),
    )
    return [cause]


def _scheduling_off(facts: Facts, dag: Dag) -> Iterator[Cause]:
    if not facts.settings.creates_runs:
        summary = Message(
            "The scheduler creates no runs if `[scheduler] use_job_schedule` is off. It is off where Diagnostics "
            "runs, and the scheduler is assumed to have the same setting."
        )
        culprit = setting("[scheduler] use_job_schedule")
        yield Cause("scheduling_off", dag.ref, summary, culprits=[culprit], inferred=True, group=(culprit,))
    allowed = plain_json(dag.allowed_run_types)
    if isinstance(allowed, list) and "scheduled" not in allowed and dag.next_dagrun_create_after:
        yield Cause(
            "scheduling_off",
            dag.ref,
            Message("{dag} has a schedule, but does not allow scheduled runs.", dag=dag.ref),
            [Evidence("dag", "allowed_run_types", dag.allowed_run_types)],
            [dag.ref],
            advice=Message("Add `scheduled` to the DAG's `allowed_run_types`."),
        )


def active_runs(facts: Facts, dag: Dag) -> list[Run]:
    """Those that count when the scheduler decides whether to create another."""
    runs = facts.live_runs[dag.dag_id]
    only_assets = is_scheduled_on_assets(dag) and dag.next_dagrun_create_after is None
    return runs if only_assets or not RULES.drives_backfills else [run for run in runs if run.run_type != "backfill"]


def is_at_run_limit(facts: Facts, dag: Dag) -> bool:
    return dag.max_active_runs is not None and len(active_runs(facts, dag)) >= dag.max_active_runs


def may_be_due(facts: Facts, dag: Dag) -> bool:
    """Whether its schedule may call for a run that it does not have."""
    if not dag.is_active or dag.is_manual:
        return False
    due = dag.next_dagrun_create_after
    if is_scheduled_on_assets(dag):
        return dag.dag_id in facts.queued_updates or (due <= facts.now if due else dag.next_dagrun is not None)
    return due is None or due <= facts.now


def _at_run_limit(facts: Facts, dag: Dag) -> Iterator[Cause]:
    if is_at_run_limit(facts, dag):
        holders = active_runs(facts, dag)
        summary = Message(
            "{dag} limits its active runs to {limit} (`max_active_runs`). It has {running} running and {queued} "
            "queued, so no new run is created.",
            dag=dag.ref,
            running=sum(run.state == "running" for run in holders),
            queued=sum(run.state == "queued" for run in holders),
            limit=dag.max_active_runs,
        )
        yield run_limit(dag.ref, summary, Evidence("dag", "max_active_runs", dag.max_active_runs), run_holders(holders))


def _schedule(facts: Facts, dag: Dag, *, is_held: bool) -> list[Cause]:
    stored = facts.structures[dag.dag_id, None]
    structure = stored if isinstance(stored, DagStructure) else None
    due = dag.next_dagrun_create_after
    on_assets = is_scheduled_on_assets(dag)
    awaited = assets.waiting_for_assets(facts, dag) if on_assets else None
    if on_assets and awaited is None:
        return [] if is_held else [assets.updated_but_not_run(facts, dag)]
    if due is not None and due > facts.now:
        return [start_date_moves(facts, dag) or _not_due(facts, dag, structure), *filter(None, [awaited])]
    if due is not None:
        return [] if is_held else [_late(facts, dag)]
    # Airflow 2 blanks only the due time when a DAG reaches its run limit; an ended schedule blanks both.
    if dag.next_dagrun is not None or (
        structure and structure.repeats and structure.tasks and structure.end_date is None
    ):
        return [] if is_held else [_forgotten(facts, dag)]
    return [awaited or _ended(facts, dag, structure)]


def _not_due(facts: Facts, dag: Dag, structure: DagStructure | None) -> Cause:
    due = dag.next_dagrun_create_after
    evidence = [Evidence("dag", "next_dagrun", dag.next_dagrun), Evidence("dag", "next_dagrun_create_after", due)]
    if structure and structure.start_date and structure.start_date > facts.now:
        summary = Message(
            "The `start_date` of {dag} is {start}, so its first run is due at {due}.",
            dag=dag.ref,
            start=structure.start_date,
            due=due,
        )
        evidence.append(dag_key("start_date", structure.start_date.isoformat()))
        return Cause("start_date_in_future", dag.ref, summary, evidence, [dag.ref], until=due)
    summary = Message("The next run of {dag} is due at {due}.", dag=dag.ref, due=due)
    if dag.next_dagrun and dag.next_dagrun != due:
        covers = Message("Its logical date is {date}: a run starts when its interval ends.", date=dag.next_dagrun)
        summary = sentences(summary, covers)
    return Cause("not_due", dag.ref, summary, evidence, until=due)


def _late(facts: Facts, dag: Dag) -> Cause:
    due, last = dag.next_dagrun_create_after, facts.last_runs[dag.dag_id]
    # A DAG that is catching up is always due, yet gets run after run.
    under_way = facts.is_recent(due) or bool(
        last and last.run_type == "scheduled" and any(map(facts.is_recent, (last.queued_at, last.end_date)))
    )
    return Cause(
        "overdue",
        dag.ref,
        Message(
            "A run of {dag} has been due since {due}. No pause or limit holds it back, yet it was not created.",
            dag=dag.ref,
            due=due,
        ),
        [Evidence("dag", "next_dagrun_create_after", due)],
        wait=wait_if_down(facts, "scheduler"),
        outlook=CLEARS if under_way else None,
        since=due,
    )


def _forgotten(facts: Facts, dag: Dag) -> Cause:
    last = facts.last_runs[dag.dag_id]
    summary = Message(
        "{dag} has a schedule and is under its run limit, but `next_dagrun_create_after` is empty, so it is never due.",
        dag=dag.ref,
    )
    about_last = last and Redactable(last.ref, Message("Its last run is {run}.", run=last.ref))
    ended = last.end_date if last else None
    return Cause(
        "overdue",
        dag.ref,
        sentences(summary, about_last),
        [Evidence("dag", "next_dagrun_create_after", None), Evidence("dag", "last_parsed_time", dag.last_parsed_time)],
        wait=wait_if_down(facts, "scheduler") or wait_if_down(facts, "dag_processor"),
        outlook=CLEARS if facts.is_recent(ended) else None,
        advice=Message("Save the DAG's file, or `touch` it, so that it is parsed again. That fills in the next run."),
        since=dag.next_dagrun or ended,
    )


def _ended(facts: Facts, dag: Dag, structure: DagStructure | None) -> Cause:
    evidence = [
        Evidence("dag", "next_dagrun", None),
        Evidence("dag", "timetable_description", dag.timetable_description),
    ]
    if structure and structure.end_date:
        summary = Message(
            "The schedule of {dag} has no further run before its `end_date`, {end}.",
            dag=dag.ref,
            end=structure.end_date,
        )
        evidence.append(dag_key("end_date", structure.end_date.isoformat()))
    elif structure:
        summary = Message("The schedule of {dag} gives no further run.", dag=dag.ref)
    else:
        summary = Message("{dag} has no next run. Most likely its schedule has ended.", dag=dag.ref)
    return Cause("schedule_ended", dag.ref, summary, evidence, [dag.ref], inferred=structure is None)
