category: assets
title: Assets and datasets
summary: >-
  The data that tasks declare they update, and the runs those updates start. Airflow 2 says dataset where Airflow 3 says
  asset.
tables:
  asset:
    purpose: The pieces of data that DAGs declare they produce, read or are scheduled on.
    written_by: >-
      The DAG processor adds the assets it finds in DAG files, and a task can add one through an alias. Rows stay when
      no DAG mentions them any longer.
    look_when: A DAG scheduled on an asset does not start; check that producer and consumer mean the same row.
    traps:
      - Airflow does not watch the data itself. Only an event counts as an update.
      - An asset is in use only while it has a row in `asset_active`.
    when_absent: From Airflow 3.0. Airflow 2.4 to 2.11 call it `dataset`; 2.3 cannot schedule on data.
    replaced_by: [dataset]
    columns:
      id: The number by which events, schedules and outlets refer to this data, in their `asset_id` columns.
      name: The label authors refer to it by, which defaults to the URI. Name and URI together are unique.
      uri: >-
        The address that identifies the data, such as a storage path; scheduling never opens it. Stored as plain text,
        so keep credentials out of it.
      group: A category for arranging the UI, `asset` by default; it has no effect on scheduling.
      extra: >-
        JSON that the author attached to the definition, unencrypted. It can hold secrets, so Diagnostics never shows
        it.
      created_at: When Airflow first registered the definition, not when the data appeared.
      updated_at: When the definition last changed. Updates of the data are in `asset_event` instead.

  asset_active:
    purpose: The assets currently in use, among which each name and each URI may appear only once.
    written_by: >-
      Airflow adds a row when a DAG refers to the asset and nothing clashes with it; the scheduler removes rows that no
      DAG refers to.
    look_when: A task fails because of an inactive asset, or a DAG has an `asset conflict` warning.
    when_absent: From Airflow 3.0. Airflow 2.5 to 2.11 flag unused datasets with `dataset.is_orphaned`.
    replaced_by: [dataset]
    columns:
      name: With `uri`, joins to `asset`. A second asset with this name and another URI cannot become active.
      uri: With `name`, joins to `asset`. A second asset with this URI and another name cannot become active.

  asset_event:
    purpose: One row for each recorded update of an asset.
    written_by: >-
      Airflow adds a row when a task with the asset as an outlet succeeds, when a watcher fires, or on request through
      the UI or REST API. `airflow db clean` removes old rows.
    look_when: You need to know whether, when and by which task an asset was updated.
    traps:
      - A failed or skipped task adds no event, and a successful one adds an event even if it changed no data.
    when_absent: From Airflow 3.0. Airflow 2.4 to 2.11 call it `dataset_event`.
    replaced_by: [dataset_event]
    columns:
      id: The number by which `dagrun_asset_event` ties this update to the runs that consumed it.
      asset_id: The data that was updated; joins to `asset.id`, without a foreign key.
      extra: >-
        JSON that the producer attached to this update, such as a row count. It can hold secrets, so Diagnostics never
        shows it.
      source_task_id: The task whose success created the event; NULL when it came from the UI, the API or a watcher.
      source_dag_id: The DAG of the producing task; NULL when no task was involved.
      source_run_id: The producing run, which may have been deleted since; NULL when no task was involved.
      source_map_index: The producer's position within a mapped task; -1 for an ordinary task or none.
      timestamp: When Airflow recorded the update, which decides the run that consumes it.
      partition_key: The slice of the data that was updated; NULL for an update that is not partitioned. From 3.2.

  asset_dag_run_queue:
    purpose: Asset updates that a consuming DAG has not yet turned into a run.
    written_by: >-
      Each event adds a row for every DAG it should start. The scheduler deletes a DAG's rows when its condition is met
      and it creates the run.
    look_when: >-
      A DAG scheduled on several assets does not start. The assets without a row here are the ones it still lacks.
    traps:
      - Several updates of one asset share a row, so they can lead to a single run.
      - A DAG that is paused when the event happens gets no row.
    when_absent: From Airflow 3.0. Airflow 2.4 to 2.11 call it `dataset_dag_run_queue`.
    replaced_by: [dataset_dag_run_queue]
    columns:
      asset_id: The data that has an unconsumed update; joins to `asset.id`.
      target_dag_id: The consumer that is waiting to run, not the producer; joins to `dag.dag_id`.
      created_at: When the update was queued. An old value means the DAG lacks another asset or cannot start a run.

  dagrun_asset_event:
    purpose: Which asset events each asset-triggered run consumed.
    written_by: The scheduler adds the rows when it creates the run. They are deleted with the run or the event.
    look_when: You want to trace a run back to the upstream task that caused it.
    when_absent: From Airflow 3.0. Airflow 2.4 to 2.11 call it `dagrun_dataset_event`.
    replaced_by: [dagrun_dataset_event]
    columns:
      dag_run_id: The consuming run by its internal number, not the producing one; joins to `dag_run.id`.
      event_id: One of the updates behind the run; joins to `asset_event.id`, which names the producer.

  dag_schedule_asset_reference:
    purpose: Which DAGs are scheduled on which assets.
    written_by: The DAG processor syncs rows with each DAG's `schedule` at every parse.
    look_when: You want to know which DAGs an update can start.
    traps:
      - Whether a DAG needs all of its assets or any one is in `dag.asset_expression`.
    when_absent: From Airflow 3.0. Airflow 2.4 to 2.11 call it `dag_schedule_dataset_reference`.
    replaced_by: [dag_schedule_dataset_reference]
    columns:
      asset_id: The data whose updates the consumer waits for; joins to `asset.id`.
      dag_id: The consumer, which names the asset in its `schedule` argument and gets runs when it is updated.
      allow_producer_teams: >-
        JSON list of other teams whose updates may start this DAG in multi-team mode; empty admits no other team. From
        3.3.
      allow_global_producers: >-
        True, the default, lets updates from DAGs that belong to no team start this one in multi-team mode. From 3.3.
      created_at: When parsing first found this dependency; updates before that time did not trigger this DAG.
      updated_at: When the link itself was last changed, which says nothing about the data.

  dag_schedule_asset_name_reference:
    purpose: DAGs scheduled on an asset that they identify by name alone, with `Asset.ref`.
    written_by: The DAG processor syncs rows with each DAG's `schedule` at every parse.
    look_when: Such a DAG never starts; check that the name is in `asset_active`.
    when_absent: From Airflow 3.0. Airflow 2 has only direct references, in `dag_schedule_dataset_reference` from 2.4.
    replaced_by: [dag_schedule_dataset_reference]
    columns:
      name: >-
        Matched against `asset.name` when an update happens. There is no foreign key, so a misspelling just never
        matches.
      dag_id: >-
        The consumer, which gives this reference in its `schedule` argument and gets runs when a matching asset is
        updated.
      created_at: When parsing first found this dependency, whether or not the asset existed.

  dag_schedule_asset_uri_reference:
    purpose: DAGs scheduled on an asset that they identify by URI alone, with `Asset.ref`.
    written_by: The DAG processor syncs rows with each DAG's `schedule` at every parse.
    look_when: Such a DAG never starts; check that the URI is in `asset_active`.
    when_absent: From Airflow 3.0. Airflow 2 has only direct references, in `dag_schedule_dataset_reference` from 2.4.
    replaced_by: [dag_schedule_dataset_reference]
    columns:
      uri: >-
        Matched against `asset.uri` when an update happens. There is no foreign key, so a misspelling just never
        matches.
      dag_id: >-
        The consumer, which gives this reference in its `schedule` argument and gets runs when a matching asset is
        updated.
      created_at: When parsing first found this dependency, whether or not the asset existed.

  task_outlet_asset_reference:
    purpose: Which tasks declare that they update which assets.
    written_by: The DAG processor syncs rows with each task's `outlets` at every parse.
    look_when: A consumer is waiting, and you need to find the task that should feed it.
    when_absent: From Airflow 3.0. Airflow 2.4 to 2.11 call it `task_outlet_dataset_reference`.
    replaced_by: [task_outlet_dataset_reference]
    columns:
      asset_id: The data that the producing task declares it updates; joins to `asset.id`.
      dag_id: The producing DAG; check whether it is paused when updates stop arriving.
      task_id: The producing task. Each time it succeeds, it adds a row to `asset_event`.
      allow_consumer_teams: >-
        JSON list of the teams whose DAGs these updates may start in multi-team mode; NULL sets no restriction from the
        producer's side. From 3.3.
      allow_global_consumers: >-
        True, the default, lets these updates start DAGs that belong to no team in multi-team mode. From 3.3.
      created_at: When parsing first found this declaration, not when the task ran.
      updated_at: When the link itself was last changed, which says nothing about the data.

  task_inlet_asset_reference:
    purpose: Which tasks declare that they read which assets.
    written_by: The DAG processor syncs rows with each task's `inlets` at every parse.
    look_when: You want to know which tasks depend on some data before you change it.
    traps:
      - An inlet schedules nothing and makes nothing wait.
    when_absent: From Airflow 3.1. Earlier releases have no table for inlets.
    columns:
      asset_id: The data that the reader says it uses; joins to `asset.id`.
      dag_id: The DAG containing the reader; it need not be scheduled on the asset.
      task_id: The reader, which lists the asset in its `inlets` argument and can look up its past events.
      created_at: When parsing first found this declaration, not when the task ran.
      updated_at: When the link itself was last changed, which says nothing about the data.

  asset_alias:
    purpose: Aliases for assets that a task chooses only when it runs.
    written_by: The DAG processor adds the aliases it finds in outlets and schedules.
    look_when: A DAG scheduled on an alias does not start.
    when_absent: From Airflow 3.0. Airflow 2.10 and 2.11 call it `dataset_alias`.
    replaced_by: [dataset_alias]
    columns:
      id: The number that the `alias_id` columns of other tables refer to.
      name: The unique label that producer and consumer must both spell the same way.
      group: A category for arranging the UI; it has no effect on scheduling.

  asset_alias_asset:
    purpose: The assets that each alias has resolved to.
    written_by: Airflow adds a row when a task reports an update of an asset through the alias.
    look_when: You need to know what an alias resolves to. With no row, it has not been resolved yet.
    when_absent: From Airflow 3.0. Airflow 2.10 and 2.11 call it `dataset_alias_dataset`.
    replaced_by: [dataset_alias_dataset]
    columns:
      alias_id: The alias that the task used; joins to `asset_alias.id`.
      asset_id: The real data that the task chose while running; joins to `asset.id`.

  asset_alias_asset_event:
    purpose: Which asset events were sent through which alias.
    written_by: Airflow adds a row together with the event, and deletes it with the event.
    look_when: You want to know why an event started a DAG that does not name its asset.
    when_absent: From Airflow 3.0. Airflow 2.10 and 2.11 call it `dataset_alias_dataset_event`.
    replaced_by: [dataset_alias_dataset_event]
    columns:
      alias_id: The alias that the update passed through; joins to `asset_alias.id`.
      event_id: The update that was sent through that alias; joins to `asset_event.id`.

  dag_schedule_asset_alias_reference:
    purpose: Which DAGs are scheduled on which asset aliases.
    written_by: The DAG processor syncs rows with each DAG's `schedule` at every parse.
    look_when: You want to know which DAGs an update through an alias can start.
    when_absent: From Airflow 3.0. Airflow 2.10 and 2.11 call it `dag_schedule_dataset_alias_reference`.
    replaced_by: [dag_schedule_dataset_alias_reference]
    columns:
      alias_id: The alias whose updates the consumer waits for; joins to `asset_alias.id`.
      dag_id: The consumer, which names the alias in its `schedule` argument and gets runs from updates made through it.
      created_at: When parsing first found this dependency, whether or not the alias was resolved.
      updated_at: When the link itself was last changed, which says nothing about the data.

  asset_watcher:
    purpose: Triggers that listen to an outside source, such as a message queue, and update an asset when it fires.
    written_by: The DAG processor syncs rows with the `watchers` of the assets that DAGs are scheduled on.
    look_when: Outside events do not start a DAG; check that a triggerer has claimed the trigger.
    when_absent: From Airflow 3.2. In 3.0 and 3.1 the same links are in `asset_trigger`; Airflow 2 has no watchers.
    replaced_by: [asset_trigger]
    columns:
      name: The label that the author gave the `AssetWatcher` in the DAG file.
      asset_id: The data that gets an event each time the listener fires; joins to `asset.id`.
      trigger_id: The long-running listener; joins to `trigger.id`, which shows the triggerer that has it.

  asset_trigger:
    purpose: Triggers that listen to an outside source for an asset, as Airflow 3.0 and 3.1 record them.
    written_by: The DAG processor syncs rows with the `watchers` of the assets that DAGs are scheduled on.
    look_when: Outside events do not start a DAG; check that a triggerer has claimed the trigger.
    when_absent: Only in Airflow 3.0 and 3.1. From 3.2 `asset_watcher` replaces it; Airflow 2 has no watchers.
    replaced_by: [asset_watcher]
    columns:
      asset_id: The data that gets an event each time the listener fires; joins to `asset.id`.
      trigger_id: The long-running listener; joins to `trigger.id`, which shows the triggerer that has it.

  asset_partition_dag_run:
    purpose: >-
      Runs that are waiting to be created: one row for each partition of a consuming DAG that has begun to receive asset
      updates.
    written_by: >-
      The first contributing event adds the row, and the scheduler fills in the run once everything needed has arrived.
      Rows stay after the run is created, and `airflow db clean` does not clean the table.
    look_when: A partitioned DAG does not start for some partition.
    when_absent: From Airflow 3.2. Earlier releases have no partitioned assets.
    columns:
      id: The number by which `partitioned_asset_key_log` lists the updates received so far.
      target_dag_id: The consumer that will run once the partition's updates have all arrived, not the producer.
      created_dag_run_id: The run that resulted; joins to `dag_run.id`. NULL while updates are still awaited.
      partition_key: >-
        The consumer's slice of data, after mapping from the upstream keys. It repeats when a slice is processed again.
      partition_date: The moment that this slice stands for, passed on to the run; NULL when it has none. From 3.3.
      rollup_fingerprint: >-
        JSON snapshot of the key mapping and window when the row was made; the scheduler discards a waiting row if the
        DAG's mapping or window has changed. From 3.3.
      created_at: When the first contributing update arrived, and so when the wait began.
      updated_at: When the row itself last changed, for example when its run was created.

  partitioned_asset_key_log:
    purpose: Which asset events count towards which partition of a consuming DAG.
    written_by: >-
      Airflow adds a row for each consumer partition that an event maps to. `airflow db clean` removes old rows.
    look_when: You need to know which upstream partitions have arrived for a waiting run.
    when_absent: From Airflow 3.2. Earlier releases have no partitioned assets.
    columns:
      id: Internal row number with no meaning outside this table.
      asset_id: The upstream data that was updated; joins to `asset.id`, without a foreign key.
      asset_event_id: The update that contributed; joins to `asset_event.id`, which names the producer.
      asset_partition_dag_run_id: >-
        The waiting or fulfilled entry that this update counts towards; joins to `asset_partition_dag_run.id`.
      source_partition_key: The slice of upstream data as the producer named it, before mapping.
      target_dag_id: The consumer for which the update was mapped, not the producer.
      target_partition_key: The consumer's slice after mapping; several upstream slices can roll up into one.
      created_at: When Airflow counted this update towards the consumer's partition.

  asset_state_store:
    purpose: Values kept for an asset from run to run, such as a watermark.
    written_by: >-
      Tasks, watchers and API users write entries. They stay until deleted, or until the scheduler finds that the asset
      is no longer active.
    look_when: An incremental load skips or repeats data, and you need to know who last moved its marker.
    when_absent: From Airflow 3.3. On earlier releases, DAGs commonly keep such markers in `variable`.
    replaced_by: [variable]
    columns:
      asset_id: The data that the entry describes; joins to `asset.id`. All DAGs using it share the entry.
      key: The name that the writer chose for the entry; writing it again replaces the value.
      value: Whatever was saved, serialized as text. It can hold secrets, so Diagnostics never shows it.
      updated_at: When the entry was last written; earlier contents are not kept.
      last_updated_by_kind: >-
        What made the latest write: `task`, `watcher` or `api`. NULL when that was not recorded.
      last_updated_by_dag_id: The DAG of the task that made the latest write; NULL when it was not written by a task.
      last_updated_by_run_id: >-
        The run that made the latest write, kept even after that run is deleted; NULL when it was not written by a task.
      last_updated_by_task_id: The task that made the latest write; NULL for a watcher or an API call.
      last_updated_by_map_index: >-
        The writer's position within a mapped task; -1 for an ordinary task, NULL when it was not written by a task.

  dataset:
    purpose: The pieces of data that Airflow 2 DAGs declare they produce or are scheduled on.
    written_by: >-
      The DAG processor adds the datasets it finds in DAG files, and from 2.10 a task can add one through an alias.
      Unused rows are flagged, not deleted.
    look_when: A DAG scheduled on a dataset does not start; check that producer and consumer use exactly the same URI.
    traps:
      - Airflow does not watch the data itself. Only an event counts as an update.
    when_absent: Airflow 2.4 to 2.11. Airflow 3 renames it `asset`; 2.3 cannot schedule on data.
    replaced_by: [asset]
    columns:
      id: The number by which events, schedules and outlets refer to this data, in their `dataset_id` columns.
      uri: >-
        The unique, case-sensitive address that identifies the data; Airflow never opens it. Stored as plain text, so
        keep credentials out of it.
      extra: >-
        JSON that the author attached to the definition, unencrypted. It can hold secrets, so Diagnostics never shows
        it.
      created_at: When Airflow first registered the definition, not when the data appeared.
      updated_at: When the row itself last changed. Updates of the data are in `dataset_event` instead.
      is_orphaned: >-
        True once the scheduler finds that no DAG schedule or task outlet mentions it, which hides it in the UI. From
        2.5.

  dataset_event:
    purpose: One row for each recorded update of a dataset.
    written_by: >-
      The worker adds a row when a task with the dataset as an outlet succeeds; from 2.9 the REST API can too. `airflow
      db clean` removes old rows.
    look_when: You need to know whether, when and by which task a dataset was updated.
    traps:
      - A failed or skipped task adds no event, and neither does marking a task as successful in the UI.
    when_absent: Airflow 2.4 to 2.11. Airflow 3 renames it `asset_event`.
    replaced_by: [asset_event]
    columns:
      id: The number by which `dagrun_dataset_event` ties this update to the runs that consumed it.
      dataset_id: The data that was updated; joins to `dataset.id`, without a foreign key.
      extra: >-
        JSON that the producer attached to this update, such as a row count. It can hold secrets, so Diagnostics never
        shows it.
      source_task_id: The task whose success created the event; NULL when it came from the UI or the API.
      source_dag_id: The DAG of the producing task; NULL when no task was involved.
      source_run_id: The producing run, which may have been deleted since; NULL when no task was involved.
      source_map_index: The producer's position within a mapped task; -1 for an ordinary task or none.
      timestamp: When Airflow recorded the update, which decides the run that consumes it.

  dataset_dag_run_queue:
    purpose: Dataset updates that a consuming DAG has not yet turned into a run.
    written_by: >-
      Each event adds a row for every DAG it should start. The scheduler deletes a DAG's rows when its condition is met
      and it creates the run.
    look_when: >-
      A DAG scheduled on several datasets does not start. The datasets without a row here are the ones it still lacks.
    traps:
      - Several updates of one dataset share a row, so they can lead to a single run.
    when_absent: Airflow 2.4 to 2.11. Airflow 3 renames it `asset_dag_run_queue`.
    replaced_by: [asset_dag_run_queue]
    columns:
      dataset_id: The data that has an unconsumed update; joins to `dataset.id`.
      target_dag_id: The consumer that is waiting to run, not the producer; joins to `dag.dag_id`.
      created_at: When the update was queued. An old value means the DAG lacks another dataset or cannot start a run.

  dagrun_dataset_event:
    purpose: Which dataset events each dataset-triggered run consumed.
    written_by: The scheduler adds the rows when it creates the run. They are deleted with the run or the event.
    look_when: You want to trace a run back to the upstream task that caused it.
    when_absent: Airflow 2.4 to 2.11. Airflow 3 renames it `dagrun_asset_event`.
    replaced_by: [dagrun_asset_event]
    columns:
      dag_run_id: The consuming run by its internal number, not the producing one; joins to `dag_run.id`.
      event_id: One of the updates behind the run; joins to `dataset_event.id`, which names the producer.

  dag_schedule_dataset_reference:
    purpose: Which DAGs are scheduled on which datasets.
    written_by: The DAG processor syncs rows with each DAG's `schedule` at every parse.
    look_when: You want to know which DAGs an update can start.
    traps:
      - Before 2.9 a DAG needs all of its datasets. From 2.9 the condition is in `dag.dataset_expression`.
    when_absent: Airflow 2.4 to 2.11. Airflow 3 renames it `dag_schedule_asset_reference`.
    replaced_by: [dag_schedule_asset_reference]
    columns:
      dataset_id: The data whose updates the consumer waits for; joins to `dataset.id`.
      dag_id: The consumer, which names the dataset in its `schedule` argument and gets runs when it is updated.
      created_at: When parsing first found this dependency; updates before that time did not trigger this DAG.
      updated_at: When the link itself was last changed, which says nothing about the data.

  task_outlet_dataset_reference:
    purpose: Which tasks declare that they update which datasets.
    written_by: The DAG processor syncs rows with each task's `outlets` at every parse.
    look_when: A consumer is waiting, and you need to find the task that should feed it.
    when_absent: Airflow 2.4 to 2.11. Airflow 3 renames it `task_outlet_asset_reference`.
    replaced_by: [task_outlet_asset_reference]
    columns:
      dataset_id: The data that the producing task declares it updates; joins to `dataset.id`.
      dag_id: The producing DAG; check whether it is paused when updates stop arriving.
      task_id: The producing task. Each time it succeeds, it adds a row to `dataset_event`.
      created_at: When parsing first found this declaration, not when the task ran.
      updated_at: When the link itself was last changed, which says nothing about the data.

  dataset_alias:
    purpose: Aliases for datasets that a task chooses only when it runs.
    written_by: The DAG processor adds the aliases it finds in outlets and schedules.
    look_when: A DAG scheduled on an alias does not start.
    when_absent: Airflow 2.10 and 2.11. Airflow 3 renames it `asset_alias`.
    replaced_by: [asset_alias]
    columns:
      id: The number that the `alias_id` columns of other tables refer to.
      name: The label that producer and consumer must both spell the same way.

  dataset_alias_dataset:
    purpose: The datasets that each alias has resolved to.
    written_by: The worker adds a row when a task reports an update of a dataset through the alias.
    look_when: You need to know what an alias resolves to. With no row, it has not been resolved yet.
    when_absent: Airflow 2.10 and 2.11. Airflow 3 renames it `asset_alias_asset`.
    replaced_by: [asset_alias_asset]
    columns:
      alias_id: The alias that the task used; joins to `dataset_alias.id`.
      dataset_id: The real data that the task chose while running; joins to `dataset.id`.

  dataset_alias_dataset_event:
    purpose: Which dataset events were sent through which alias.
    written_by: The worker adds a row together with the event, and deletes it with the event.
    look_when: You want to know why an event started a DAG that does not name its dataset.
    when_absent: Airflow 2.10 and 2.11. Airflow 3 renames it `asset_alias_asset_event`.
    replaced_by: [asset_alias_asset_event]
    columns:
      alias_id: The alias that the update passed through; joins to `dataset_alias.id`.
      event_id: The update that was sent through that alias; joins to `dataset_event.id`.

  dag_schedule_dataset_alias_reference:
    purpose: Which DAGs are scheduled on which dataset aliases.
    written_by: The DAG processor syncs rows with each DAG's `schedule` at every parse.
    look_when: You want to know which DAGs an update through an alias can start.
    when_absent: Airflow 2.10 and 2.11. Airflow 3 renames it `dag_schedule_asset_alias_reference`.
    replaced_by: [dag_schedule_asset_alias_reference]
    columns:
      alias_id: The alias whose updates the consumer waits for; joins to `dataset_alias.id`.
      dag_id: The consumer, which names the alias in its `schedule` argument and gets runs from updates made through it.
      created_at: When parsing first found this dependency, whether or not the alias was resolved.
      updated_at: When the link itself was last changed, which says nothing about the data.
