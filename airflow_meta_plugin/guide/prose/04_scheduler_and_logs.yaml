category: scheduler_and_logs
title: Scheduler and logs
summary: Which Airflow processes are alive, what happened and who did it, and which files failed to load.
tables:
  job:
    purpose: One row for each start of a scheduler, triggerer or similar process, with its latest heartbeat.
    written_by: >-
      Each process inserts its own row, updates the heartbeat every few seconds, and records its exit. Rows stay until
      `airflow db clean`.
    look_when: Nothing is being scheduled, deferred tasks never wake, or you suspect that a process keeps restarting.
    traps:
      - A job is a process, not a DAG run.
      - A killed process cannot record its exit and may stay `running`. Trust `latest_heartbeat` over `state`.
      - On Airflow 2 every task process adds a row too, so filter by `job_type`.
    columns:
      id: >-
        The number that `task_instance.queued_by_job_id`, `dag_run.creating_job_id` and `trigger.triggerer_id` refer to.
        Every restart gets a new one.
      dag_id: The DAG that an Airflow 2 task process works on; NULL for schedulers, triggerers and DAG processors.
      state: >-
        `running` from the start, then `success` or `failed` on exit. `restarting`, or `shutdown` on older releases,
        asks the process to stop.
      job_type: >-
        The kind of process: `SchedulerJob`, `TriggererJob` or, on newer releases, `DagProcessorJob`. Airflow 2 also has
        `LocalTaskJob` for each task process, and `BackfillJob`.
      start_date: When the process came up. Many recent scheduler rows suggest a crash loop.
      end_date: When the process exited in an orderly way; NULL while it lives, and usually after it was killed.
      latest_heartbeat: >-
        When the process last proved that it is alive. By default a scheduler counts as unhealthy after 30 seconds of
        silence.
      executor_class: >-
        Name of the executor the process was configured with. Filled in 2.3, but NULL in 2.11 and Airflow 3.
      hostname: The machine or pod where the process runs, and so where to look for its logs.
      unixname: The operating system account under which the process was started.

  log:
    purpose: >-
      The event and audit log: changes of task state, and what users did through the UI, the API and the command line.
    written_by: >-
      Workers, the scheduler, the web or API server and `airflow` commands all append rows. They stay until `airflow db
      clean`, even after their run is deleted.
    look_when: >-
      You need to know who paused, cleared, marked or triggered something, or the order in which things happened.
    traps:
      - This is the event log, not task output. What a task printed is in log files or remote storage.
      - Many events name no run, task or try, so filtering on those columns hides them.
      - On Airflow 2 a `failed` event is also written for a try that goes on to be retried.
      - Airflow 3.1 writes no event when a task starts, or ends on its worker. From 3.2 it does again.
      - It is often the largest table. Limit your own queries by `dag_id` or `dttm`.
    columns:
      id: >-
        Rises with each event, which orders events of the same instant. It is 32-bit on PostgreSQL and MySQL, so it can
        run out on a busy installation.
      dttm: When the event was recorded, in UTC; `airflow db clean` judges age by it.
      dag_id: >-
        The DAG concerned; NULL for events about none, such as editing a connection. No foreign key, so the DAG may be
        gone.
      task_id: The task concerned; NULL for events about a whole run, a DAG or the installation.
      run_id: The run concerned, when the writer knew it. From 2.9; match older rows by their logical date.
      map_index: Position within a mapped task, -1 for an ordinary task, or NULL when the event does not say.
      try_number: The attempt that a task event belongs to. From 2.10; NULL on older rows and most user actions.
      event: >-
        What happened: a task state such as `running` or `failed`, a user action such as `clear`, or a command, prefixed
        `cli_`. Names vary between releases.
      execution_date: >-
        Logical date of the run concerned, not the time of the event; NULL when the writer did not know it. Named
        `logical_date` in Airflow 3.
      logical_date: >-
        The moment that the run concerned stands for, not the time of the event; NULL when unknown or when the run has
        none. Airflow 3 only.
      owner: >-
        Who acted: the login for web actions (2.6 adds the full name, and 2.7 has only that), the system account for
        commands. For task events it is only the `owner` from the DAG file, not someone who acted.
      owner_display_name: >-
        The acting user's readable name for web and API actions; usually NULL for other events. From 2.8.
      extra: >-
        Details such as the full command line or the request's parameters. Airflow's own commands write secrets here as
        plain text, so Diagnostics never shows it.

  import_error:
    purpose: DAG files that failed their latest parse, with the error.
    written_by: >-
      The DAG processor adds or refreshes a row when a file fails, and deletes it when the file loads again or is
      removed.
    look_when: A DAG is missing, has stopped getting runs, or ignores a recent change.
    traps:
      - Only current errors are here; a fixed one leaves no history.
      - >-
        A file without a row here may still not be loaded. Files matched by `.airflowignore`, or skipped by `[core]
        dag_discovery_safe_mode` for not looking like DAG files, are never parsed.
    columns:
      id: The number by which the REST API fetches this error; it says nothing about which DAG is affected.
      timestamp: When the file most recently failed to parse, not when it first broke.
      filename: >-
        The broken file: a full path matching `dag.fileloc` on Airflow 2, a path within the bundle matching
        `dag.relative_fileloc` on Airflow 3.
      stacktrace: >-
        The error message and the end of its traceback. It can quote source lines with secrets, so Diagnostics shows it
        only to those who may read the file's DAGs.
      processor_subdir: >-
        The DAG folder of the processor that hit the error, so that one processor does not erase another's rows. From
        2.8 to 2.11.
      bundle_name: The source of DAG files holding the broken file; matches `dag_bundle.name`. Airflow 3 only.

  log_template:
    purpose: >-
      Every pattern that has been used to name task logs, so that old logs can be found after the setting changes.
    written_by: >-
      Migrations and most `airflow` commands check the configured patterns as they start, and add a row when those have
      changed. Nothing deletes rows.
    look_when: The UI cannot find task logs after an upgrade or a change to `[logging] log_filename_template`.
    traps:
      - A run keeps the pattern it was created with, so a new row affects only later runs.
      - Airflow 2.11.2 ignores old patterns unless `use_historical_filename_templates` is on, so old logs can seem lost.
    columns:
      id: The number that `dag_run.log_template_id` refers to; new runs take the highest.
      filename: The Jinja pattern for a task log's path, copied from `[logging] log_filename_template`.
      elasticsearch_id: >-
        The pattern for finding a try's lines in Elasticsearch, copied from `[elasticsearch] log_id_template`; unused
        with other log stores.
      created_at: When Airflow first noticed this pair of patterns; runs made afterwards use them.
  callback_request:
    purpose: Success, failure and SLA callbacks waiting for a standalone DAG processor to run them.
    written_by: >-
      The scheduler adds a row, and the DAG processor deletes it when it picks up the request. On Airflow 2 it is used
      only with `[scheduler] standalone_dag_processor`.
    look_when: A DAG's failure callback never fires. Rows that pile up mean that no processor is taking them.
    traps:
      - An empty table is normal, and does not prove that a callback succeeded.
    when_absent: Airflow 2.3 to 3.1. From 3.2 it is `callback`.
    replaced_by: [callback]
    columns:
      id: Internal row number; it rises with each request, although the table stays small.
      created_at: When the scheduler asked for the callback; its age is the delay so far.
      priority_weight: >-
        Decides the order in which the DAG processor takes waiting requests; unrelated to task priorities.
      callback_data: >-
        JSON identifying the DAG file, the run or task, and the reason. It can hold secrets, so Diagnostics never shows
        it.
      callback_type: >-
        Class name of the request, such as `DagCallbackRequest`, `TaskCallbackRequest` or `SlaCallbackRequest`.
      dag_directory: An unused forerunner of `processor_subdir`, always NULL. Only in 2.3.
      processor_subdir: >-
        The DAG folder of the processor that should take the request, when several run side by side. From 2.4 to 2.11.
