terms:
  - term: DAG
    meaning: >-
      A workflow defined in a Python file: a set of tasks, the order they depend on each other in, and a schedule.
  - term: run
    meaning: >-
      One execution of a DAG, started by its schedule, a person, a backfill or an asset update. It is a row of
      `dag_run`.
  - term: logical date
    meaning: >-
      The moment a run stands for, not the time it starts. Under an interval schedule, Monday's daily run starts on
      Tuesday. Airflow 2 stores it as `execution_date`; on Airflow 3 a run may have none.
  - term: task instance
    meaning: >-
      One task in one run, or one index of a mapped task. It is a row of `task_instance`, and is what has a state.
  - term: try
    meaning: >-
      One attempt at a task instance. A retry or a clear leads to a new try; a sensor's next poke and a return from
      deferral do not.
  - term: operator
    meaning: >-
      The Python class that says what kind of work a task does, such as `BashOperator`. A task is an operator given an
      id and arguments.
  - term: sensor
    meaning: >-
      A task that waits for something by checking, or poking, repeatedly. In `poke` mode it holds a worker throughout;
      in `reschedule` mode it lets go between checks.
  - term: executor
    meaning: >-
      The part of the scheduler that gets queued tasks running somewhere: in local processes, on Celery workers or in
      Kubernetes pods, for example.
  - term: scheduler
    meaning: >-
      The process that creates runs, decides which tasks are ready, and hands them to the executor. Without it nothing
      new starts.
  - term: triggerer
    meaning: >-
      The process that does the waiting for deferred tasks, so that they need no worker meanwhile. It does not trigger
      manual runs.
  - term: pool
    meaning: >-
      A named number of slots that caps how many tasks use some resource at once, across all DAGs. Tasks that name none
      share `default_pool`.
  - term: XCom
    meaning: >-
      A small value that one task publishes under a key for others to read. A task's return value is normally stored as
      one.
  - term: asset (dataset)
    meaning: >-
      A name for data that tasks declare they update, so that other DAGs can be scheduled on those updates. Airflow 2.4
      to 2.11 call it a dataset.
  - term: mapping
    meaning: >-
      Expanding one task, while the run is under way, into a task instance for each item of a list. `map_index` numbers
      them from 0, and is -1 for an ordinary task.

states:
  - term: none
    meaning: >-
      No state yet, stored as NULL. The task is new or was cleared, and waits for its upstream tasks, another dependency
      or the scheduler's attention.
  - term: scheduled
    meaning: Its dependencies are met. It waits for a pool slot and for room under the concurrency limits.
  - term: queued
    meaning: >-
      Handed to the executor, and waiting for a worker to start it; it already holds its pool slots. Also a run state,
      meaning that the run exists but the scheduler has not started it.
  - term: running
    meaning: >-
      A worker has started it and has not reported an end. Also a run state, meaning that the scheduler is working
      through the run, even if no task is executing just now.
  - term: success
    meaning: >-
      It finished without error, or someone marked it so. Also a run state, meaning that each of the DAG's last tasks
      succeeded or was skipped.
  - term: failed
    meaning: >-
      It ended in an error and will not be retried, or someone marked it so. Also a run state, meaning that one of the
      DAG's last tasks is `failed` or `upstream_failed`, or the run timed out, deadlocked or was marked.
  - term: up_for_retry
    meaning: A try failed and retries remain. It is scheduled again once the retry delay has passed.
  - term: up_for_reschedule
    meaning: A sensor in `reschedule` mode found nothing, and holds no worker or pool slot until its next check.
  - term: upstream_failed
    meaning: >-
      It did not run, because the outcome of tasks before it, normally a failure, ruled out its trigger rule. Look
      upstream for the cause.
  - term: skipped
    meaning: >-
      It was passed over: a branch went another way, an upstream task was skipped, it had nothing to map over, or it
      skipped itself. A run that times out also skips its unfinished tasks.
  - term: deferred
    meaning: It gave up its worker and waits for a trigger to fire, which needs a running triggerer.
  - term: removed
    meaning: The task is no longer in the DAG, or its map index no longer exists, although the run had a row for it.
  - term: restarting
    meaning: It was cleared while running. Its process is being stopped so that it can run again.
  - term: shutdown
    meaning: >-
      An old state for a running task that was told to stop. Airflow 2.3.4 and 2.11 still define it, and Airflow 3 does
      not.
  - term: sensing
    meaning: A sensor has handed its checks to the smart sensor service, which was removed in Airflow 2.4.
  - term: awaiting_input
    meaning: >-
      A human-in-the-loop task is waiting for someone's answer, using neither a worker nor a triggerer. From Airflow
      3.3.
