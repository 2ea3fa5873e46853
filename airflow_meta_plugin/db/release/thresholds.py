"""How long Airflow lets a process or a task be silent, as this process is configured."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from airflow.configuration import conf

from airflow_meta_plugin.db.release.installed import BEHAVIOUR

# How many heartbeat intervals Airflow allows a job that has no threshold of its own.
_GRACE = 2.1


@dataclass(frozen=True)
class Threshold:
    length: timedelta
    # As `[section] key`.
    setting: str


@dataclass(frozen=True)
class Thresholds:
    scheduler: Threshold
    dag_processor: Threshold
    triggerer: Threshold
    task_heartbeat: Threshold
    task_queued: Threshold
    # False if the scheduler never times out a queued task. `task_queued` is then only our own threshold.
    requeues_stuck_tasks: bool
    parse_interval: Threshold
    # Whether the DAG processor is a process of its own, with rows in `job`.
    dag_processor_has_job: bool


def thresholds() -> Thresholds:
    beats = _threshold("scheduler", "job_heartbeat_sec", 5)
    graced = Threshold(beats.length * _GRACE, beats.setting)
    separate = BEHAVIOUR.separate_dag_processor
    processor_has_threshold = separate and conf.has_option("dag_processor", "health_check_threshold")
    standalone = separate or conf.getboolean("scheduler", "standalone_dag_processor")
    return Thresholds(
        scheduler=_threshold("scheduler", "scheduler_health_check_threshold", 30),
        dag_processor=_threshold("dag_processor", "health_check_threshold", 30) if processor_has_threshold else graced,
        triggerer=_threshold("triggerer", "triggerer_health_check_threshold", 30),
        task_heartbeat=_threshold("scheduler", BEHAVIOUR.task_heartbeat_setting, 300),
        task_queued=_threshold("scheduler", "task_queued_timeout", 600),
        requeues_stuck_tasks=BEHAVIOUR.requeues_stuck_tasks,
        parse_interval=_threshold("dag_processor" if separate else "scheduler", "min_file_process_interval", 30),
        dag_processor_has_job=standalone and BEHAVIOUR.dag_processor_is_a_job,
    )


def _threshold(section: str, key: str, default: float) -> Threshold:
    seconds = conf.getfloat(section, key) if conf.has_option(section, key) else default
    return Threshold(timedelta(seconds=seconds), f"[{section}] {key}")
