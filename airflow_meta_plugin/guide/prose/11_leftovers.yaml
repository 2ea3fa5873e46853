category: leftovers
title: Leftovers
summary: Tables that upgrades leave behind and that no supported Airflow needs in order to run.
tables:
  _xcom_archive:
    purpose: Pickled XComs that the upgrade to Airflow 3 set aside because they could not become JSON.
    written_by: The 3.0 migration fills it once. Tasks never read it, and `airflow db clean` can remove its rows.
    look_when: An old XCom vanished in the upgrade, or you are reclaiming space.
    traps:
      - Loading a pickle runs code, so do not unpickle these values unless you trust whatever wrote them.
    when_absent: Only in databases upgraded from Airflow 2 to 3. Live values are in `xcom`.
    replaced_by: [xcom]
    columns:
      dag_run_id: The producing run by its internal number; that `dag_run` row may have been deleted since.
      task_id: The task that published the value before the upgrade; it may no longer exist.
      map_index: The producer's position within a mapped task; -1 for an ordinary task.
      key: The name the value was published under; `return_value` is what the task returned.
      dag_id: The producer's DAG, as it was named before the upgrade.
      run_id: The producing run by name; unique only together with `dag_id`.
      value: The original pickled bytes, unchanged. It can hold secrets, so Diagnostics never shows it.
      timestamp: When the task published the value, not when it was archived.

  chart:
    purpose: Saved SQL charts from the Data Profiling menu of Airflow 1.10.
    written_by: Nothing since 1.10, whose old web UI wrote it.
    look_when: You find it in an old database and wonder whether it is needed. Airflow does not read it.
    when_absent: The upgrade to Airflow 2.0 drops it. The feature was removed without a replacement.

  known_event:
    purpose: Notes on holidays, outages and similar events, entered in the old UI of Airflow 1.10.
    written_by: Nothing since 1.10. Upgrades leave the table in place so as not to delete anyone's notes.
    look_when: You find it in an old database and wonder whether it is needed. Airflow does not read it.
    when_absent: Only in databases that began on Airflow 1.10 or earlier. The feature was removed without a replacement.

  known_event_type:
    purpose: The categories for `known_event`, such as holiday or outage.
    written_by: Nothing since 1.10, which filled it when the database was initialised.
    look_when: You find it in an old database and wonder whether it is needed. Airflow does not read it.
    when_absent: Only in databases that began on Airflow 1.10 or earlier. The feature was removed without a replacement.

  kube_resource_version:
    purpose: How far the Kubernetes executor of Airflow 1.10 had read the stream of pod events.
    written_by: Nothing since 1.10, whose scheduler kept its single row up to date.
    look_when: You find it in an old database and wonder whether it is needed. Airflow does not read it.
    when_absent: The upgrade to Airflow 2.0 drops it. The executor now keeps that position in memory.

  kube_worker_uuid:
    purpose: The identifier with which the Kubernetes executor of Airflow 1.10 labelled its pods.
    written_by: Nothing since 1.10, whose scheduler wrote its single row.
    look_when: You find it in an old database and wonder whether it is needed. Airflow does not read it.
    when_absent: The upgrade to Airflow 2.0 drops it. Pods are now labelled with the scheduler's id from `job`.
    replaced_by: [job]

  users:
    purpose: Accounts for the old web UI of Airflow 1.10, from before role-based access.
    written_by: Nothing since 1.10, whose login backends wrote it.
    look_when: You find it in an old database. Airflow does not read it, but it may still hold password hashes.
    traps:
      - A table of this name can also belong to another application that shares the database.
    when_absent: The upgrade to Airflow 2.0 drops it. Accounts are in `ab_user`.
    replaced_by: [ab_user]
