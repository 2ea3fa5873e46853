category: deadlines_and_callbacks
title: Deadlines and callbacks
summary: Time limits that work was expected to meet, and the notification code waiting to be run.
tables:

  deadline:
    purpose: The times by which particular runs must finish, each with a callback to fire if they do not.
    written_by: >-
      Airflow adds rows when it creates a run of a DAG with deadline alerts, and deletes them if the run succeeds in
      time. The scheduler handles those that pass.
    look_when: A deadline alert fired, or one that you expected did not.
    traps:
      - A missed deadline only fires its callback; the run carries on.
    when_absent: From Airflow 3.0, and in use from 3.1. Airflow 2 has SLAs instead.
    replaced_by: [sla_miss]
    columns:
      id: A UUID for this run's deadline, also passed to the callback.
      dagrun_id: The run being timed, by its internal number; joins to `dag_run.id`.
      deadline_time: >-
        The moment after which the run counts as late: the alert's reference point plus its interval.
      missed: >-
        True once the scheduler has seen the time pass and handed over the callback; it does not mean the callback
        worked. From 3.2.
      callback_id: What to execute when the time passes; joins to `callback.id`, which has the outcome. From 3.2.
      deadline_alert_id: >-
        The definition this deadline was computed from; joins to `deadline_alert.id`. NULL if that is gone. From 3.2.
      created_at: When the deadline was computed, normally together with its run. From 3.2.
      last_updated_at: Changes when the deadline is recomputed after a clear, or flagged as missed. From 3.2.
      callback: >-
        The code to call when the time passes, with its arguments; moved to the `callback` table in 3.2. It can hold
        secrets, so Diagnostics never shows it.
      callback_state: >-
        Progress of the notification in 3.1: NULL until the time passes, then `queued` or `running`, and finally
        `success` or `failed`.
      trigger_id: In 3.1, the `trigger` row that is executing the callback; NULL before and after.

  deadline_alert:
    purpose: The deadline rules that DAG authors define, from which each run's `deadline` rows are computed.
    written_by: The DAG processor writes them with the serialized DAG, and they are deleted with it.
    look_when: You need to know how a run's deadline was worked out.
    when_absent: From Airflow 3.2. In 3.1 the rules are JSON in `dag.deadline`; Airflow 2 has SLAs instead.
    replaced_by: [dag]
    columns:
      id: The UUID by which each run's `deadline` row and the serialized DAG point back to this rule.
      created_at: When the DAG processor stored this rule; unrelated to any run's timing.
      serialized_dag_id: >-
        The snapshot of the DAG that defines the rule; joins to `serialized_dag.id`, which leads to the DAG and its
        version.
      name: An optional label from the author, for telling several rules apart.
      description: Optional free text about the rule; it has no effect on timing.
      reference: JSON naming the point to count from, such as the run's logical date, its queued time or a fixed moment.
      interval: >-
        How long after the reference point the deadline is: seconds in 3.2, JSON from 3.3, when it can also come from a
        variable.
      callback_def: >-
        JSON with the import path and arguments of the code to call on a miss. It can hold secrets, so Diagnostics never
        shows it.

  callback:
    purpose: >-
      Callbacks to be run outside any task: deadline alerts, and success or failure handlers for the DAG processor.
    written_by: >-
      Deadline callbacks are added with their deadline and updated as they run. The scheduler adds those for the DAG
      processor, which deletes them when it picks them up.
    look_when: A notification never arrived, or rows of type `dag_processor` are piling up.
    traps:
      - Callbacks that a task runs on its own worker never pass through this table.
    when_absent: From Airflow 3.2. Earlier releases queue the DAG processor's callbacks in `callback_request`.
    replaced_by: [callback_request]
    columns:
      id: A UUID serving as primary key; for deadline alerts, `deadline.callback_id` points to it.
      type: >-
        Which component runs it: `triggerer`, `executor` or `dag_processor`.
      fetch_method: >-
        How the code is found: `import_path` for a dotted path, or `dag_attribute` for a handler set on the DAG or task.
      data: JSON saying what to call and with which arguments. It can hold secrets, so Diagnostics never shows it.
      bundle_name: >-
        The source of DAG files that the code belongs to, so that the right DAG processor takes the row; can be NULL.
      state: >-
        `scheduled` until needed, then `pending`, `queued` or `running`, and finally `success` or `failed`. Can be NULL
        for the DAG processor's rows.
      output: What the code returned, or the details of its error. It can hold secrets, so Diagnostics never shows it.
      priority_weight: Orders the rows that are waiting; higher values are taken first.
      created_at: When the row was added, which for a deadline alert is long before it is due.
      trigger_id: >-
        The `trigger` row that is executing an asynchronous callback; NULL for other kinds, and before and after.

