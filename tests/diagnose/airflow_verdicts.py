"""What Airflow's own scheduler would do with the staged rows. Its checks write, so all of it is rolled back."""

from collections import namedtuple
from contextlib import contextmanager
from unittest import mock

from airflow import settings
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.ti_deps.dep_context import DepContext
from airflow.utils.state import State

from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION

# The names of the dependencies that fail, the states that they would set, and when a retry is due.
Dependencies = namedtuple("Dependencies", "failed becomes next_try")


@contextmanager
def throwaway_session():
    with settings.Session.session_factory() as session, mock.patch.object(session, "commit", session.flush):
        yield session
        session.rollback()


def key_of(task):
    return task.dag_id, task.run_id, task.task_id, task.map_index


def dependency_checks(scene, dag_id):
    """For each task instance that the scheduler would examine, all judged against the same rows."""
    dag, found, states = scene.scheduler_dag(dag_id), {}, []

    def note_state(task, state, *arguments, **keywords):
        states.append(getattr(state, "value", state))
        return True

    with throwaway_session() as session, mock.patch.object(TaskInstance, "set_state", note_state):
        for run in session.query(DagRun).filter_by(dag_id=dag_id, state="running").all():
            run.dag = dag
            tasks = run.get_task_instances(session=session)
            for task in tasks:
                task.task = dag.get_task(task.task_id)
            finished = [task for task in tasks if task.state in State.finished]
            context = DepContext(flag_upstream_failed=True, ignore_unmapped_tasks=True, finished_tis=finished)
            for task in (task for task in tasks if task.state in (None, "up_for_retry")):
                states.clear()
                failed = {each.dep_name for each in task.get_failed_dep_statuses(dep_context=context, session=session)}
                found[key_of(task)] = Dependencies(failed, set(states), task.state and task.next_retry_datetime())
    return found


def scheduler():
    if AIRFLOW_VERSION < (2, 6):
        from airflow.jobs.scheduler_job import SchedulerJob

        return SchedulerJob()
    from airflow.jobs.job import Job
    from airflow.jobs.scheduler_job_runner import SchedulerJobRunner

    return SchedulerJobRunner(Job())


def executor_with_room():
    """The executor's own count is `parallelism`, which has a test of its own."""
    from airflow.executors.base_executor import BaseExecutor

    return mock.patch.object(BaseExecutor, "slots_available", 10**6)


def tasks_queued(batch_size):
    with throwaway_session() as session, executor_with_room():
        return {key_of(task) for task in scheduler()._executable_task_instances_to_queued(batch_size, session=session)}


def runs_startable():
    """The queued runs that pass the scheduler's gates."""
    with throwaway_session() as session, mock.patch.object(DagRun, "DEFAULT_DAGRUNS_TO_EXAMINE", 10**6):
        if AIRFLOW_3:
            runs = DagRun.get_queued_dag_runs_to_set_running(session)
        else:
            runs = DagRun.next_dagruns_to_examine("queued", session)
        return {(run.dag_id, run.run_id) for run in runs}
