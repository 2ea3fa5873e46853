"""The database that this process's Airflow is configured for, before and after it is filled."""

from types import SimpleNamespace

from airflow import settings

from tests.support.environment import AIRFLOW_3
from tests.support.stage import Stage
from tests.support.tables import FOREIGN_KEYS, live_tables

_OF_WORK = ("dag", "serialized_dag", "task_", "job", "log", "xcom")


def open_stage():
    return Stage(SimpleNamespace(tables=live_tables(settings.engine), restore=None))


def start_components(stage):
    """The scheduler comes first, and so is job 1."""
    for job_type in ("SchedulerJob", "TriggererJob", *["DagProcessorJob"] * AIRFLOW_3):
        stage.job(job_type)


def empty(stage):
    """Removes DAGs and all that they did, and keeps users and roles."""
    names = [name for name in stage.tables if name.startswith(_OF_WORK) and name != "log_template"]
    if stage.engine.dialect.name == "postgresql":
        _execute(stage, f"TRUNCATE {', '.join(names)} RESTART IDENTITY CASCADE")
    else:
        suspend, resume = FOREIGN_KEYS["mysql"]
        _execute(stage, suspend, *(f"TRUNCATE {name}" for name in names), resume)


def analyze(stage):
    if stage.engine.dialect.name == "postgresql":
        _execute(stage, "VACUUM ANALYZE")
    else:
        _execute(stage, f"ANALYZE TABLE {', '.join(f'`{name}`' for name in stage.tables)}")


def _execute(stage, *statements):
    with stage.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for statement in statements:
            connection.exec_driver_sql(statement).close()
