"""How many new runs a DAG gets as soon as it is unpaused."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.model.facts.reading.assets import is_scheduled_on_assets
from airflow_meta_plugin.model.facts.rows import Dag
from airflow_meta_plugin.model.structure import DagStructure

if TYPE_CHECKING:
    from airflow_meta_plugin.diagnose.diagnosis import Diagnosis


def new_runs(diagnosis: Diagnosis, dag: Dag) -> Message:
    facts, due = diagnosis.facts, dag.next_dagrun_create_after or dag.next_dagrun
    if dag.is_manual:
        return Message("It creates no new run, as {dag} has no schedule.", dag=dag.ref)
    if due is None and is_scheduled_on_assets(dag):
        return Message("{dag} then runs on asset updates again. Those sent while it was paused are lost.", dag=dag.ref)
    if due is None:
        return Message("It creates no new run, as none is due.")
    if due > facts.now:
        return Message("Its next run is then created at {time}.", time=due)
    diagnosis.load.structures([(dag.dag_id, None)])
    structure = facts.structures[dag.dag_id, None]
    if isinstance(structure, DagStructure) and not structure.catchup:
        return Message("It also starts the run that is due. Older ones are not made up for (`catchup=False`).")
    return Message(
        "It also starts a catch-up run for each interval since {date}. To avoid them, set `catchup=False` first.",
        date=dag.next_dagrun,
    )
