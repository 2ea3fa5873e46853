"""Where a run's time went, when a DAG's runs end, and which live runs are late."""

from __future__ import annotations

from dataclasses import replace

from airflow_meta_plugin.api.operation import Command, Operation
from airflow_meta_plugin.core.errors import NotFound
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.parameters import DAG_ID, RUN_ID
from airflow_meta_plugin.core.refs import Ref, RunRef
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.lookup import find_ref
from airflow_meta_plugin.diagnose.diagnosis import diagnosing
from airflow_meta_plugin.diagnose.late.dag import dag_timing
from airflow_meta_plugin.diagnose.late.live import late_runs
from airflow_meta_plugin.diagnose.late.results import DagTiming, LateRuns, Timing
from airflow_meta_plugin.diagnose.late.run import run_timing
from airflow_meta_plugin.diagnose.late.timer import Timer


def _timing(request: RequestContext, dag_id: str | None, run_id: str | None) -> Timing | DagTiming | LateRuns:
    scope = request.viewer.require(Resource.DAGS, Resource.RUNS)
    with diagnosing(request) as diagnosis:
        if dag_id is None:
            return replace(late_runs(diagnosis), gaps=diagnosis.gaps)
        with diagnosis.transaction.part() as reader:
            subject = find_ref(reader, scope, dag_id, run_id)
        if not isinstance(subject, RunRef):
            return dag_timing(diagnosis, Ref.dag(subject.dag_id or dag_id))
        key = subject.dag_id, subject.run_id
        diagnosis.load.runs([key])
        run, timer = diagnosis.facts.runs[key], Timer(diagnosis)
        if run is None:
            raise NotFound(Message("DAG {dag} has no run {id}.", dag=Ref.dag(subject.dag_id), id=Code(subject.run_id)))
        return run_timing(diagnosis, timer, *timer.with_usual(run))


TIMING = Operation(
    "timing",
    _timing,
    results=(Timing, DagTiming, LateRuns),
    parameters=(DAG_ID, RUN_ID),
    needs={"run_id": "dag_id"},
    command=Command(
        "timing",
        Message(
            "Show where a run's time went. With only a DAG, show when its runs ended; with neither, the runs in "
            "progress that are late"
        ),
        positionals=(DAG_ID, RUN_ID),
    ),
)
