terms:
  - term: DAG
    meaning: >-
      A workflow defined in a Python file: its tasks, the dependencies between them, and a schedule.
  - term: run
    meaning: >-
      One execution of a DAG. Its schedule, a person, a backfill or an asset update can start one. Each run is a row of
      `dag_run`.
  - term: logical date
    meaning: >-
      The date that a run is for, which is not when it starts. With data intervals, the daily run for Monday starts on
      Tuesday. Airflow 2 stores the date as `execution_date`. On Airflow 3 a run may have no logical date.
  - term: task instance
    meaning: >-
      One task in one run. A mapped task has one task instance for each index. Each is a row of `task_instance`, which
      holds its state.
  - term: try
    meaning: >-
      One attempt to run a task instance. A retry or a clear starts a new try. A sensor's next poke, or resuming after a
      deferral, is part of the same try.
  - term: operator
    meaning: >-
      The Python class that does a task's work, such as `BashOperator`. You create a task by calling an operator with an
      id and arguments.
  - term: sensor
    meaning: >-
      A task that checks for something again and again until it is there. Each check is called a poke. In `poke` mode
      the sensor holds a worker slot the whole time. In `reschedule` mode it frees the slot between pokes.
  - term: executor
    meaning: >-
      The part of the scheduler that sends queued tasks to where they run, such as local processes, Celery workers or
      Kubernetes pods.
  - term: scheduler
    meaning: >-
      The process that creates runs, decides which tasks are ready, and hands them to the executor. While it is down, no
      run or task starts.
  - term: triggerer
    meaning: >-
      The process that waits on behalf of deferred tasks, so that they do not hold a worker slot. It has nothing to do
      with triggering a DAG.
  - term: pool
    meaning: >-
      A limit on how many tasks may run at once, shared by all DAGs. A pool has a number of slots, and each task takes
      one or more. A task that sets no `pool` uses `default_pool`.
  - term: XCom
    meaning: >-
      A small value that one task stores under a key, for other tasks to read. A task's return value is normally stored
      as an XCom.
  - term: asset (dataset)
    meaning: >-
      A name for some data, such as a table or a file. A task declares that it updates the asset, and other DAGs can be
      scheduled to run after each update. Airflow 2.4 to 2.11 call it a dataset.
  - term: mapping
    meaning: >-
      Creating one task instance for each item of a list while the run is going, with `expand`. `map_index` numbers
      these instances from 0. For a task that is not mapped it is -1.

states:
  - term: none
    meaning: >-
      The task is new or was just cleared, and has no state yet (NULL in the database). It is waiting for its upstream
      tasks, for another dependency, or for the scheduler to get to it.
  - term: scheduled
    meaning: >-
      The task's dependencies are met. It is waiting for a pool slot, or for a concurrency limit to have room.
  - term: queued
    meaning: >-
      The task has its pool slots, and is waiting for a worker to start it. A `queued` run has been created, but the
      scheduler has not started it yet.
  - term: running
    meaning: >-
      A worker has started the task, and has not yet reported that it ended. A `running` run has been started and has
      not ended, even if none of its tasks is running right now.
  - term: success
    meaning: >-
      The task finished without an error, or somebody marked it as successful. A run succeeds when each of its leaf
      tasks, those with no downstream task, has succeeded or was skipped.
  - term: failed
    meaning: >-
      The task failed and will not be retried, or somebody marked it as failed. A run fails when one of its leaf tasks
      is `failed` or `upstream_failed`. It also fails if it times out, deadlocks or is marked as failed.
  - term: up_for_retry
    meaning: >-
      A try failed, and the task has retries left. It is scheduled again after its retry delay.
  - term: up_for_reschedule
    meaning: >-
      A sensor in `reschedule` mode has not found what it is waiting for. Until its next poke it holds no worker or pool
      slot.
  - term: upstream_failed
    meaning: >-
      The task did not run, because its trigger rule can no longer be met. Usually an upstream task has failed, so look
      there for the cause.
  - term: skipped
    meaning: >-
      A branch chose another path, an upstream task was skipped, the task had nothing to map over, or it skipped itself.
      A run that times out or is marked as failed also skips its unfinished tasks.
  - term: deferred
    meaning: >-
      The task has freed its worker slot, and is waiting for its trigger to fire. It can resume only while a triggerer
      is running.
  - term: removed
    meaning: >-
      The run has a row for this task, but the task or its map index is no longer in the DAG.
  - term: restarting
    meaning: >-
      The task was cleared while it was running. Airflow is stopping its process, and will then run it again.
  - term: shutdown
    meaning: >-
      A running task was told to stop. This is an old state: Airflow 2.3.4 and 2.11 still define it, and Airflow 3 does
      not.
  - term: sensing
    meaning: >-
      The smart sensor service is poking on behalf of this sensor. That service was removed in Airflow 2.4.
  - term: awaiting_input
    meaning: >-
      A human-in-the-loop task is waiting for somebody to answer. It uses neither a worker nor a triggerer meanwhile.
      From Airflow 3.3.
