category: dag_definition
title: DAG definition
summary: What Airflow learned by parsing the DAG files, so that other processes need not run those files.
tables:
  dag:
    purpose: >-
      One row for each DAG Airflow has parsed: whether it is paused, whether its file still defines it, and when its
      next run is due.
    written_by: >-
      The DAG processor refreshes the row at every parse, the scheduler advances the `next_dagrun` columns, and users
      pause and unpause. The row outlives its file, until someone deletes the DAG or runs `airflow db clean`.
    look_when: A DAG is missing from the UI, creates no runs, or seems to ignore a change to its file.
    traps:
      - >-
        A row does not prove that the DAG still exists. Check `is_active` on Airflow 2, or `is_stale` on Airflow 3,
        which means the opposite.
      - >-
        `next_dagrun` is a logical date, often in the past. The time the run can be created is
        `next_dagrun_create_after`.
      - >-
        Editing a schedule or a limit here does not last: the next parse writes the file's values back.
    columns:
      dag_id: The name given in the DAG file, unique in the installation. Most other tables join on it.
      is_paused: >-
        True stops new scheduled runs, and no further tasks are queued; tasks already running finish. A new DAG starts
        paused unless its file or `[core] dags_are_paused_at_creation` says otherwise.
      is_subdag: >-
        True for the inner DAG of a `SubDagOperator`, which its parent task runs instead of the scheduler. Airflow 2
        only.
      is_active: >-
        True while parsing still finds the DAG; false hides it from the DAG list and stops its scheduling. It says
        nothing about pausing. Airflow 3 has the opposite flag, `is_stale`.
      is_stale: >-
        True once parsing no longer finds the DAG, or its file fails to import; the scheduler then ignores it. Airflow
        3's opposite of `is_active`.
      last_parsed_time: >-
        When the DAG processor last read this DAG successfully. An old value points to a stopped or overloaded
        processor, or a broken or deleted file.
      last_parse_duration: >-
        Seconds that the latest parse of the whole file took. High values usually mean slow top-level code. From 3.1.
      last_pickled: A remnant of shipping DAGs to workers as pickles; normally NULL. Airflow 2 only.
      last_expired: >-
        Cached copies of the DAG loaded before this time count as out of date. The old refresh button set it, so it is
        normally NULL.
      scheduler_lock: >-
        An unused remnant of early schedulers, normally NULL; it does not show a database lock. Airflow 2 only.
      pickle_id: Meant to point at a `dag_pickle` row when DAGs are shipped as pickles; normally NULL. Airflow 2 only.
      fileloc: >-
        Full path of the defining file, as the DAG processor sees it. For a zipped DAG the path continues inside the
        archive.
      relative_fileloc: >-
        Path of the defining file from the root of its bundle, which is how workers find it. Airflow 3 only.
      processor_subdir: >-
        The DAG folder of the processor that parsed this DAG, which keeps several standalone processors apart. From 2.4
        to 2.11.
      bundle_name: The source of DAG files this DAG comes from; joins to `dag_bundle.name`. Airflow 3 only.
      bundle_version: >-
        The bundle's revision at the latest parse, such as a Git commit; NULL for a bundle without versions. Airflow 3
        only.
      owners: >-
        The distinct `owner` values of the DAG's tasks, joined by commas. It is only a label, and grants no access.
      dag_display_name: A friendlier label for the UI, set by the author; when NULL the UI shows `dag_id`. From 2.9.
      description: The author's short summary from the `description` argument, shown in the UI; not the longer `doc_md`.
      default_view: The tab that the UI opens first for this DAG, such as `grid` or `graph`. Airflow 2 only.
      root_dag_id: For a SubDAG, the DAG that contains it; NULL for ordinary DAGs. Airflow 2 only.
      schedule_interval: >-
        The schedule as JSON text: a cron expression, a preset, a time span, or null for none. Airflow 3 has
        `timetable_summary` instead.
      timetable_summary: >-
        The schedule in short form for display, such as a cron expression. Airflow 3's successor to `schedule_interval`.
      timetable_description: >-
        The schedule in words, such as "At 04:00", for the UI's tooltip. Empty when the timetable has no description.
      timetable_type: Names the timetable class that computes the schedule, so DAGs can be filtered by it. From 3.2.
      timetable_partitioned: True when runs are made for partition keys, each naming a slice of data. From 3.2.
      timetable_periodic: True when the schedule repeats over time, which a backfill requires. From 3.3.
      partition_mapper_info: >-
        JSON summary, for the UI, of how each upstream asset's partition keys map to this DAG's; an empty list for most
        DAGs. From 3.3.
      dataset_expression: >-
        JSON tree of the `any` and `all` conditions on datasets that start a run; empty for other schedules. From 2.9,
        and `asset_expression` in Airflow 3.
      asset_expression: >-
        JSON tree of the `any` and `all` conditions on assets that start a run; empty for other schedules. Airflow 3
        only.
      next_dagrun: >-
        Logical date of the next scheduled run, not the time it starts. NULL when the schedule has no more runs.
      next_dagrun_create_after: >-
        The scheduler creates the next run once this time has passed. NULL means none is planned; up to 3.1 it is also
        NULL while the DAG is at `max_active_runs`.
      next_dagrun_data_interval_start: >-
        Beginning of the period that the next scheduled run will cover; NULL when none is planned.
      next_dagrun_data_interval_end: >-
        End of the period that the next scheduled run will cover, which is usually also when that run is due.
      next_dagrun_partition_key: >-
        The slice of data that the next scheduled run will process; NULL unless the timetable is partitioned. From 3.2.
      next_dagrun_partition_date: >-
        The moment that the next run's partition stands for; NULL unless the timetable is partitioned by time. From 3.2.
      max_active_tasks: >-
        Limit on queued and running task instances: across all of the DAG's runs on Airflow 2, within each run on
        Airflow 3. Further tasks wait in `scheduled`.
      max_active_runs: >-
        Limit on runs in progress at once, 16 by default. At the limit no scheduled run is created, and triggered runs
        wait in `queued`.
      exceeds_max_non_backfill: >-
        True while queued and running runs, not counting backfills, have reached `max_active_runs`; the scheduler then
        creates no more. From 3.2.
      max_consecutive_failed_dag_runs: >-
        Airflow pauses the DAG by itself after this many failures in a row; 0 turns that off. From 2.9.
      has_task_concurrency_limits: >-
        True when some task sets its own limit, such as `max_active_tis_per_dag`, so the scheduler must check it before
        queuing.
      has_import_errors: >-
        True when the DAG's file failed its latest parse, which stops new scheduled runs. The message is in
        `import_error`.
      deadline: >-
        JSON for the DAG's deadline alerts: their definitions in 3.1, references to `deadline_alert` rows in later
        releases. Empty when it has none.
      fail_fast: True when one failed task makes Airflow stop the other tasks of the same run. Stored here from 3.2.
      allowed_run_types: >-
        JSON list of the kinds of run the DAG accepts, such as `scheduled` or `manual`; NULL permits every kind. From
        3.2.

  dag_tag:
    purpose: The labels that authors put on DAGs for filtering the DAG list.
    written_by: The DAG processor adds and removes rows at each parse to match the DAG's `tags` argument.
    look_when: A tag filter misses a DAG, or you want all DAGs that carry one label.
    columns:
      name: The label as written in the DAG file, up to 100 characters.
      dag_id: The DAG carrying the label; deleting its `dag` row removes this one too.

  dag_code:
    purpose: A copy of each DAG file's source, which the UI's Code tab displays.
    written_by: >-
      The DAG processor saves the text when a file changes. Airflow 2 keeps one row per file and drops it when the file
      is removed; Airflow 3 keeps one for each DAG version.
    look_when: You need to know whether a deployment has reached Airflow.
    traps:
      - Workers never execute this copy. They read the file from their own disk or bundle, which may differ.
      - Only the DAG file is stored, not the modules it imports.
    columns:
      id: A UUID for this stored copy, used as the primary key. Airflow 3 only.
      dag_id: The DAG this copy belongs to; a file that defines several is stored once for each. Airflow 3 only.
      dag_version_id: The version this text belongs to, one to one; joins to `dag_version.id`. Airflow 3 only.
      fileloc: Full path from which the DAG processor read the text.
      fileloc_hash: >-
        A number derived from the path, serving as primary key because the path is too long to index. Airflow 2 only.
      source_code: The whole text of the Python file. It can hold secrets, so Diagnostics never shows it.
      source_code_hash: MD5 digest of the text, compared at each parse to notice edits. Airflow 3 only.
      created_at: When the DAG processor first stored the text for this version. Airflow 3 only.
      last_updated: >-
        Changes when the stored text is replaced, not at every parse. Airflow 2 compares it with the file's modification
        time.

  serialized_dag:
    purpose: >-
      Each DAG's tasks, dependencies and settings as JSON, which the scheduler and the UI use in place of the file.
    written_by: >-
      The DAG processor, when a parse gives a different result, at most once every `[core]
      min_serialized_dag_update_interval` seconds. Airflow 2 overwrites the DAG's one row; Airflow 3 keeps a row for
      each version.
    look_when: >-
      The graph looks out of date, the scheduler reports a DAG missing from this table, or the table is growing.
    traps:
      - Airflow 2 keeps only the current structure of a DAG, so old runs are drawn with today's tasks.
      - >-
        A DAG that differs at each parse, for instance by using the current time in an argument, is rewritten
        constantly, and on Airflow 3 piles up versions.
    columns:
      id: A UUID for this snapshot, which `deadline_alert` refers to. Airflow 3 only.
      dag_id: >-
        The DAG described: unique on Airflow 2, repeated for each version on Airflow 3.
      dag_version_id: The version this snapshot describes, one to one; joins to `dag_version.id`. Airflow 3 only.
      fileloc: Full path of the defining file, used to drop the row when that file disappears. Airflow 2 only.
      fileloc_hash: >-
        A hash of the path, indexed instead of the path itself; matches `dag_code.fileloc_hash`. Airflow 2 only.
      data: >-
        The JSON document, empty when compression is on. Task arguments in it can hold secrets, so Diagnostics reads
        structure and scheduling settings from it but never shows the document.
      data_compressed: >-
        The same document packed with zlib, filled instead of `data` under `[core] compress_serialized_dags`. It can
        hold secrets, so Diagnostics never shows it.
      dag_hash: MD5 digest of the document; a different value tells Airflow that the definition changed.
      created_at: When the DAG processor first stored this version's snapshot. Airflow 3 only.
      last_updated: >-
        When the snapshot was last rewritten. An old value is normal for an unchanged DAG; `dag.last_parsed_time` shows
        whether parsing works.
      processor_subdir: >-
        The DAG folder of the processor that wrote the row, so that one processor does not delete another's DAGs. From
        2.4 to 2.11.

  dag_pickle:
    purpose: Whole DAG objects pickled for workers that do not have the DAG file; an old feature that is rarely on.
    written_by: >-
      Commands that ship DAGs as pickles, such as `airflow scheduler --do-pickle` and some backfills. Nothing deletes
      rows, not even `airflow db clean`.
    look_when: The table is unexpectedly large. Usually it is empty.
    traps:
      - Loading a pickle runs code, so do not unpickle these rows to inspect them.
    when_absent: >-
      Airflow 2 only. Airflow 3 removed DAG pickling: workers read files from a bundle, and the scheduler reads
      `serialized_dag`.
    replaced_by: [serialized_dag, dag_bundle]
    columns:
      id: The number passed to a worker as `--pickle` so that it loads this copy.
      pickle: The DAG object in Python's binary format. It can hold secrets, so Diagnostics never shows it.
      created_dttm: When this copy was stored; recent values mean that something still ships DAGs this way.
      pickle_hash: Python's hash of the DAG object, compared to avoid storing an unchanged DAG again.

  dag_version:
    purpose: The numbered history of each DAG's definition, so that a run can be shown as the DAG was then.
    written_by: >-
      The DAG processor adds a row when the serialized DAG changes; a version that no task instance has used is
      overwritten instead. `airflow db clean` removes old ones.
    look_when: A run behaved unlike the current code, or a DAG gains versions although nobody edits it.
    traps:
      - >-
        A version pins the code only when the bundle has versions, as Git does. From a plain folder, workers run
        whatever the file says now.
    when_absent: From Airflow 3.0. Airflow 2 keeps only the latest definition, in `serialized_dag`.
    replaced_by: [serialized_dag]
    columns:
      id: The UUID by which runs, task instances, `serialized_dag` and `dag_code` refer to this version.
      version_number: Counts from 1 within each DAG; the UI shows it as v1, v2 and so on.
      dag_id: The DAG whose history this belongs to; deleting the `dag` row deletes its versions.
      bundle_name: The source of DAG files this definition was parsed from; matches `dag_bundle.name`.
      bundle_version: >-
        The bundle's revision, such as a Git commit, recorded for this definition; NULL for a bundle without versions.
      version_data: >-
        Optional JSON that the bundle attaches to a revision, such as a list of stored objects. From 3.3. It can hold
        secrets, so Diagnostics never shows it.
      created_at: When the DAG processor first saw this definition; compare it with the time failures began.
      last_updated: When the row was last changed in place, for example to record a newer bundle revision.

  dag_bundle:
    purpose: The configured sources of DAG files, such as a local folder or a Git repository.
    written_by: >-
      The DAG processor syncs rows with `[dag_processor] dag_bundle_config_list` when it starts, and records each
      refresh.
    look_when: A pushed change has not arrived, or all DAGs from one source have gone stale.
    when_absent: From Airflow 3.0. Airflow 2 reads one folder, `[core] dags_folder`, and has no table for it.
    columns:
      name: The label given in the configuration; the default local folder is `dags-folder`.
      active: False once the bundle has been taken out of the configuration; the row stays for history.
      version: The newest revision the DAG processor has seen, such as a Git commit; NULL for a bundle without versions.
      last_refreshed: >-
        When the DAG processor last fetched from the source. An old value suggests failing fetches or a stopped
        processor.
      signed_url_template: >-
        Signed pattern for the UI's link to the code in its repository. From 3.1. It can hold secrets, so Diagnostics
        never shows it.
      template_params: >-
        JSON values filled into that link, such as a subfolder. From 3.1. It can hold secrets, so Diagnostics never
        shows it.

  dag_warning:
    purpose: Problems found while parsing that do not stop the DAG from loading, such as a pool that does not exist.
    written_by: The DAG processor adds rows while parsing and removes them when the cause, or the DAG, is gone.
    look_when: A DAG loads but its tasks never leave `scheduled`, or the UI shows a warning for it.
    when_absent: From Airflow 2.4. Earlier releases report a missing pool only in the scheduler's log.
    columns:
      dag_id: The DAG concerned; it has at most one row for each kind of warning.
      warning_type: >-
        The kind of problem: `non-existent pool`, and on Airflow 3 also `asset conflict` or `runtime varying value`.
      message: The explanation that Airflow's UI displays. It is free text, and can quote parts of the DAG file.
      timestamp: When Airflow recorded the problem, which need not be when it began.

  dag_owner_attributes:
    purpose: Links that turn an owner's name in the DAG list into a web or mail address.
    written_by: The DAG processor syncs rows with the DAG's `owner_links` argument at each parse.
    look_when: You need to reach whoever looks after a failing DAG.
    when_absent: From Airflow 2.4. Earlier releases have only the plain names in `dag.owners`.
    replaced_by: [dag]
    columns:
      dag_id: The DAG that declares the link; deleting its `dag` row removes this one too.
      owner: The name to turn into a link, as it appears in `dag.owners`.
      link: >-
        Where clicking the name leads: a web page or a `mailto:` address.

  dag_priority_parsing_request:
    purpose: Pending requests to parse a DAG file ahead of its turn.
    written_by: >-
      The UI's reparse button or the REST API adds a row, and the DAG processor deletes it when it picks up the request.
    look_when: A reparse seems to do nothing. Old rows mean no DAG processor is taking them.
    when_absent: From Airflow 2.10. Before that, a file always waits for its turn.
    columns:
      id: MD5 digest of the file's location, so that one file cannot be requested twice at once.
      fileloc: Full path of the file to move to the front of the parsing queue. Airflow 2 only.
      bundle_name: The source of DAG files holding the requested file; matches `dag_bundle.name`. Airflow 3 only.
      relative_fileloc: Path of the requested file from the root of its bundle. Airflow 3 only.

  dag_favorite:
    purpose: The DAGs that each user has starred in the UI.
    written_by: The API server adds or deletes a row when a user toggles the star.
    look_when: A user's starred DAGs have vanished. The table has no effect on scheduling.
    when_absent: From Airflow 3.1. Earlier releases have no favourites.
    columns:
      user_id: Who starred the DAG, as the auth manager identifies them; text, with no foreign key to `ab_user`.
      dag_id: The starred DAG; deleting its `dag` row removes the star for everyone.
