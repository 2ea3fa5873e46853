"""How the installed Airflow's scheduler decides: what differs between versions, and the settings that it reads."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from airflow.configuration import conf

from airflow_meta_plugin.db.release.installed import RELEASE


@dataclass(frozen=True)
class SchedulerRules:
    # Before this, the `airflow dags backfill` process drives its own runs, and the scheduler leaves them alone.
    drives_backfills: bool
    # Before this, `max_active_tasks` counts over the whole DAG.
    limits_tasks_per_run: bool
    # Each batch takes from a run only its first `max_active_tasks` scheduled tasks.
    ranks_within_run: bool
    # Deferred tasks, and those awaiting input, count against a task's own limits.
    waiting_tasks_hold_task_limits: bool
    # Before this, a `restarting` task without a heartbeat is not cleaned up.
    fails_lost_restarting_tasks: bool
    # Before this, `depends_on_past` sees only an unmapped row, and `wait_for_downstream` counts rows.
    past_sees_mapped_tasks: bool
    # Before this, an upstream task counts once even if it has no row, plus once for each index above 0.
    counts_upstream_rows: bool
    all_skipped_sees_upstream_failed: bool
    # Whether trigger rules leave a `removed` upstream task out of their count: for mapped tasks, and for all tasks.
    mapped_tasks_overlook_removed: bool
    all_tasks_overlook_removed: bool
    # Before this, `none_failed_min_one_success` passes on any mix without a failure that is not all skips.
    min_one_success_needs_one: bool
    teardowns_await_their_scope: bool
    mapped_inputs_pass_on_their_fate: bool
    # Whether, in a mapped task group, rules such as `one_success` look at every upstream map index; and whether they
    # stop doing so once the task has expanded.
    eager_rules_see_all_indexes: bool
    eager_rules_narrow_on_expansion: bool
    # The same goes for `none_failed_min_one_success`, and for tasks in a plain group inside the mapped one.
    more_tasks_see_all_indexes: bool
    # Without this, a mapped task looks for a branch's choice at its own map index, even if the branch is unmapped.
    finds_unmapped_branches: bool
    # A worker that cannot load the DAG puts the task up for reschedule.
    reschedules_without_dag: bool


RULES = SchedulerRules(
    drives_backfills=RELEASE >= (3,),
    limits_tasks_per_run=RELEASE >= (3,),
    ranks_within_run=RELEASE >= (3, 2),
    waiting_tasks_hold_task_limits=RELEASE >= (3, 2, 2),
    fails_lost_restarting_tasks=RELEASE >= (3,),
    past_sees_mapped_tasks=RELEASE >= (2, 7),
    counts_upstream_rows=RELEASE >= (2, 5),
    all_skipped_sees_upstream_failed=RELEASE >= (2, 7, 3),
    mapped_tasks_overlook_removed=RELEASE >= (2, 4, 1),
    all_tasks_overlook_removed=RELEASE >= (3, 3),
    min_one_success_needs_one=RELEASE >= (3, 3),
    teardowns_await_their_scope=RELEASE >= (3, 2),
    mapped_inputs_pass_on_their_fate=RELEASE >= (2, 9),
    eager_rules_see_all_indexes=RELEASE >= (2, 10, 5),
    eager_rules_narrow_on_expansion=RELEASE >= (3, 3),
    more_tasks_see_all_indexes=RELEASE >= (3, 3, 1),
    finds_unmapped_branches=not (2, 10, 5) <= RELEASE < (3, 2),
    reschedules_without_dag=RELEASE >= (3,),
)


@dataclass(frozen=True)
class SchedulerSettings:
    """Read from this process's configuration, since the database does not hold the scheduler's own."""

    creates_runs: bool
    allows_future_dates: bool
    # 0 is unlimited, for both.
    parallelism: int
    batch_size: int
    longest_backoff: timedelta | None
    # Every name that a task's `executor` may give.
    executors: frozenset[str]
    # This executor runs each task inside the scheduler's loop, which stops its heartbeat meanwhile.
    executor_blocks_scheduler: bool
    multi_team: bool
    # The names of Celery's executors; with None, if one of them is the default.
    celery_executors: frozenset[str | None]
    # `CeleryKubernetesExecutor` keeps this queue from Celery.
    kubernetes_queue: str | None

    @property
    def uses_celery(self) -> bool:
        return bool(self.celery_executors)

    def sends_to_celery(self, executor: str | None, queue: str | None) -> bool:
        return (executor or None) in self.celery_executors and queue != self.kubernetes_queue


def scheduler_settings() -> SchedulerSettings:
    executors = _executor_names(conf.get("core", "executor"))
    backoff = conf.getint("core", "max_task_retry_delay", fallback=86400)
    return SchedulerSettings(
        creates_runs=conf.getboolean("scheduler", "use_job_schedule"),
        allows_future_dates=RELEASE < (3,) and conf.getboolean("scheduler", "allow_trigger_in_future"),
        parallelism=conf.getint("core", "parallelism"),
        batch_size=conf.getint("scheduler", "max_tis_per_query"),
        longest_backoff=timedelta(seconds=backoff) if RELEASE >= (2, 6) else None,
        executors=executors,
        executor_blocks_scheduler=RELEASE < (3,) and "SequentialExecutor" in executors,
        multi_team=conf.getboolean("core", "multi_team", fallback=False),
        celery_executors=_celery_executors(conf.get("core", "executor")),
        kubernetes_queue=(
            conf.get("celery_kubernetes_executor", "kubernetes_queue", fallback="kubernetes")
            if "CeleryKubernetesExecutor" in executors
            else None
        ),
    )


def _celery_executors(configured: str) -> frozenset[str | None]:
    found: set[str | None] = set()
    for position, names in enumerate(map(_executor_names, configured.split(","))):
        if names & {"CeleryExecutor", "CeleryKubernetesExecutor"}:
            found.update(names, [] if position else [None])
    return frozenset(found)


def _executor_names(configured: str) -> frozenset[str]:
    """The names in a setting such as `team=Alias:package.Class,Other;...`. No executor is imported."""
    entries = (entry for team in configured.split(";") for entry in team.rpartition("=")[2].split(","))
    names = {name.strip() for entry in entries for name in entry.split(":")}
    return frozenset(names | {name.rpartition(".")[2] for name in names})


@dataclass(frozen=True)
class DagDefaults:
    """The values that apply where a serialized DAG leaves a key out."""

    catchup: bool
    ignore_first_depends_on_past: bool
    retry_delay: float
    retries: int


def dag_defaults() -> DagDefaults:
    if RELEASE >= (3,):
        return DagDefaults(catchup=False, ignore_first_depends_on_past=False, retry_delay=300, retries=0)
    return DagDefaults(
        conf.getboolean("scheduler", "catchup_by_default"),
        conf.getboolean("scheduler", "ignore_first_depends_on_past_by_default"),
        conf.getint("core", "default_task_retry_delay", fallback=300),
        conf.getint("core", "default_task_retries", fallback=0),
    )


@dataclass(frozen=True)
class MissingDagRetries:
    """How an Airflow 3 worker that cannot load a DAG reschedules its task."""

    count: int
    delay: timedelta
    # Of each DAG, only so many runs keep their rendered fields. 0 is all.
    runs_with_rendered_fields: int


def missing_dag_retries() -> MissingDagRetries:
    kept = "num_dag_runs_to_retain_rendered_fields"
    return MissingDagRetries(
        conf.getint("workers", "missing_dag_retries", fallback=3),
        timedelta(seconds=conf.getint("workers", "missing_dag_retry_delay", fallback=60)),
        conf.getint("core", kept if conf.has_option("core", kept) else "max_num_rendered_ti_fields_per_task"),
    )
