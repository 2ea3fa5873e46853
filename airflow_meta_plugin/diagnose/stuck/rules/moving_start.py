"""A `start_date` that moves with the clock, so that the first run is put off at every parse."""

from __future__ import annotations

from datetime import datetime, timedelta

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.diagnose.causes import Cause, Evidence, dag_key
from airflow_meta_plugin.model.facts.rows import Dag
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.structure import DagStructure

_DAY = timedelta(days=1)
# The serialized DAG can be a parse or two behind.
_JUST_BEFORE_THE_PARSE = timedelta(minutes=2)


def lacks_recent_runs(facts: Facts, dag: Dag) -> bool:
    """Whether its next run is not due, and does not simply follow the last. Few DAGs are like that."""
    date, due, last = dag.next_dagrun, dag.next_dagrun_create_after, dag.last_scheduled_date
    if not (date and due and due > facts.now and dag.is_active):
        return False
    return last is None or timedelta(0) < 2 * (due - date) < date - last


def would_never_run(facts: Facts, dag: Dag) -> bool:
    """Whether, if the start date moves, it passes the next run's date before that run is due."""
    start, date, due = _start(facts, dag), dag.next_dagrun, dag.next_dagrun_create_after
    parsed = dag.last_parsed_time
    if not (start and date and due and parsed and lacks_recent_runs(facts, dag)):
        return False
    ahead = max(date - start, timedelta(0))
    # Without seconds it moves a day at a time, as `days_ago` does.
    in_days = _DAY - (parsed - start) % _DAY + ahead // _DAY * _DAY
    left = ahead if start.second or start.microsecond else in_days
    return left + facts.thresholds.parse_interval.length < due - parsed


def start_date_moves(facts: Facts, dag: Dag) -> Cause | None:
    start, parsed = _start(facts, dag), dag.last_parsed_time
    if not (start and parsed and would_never_run(facts, dag)):
        return None
    in_source = facts.moving_starts.get((dag.dag_id, None), False)
    if in_source:
        summary = Message(
            "{dag} never gets a run: its `start_date` is taken from the clock. Each time the file is parsed, the "
            "date moves on, and the first run with it.",
            dag=dag.ref,
        )
    elif start.microsecond and timedelta(0) <= parsed - start <= _JUST_BEFORE_THE_PARSE:
        summary = Message(
            "The `start_date` of {dag} is the moment that its file was last parsed, so it is most likely taken from "
            "the clock. The first run then moves on with each parse, and never comes.",
            dag=dag.ref,
        )
    else:
        return None
    evidence = [
        dag_key("start_date", start.isoformat()),
        Evidence("dag", "last_parsed_time", parsed),
        Evidence("dag", "next_dagrun_create_after", dag.next_dagrun_create_after),
    ]
    advice = Message(
        "In the file of {dag}, set `start_date` to a constant: `datetime({year}, {month}, {day})`. With "
        "`catchup=True`, each interval since that date then gets a run.",
        dag=dag.ref,
        **{part: str(getattr(start, part)) for part in ("year", "month", "day")},
    )
    return Cause("start_date_moves", dag.ref, summary, evidence, [dag.ref], advice=advice, inferred=not in_source)


def _start(facts: Facts, dag: Dag) -> datetime | None:
    structure = facts.structures.get((dag.dag_id, None))
    return structure.start_date if isinstance(structure, DagStructure) else None
