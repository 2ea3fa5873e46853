"""Each reason code, beside its near miss.

A case stages the situation and yields the expected chain and outlook; then it makes the smallest change after
which the code must not fire, and yields the code that is right then.
"""

from datetime import timedelta

import pytest

from airflow_meta_plugin.diagnose.codes import CODES
from tests.diagnose.scenes import DAY_1, DAY_2, DAY_3, ago, ahead, bash, codes, with_intervals, workflow_trigger
from tests.support.airflow_api import DAG, Asset, BranchPythonOperator, PythonSensor
from tests.support.environment import AIRFLOW_3

DAG_D, RUN_R, TASK_T = ("d",), ("d", "r"), ("d", "r", "t")
NEEDS, CLEARS = "needs_action", "clears_itself"
CASES = {}
# The codes that scripts depend on; they may be added to, never removed.
# These take a date. tests/missing has them.
OF_A_DATE = ("catchup_off", "off_schedule", "date_taken", "run_deleted")
PUBLIC_CODES = """
    import_error dag_removed dag_paused no_schedule not_due start_date_in_future schedule_ended waiting_for_asset
    max_active_runs dag_not_serialized scheduling_off overdue logical_date_in_future backfill_stalled run_timed_out
    run_empty run_finished upstream_pending upstream_failed upstream_skipped skipped_by_branch depends_on_past
    wait_for_downstream retry_delay sensor_waiting deferred trigger_stalled awaiting_input external_pending
    external_failed external_run_missing child_run_pending child_run_failed deadlock pool_missing pool_closed
    pool_too_small pool_full max_active_tasks max_active_tis_per_dag max_active_tis_per_dagrun parallelism starved
    executor_unknown queued_not_started heartbeat_lost task_removed scheduler_down dag_processor_down triggerer_down
    running succeeded skipped task_failed unexplained
"""


def case(subject, **versions):
    """The function's name, up to a double underscore, is the code."""

    def register(function):
        CASES[function.__name__] = pytest.param(
            function, subject, marks=pytest.mark.airflow(**versions), id=function.__name__
        )

    return register


def daily(s, run=None, **arguments):
    s.simple(run=run, dag={"schedule": "@daily", **arguments})


def due(s, time):
    s.update("dag", {"dag_id": "d"}, next_dagrun_create_after=time)


@case(DAG_D)
def import_error(s, patch):
    s.simple(run=None)
    s.deactivate()
    s.import_error("d.py")
    yield ["import_error"], NEEDS
    s.delete("import_error")
    s.import_error("another.py")
    yield "dag_removed"


@case(DAG_D)
def start_date_moves(s, patch):
    s.simple(
        run=None,
        dag={"schedule": with_intervals(timedelta(minutes=5)), "start_date": ago(seconds=1).replace(microsecond=5)},
    )
    yield ["start_date_moves"], NEEDS
    s.simple(
        run=None,
        dag={"schedule": with_intervals(timedelta(minutes=5)), "start_date": ago(seconds=1).replace(microsecond=0)},
    )
    yield "not_due"


@case(DAG_D)
def dag_removed(s, patch):
    s.simple(run=None)
    s.deactivate()
    yield ["dag_removed"], NEEDS
    s.simple(run=None)
    yield "no_schedule"


@case(TASK_T)
def dag_paused(s, patch):
    s.simple()
    s.update("dag", {"dag_id": "d"}, is_paused=True)
    yield ["dag_paused"], NEEDS
    s.set("running")
    yield "running"


@case(DAG_D)
def no_schedule(s, patch):
    s.simple(run=None)
    yield ["no_schedule"], "fine"
    daily(s)
    due(s, ahead(hours=1))
    yield "not_due"


@case(DAG_D)
def not_due(s, patch):
    daily(s)
    due(s, ahead(hours=1))
    yield ["not_due"], "fine"
    due(s, ago(hours=1))
    yield "overdue"


@case(DAG_D)
def start_date_in_future(s, patch):
    daily(s, start_date=ahead(days=9))
    yield ["start_date_in_future"], "fine"
    daily(s)
    due(s, ahead(days=9))
    yield "not_due"


@case(DAG_D)
def schedule_ended(s, patch):
    daily(s, end_date=DAY_1)
    s.update("dag", {"dag_id": "d"}, next_dagrun=None, next_dagrun_create_after=None)
    yield ["schedule_ended"], "fine"
    s.update("dag", {"dag_id": "d"}, next_dagrun=DAY_1)
    yield "overdue"


@case(DAG_D, min="2.4")
def waiting_for_asset(s, patch):
    s.simple("producer", outlets=[Asset("b")])
    s.set("running", dag_id="producer")
    s.simple(run=None, dag={"schedule": [Asset("a"), Asset("b")]})
    s.queue_update("a")
    yield ["waiting_for_asset"], CLEARS
    s.queue_update("b")
    yield "overdue"


@case(DAG_D)
def max_active_runs__of_a_dag(s, patch):
    daily(s, "r", max_active_runs=1)
    s.set("running")
    due(s, ago(hours=1) if AIRFLOW_3 else None)
    yield ["max_active_runs"], CLEARS
    s.update("dag", {"dag_id": "d"}, max_active_runs=2)
    yield "overdue"


@case(("d", "second"))
def max_active_runs__of_a_run(s, patch):
    s.simple(dag={"max_active_runs": 1})
    s.set("running")
    s.run("d", "second", state="queued")
    yield ["max_active_runs"], CLEARS
    s.update("dag_run", {"run_id": "r"}, state="queued")
    yield "unexplained"


@case(RUN_R)
def dag_not_serialized(s, patch):
    s.simple()
    row = s.row("serialized_dag")
    s.delete("serialized_dag")
    yield ["dag_not_serialized"], NEEDS
    s.insert("serialized_dag", **row)
    yield "unexplained"


@case(DAG_D)
def scheduling_off(s, patch):
    daily(s)
    due(s, ago(hours=1))
    patch.setenv("AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE", "False")
    yield ["scheduling_off"], NEEDS
    patch.undo()
    yield "overdue"


@case(DAG_D, min="3.3")
def scheduling_off__for_one_dag(s, patch):
    daily(s)
    s.update("dag", {"dag_id": "d"}, allowed_run_types=["manual"], next_dagrun_create_after=ago(hours=1))
    yield ["scheduling_off"], NEEDS
    s.update("dag", {"dag_id": "d"}, allowed_run_types=["manual", "scheduled"])
    yield "overdue"


@case(DAG_D)
def overdue(s, patch):
    daily(s)
    due(s, ago(hours=1))
    yield ["overdue"], NEEDS
    s.update("dag", {"dag_id": "d"}, is_paused=True)
    yield "dag_paused"


@case(RUN_R)
def logical_date_in_future(s, patch):
    s.simple(run=None)
    s.run("d", "r", state="queued", logical_date=ahead(days=1))
    yield ["logical_date_in_future"], CLEARS
    s.update("dag_run", {"run_id": "r"}, logical_date=DAY_1, **({"run_after": DAY_1} if AIRFLOW_3 else {}))
    yield "unexplained"


@case(RUN_R, below="3")
def backfill_stalled__without_its_process(s, patch):
    s.simple(run=None)
    s.run("d", "r", run_type="backfill", creating_job_id=s.job("BackfillJob", latest_heartbeat=ago(hours=1)))
    yield ["backfill_stalled"], NEEDS
    s.job("BackfillJob", dag_id="d")
    yield "unexplained"


@case(RUN_R, min="3")
def backfill_stalled__while_paused(s, patch):
    s.simple(run=None)
    backfill = s.insert("backfill", dag_id="d", from_date=DAY_1, to_date=DAY_2, is_paused=True, dag_run_conf={})
    s.run("d", "r", state="queued", run_type="backfill", backfill_id=backfill)
    yield ["backfill_stalled"], NEEDS
    s.update("backfill", {"id": backfill}, is_paused=False)
    yield "unexplained"


@case(RUN_R)
def run_timed_out(s, patch):
    s.simple(tasks="tu", dag={"dagrun_timeout": timedelta(hours=1)})
    s.set("skipped", start_date=ago(hours=1), end_date=None, try_number=1)
    s.set("failed", "u")
    s.update("dag_run", {"run_id": "r"}, state="failed", start_date=ago(minutes=61), end_date=ago(seconds=1))
    yield ["run_timed_out"], NEEDS
    s.update("dag_run", {"run_id": "r"}, start_date=ago(minutes=59))
    yield "task_failed"


@case(RUN_R)
def run_empty(s, patch):
    s.simple(run=None, dag={"start_date": DAY_2})
    s.run("d", "r", state="success", logical_date=DAY_1)
    yield ["run_empty"], NEEDS
    s.delete("dag_run")
    s.run("d", "r", state="success", logical_date=DAY_2)
    s.set("success")
    yield "succeeded"


@case(TASK_T)
def run_finished(s, patch):
    s.simple()
    s.set("scheduled")
    s.update("dag_run", {"run_id": "r"}, state="failed")
    yield ["run_finished"], NEEDS
    s.set("running")
    yield "running"


@case(TASK_T)
def upstream_pending(s, patch):
    s.simple(tasks="ut", chain=True)
    s.set("running", "u")
    yield ["upstream_pending"], CLEARS
    s.set("success", "u")
    yield "unexplained"


@case(TASK_T)
def upstream_failed(s, patch):
    s.simple(tasks="vut", chain=True)
    s.set("failed", "v")
    s.set("upstream_failed", "u")
    yield ["upstream_failed", "upstream_failed", "task_failed"], NEEDS
    s.set("up_for_retry", "v")
    s.set(None, "u")
    yield "upstream_pending"


@case(TASK_T)
def upstream_skipped(s, patch):
    s.simple(tasks="ut", chain=True)
    s.set("skipped", "u")
    s.set("skipped")
    yield ["upstream_skipped", "skipped"], "fine"
    s.set("success", "u")
    yield "skipped"


@case(TASK_T)
def skipped_by_branch(s, patch):
    with DAG("d") as dag:
        BranchPythonOperator(task_id="branch", python_callable=print) >> [bash("t"), bash("u")]
    s.add(dag)
    s.set("success", "branch")
    s.set("skipped")
    s.xcom("d", "r", "branch", "skipmixin_key", {"followed": ["u"]})
    yield ["skipped_by_branch"], "fine"
    s.delete("xcom")
    s.xcom("d", "r", "branch", "skipmixin_key", {"followed": ["t"]})
    yield "skipped"


@case(TASK_T)
def depends_on_past(s, patch):
    s.simple(run="before", depends_on_past=True)
    s.run("d", "r")
    s.set("failed", run_id="before")
    yield ["depends_on_past", "task_failed"], NEEDS
    s.set("skipped", run_id="before")
    yield "unexplained"


@case(TASK_T)
def wait_for_downstream(s, patch):
    s.simple(tasks="tuv", chain=True, run="before", wait_for_downstream=True)
    s.run("d", "r")
    s.set("success", run_id="before")
    s.set("running", "u", "before")
    yield ["wait_for_downstream"], CLEARS
    s.set("success", "u", "before")
    yield "unexplained"


@case(TASK_T)
def retry_delay(s, patch):
    s.simple(retry_delay=timedelta(minutes=30))
    s.set("up_for_retry", end_date=ago(minutes=25))
    yield ["retry_delay"], CLEARS
    s.set("up_for_retry", end_date=ago(minutes=31))
    yield "unexplained"


@case(TASK_T)
def sensor_waiting(s, patch):
    with DAG("d") as dag:
        PythonSensor(task_id="t", python_callable=print, mode="reschedule")
    s.add(dag)
    s.set("up_for_reschedule")
    s.reschedule("d", "r", "t", until=ahead(minutes=10))
    yield ["sensor_waiting"], CLEARS
    s.update("task_reschedule", {}, reschedule_date=ago(hours=1))
    yield "unexplained"


@case(TASK_T)
def deferred(s, patch):
    s.simple()
    s.defer()
    yield ["deferred"], CLEARS
    s.set("scheduled")
    yield "unexplained"


@case(TASK_T)
def trigger_stalled(s, patch):
    s.simple("other")
    s.parent()
    s.defer()
    s.update("dag_run", {"dag_id": "other"}, state="success", end_date=ago(hours=1))
    yield ["trigger_stalled"], NEEDS
    s.update("dag_run", {"dag_id": "other"}, end_date=ago(seconds=5))
    yield "deferred"


@case(TASK_T, min="3.1")
def awaiting_input(s, patch):
    s.simple()
    s.defer()
    s.insert("hitl_detail", ti_id=s.row("task_instance").id, options=["yes"], subject="Go?", params={}, params_input={})
    yield ["awaiting_input"], NEEDS
    s.update("hitl_detail", {}, responded_at=ago(seconds=1))
    yield "deferred"


@case(TASK_T, min="3.3")
def awaiting_input__as_a_state(s, patch):
    s.simple()
    s.set("awaiting_input")
    yield ["awaiting_input"], NEEDS
    s.set("scheduled")
    yield "unexplained"


@case(TASK_T)
def external_pending(s, patch):
    s.simple("other")
    s.set("running", dag_id="other")
    s.sensor()
    yield ["external_pending"], CLEARS
    s.set("success", dag_id="other")
    yield "sensor_waiting"


@case(TASK_T)
def external_failed(s, patch):
    s.simple("other")
    s.set("failed", dag_id="other")
    s.sensor()
    yield ["external_failed", "task_failed"], NEEDS
    s.set(None, dag_id="other")
    yield "external_pending"


@case(TASK_T)
def external_run_missing(s, patch):
    s.simple("other", run=None)
    s.run("other", "r", logical_date=DAY_1 + timedelta(seconds=1))
    s.sensor()
    yield ["external_run_missing"], "unknown"
    s.update("dag_run", {"dag_id": "other"}, logical_date=DAY_1)
    yield "external_pending"


@case(TASK_T, min="2.9")
def external_run_missing__at_the_date_in_its_trigger(s, patch):
    s.simple("other")
    s.sensor()
    s.defer(workflow_trigger([DAY_3]))
    yield ["external_run_missing"], "unknown"
    s.defer(workflow_trigger([DAY_1]))
    yield "external_pending"


@case(TASK_T)
def child_run_pending(s, patch):
    s.simple("other")
    s.update("dag", {"dag_id": "other"}, is_paused=True)
    s.parent()
    yield ["child_run_pending", "dag_paused"], NEEDS
    s.update("dag_run", {"dag_id": "other"}, state="success")
    yield "running"


@case(TASK_T)
def child_run_failed(s, patch):
    s.simple("other")
    s.set("failed", dag_id="other")
    s.update("dag_run", {"dag_id": "other"}, state="failed")
    s.parent()
    s.set("failed")
    yield ["child_run_failed", "task_failed"], NEEDS
    s.update("dag_run", {"dag_id": "other"}, state="success")
    yield "task_failed"


@case(TASK_T)
def deadlock__of_two_sensors(s, patch):
    s.sensor("other", target="d")
    s.sensor()
    yield ["external_pending", "external_pending", "deadlock"], NEEDS
    s.set(None, dag_id="other")
    yield "external_pending"


@case(RUN_R, below="3")
def deadlock__that_airflow_ended(s, patch):
    s.simple(tasks="ut", chain=True)
    s.set("removed", "u")
    s.update("dag_run", {"run_id": "r"}, state="failed")
    yield ["deadlock"], NEEDS
    s.set("success", "u")
    yield "run_finished"


def in_pool(s, slots, **arguments):
    s.pool("p", slots)
    s.simple(tasks="tu", pool="p", **arguments)
    s.set("scheduled")


@case(TASK_T)
def pool_missing(s, patch):
    in_pool(s, 1)
    s.delete("slot_pool", pool="p")
    yield ["pool_missing"], NEEDS
    s.pool("p", 1)
    yield "unexplained"


@case(TASK_T, min="3.3")
def pool_missing__for_this_team(s, patch):
    s.insert("team", name="theirs")
    in_pool(s, 1)
    s.pool("p", 1, team_name="theirs")
    patch.setenv("AIRFLOW__CORE__MULTI_TEAM", "True")
    yield ["pool_missing"], NEEDS
    s.insert("dag_bundle_team", dag_bundle_name="dags-folder", team_name="theirs")
    yield "unexplained"


@case(TASK_T)
def pool_closed(s, patch):
    in_pool(s, 0)
    yield ["pool_closed"], NEEDS
    s.pool("p", -1)
    yield "unexplained"


@case(TASK_T)
def pool_too_small(s, patch):
    in_pool(s, 2, pool_slots=3)
    yield ["pool_too_small"], NEEDS
    s.pool("p", 3)
    yield "unexplained"


@case(TASK_T)
def pool_full(s, patch):
    in_pool(s, 3, pool_slots=2)
    s.set("running", "u")
    yield ["pool_full"], CLEARS
    s.set("up_for_retry", "u")
    yield "unexplained"


@case(TASK_T)
def waiting_turn(s, patch):
    in_pool(s, 1)
    s.scheduled_since(ago(minutes=10))
    s.set("scheduled", "u", priority_weight=2)
    yield ["waiting_turn"], CLEARS
    s.set("scheduled", "u", priority_weight=0)
    yield "unexplained"


@case(TASK_T)
def max_active_tasks(s, patch):
    in_pool(s, 9, dag={"max_active_tasks": 1})
    s.set("queued", "u")
    yield ["max_active_tasks"], CLEARS
    s.set("deferred", "u")
    yield "unexplained"


@case(TASK_T)
def max_active_tis_per_dag(s, patch):
    in_pool(s, 9, max_active_tis_per_dag=1)
    s.run("d", "second")
    s.set("running", run_id="second")
    yield ["max_active_tis_per_dag"], CLEARS
    s.set("success", run_id="second")
    s.set("running", "u", "second")
    yield "unexplained"


@case(TASK_T, min="2.6")
def max_active_tis_per_dagrun(s, patch):
    with DAG("d") as dag:
        type(bash("u")).partial(task_id="t", max_active_tis_per_dagrun=1).expand(bash_command=["a", "b"])
    s.add(dag)
    s.set("running", map_index=0)
    s.set("scheduled", map_index=1)
    yield ["max_active_tis_per_dagrun"], CLEARS
    s.set("success", map_index=0)
    s.run("d", "second")
    s.set("running", run_id="second", map_index=0)
    yield "unexplained"


@case(TASK_T)
def parallelism(s, patch):
    patch.setenv("AIRFLOW__CORE__PARALLELISM", "1")
    in_pool(s, 9)
    s.set("running", "u", queued_by_job_id=s.jobs["SchedulerJob"])
    yield ["parallelism"], CLEARS
    s.job(latest_heartbeat=ahead(hours=1))
    yield "unexplained"


@case(TASK_T)
def starved(s, patch):
    patch.setenv("AIRFLOW__SCHEDULER__MAX_TIS_PER_QUERY", "3")
    s.pool("busy", 2)
    s.simple("other", tasks="abcde", pool="busy", priority_weight=2)
    for task_id in "abcde":
        s.set("running" if task_id == "a" else "scheduled", task_id, dag_id="other")
    in_pool(s, 9)
    yield ["starved"], CLEARS
    s.pool("busy", 1)
    yield "unexplained"


@case(TASK_T, min="3.3")
def starved__within_its_run(s, patch):
    in_pool(s, 9, dag={"max_active_tasks": 1})
    s.set("scheduled", "u", priority_weight=2, pool_slots=10)
    yield ["starved", "pool_too_small"], NEEDS
    s.update("dag", {"dag_id": "d"}, max_active_tasks=2)
    yield "unexplained"


@case(TASK_T, min="2.10")
def executor_unknown(s, patch):
    s.simple()
    s.set("scheduled", executor="CeleryExecutor")
    yield ["executor_unknown"], NEEDS
    patch.setenv("AIRFLOW__CORE__EXECUTOR", "LocalExecutor,workers:airflow.providers.celery.CeleryExecutor")
    yield "unexplained"


@case(TASK_T)
def queued_not_started(s, patch):
    s.simple()
    s.set("queued", queued_dttm=ago(minutes=11))
    yield ["queued_not_started"], NEEDS
    s.set("queued")
    yield "starting"


@case(TASK_T, min="2.10")
def queued_not_started__though_queued_again(s, patch):
    s.simple()
    s.set("queued", try_number=2)
    s.event("stuck in queued reschedule", "d", "r", "t", try_number=2)
    yield ["queued_not_started"], NEEDS
    s.set("queued", try_number=3)
    yield "starting"


@case(TASK_T, min="2.10")
def queued_not_started__unless_it_has_run_since(s, patch):
    s.simple()
    s.set("queued", try_number=1)
    s.event("stuck in queued reschedule", "d", "r", "t", try_number=1, dttm=ago(minutes=15))
    yield ["queued_not_started"], NEEDS
    s.event("running", "d", "r", "t", try_number=1, dttm=ago(minutes=14))
    yield "starting"


@case(TASK_T)
def queue_unserved(s, patch):
    s.simple(tasks="tu")
    s.set("queued", queued_dttm=ago(minutes=11), queue="gpu")
    s.set("success", "u", queued_dttm=ago(minutes=3))
    yield ["queue_unserved"], NEEDS
    s.set("success", "u", queued_dttm=ago(minutes=3), queue="gpu")
    yield "queued_not_started"


@case(TASK_T)
def workers_busy(s, patch):
    s.simple(tasks="tu")
    s.set("queued", queued_dttm=ago(minutes=2))
    s.set("running", "u", queued_dttm=ago(minutes=3))
    yield ["workers_busy"], CLEARS
    s.set("running", "u")
    yield "starting"


@case(TASK_T)
def broker_down(s, patch):
    s.simple(tasks="tu")
    s.set("success", "u", queued_dttm=ago(minutes=21), start_date=ago(minutes=20), external_executor_id="sent")
    s.set("queued", queued_dttm=ago(minutes=11), queued_by_job_id=s.jobs["SchedulerJob"])
    yield ["broker_down"], NEEDS
    s.task("d", "r", "u", external_executor_id=None)
    yield "queued_not_started"


@case(TASK_T, min="3")
def dag_missing_on_worker(s, patch):
    s.simple()
    s.set("up_for_reschedule")
    s.reschedule("d", "r", "t", until=ahead(minutes=1))
    yield ["dag_missing_on_worker"], "unknown"
    with DAG("d") as dag:
        PythonSensor(task_id="t", python_callable=print, mode="reschedule")
    s.dag(dag)
    yield "sensor_waiting"


@case(TASK_T)
def heartbeat_lost(s, patch):
    s.simple()
    s.heartbeat(ago(hours=1))
    yield ["heartbeat_lost"], NEEDS
    s.heartbeat(ago(minutes=3))
    yield "running"


@case(TASK_T)
def task_removed(s, patch):
    s.simple()
    s.set("removed")
    yield ["task_removed"], "fine"
    s.set(None)
    yield "unexplained"


@case(TASK_T)
def scheduler_down(s, patch):
    s.simple()
    s.kill("SchedulerJob")
    yield ["scheduler_down"], NEEDS
    s.job(latest_heartbeat=ahead(hours=1))
    yield "unexplained"


@case(TASK_T)
def scheduler_stalled(s, patch):
    s.simple()
    s.update("job", {"job_type": "SchedulerJob"}, start_date=ago(days=1))
    s.update("dag_run", {}, start_date=ago(hours=2), queued_at=ago(hours=2), last_scheduling_decision=ago(hours=1))
    yield ["scheduler_stalled"], NEEDS
    s.update("dag_run", {}, last_scheduling_decision=ago(seconds=2))
    yield "unexplained"


@case(DAG_D)
def dag_processor_down(s, patch):
    s.simple(run=None)
    s.delete("serialized_dag")
    s.kill("DagProcessorJob") if AIRFLOW_3 else s.update("dag", {}, last_parsed_time=ago(hours=1))
    yield ["dag_not_serialized", "dag_processor_down"], NEEDS
    s.revive("DagProcessorJob") if AIRFLOW_3 else s.update("dag", {}, last_parsed_time=ago(minutes=1))
    yield "dag_not_serialized"


@case(TASK_T)
def triggerer_down(s, patch):
    s.simple()
    s.defer()
    s.kill("TriggererJob")
    yield ["triggerer_down"], NEEDS
    s.set("running")
    yield "running"


def plain_state(state, code, outlook, near_state, near_code):
    def staged(s, patch):
        s.simple()
        s.set(state)
        yield [code], outlook
        s.set(near_state)
        yield near_code

    staged.__name__ = code
    case(TASK_T)(staged)


plain_state("queued", "starting", CLEARS, "running", "running")
plain_state("running", "running", "fine", "success", "succeeded")
plain_state("success", "succeeded", "fine", "skipped", "skipped")
plain_state("skipped", "skipped", "fine", "failed", "task_failed")
plain_state("failed", "task_failed", NEEDS, "up_for_retry", "retry_delay")
plain_state("scheduled", "unexplained", "unknown", "queued", "starting")


@pytest.mark.parametrize(("staged", "subject"), CASES.values())
def test_a_code_fires_in_its_situation_and_not_in_its_near_miss(scene, monkeypatch, staged, subject):
    code = staged.__name__.partition("__")[0]
    steps = staged(scene, monkeypatch)
    chain, outlook = next(steps)
    answer = scene.why(*subject)
    assert (codes(answer["chain"]), answer["outlook"]) == (chain, outlook)
    assert code in chain
    assert f"{len(chain)}. `{chain[-1]}`" in scene.ask.command("why", *subject).out
    instead = next(steps)
    near_miss = scene.why(*subject)
    assert near_miss["reasons"][0]["code"] == instead
    assert code not in codes([*near_miss["reasons"], *near_miss["chain"]])


def test_every_code_is_staged():
    assert set(PUBLIC_CODES.split()) <= set(CODES)
    assert {name.partition("__")[0] for name in CASES} == set(CODES) - set(OF_A_DATE)
