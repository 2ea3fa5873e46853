"""How many new runs a DAG gets as soon as it is unpaused."""

from __future__ import annotations

from itertools import islice, takewhile
from typing import TYPE_CHECKING

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.diagnose.late.missing.calendar import calendar_of
from airflow_meta_plugin.model.facts.reading.assets import is_scheduled_on_assets
from airflow_meta_plugin.model.facts.rows import Dag
from airflow_meta_plugin.model.structure import DagStructure
from airflow_meta_plugin.sources.timetables import Unworkable

if TYPE_CHECKING:
    from airflow_meta_plugin.diagnose.diagnosis import Diagnosis

# Each date takes the timetable a moment, and the overview can show many paused DAGs.
_MOST_COUNTED = 100


def new_runs(diagnosis: Diagnosis, dag: Dag) -> Message:
    facts, due = diagnosis.facts, dag.next_dagrun_create_after or dag.next_dagrun
    if dag.is_manual:
        return Message("No new run is created, as {dag} has no schedule.", dag=dag.ref)
    if due is None and is_scheduled_on_assets(dag):
        return Message("{dag} then runs on asset updates again. Those sent while it was paused are lost.", dag=dag.ref)
    if due is None:
        return Message("No new run is created, as none is due.")
    if due > facts.now:
        return Message("The DAG's next run is then created at {time}.", time=due)
    diagnosis.load.structures([(dag.dag_id, None)])
    structure = facts.structures[dag.dag_id, None]
    if isinstance(structure, DagStructure) and not structure.catchup:
        return Message("Unpausing also starts the latest run that is due. Older dates get no run (`catchup=False`).")
    values = {"date": dag.next_dagrun, "limit": dag.max_active_runs}
    count = _due_runs(diagnosis, dag)
    if count is None:
        starts = Message("Unpausing also starts a catch-up run for each interval since {date}.", **values)
    elif count > _MOST_COUNTED:
        starts = Message(
            "Unpausing also starts over {count} catch-up runs, from {date} on.", count=_MOST_COUNTED, **values
        )
    else:
        starts = Message.counted(
            "Unpausing also starts {count} run, for {date}.",
            "Unpausing also starts {count} catch-up runs, from {date} on, up to {limit} at a time.",
            count,
            **values,
        )
    return sentences(starts, count != 1 and Message("To avoid them, set `catchup=False` first."))


def _due_runs(diagnosis: Diagnosis, dag: Dag) -> int | None:
    """None where the schedule's dates cannot be worked out."""
    calendar = calendar_of(diagnosis, dag.dag_id)
    if calendar is None:
        return None
    try:
        planned = calendar.until_its_end(calendar.timetable.starting_with(calendar.planned))
        due = takewhile(lambda each: each.due <= diagnosis.facts.now, planned)
        return sum(1 for _ in islice(due, _MOST_COUNTED + 1)) or None
    except Unworkable:
        return None
