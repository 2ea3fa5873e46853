category: schema_version
title: Schema version
summary: Which migrations have been applied to this database.
tables:
  alembic_version:
    purpose: A single row naming the last migration applied to Airflow's tables.
    written_by: >-
      `airflow db migrate` (`airflow db upgrade` before 2.7) and `airflow db downgrade`.
    look_when: Airflow refuses to start and asks for a migration, or an upgrade stopped partway.
    traps:
      - Changing the value by hand migrates nothing; Airflow then assumes a schema that the database does not have.
      - Several releases can share one revision, so it does not tell exactly which Airflow is running.
    columns:
      version_num: >-
        The migration's revision id, such as `f5fcbda3e651` for 2.3.3 and 2.3.4. The ids are arbitrary and do not sort
        by age.

  alembic_version_fab:
    purpose: A single row naming the last migration applied to the FAB auth manager's tables.
    written_by: >-
      `airflow fab-db migrate`, or `airflow db migrate` when it manages the provider's tables too.
    look_when: Logging in fails because of a missing table or column after the FAB provider was upgraded.
    traps:
      - Changing the value by hand migrates nothing.
    when_absent: >-
      Only on Airflow 3 with the FAB provider. On Airflow 2 the `ab_*` tables are covered by `alembic_version`.
    replaced_by: [alembic_version]
    columns:
      version_num: The revision id of the provider's own migration, independent of the one in `alembic_version`.
