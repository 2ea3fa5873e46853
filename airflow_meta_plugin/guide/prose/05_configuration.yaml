category: configuration
title: Configuration and resources
summary: The connections, variables and pools that tasks use, and the teams that own them.
tables:
  connection:
    purpose: Addresses and credentials of outside systems, which tasks look up by name.
    written_by: >-
      Administrators, through the UI, the REST API or `airflow connections`. On older releases `airflow db init` also
      adds dozens of samples.
    look_when: A task cannot find a connection, fails to log in, or reaches the wrong host.
    traps:
      - >-
        A secrets backend or an `AIRFLOW_CONN_*` environment variable takes priority over this table, and those
        connections are not listed here.
      - >-
        Only `password` and `extra` are encrypted, and only when a Fernet key is set. Losing that key makes them
        unreadable.
    columns:
      id: Internal row number; DAGs never use it, and refer to `conn_id` instead.
      conn_id: The unique name that operators and hooks ask for, such as `postgres_default`.
      conn_type: The kind of system, such as `postgres` or `aws`, which selects the hook and the edit form.
      description: Free text for fellow administrators; it has no effect on connecting, and is never encrypted.
      host: >-
        Server name or URL, stored as plain text. People paste whole URIs here, so Diagnostics shows it with credentials
        removed.
      schema: >-
        Usually the database name, though each hook reads it its own way; HTTP takes it as the protocol. Diagnostics
        shows it with credentials removed.
      login: >-
        The user name or key id to sign in with, stored as plain text. Diagnostics shows it with credentials removed.
      password: The secret to sign in with, encrypted when `is_encrypted` is true. Diagnostics never shows it.
      port: The TCP port on the server; NULL leaves the choice to the hook or its driver.
      extra: Further settings, normally JSON, often including tokens and private keys. Diagnostics never shows it.
      is_encrypted: >-
        True when `password` was stored under a Fernet key. Otherwise the password is plain text, or there is none.
      is_extra_encrypted: True when `extra` was stored under a Fernet key. Otherwise it is plain text, or empty.
      team_id: The owning team in 3.1, joining to `team.id`; NULL means shared. Replaced by `team_name` in 3.2.
      team_name: The team that owns the connection in multi-team mode; NULL means shared by all. From 3.2.

  variable:
    purpose: Named settings that DAGs and tasks read while they are parsed or run.
    written_by: Users, through the UI, the REST API or `airflow variables`, and any task that calls `Variable.set`.
    look_when: A task or a DAG file fails because of a missing variable.
    traps:
      - >-
        A secrets backend or an `AIRFLOW_VAR_*` environment variable takes priority over this table, and those variables
        are not listed here.
      - Reading a variable at the top level of a DAG file repeats the lookup at every parse.
      - Earlier values are not kept, nor the time of a change; `log` may show who edited one.
    columns:
      id: Internal row number; code never uses it, and asks by `key` instead.
      key: >-
        The unique name that `Variable.get` asks for. Airflow masks the value in its UI and logs when the name has a
        word such as `password` or `secret`.
      val: >-
        The content as text, often JSON, encrypted when `is_encrypted` is true. It can hold secrets, so Diagnostics
        never shows it.
      description: Free text explaining the setting to other people; never encrypted or masked.
      is_encrypted: True when `val` was stored under a Fernet key; false means it is plain text.
      team_id: The owning team in 3.1, joining to `team.id`; NULL means shared. Replaced by `team_name` in 3.2.
      team_name: The team that owns the variable in multi-team mode; NULL means shared by all. From 3.2.

  slot_pool:
    purpose: Pools, each capping how many tasks may use some resource at once.
    written_by: >-
      Setting up the database creates `default_pool`. Administrators manage the rest through the UI, the REST API or
      `airflow pools`.
    look_when: Tasks stay `scheduled` although workers are idle.
    traps:
      - Usage is not stored. It is the sum of `pool_slots` over the pool's queued and running task instances.
      - A pool limits concurrency only; the task's `queue` decides which worker takes it.
    columns:
      id: Internal row number; tasks refer to a pool by its name instead.
      pool: The unique name that tasks give in their `pool` argument. Those that give none use `default_pool`.
      slots: >-
        The capacity: -1 is unlimited, and 0 lets nothing start. `default_pool` begins with 128.
      description: Free text, usually saying which resource the limit protects; the scheduler ignores it.
      include_deferred: True makes deferred tasks keep occupying their slots; by default they release them. From 2.7.
      team_id: The owning team in 3.1, joining to `team.id`; NULL means shared. Replaced by `team_name` in 3.2.
      team_name: The team that owns the pool in multi-team mode; NULL means shared by all. From 3.2.

  connection_test_request:
    purpose: Requests to test a connection on a worker, with the details to try and the result.
    written_by: >-
      The API server adds a row, the scheduler dispatches it, and the worker reports the outcome. `airflow db clean`
      removes old rows.
    look_when: A connection test never finishes, or a tested change was not saved.
    traps:
      - Each row holds its own copy of the credentials, which outlives the test.
    when_absent: From Airflow 3.3. Earlier releases test connections inside the web or API server and store nothing.
    columns:
      id: A UUID by which the worker fetches the details to try and reports its result.
      token: A random secret with which the requester asks for the result. Diagnostics never shows it.
      connection_id: Name of the connection being tested; matches `connection.conn_id`, if that has been saved.
      active_connection_id: >-
        Repeats `connection_id` while the test is unfinished and is NULL afterwards, so that a unique constraint allows
        one test at a time.
      state: >-
        `pending` until dispatched, then `queued` and `running`, and finally `success` or `failed`.
      result_message: What the hook, or a timeout, reported. It can hold secrets, so Diagnostics never shows it.
      created_at: When the test was requested; an old row still `pending` has not been dispatched by any scheduler.
      updated_at: Updated at each change of state, so on a finished test it is the time of the result.
      executor: The executor asked to run the test; NULL means the default one.
      queue: The worker queue to test from, which matters when workers reach different networks; NULL means the default.
      conn_type: The kind of system, such as `postgres`, which selects the hook that performs the test.
      host: Server name or URL to try, stored as plain text. It can hold secrets, so Diagnostics never shows it.
      login: The user name or key id to try, stored as plain text. Diagnostics never shows it.
      schema: Usually the database name to try, though each hook reads it its own way.
      port: The TCP port to try; NULL leaves the choice to the hook or its driver.
      password: The secret to try, encrypted when `is_encrypted` is true. Diagnostics never shows it.
      extra: Further settings to try, often including tokens and private keys. Diagnostics never shows it.
      commit_on_success: True saves these details to `connection` if the test passes; false only tests them.
      is_encrypted: True when this copy of `password` was stored under a Fernet key.
      is_extra_encrypted: True when this copy of `extra` was stored under a Fernet key.
      team_name: The team on whose behalf the test runs in multi-team mode; NULL otherwise.

  team:
    purpose: The teams that share one installation in multi-team mode.
    written_by: >-
      Administrators, with `airflow teams` on releases that have the command. Empty unless multi-team mode is used.
    look_when: A DAG cannot see a connection, variable or pool that another DAG can.
    traps:
      - Teams divide resources; they are not the roles and groups of the `ab_*` tables.
    when_absent: From Airflow 3.1. Earlier releases share every resource among all DAGs.
    columns:
      id: A UUID that the `team_id` columns refer to in 3.1. From 3.2 the name is the key instead.
      name: The unique label, up to 50 characters, that `team_name` columns refer to from 3.2.

  dag_bundle_team:
    purpose: Which team owns each DAG bundle, and through it the bundle's DAGs.
    written_by: >-
      From 3.2 Airflow syncs rows with the teams named in the bundle configuration. Empty unless multi-team mode is
      used.
    look_when: You need to know which team's resources and executor a DAG gets.
    when_absent: From Airflow 3.1. Earlier releases have no teams.
    columns:
      dag_bundle_name: The owned source of DAG files; joins to `dag_bundle.name`. A bundle has at most one team.
      team_id: The owner of every DAG in the bundle in 3.1, joining to `team.id`. Replaced by `team_name` in 3.2.
      team_name: >-
        The owner of every DAG in the bundle, which decides the resources they may use; joins to `team.name`. From 3.2.
