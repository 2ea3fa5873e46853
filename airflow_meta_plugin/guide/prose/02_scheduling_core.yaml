category: scheduling_core
title: Scheduling core
summary: The runs and task instances that the scheduler moves from state to state, and what they wait on.
tables:
  dag_run:
    purpose: One row for each run of a DAG, with its state, its cause and the period it covers.
    written_by: >-
      The scheduler creates scheduled and asset-triggered runs; users, the API, other DAGs and backfills create the
      rest. The scheduler then updates the state. Rows stay until deleted by a user or by `airflow db clean`.
    look_when: A run is late, stuck or failed, or you need the `run_id` that leads to its tasks.
    traps:
      - >-
        The logical date (`execution_date` on Airflow 2) is not the start time. Under an interval schedule, Monday's
        daily run starts on Tuesday; `start_date` says when it really began.
      - Only the DAG's leaf tasks decide the outcome, so a run can be `success` although an earlier task failed.
      - Clearing reuses the row and overwrites its state and dates. The reason for a failure is not stored here.
      - >-
        `run_id` is unique only within a DAG, so always join on `dag_id` as well.
    columns:
      id: Internal row number, which `xcom.dag_run_id` and notes refer to. People and most tables use `run_id` instead.
      dag_id: The DAG being run; matches `dag.dag_id`, without a foreign key.
      run_id: >-
        The run's name, unique within its DAG. Usually the run type and a date, but whoever triggers a run may choose
        any name.
      state: >-
        `queued` (waiting for the scheduler to start it), `running`, `success` or `failed`. Users can also set it by
        marking the run.
      run_type: >-
        Why the run exists: `scheduled`, `manual`, `backfill`, or `dataset_triggered` (`asset_triggered` on Airflow 3).
        Airflow 3.3 also has `operator_triggered` and `asset_materialization`.
      execution_date: >-
        The logical date: the moment the run stands for, usually the beginning of its data interval, and not when it
        ran. Named `logical_date` in Airflow 3.
      logical_date: >-
        The moment the run stands for, not when it ran. NULL for asset-triggered runs and those triggered without one,
        so sort by `run_after`. Airflow 3 only.
      run_after: >-
        The earliest time the scheduler may start the run. Never NULL, which makes it the column to sort by on Airflow
        3.
      data_interval_start: >-
        Beginning of the period the run should process, as templates see it. NULL for runs from before 2.2 and Airflow 3
        runs without a logical date.
      data_interval_end: >-
        End of the period the run should process; a scheduled run is normally due then. Equals the start under
        timetables without intervals.
      queued_at: >-
        When the run last entered `queued`; clearing can reset it. The gap to `start_date` is the time spent waiting to
        begin.
      start_date: When the run really became `running`; NULL while queued. Clearing a finished run resets it.
      end_date: When the run reached `success` or `failed`; normally NULL until then.
      created_at: >-
        When the row was inserted, unaffected by clearing. NULL for runs made before the upgrade to 3.2, which added it.
      updated_at: >-
        Updated on any change to the row, including the scheduler's routine checks, so it does not prove progress. From
        2.5.
      last_scheduling_decision: >-
        When a scheduler last examined this run's tasks. An old value on a running run means that the scheduler is not
        looking at it, as happens when the DAG is paused.
      external_trigger: >-
        True when a user, the API or another DAG started the run rather than the scheduler or a backfill. Airflow 3 has
        `triggered_by` instead.
      triggered_by: >-
        The route by which the run was requested: `TIMETABLE`, `ASSET`, `UI`, `REST_API`, `CLI`, `OPERATOR`, `BACKFILL`
        or `TEST`. NULL for runs carried over from Airflow 2.
      triggering_user_name: >-
        Who asked for the run, when Airflow knows; NULL for those the scheduler made by itself. From 3.1.
      conf: >-
        Parameters supplied when the run was triggered: pickled on Airflow 2, JSON on Airflow 3. It can hold secrets, so
        Diagnostics never shows it.
      creating_job_id: The scheduler or backfill process that made the run; joins to `job.id`. NULL for manual runs.
      scheduled_by_job_id: The scheduler that most recently worked on the run; joins to `job.id`. Airflow 3 only.
      dag_hash: >-
        Digest of the serialized DAG that the run's tasks were last checked against. When it differs from
        `serialized_dag.dag_hash`, the scheduler reconciles an unfinished run's tasks. Airflow 2 only.
      created_dag_version_id: >-
        The `dag_version` in force when the run was made, or the one a clear moved it to. Unless `bundle_version` is
        set, the scheduler follows the latest version instead. Airflow 3 only.
      bundle_version: >-
        The revision of the DAG files, such as a Git commit, that the run is pinned to; NULL means it uses the latest
        code. Airflow 3 only.
      backfill_id: The `backfill` row that made or last took over this run; NULL for all other runs. Airflow 3 only.
      log_template_id: >-
        The `log_template` row in force when the run was made, which can let Airflow find its task logs after the
        naming pattern changes. By default 2.11.2 does not use it.
      clear_number: >-
        Counts clears, starting at 0. Airflow 2 (from 2.8) counts only those that requeue a finished run; 3.3 also
        counts clears of an unfinished one.
      context_carrier: >-
        OpenTelemetry trace context as JSON, which ties the spans of the run's tasks into one trace. Airflow 3 only.
      span_status: >-
        Progress of the run's tracing span in earlier Airflow 3 releases; 3.3 leaves it at `not_started`. Unrelated to
        the run's state.
      partition_key: Names the slice of data this run processes; NULL for runs that are not partitioned. From 3.2.
      partition_date: The moment that the run's partition stands for; NULL unless it is partitioned by time. From 3.2.

  task_instance:
    purpose: >-
      One row for each task in each run, and for each index of a mapped task, holding the state of its newest try.
    written_by: >-
      Rows are created with the run, or when a mapped task expands. The scheduler sets their states up to `queued`; the
      worker reports the later states, through the API server on Airflow 3. They are deleted with their run.
    look_when: A task is stuck, slow or failed, and you need its state, host, pool, queue or timings.
    traps:
      - >-
        A retry or a clear overwrites the row. Earlier tries are in `task_instance_history` from 2.10, and failed ones
        in `task_fail` on Airflow 2.
      - >-
        A `scheduled` task is waiting for a pool slot or a concurrency limit. A `queued` task has passed those, and is
        waiting for the executor or a worker.
      - >-
        `skipped` and `upstream_failed` tasks can have dates without ever having run, and a cleared task keeps its old
        dates until it starts again.
      - The exception behind a failure is in the task's log file, not here. The logical date is in `dag_run`.
    columns:
      id: >-
        A UUID for the current try, replaced at every retry and clear; the stable key is `dag_id`, `run_id`, `task_id`
        and `map_index`. Airflow 3 only.
      dag_id: The DAG whose file defines the task; together with `run_id` it joins to `dag_run`.
      task_id: The task's name in the DAG file, normally prefixed by those of its task groups, with dots between.
      run_id: The run this belongs to; joins to `dag_run` only together with `dag_id`.
      map_index: >-
        Position within a mapped task, from 0. It is -1 for an ordinary task, and for a mapped one that has not expanded
        or had nothing to expand over.
      rendered_map_index: >-
        The label shown in place of the index, made from `map_index_template` and so from the task's own data. From 2.9.
        It can hold secrets, so Diagnostics never shows it.
      task_display_name: A friendlier label for the UI, set by the author; when NULL the UI shows `task_id`. From 2.9.
      state: >-
        Where the newest try stands, such as `queued`, `running` or `failed`; the glossary explains each. NULL means not
        scheduled yet, or just cleared.
      try_number: >-
        Counts attempts, from 0. From 2.10 it rises when a new try is scheduled; before that it rises at the start and
        drops back on a reschedule or deferral.
      max_tries: >-
        A failed try is retried if its `try_number` is at most this value. It starts as the task's `retries`, and
        clearing raises it.
      scheduled_dttm: >-
        When the task last became `scheduled`; the gap to `queued_dttm` is time lost to pools and concurrency limits.
        Airflow 3 only.
      queued_dttm: >-
        When the scheduler last handed the task to the executor; the gap to `start_date` is time spent waiting for a
        worker. After a deferral it can be later than `start_date`, as the task is queued again to resume.
      start_date: >-
        When the newest try began on a worker. Resuming from deferral keeps it. Each poke of a rescheduling sensor
        replaces it; the first poke is in `task_reschedule`.
      end_date: When the newest try stopped. For a task that is `up_for_retry`, the retry delay counts from here.
      duration: >-
        Seconds from `start_date` to `end_date`, written when the try stops. It is not a live timer, and includes time
        spent deferred.
      updated_at: Updated on any change to the row, so it only approximates the last change of state. From 2.5.
      last_heartbeat_at: >-
        When the running task last reported that it is alive; after a long silence the scheduler fails the try. Airflow
        3 only; on Airflow 2 follow `job_id`.
      hostname: >-
        The machine or pod that ran the newest try, which the UI asks for its logs. Empty until a worker starts it.
      unixname: The operating system account that the task's process reported; useful when file permissions fail.
      pid: >-
        Process number of the task on `hostname`. It stays after the process exits, so it does not prove the task is
        alive.
      job_id: The `LocalTaskJob` that supervises the try; joins to `job.id`, where its heartbeat is. Airflow 2 only.
      queued_by_job_id: >-
        The scheduler that queued or adopted the task; joins to `job.id`. If that scheduler dies, another adopts or
        resets the task.
      pool: >-
        The pool whose slots the task needs; matches `slot_pool.pool`. If no such pool exists, the task is never queued.
      pool_slots: >-
        How much of its pool the task occupies while queued or running, 1 by default. Asking for more than the pool's
        size means waiting for ever.
      queue: >-
        Which workers may take the task, under executors such as Celery. If none listens on this name, the task sits in
        `queued`.
      priority_weight: >-
        Higher values are queued first when slots are scarce. By default it is the task's own weight plus those of
        everything downstream.
      operator: The Python class that implements the task, such as `BashOperator`.
      custom_operator_name: >-
        The label the UI shows instead of the class, such as `@task` for a decorated function. From 2.7.
      executor: The executor this task asked for when several are configured; NULL means the default one. From 2.10.
      executor_config: >-
        Pickled settings for the executor, such as a Kubernetes pod override. It can hold secrets, so Diagnostics never
        shows it.
      external_executor_id: >-
        The executor's own handle for the try, such as a Celery task id; a new scheduler uses it to adopt running work.
      trigger_id: The `trigger` row that a deferred task waits on; NULL when it is not deferred.
      trigger_timeout: >-
        The moment, not a duration, after which a deferred task stops waiting and fails; NULL means no limit. In 3.3 it
        also limits `awaiting_input`.
      next_method: >-
        The operator method to call when a deferred task resumes. `__fail__` means that its trigger failed or timed out.
      next_kwargs: >-
        Arguments for `next_method`, including what the trigger sent back. It can hold secrets, so Diagnostics never
        shows it.
      dag_version_id: >-
        The definition this try uses; joins to `dag_version.id`. Airflow 3 only, and NULL for rows carried over from
        Airflow 2.
      context_carrier: >-
        OpenTelemetry trace context as JSON, which links the task's span to its run's trace. Airflow 3 only.
      span_status: >-
        Progress of the task's tracing span in earlier Airflow 3 releases; 3.3 leaves it at `not_started`. Unrelated to
        the task's state.
      retry_delay_override: >-
        Seconds to wait before the next retry, when a retry policy chose them; NULL means the task's own delay. Reset
        when the next try starts. From 3.3.
      retry_reason: >-
        The retry policy's explanation for the next retry, reset when the next try starts. It is free text and can quote
        an error. From 3.3.

  trigger:
    purpose: >-
      The waits that deferred tasks have handed to the triggerer; on Airflow 3 also asset watchers and asynchronous
      callbacks.
    written_by: >-
      A task adds a row when it defers. A triggerer claims the row, runs it, and deletes it once nothing refers to it.
    look_when: Tasks stay `deferred`. Check that a running triggerer has claimed each row.
    traps:
      - This has nothing to do with triggering a DAG run or with trigger rules.
    columns:
      id: The number that `task_instance.trigger_id` points to. Every deferral gets a new one.
      classpath: Import path of the Python class that does the waiting; it must be importable on the triggerer.
      kwargs: >-
        Arguments with which the triggerer rebuilds that class; not always encrypted. It can hold secrets, so
        Diagnostics never shows it.
      created_date: When the wait was registered, which for a deferred task is the moment it gave up its worker.
      triggerer_id: >-
        The triggerer that has claimed the row; joins to `job.id`. If it stays NULL, no suitable triggerer is running or
        has spare capacity.
      queue: >-
        Restricts the row to triggerers started for this queue name; NULL when trigger queues are not in use. From 3.2.
      team_name: Routes the row to that team's triggerers in multi-team mode; NULL otherwise. From 3.3.

  backfill:
    purpose: Requests to run a DAG over a range of past dates.
    written_by: >-
      The UI, the REST API or `airflow backfill create` adds a row, and the scheduler marks it complete. `airflow db
      clean` leaves the table alone.
    look_when: Many old runs appear at once, or a backfill makes no progress.
    when_absent: >-
      From Airflow 3.0. On Airflow 2 a backfill is a command-line process, seen as a `BackfillJob` in `job` and as runs
      of type `backfill`.
    replaced_by: [job, dag_run]
    columns:
      id: The number by which `dag_run.backfill_id` and `backfill_dag_run` tie runs to this request.
      dag_id: The DAG being rerun; Airflow refuses a second backfill for it while one is unfinished.
      from_date: Beginning of the requested range of schedule dates, not when the work began.
      to_date: End of the requested range of schedule dates, inclusive.
      dag_run_conf: >-
        JSON parameters passed as `conf` to the runs it makes. It can hold secrets, so Diagnostics never shows it.
      is_paused: >-
        True holds back the backfill's queued runs; those already running carry on. Separate from pausing the DAG.
      reprocess_behavior: >-
        What to do where a run already exists: `none` leaves it, `failed` reruns failed ones, `completed` reruns any
        finished one.
      max_active_runs: >-
        Limit on this backfill's runs in progress at once, 10 by default, counted apart from the DAG's own limit.
      created_at: When someone submitted the request, as opposed to the dates it covers.
      completed_at: >-
        When its runs had all finished, or it was cancelled; NULL while in progress. It does not mean that the runs
        succeeded.
      updated_at: Changes when the request is paused, resumed, cancelled or completed.
      triggering_user_name: Who submitted the request, when Airflow knows; otherwise NULL. From 3.1.

  backfill_dag_run:
    purpose: Each date or partition that a backfill covers, with the run it got or the reason it got none.
    written_by: Airflow writes all of a backfill's rows when the backfill is created.
    look_when: A backfill left out some dates, or runs them in an order you did not expect.
    when_absent: From Airflow 3.0. On Airflow 2, look for runs of type `backfill` in `dag_run`.
    replaced_by: [dag_run]
    columns:
      id: Internal row number with no meaning outside this table.
      backfill_id: The request whose range includes this entry; joins to `backfill.id`.
      dag_run_id: >-
        The run made or reused; joins to `dag_run.id`. NULL when the date was left out or the run has since been
        deleted.
      exception_reason: >-
        Why no run was made: `already exists`, `in flight` (a run for it is unfinished) or `unknown`. NULL when one was.
      logical_date: The point on the schedule that this entry stands for; can be NULL for a partitioned DAG.
      partition_key: The slice of data this entry stands for; NULL unless the DAG is partitioned. From 3.2.
      sort_ordinal: >-
        Position in the order of execution, lowest first; a backwards backfill gives the newest date the lowest number.
