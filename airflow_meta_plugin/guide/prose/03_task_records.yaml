category: task_records
title: Task records
summary: >-
  What tasks leave behind as they run: earlier tries, pokes, passed values, rendered templates and notes.
tables:
  task_instance_history:
    purpose: Earlier tries of each task instance, copied just before a retry or a clear overwrites them.
    written_by: >-
      Whichever process handles the retry or the clear makes the copy. Rows are deleted with their task instance, or by
      `airflow db clean`.
    look_when: A task is flaky, and you want each attempt's outcome, host and duration.
    traps:
      - The final try is in `task_instance`, not here; a try that awaits its retry can be in both.
      - >-
        Not every row is a failure: cleared successes are here too. A try cleared while unfinished is recorded as
        `failed`.
      - A try that failed before it reached `running` may have no row.
    when_absent: From Airflow 2.10. Earlier releases keep only failed tries, in `task_fail`, and events in `log`.
    replaced_by: [task_fail, log]
    columns:
      id: Internal row number, rising in the order that tries were archived. Airflow 2 only.
      task_instance_id: >-
        The UUID that the task instance had during this try. It has a new one now, so join on `dag_id`, `run_id`,
        `task_id` and `map_index`. Airflow 3 only.
      dag_id: The DAG of the archived try; one of the four columns that join to `task_instance`.
      task_id: The task that was attempted; one of the four columns that join to `task_instance`.
      run_id: The run in which the attempt took place; unique only together with `dag_id`.
      map_index: Position within a mapped task, from 0; -1 for an ordinary task.
      try_number: Which attempt this was, matching the number on its log. A task instance has at most one row for each.
      state: How the try ended. One that was unfinished when copied, or about to be retried, is stored as `failed`.
      start_date: When this attempt began on a worker; NULL if the task had never started.
      end_date: When this attempt stopped; for one cut short by a clear, usually the moment of the copy.
      duration: Seconds from this attempt's start to its end, including any time spent deferred.
      max_tries: The retry limit during this attempt; a later clear raises it only in `task_instance`.
      hostname: The machine or pod that ran this attempt. Compare attempts to spot a bad worker.
      unixname: The operating system account that this attempt's process reported.
      job_id: The `LocalTaskJob` that supervised this attempt; joins to `job.id`. Airflow 2 only.
      pool: The pool this attempt drew its slots from, which may differ from today's setting.
      pool_slots: How much of its pool this attempt occupied while queued or running.
      queue: The worker queue this attempt was sent to, under executors such as Celery.
      priority_weight: The rank this attempt had when competing for slots; higher went first.
      operator: The Python class that implemented the task at the time of this attempt.
      custom_operator_name: The label shown instead of the class for this attempt, such as `@task`.
      scheduled_dttm: >-
        When this attempt became `scheduled`; the gap to `queued_dttm` was lost to pools and concurrency limits. Airflow
        3 only.
      queued_dttm: >-
        When this attempt was last handed to the executor; the gap to `start_date` was spent waiting for a worker. After
        a deferral it can be later than `start_date`.
      queued_by_job_id: >-
        The scheduler process that queued or adopted this attempt, which may since have stopped; joins to `job.id`.
      pid: Process number this attempt had on its host, useful for searching system logs for an out-of-memory kill.
      executor: The executor this attempt asked for; NULL means the default one.
      executor_config: >-
        The pickled executor settings this attempt had, such as a pod override. It can hold secrets, so Diagnostics
        never shows it.
      updated_at: >-
        Copied from the live row, so it is that row's last change before archiving rather than the time of the copy.
      rendered_map_index: >-
        The label this attempt had in place of its index, made from the task's own data. It can hold secrets, so
        Diagnostics never shows it.
      external_executor_id: >-
        The executor's own handle for this attempt, such as a Celery task id, for searching worker logs.
      trigger_id: The trigger this attempt was waiting on when copied, if any; that row has usually been deleted since.
      trigger_timeout: The moment at which this attempt's deferral would have expired; NULL if it had no limit.
      next_method: >-
        The operator method this attempt was due to resume at; NULL unless it was in the middle of a deferral.
      next_kwargs: >-
        Arguments this attempt would have resumed with after a deferral. It can hold secrets, so Diagnostics never shows
        it.
      task_display_name: The label that the UI gave the task at the time of this attempt.
      dag_version_id: >-
        The definition this attempt used; joins to `dag_version.id`, and shows whether the DAG changed between tries.
        Airflow 3 only.
      context_carrier: >-
        OpenTelemetry trace context of this attempt as JSON, for finding it in a tracing system. Airflow 3 only.
      span_status: >-
        Progress of this attempt's tracing span when copied; unrelated to its outcome, and unused in 3.3. Airflow 3
        only.
      retry_delay_override: >-
        Seconds that a retry policy chose to wait after this attempt; NULL when the task's own delay applied. From 3.3.
      retry_reason: >-
        The retry policy's explanation for trying again after this attempt. It is free text and can quote an error. From
        3.3.

  task_fail:
    purpose: One row for each failed try, even if a retry then succeeded.
    written_by: >-
      The process that handles the failure, normally the worker, adds a row. Rows survive retries and clears, and are
      deleted with their task instance.
    look_when: You want to know which tasks fail most often, even if they succeed in the end.
    traps:
      - A row does not mean the task is failed now; `task_instance.state` says that.
      - There is no try number and no error message. Order by `start_date`, and read the task's log for the cause.
      - Marking a task failed by hand does not in itself add a row.
    when_absent: Airflow 2 only. Airflow 3 keeps earlier tries, failed or not, in `task_instance_history`.
    replaced_by: [task_instance_history]
    columns:
      id: Internal row number, rising in the order that failures were recorded; not a try number.
      dag_id: The DAG of the failed try; one of the four columns that join to `task_instance`.
      task_id: The task that failed; it repeats once for each failed try in the run.
      run_id: The run in which the failure happened; unique only together with `dag_id`.
      map_index: Position within a mapped task, from 0; -1 for an ordinary task.
      start_date: >-
        When the failed try began. If it failed before starting, this is NULL or left over from the previous try.
      end_date: When Airflow handled the failure, which for a killed worker can be minutes after the process died.
      duration: Whole seconds between the two dates; NULL when either is missing.

  task_reschedule:
    purpose: One row for each time a sensor in `reschedule` mode found nothing and gave up its worker until later.
    written_by: >-
      The sensor's worker adds a row after each unsuccessful poke, through the API server on Airflow 3. Clearing deletes
      the current try's rows; on Airflow 3 a retry does too.
    look_when: A task stays `up_for_reschedule`, and you want to know how long it has waited and when it checks next.
    traps:
      - These are pokes, not retries. Sensors in `poke` mode and deferred tasks write nothing here.
      - A short `poke_interval` on a long wait adds thousands of rows for one task.
    columns:
      id: Internal row number; a task instance's highest one is its latest poke.
      ti_id: The current try of the sensor; joins to `task_instance.id`. Airflow 3 only.
      dag_id: The sensor's DAG; one of the four columns that join to `task_instance`. Airflow 2 only.
      task_id: The sensor that poked; it repeats once for each unsuccessful check. Airflow 2 only.
      run_id: The run in which the sensor waits; unique only together with `dag_id`. Airflow 2 only.
      map_index: Position within a mapped sensor, from 0; -1 for an ordinary one. Airflow 2 only.
      try_number: The attempt this poke belongs to; many pokes share one. Airflow 2 only.
      start_date: >-
        When the poke began; the sensor's `timeout` counts from the first one. On Airflow 3 it is when the report
        arrived, and can be later than `end_date`.
      end_date: When the poke gave up and released its worker slot.
      duration: >-
        Whole seconds between the two dates, not the wait until the next poke. On Airflow 3 it does not measure the
        poke.
      reschedule_date: The earliest time the scheduler will let the sensor check again.

  task_map:
    purpose: How many items a task returned for downstream mapped tasks to expand over.
    written_by: >-
      The producing task writes a row when it returns a value that is mapped over; the scheduler reads it to expand.
      Rows are deleted with their task instance.
    look_when: A mapped task did not expand, was skipped, or has an unexpected number of copies.
    traps:
      - The row belongs to the task that produced the list, not to the mapped task.
      - Mapping over a list written in the DAG file leaves no row.
    columns:
      dag_id: The producer's DAG; one of the four columns that join to `task_instance`.
      task_id: The upstream task that returned the collection, not the one that is mapped over it.
      run_id: The run in which the collection was produced; each run can have a different size.
      map_index: The producer's own position if it is itself mapped; otherwise -1.
      length: Number of items returned, limited by `[core] max_map_length`. With 0, the mapped task is skipped.
      keys: >-
        For a returned dictionary, the names of its entries; empty for a list. It can hold secrets, so Diagnostics never
        shows it.

  xcom:
    purpose: Small values that tasks publish for other tasks to read, including their return values.
    written_by: >-
      A task writes a row when it pushes or returns a value. Its rows are deleted when it starts another try or poke,
      and with the task instance.
    look_when: A downstream task received nothing, or large values are filling the database.
    traps:
      - XCom is for small values. Put files and data frames in external storage and pass their location.
      - Airflow never records who read a value, and does not keep the values of earlier tries.
      - With a custom XCom backend the row may hold only a pointer, so its size says little about the data.
    columns:
      dag_run_id: The producing run by its internal number; joins to `dag_run.id`, and is part of the primary key.
      dag_id: The producer's DAG, repeated here so that lookups need no join to `dag_run`.
      run_id: The producing run by name; one of the four columns that join to `task_instance`.
      task_id: The task that published the value, never the one that reads it.
      map_index: The producer's position within a mapped task, from 0; -1 for an ordinary task.
      key: >-
        The name readers ask for; `return_value` is what the task returned. On Airflow 3, names starting `_link_` hold
        the UI's extra links.
      value: >-
        The published data: bytes of JSON or a pickle on Airflow 2, JSON on Airflow 3. It can hold secrets, so
        Diagnostics shows its size but never its content.
      timestamp: When the task published the value; pushing the same key again replaces the row.
      dag_result: >-
        True when the value comes from a task that the author marked as giving the result of the whole run. From 3.3.

  rendered_task_instance_fields:
    purpose: The values that a task's templated arguments had once Jinja filled them in.
    written_by: >-
      The worker writes the row just before the task executes. Airflow deletes older rows, and by default keeps about
      the newest 30 for each task.
    look_when: >-
      You need to know whether a try got as far as rendering, or why the UI has no rendered templates for an old run.
    traps:
      - These are the operator's template fields, such as `bash_command`, not context values such as `ds`.
      - Each try overwrites the one before, and a missing row for an old run is normal.
      - Airflow masks only the secrets it knows about; others are stored as plain text.
    columns:
      dag_id: The task's DAG; one of the four columns that join to `task_instance`.
      task_id: The task whose arguments were filled in; pruning is done separately for each.
      run_id: The run whose dates and parameters went into the templates; unique only together with `dag_id`.
      map_index: Position within a mapped task, from 0; -1 for an ordinary task.
      rendered_fields: >-
        JSON from each templated argument to its final value. The values can hold secrets, so Diagnostics shows the
        names and never the values.
      k8s_pod_yaml: >-
        The pod specification for the task under the Kubernetes executor; otherwise empty. It can hold secrets, so
        Diagnostics never shows it.

  task_instance_note:
    purpose: Free-text comments that people attach to a task instance in the UI or the API.
    written_by: >-
      The UI or the REST API, when a user saves a note. A task instance has at most one, deleted along with it.
    look_when: You want to know whether a colleague has explained a failure or a manual change.
    when_absent: From Airflow 2.5. Earlier releases have no notes.
    columns:
      ti_id: The annotated task instance; joins to `task_instance.id` and follows it when that changes. Airflow 3 only.
      dag_id: The annotated task's DAG; one of the four columns that join to `task_instance`. Airflow 2 only.
      task_id: The annotated task; the note covers all of its tries in the run. Airflow 2 only.
      run_id: The run containing the annotated task; unique only together with `dag_id`. Airflow 2 only.
      map_index: Position of the annotated copy within a mapped task; -1 for an ordinary task. Airflow 2 only.
      user_id: >-
        Who last saved the note: `ab_user.id` on Airflow 2, the auth manager's identifier as text on Airflow 3. NULL
        when unknown.
      content: What the user typed, up to about 1,000 characters. People sometimes paste secrets into it.
      created_at: When someone first saved a note here; later edits leave it alone.
      updated_at: When the text was last edited; earlier wording is not kept.

  dag_run_note:
    purpose: Free-text comments that people attach to a run in the UI or the API.
    written_by: >-
      The UI or the REST API, when a user saves a note or triggers a run with one. A run has at most one, deleted along
      with it.
    look_when: You want to know why someone triggered, cleared or marked a run.
    when_absent: From Airflow 2.5. Earlier releases have no notes.
    columns:
      dag_run_id: The annotated run by its internal number; joins to `dag_run.id`, not to `run_id`.
      user_id: >-
        Who last saved the note: `ab_user.id` on Airflow 2, the auth manager's identifier as text on Airflow 3. NULL
        when unknown.
      content: What the user typed, up to about 1,000 characters. People sometimes paste secrets into it.
      created_at: When someone first saved a note here; later edits leave it alone.
      updated_at: When the text was last edited; earlier wording is not kept.

  task_state_store:
    purpose: Values that a task saves for its own later tries, such as a checkpoint or the id of a remote job.
    written_by: >-
      Task code writes and deletes entries. They are deleted with their run, and `airflow db clean` removes expired
      ones.
    look_when: A retry resumed earlier work when you expected it to start afresh, or the reverse.
    traps:
      - Unlike XComs, these entries survive retries. They are not shared between runs.
    when_absent: From Airflow 3.3. Earlier releases have no store that is scoped to a task and survives its retries.
    columns:
      id: Internal row number; an entry is really identified by its run, task, map index and key.
      dag_run_id: The owning run by its internal number; joins to `dag_run.id`, and deleting that run deletes the entry.
      dag_id: The owning task's DAG, repeated here so that lookups need no join to `dag_run`.
      run_id: The owning run by name; unique only together with `dag_id`.
      task_id: The task that owns the entry; all of its tries in the run share it.
      map_index: The owner's position within a mapped task, from 0; -1 for an ordinary task.
      key: The name that the task's code chose for the entry; writing it again replaces the value.
      value: Whatever the task saved, serialized as text. It can hold secrets, so Diagnostics never shows it.
      updated_at: When the task last wrote the entry, which for a checkpoint shows its latest progress.
      expires_at: >-
        After this moment a cleanup may delete the entry; set from the retention period at each write. NULL means it
        does not expire.

  hitl_detail:
    purpose: Questions that human-in-the-loop tasks put to people, and the answers.
    written_by: >-
      The task adds its question through the API server. The answer is filled in when someone responds, or when a
      timeout applies the defaults.
    look_when: A task is waiting for approval, or you need to know who gave it.
    traps:
      - The waiting task is `deferred` in 3.1 and 3.2, and can be `awaiting_input` from 3.3.
    when_absent: From Airflow 3.1. Earlier releases have no human-in-the-loop tasks.
    columns:
      ti_id: The asking task instance; joins to `task_instance.id`, one to one.
      options: JSON list of the choices offered, such as Approve and Reject.
      subject: The headline of the question, as responders see it in the UI.
      body: >-
        Longer explanation shown under the headline, often built from task data. It can hold secrets, so Diagnostics
        never shows it.
      defaults: >-
        JSON list of the preselected choices, which also become the answer on a timeout; empty when there are none.
      multiple: True when the responder may pick more than one choice.
      params: >-
        JSON definition of the form fields that the responder can fill in. It can hold secrets, so Diagnostics never
        shows it.
      assignees: JSON list of the users allowed to answer; when empty, anyone with the permission may.
      created_at: When the task posed the question, and so how long it has been waiting.
      responded_at: When the answer was recorded; NULL while the question is open.
      responded_by: JSON id and name of the user who answered; empty while open, or when a timeout applied the defaults.
      chosen_options: JSON list of the choices that were picked; empty while the question is open.
      params_input: >-
        JSON of what the responder entered in the form fields. It can hold secrets, so Diagnostics never shows it.

  hitl_detail_history:
    purpose: The questions and answers of earlier tries of human-in-the-loop tasks.
    written_by: >-
      Airflow copies the `hitl_detail` row whenever it archives a try in `task_instance_history`; the two copies are
      deleted together.
    look_when: An approval task was cleared or retried, and you need the earlier decision.
    when_absent: From Airflow 3.2. In 3.1 only the newest question is kept, in `hitl_detail`.
    replaced_by: [hitl_detail]
    columns:
      ti_history_id: The archived try that asked; joins to `task_instance_history.task_instance_id`.
      options: JSON list of the choices that were offered in that try.
      subject: The headline of the question as responders saw it in the UI during that try.
      body: >-
        The longer explanation shown in that try, often built from task data. It can hold secrets, so Diagnostics never
        shows it.
      defaults: JSON list of the choices preselected in that try, to be applied on a timeout.
      multiple: True when that try let the responder pick more than one choice.
      params: >-
        JSON definition of the form fields offered in that try. It can hold secrets, so Diagnostics never shows it.
      assignees: JSON list of the users who were allowed to answer then; empty meant anyone with the permission.
      created_at: When the question was originally posed, not when it was archived.
      responded_at: When that try got its answer; NULL if it ended without one.
      responded_by: JSON id and name of the user who answered in that try; empty if nobody did.
      chosen_options: JSON list of the choices picked in that try; empty if it ended unanswered.
      params_input: >-
        JSON of what the responder entered in that try's form. It can hold secrets, so Diagnostics never shows it.

  sensor_instance:
    purpose: Sensors that have handed their polling to the smart sensor service.
    written_by: >-
      A sensor registers itself when `[smart_sensor] use_smart_sensor` is on, and the service's own tasks update its
      state. Otherwise the table is empty.
    look_when: A task stays in `sensing`; check that the smart sensor DAGs are running.
    when_absent: Smart sensors were removed in Airflow 2.4. Deferrable operators do the same job, through `trigger`.
    replaced_by: [trigger]
    columns:
      id: Internal row number; a sensor is really identified by its DAG, task and logical date.
      dag_id: The DAG that contains the waiting sensor, not one of the service's own DAGs that poll for it.
      task_id: The sensor that handed over its polling and freed its worker; matches `task_instance.task_id`.
      execution_date: Logical date of the sensor's run; with `dag_id` it joins to `dag_run`.
      state: >-
        `sensing` while the service polls, and afterwards the outcome, such as `success` or `failed`.
      try_number: The task's attempt at the time it registered; registering again overwrites it.
      start_date: When the sensor last registered with the service, which is when this wait began.
      operator: Short class name of the sensor, such as `NamedHivePartitionSensor`.
      op_classpath: Full import path of the sensor's class, so that the service can build it without parsing the DAG.
      hashcode: A hash of `poke_context`, by which the service polls only once for identical sensors.
      shardcode: The hash reduced to a small range; each task of the service polls one part of that range.
      poke_context: JSON arguments that say what to check for. It can hold secrets, so Diagnostics never shows it.
      execution_context: >-
        JSON settings for handling the outcome, such as the timeout, retries and email addresses. It can hold secrets,
        so Diagnostics never shows it.
      created_at: When the sensor first registered; later tries reuse the row and leave this alone.
      updated_at: Changes when the sensor registers again or its state changes, not at every poll.
  sla_miss:
    purpose: Tasks that had not succeeded within their `sla`, and whether anyone was told.
    written_by: >-
      The DAG processor adds rows when it checks a DAG's SLAs, and updates them after notifying. `airflow db clean`
      removes old rows.
    look_when: An SLA alert arrived, or one that you expected did not.
    traps:
      - An SLA counts from the run's scheduled time, not from the task's start, and missing it does not stop the task.
      - Only dates on the DAG's schedule are checked, and a row can name a date for which no run exists yet.
    when_absent: Airflow 2 only. Airflow 3.0 removed SLAs, and 3.1 brought deadline alerts in their place.
    replaced_by: [deadline]
    columns:
      task_id: The late task, which sets `sla` itself or through `default_args`.
      dag_id: The DAG of the late task, whose `sla_miss_callback` is called.
      execution_date: Logical date of the late run; with `dag_id` it joins to `dag_run`, if that run exists.
      email_sent: True when a message about this miss went to the tasks' `email` addresses.
      timestamp: When Airflow noticed the miss, which can be well after the limit passed.
      description: Free text. Airflow's own SLA check never fills it in, so it is normally NULL.
      notification_sent: True once the callback or an email succeeded. While it is false, each check tries again.
