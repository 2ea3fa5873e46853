"""What a lineage cannot show, because Airflow deleted it or never recorded it."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.db.release.installed import Behaviour
from airflow_meta_plugin.lineage.results import Attempt


def run_gaps(behaviour: Behaviour, *, has_structure: bool, dag_has_changed: bool) -> Iterator[Message]:
    if not has_structure:
        yield Message(
            "The DAG's structure is missing from `serialized_dag`, or cannot be read. Upstream and downstream tasks "
            "are unknown, and tasks are listed in the order they started."
        )
    elif dag_has_changed:
        yield Message(
            "The DAG has changed since this run, and Airflow 2 keeps only its present structure. Upstream and "
            "downstream tasks are today's."
        )
    yield Message(
        "Airflow's database does not record who read an XCom. A failed try's exception is only in the task's log."
    )
    yield Message(
        "Each new try or poke deletes the task's XComs and replaces its rendered fields. Airflow also deletes "
        "the rendered fields of old runs."
    )
    if behaviour.retry_deletes_reschedules:
        yield Message("A retry or a clear deletes the task's reschedules.")
    else:
        yield Message("A clear deletes the reschedules of the try that it clears.")
    if behaviour.numbers_tries_when_scheduled:
        yield Message("A try that is cleared before it ends is recorded as failed.")
    else:
        yield Message("A clear overwrites a successful try; only the event log still shows it.")


def missing_tries(attempts: list[Attempt], started: int, *, pokes_counted: bool) -> Iterator[Message]:
    if len(attempts) < started and pokes_counted:
        yield Message(
            "On MySQL, this Airflow version raises the try number at each poke. A try is listed under its last number."
        )
    elif len(attempts) < started:
        yield Message.counted(
            "Airflow counts {count} try, but no record of it could be read.",
            "Airflow counts {count} tries, but there are records of only {found}. A clear or a cleanup removes them.",
            started,
            found=len(attempts),
        )


def cut_short(what: Message, shown: int, total: int) -> Iterator[Message]:
    if shown < total:
        yield Message(
            "{shown} of {total} {what} are listed, counting back from the latest.",
            shown=shown,
            total=total,
            what=what,
        )
