category: executor_backends
title: Executor backends
summary: Tables that Celery creates for itself when it shares Airflow's database.
tables:
  celery_taskmeta:
    purpose: Celery's record of how each command sent to a worker ended.
    written_by: Celery workers write rows and the executor polls them. `airflow db clean` removes old ones.
    look_when: >-
      The scheduler says that the executor reported a task finished while its state says otherwise, or the table has
      grown large.
    traps:
      - The status is that of Celery's command, which can differ from the task's state. Trust `task_instance`.
    when_absent: >-
      Not part of Airflow's own schema. Celery creates it when its result backend is this database, as `CeleryExecutor`
      installations often have it.
    columns:
      id: Internal row number from a sequence that cleaning does not reset.
      task_id: Celery's UUID for the command, not an Airflow task name; matches `task_instance.external_executor_id`.
      status: Celery's own state, such as `PENDING`, `STARTED`, `SUCCESS` or `FAILURE`.
      result: >-
        The serialized return value or exception of the command. It can hold secrets, so Diagnostics never shows it.
      date_done: When Celery last recorded a result, in UTC; `airflow db clean` judges age by it.
      traceback: The worker's stack trace when the command failed. It can hold secrets, so Diagnostics never shows it.
      children: Serialized references to further Celery tasks that this one started; Airflow does not use them.
      name: The Celery function that was called; filled only with Celery's `result_extended` setting.
      args: >-
        Serialized positional arguments, filled only with `result_extended`. It can hold secrets, so Diagnostics never
        shows it.
      kwargs: >-
        Serialized keyword arguments, filled only with `result_extended`. It can hold secrets, so Diagnostics never
        shows it.
      worker: The Celery node that ran the command; filled only with `result_extended`.
      retries: Celery's own count of repeats, unrelated to Airflow's tries; filled only with `result_extended`.
      queue: The broker queue that delivered the command; filled only with `result_extended`.
      stamps: >-
        Serialized metadata that Celery can attach to a message; only in recent Celery releases, and unused by Airflow.

  celery_tasksetmeta:
    purpose: Celery's results for groups of commands, a feature that Airflow does not use.
    written_by: Celery creates the table beside `celery_taskmeta`. Airflow's executor adds no rows.
    look_when: It has rows, which suggests that another Celery application shares the database.
    when_absent: >-
      Not part of Airflow's own schema. Celery creates it when its result backend is this database, as `CeleryExecutor`
      installations often have it.
    columns:
      id: Internal row number with no meaning outside this table.
      taskset_id: Celery's UUID for the group, unrelated to Airflow's task groups.
      result: >-
        The serialized list of the group's members and their results. It can hold secrets, so Diagnostics never shows
        it.
      date_done: When Celery saved the group's result, in UTC; `airflow db clean` judges age by it.

  kombu_message:
    purpose: Messages on their way to Celery workers, when the database serves as the broker.
    written_by: >-
      The executor adds a row for each command, and a worker hides the row when it takes the message. Delivered rows
      stay, and `airflow db clean` leaves them.
    look_when: Tasks stay `queued` with a database broker, or the table has grown large.
    traps:
      - >-
        A database makes a poor broker: workers poll it constantly. Prefer Redis or RabbitMQ.
    when_absent: >-
      Not part of Airflow's own schema. Celery creates it only when `[celery] broker_url` points at this database rather
      than at Redis or RabbitMQ.
    columns:
      id: Rises with each message sent, and so gives the order of delivery within a queue.
      visible: True while the message waits; false once a worker has taken it.
      timestamp: Set when the row is changed, so in practice when a worker took it; NULL while it waits.
      payload: >-
        The encoded message, including the command to execute. It can hold secrets, so Diagnostics never shows it.
      version: A counter raised at each change, which stops two workers from taking the same message.
      queue_id: The queue it was sent to, which decides the workers that may take it; joins to `kombu_queue.id`.

  kombu_queue:
    purpose: The names of Celery's queues, when the database serves as the broker.
    written_by: Celery adds a row the first time a queue is used.
    look_when: You are matching waiting messages to the queue that workers should listen on.
    when_absent: >-
      Not part of Airflow's own schema. Celery creates it only when `[celery] broker_url` points at this database rather
      than at Redis or RabbitMQ.
    columns:
      id: The number that `kombu_message.queue_id` refers to for each waiting message.
      name: Matches `task_instance.queue` and the `--queues` option of workers; Celery also adds some of its own.
