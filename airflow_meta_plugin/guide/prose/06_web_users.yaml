category: web_users
title: Web users and permissions
summary: Who can log in, what each role allows, and the sessions of those logged in.
tables:
  ab_user:
    purpose: The accounts that can log in to the UI and the API.
    written_by: >-
      Administrators, through the Security menu or `airflow users`. Single sign-on can create accounts, and each login
      updates the counters.
    look_when: Someone cannot log in, or you are reviewing who has access.
    traps:
      - >-
        Never edit this table by hand. Use the Security menu or `airflow users`, which hash passwords and keep related
        rows consistent.
    when_absent: >-
      Always on Airflow 2. On Airflow 3 it comes with the FAB auth manager; other auth managers keep users and access
      rules elsewhere.
    columns:
      id: The number that `ab_user_role` and the authorship of notes refer to.
      first_name: Given name for display, typed in or copied from the identity provider.
      last_name: Family name for display, typed in or copied from the identity provider.
      username: The unique login, which is also what `log.owner` usually records for the person's actions.
      password: A salted hash, not the password itself; unused under LDAP or OAuth. Diagnostics never shows it.
      active: False blocks logging in while keeping the account and its history.
      email: >-
        The person's address, which must be unique; a clash is a common reason that single sign-on cannot create an
        account.
      last_login: When the person last signed in successfully, in the server's local time; NULL if they never have.
      login_count: Total of successful sign-ins; NULL or 0 for an account never used.
      fail_login_count: >-
        Unsuccessful sign-ins since the last good one. Airflow does not lock the account because of them.
      created_on: When the account was added, in the server's local time, which need not be UTC.
      changed_on: >-
        When the account was last edited. It is stored without a time zone, and may be in the server's local time.
      created_by_fk: >-
        The administrator who added the account; joins to `ab_user.id`. NULL when a command or single sign-on did.
      changed_by_fk: The user who last edited the account; joins to `ab_user.id`. NULL when no logged-in user did.
      token_generation: >-
        A counter raised when the password changes, which invalidates sessions and tokens issued before. Only in recent
        FAB providers on Airflow 3.

  ab_role:
    purpose: Named sets of permissions, such as Admin, Op, User, Viewer and Public.
    written_by: >-
      Airflow creates the built-in roles when it syncs permissions. Administrators add others through the Security menu
      or `airflow roles`.
    look_when: You are working out why someone can or cannot see something.
    traps:
      - Never edit this table by hand. Use the Security menu or `airflow roles`.
      - Permissions taken from a built-in role come back at the next sync; make a role of your own instead.
    when_absent: >-
      Always on Airflow 2. On Airflow 3 it comes with the FAB auth manager; other auth managers keep users and access
      rules elsewhere.
    columns:
      id: The number that `ab_user_role` and `ab_permission_view_role` refer to.
      name: The unique label used in the UI, in a DAG's `access_control` and in single sign-on mappings.

  ab_user_role:
    purpose: Which users hold which roles.
    written_by: >-
      The Security menu or `airflow users add-role` and `remove-role`. With `AUTH_ROLES_SYNC_AT_LOGIN`, each login
      rewrites the user's rows.
    look_when: A user logs in but sees nothing, or you want a list of administrators.
    traps:
      - Never edit this table by hand. Use the Security menu or `airflow users`.
      - Where `ab_user_group` exists, a user can also hold roles through a group.
    when_absent: >-
      Always on Airflow 2. On Airflow 3 it comes with the FAB auth manager; other auth managers keep users and access
      rules elsewhere.
    columns:
      id: Internal row number with no meaning outside this table.
      user_id: >-
        The account holding the role; joins to `ab_user.id`. An account gets the permissions of all its roles together.
      role_id: The set of permissions that the account receives, such as Viewer; joins to `ab_role.id`.

  ab_permission:
    purpose: The actions that can be allowed, such as reading or editing.
    written_by: Airflow adds missing actions when it syncs permissions, at web server start or with `airflow sync-perm`.
    look_when: You are turning the numbers in `ab_permission_view` into words.
    traps:
      - Never edit this table by hand; `airflow sync-perm` restores what is missing.
      - Despite the name, a row is only the action. A whole permission is a row of `ab_permission_view`.
    when_absent: >-
      Always on Airflow 2. On Airflow 3 it comes with the FAB auth manager; other auth managers keep users and access
      rules elsewhere.
    columns:
      id: The number that `ab_permission_view.permission_id` refers to; it differs between installations.
      name: The action, such as `can_read`, `can_edit`, `can_create`, `can_delete` or `menu_access`.

  ab_view_menu:
    purpose: >-
      The resources that permissions apply to: pages, menu entries, kinds of data and single DAGs.
    written_by: Airflow adds resources when it syncs permissions, including those of plugins and of each DAG.
    look_when: A DAG or a plugin's page is not offered when you edit a role.
    traps:
      - Never edit this table by hand; `airflow sync-perm --include-dags` restores what is missing.
    when_absent: >-
      Always on Airflow 2. On Airflow 3 it comes with the FAB auth manager; other auth managers keep users and access
      rules elsewhere.
    columns:
      id: The number that `ab_permission_view.view_menu_id` refers to; it differs between installations.
      name: The resource, such as `Connections`. `DAGs` covers every DAG, and `DAG:` followed by an id covers one.

  ab_permission_view:
    purpose: The permissions that can be granted, each one an action paired with a resource.
    written_by: Airflow adds pairs when it syncs permissions, including those of plugins and of each DAG.
    look_when: A permission that you want to grant is not in the list.
    traps:
      - Never edit this table by hand; `airflow sync-perm` restores what is missing.
      - A row grants nothing until `ab_permission_view_role` gives it to a role.
    when_absent: >-
      Always on Airflow 2. On Airflow 3 it comes with the FAB auth manager; other auth managers keep users and access
      rules elsewhere.
    columns:
      id: The number that `ab_permission_view_role` refers to when granting this pair.
      permission_id: The action half of the pair, such as reading; joins to `ab_permission.id`.
      view_menu_id: The resource half of the pair, such as one DAG; joins to `ab_view_menu.id`.

  ab_permission_view_role:
    purpose: Which roles have been granted which permissions.
    written_by: >-
      Administrators editing a role, Airflow's sync of the built-in roles, and the `access_control` argument of DAGs.
    look_when: Someone is denied access, or can do more than they should.
    traps:
      - Never edit this table by hand. Use the Security menu or `airflow roles`.
      - A DAG that sets `access_control` overwrites grants on that DAG that were made in the UI.
    when_absent: >-
      Always on Airflow 2. On Airflow 3 it comes with the FAB auth manager; other auth managers keep users and access
      rules elsewhere.
    columns:
      id: Internal row number with no meaning outside this table.
      permission_view_id: The action and resource being granted; joins to `ab_permission_view.id`.
      role_id: The role receiving the grant, and so everyone who holds it; joins to `ab_role.id`.

  ab_register_user:
    purpose: Sign-ups that are waiting for their email address to be confirmed.
    written_by: >-
      The self-registration form adds a row, and activation moves it to `ab_user`. Empty unless self-registration with
      database logins is on.
    look_when: Someone signed up but has no account.
    traps:
      - Never edit this table by hand. Create the account with `airflow users create` instead.
    when_absent: >-
      Always on Airflow 2. On Airflow 3 it comes with the FAB auth manager; other auth managers keep users and access
      rules elsewhere.
    columns:
      id: Internal row number, unrelated to the one the account later gets in `ab_user`.
      first_name: Given name typed into the sign-up form, copied to the account on activation.
      last_name: Family name typed into the sign-up form, copied to the account on activation.
      username: The login requested; it does not work until the sign-up is activated.
      password: A salted hash of the password chosen at sign-up. Diagnostics never shows it.
      email: The address to which the activation link was sent; check it for typing mistakes.
      registration_date: When the form was submitted; old rows are sign-ups that nobody confirmed.
      registration_hash: >-
        The secret in the activation link, with which anyone can activate the account. Diagnostics never shows it.

  ab_group:
    purpose: Groups of users that receive roles together.
    written_by: Administrators, through the Security menu.
    look_when: A user has access that their own roles do not explain.
    traps:
      - Never edit this table by hand. Use the Security menu.
    when_absent: >-
      Comes with Flask-AppBuilder releases that support groups, as used by the FAB auth manager on Airflow 3. Without
      it, roles are given to users directly.
    replaced_by: [ab_user_role]
    columns:
      id: The number by which `ab_user_group` lists its members and `ab_group_role` its roles.
      name: The unique identifier that administrators choose when they create the group.
      label: An optional, friendlier title for display in the UI.
      description: Free text on who belongs in the group; it has no effect on access.

  ab_group_role:
    purpose: Which roles each group passes on to its members.
    written_by: Administrators, when they edit a group in the Security menu.
    look_when: You are tracing which group gives a user a permission.
    traps:
      - Never edit this table by hand. Use the Security menu.
    when_absent: >-
      Comes with Flask-AppBuilder releases that support groups, as used by the FAB auth manager on Airflow 3. Without
      it, roles are given to users directly.
    replaced_by: [ab_user_role]
    columns:
      id: Internal row number with no meaning outside this table.
      group_id: The group whose members all receive the role; joins to `ab_group.id`.
      role_id: The set of permissions passed on to every member; joins to `ab_role.id`.

  ab_user_group:
    purpose: Which users belong to which groups.
    written_by: Administrators, when they edit a user or a group in the Security menu.
    look_when: You took a role from a user and they still have its access.
    traps:
      - Never edit this table by hand. Use the Security menu.
    when_absent: >-
      Comes with Flask-AppBuilder releases that support groups, as used by the FAB auth manager on Airflow 3. Without
      it, roles are given to users directly.
    replaced_by: [ab_user_role]
    columns:
      id: Internal row number with no meaning outside this table.
      user_id: The member, who gains every role of the group; joins to `ab_user.id`.
      group_id: The group joined, one of possibly several; joins to `ab_group.id`.

  session:
    purpose: Browser sessions, when the web server keeps them in the database.
    written_by: >-
      The web server writes a row for each session, including anonymous ones. Expired rows pile up; `airflow db clean`
      removes them on 2.11 and 3.3, but not on 2.3.
    look_when: >-
      The table has grown large, often through health checks that keep no cookies, or people are logged out
      unexpectedly.
    traps:
      - These are web logins, not database sessions. Deleting a row logs that person out.
    when_absent: >-
      Always on Airflow 2. On Airflow 3 it comes with the FAB auth manager; otherwise logins use signed tokens that are
      not stored.
    columns:
      id: Internal row number; it can rise with each new visitor who has no cookie.
      session_id: The secret that ties a browser's cookie to this row. Diagnostics never shows it.
      data: The serialized contents, including who is logged in and their CSRF token. Diagnostics never shows it.
      expiry: When the session stops being accepted; the row can remain long afterwards.

  revoked_token:
    purpose: Login tokens that were revoked before they expired.
    written_by: >-
      The API server adds a row at logout and removes expired ones from time to time, as does `airflow db clean`.
    look_when: A token that has not expired is being refused.
    when_absent: From Airflow 3.2. In 3.0 and 3.1 a token stays valid until it expires; Airflow 2 uses `session`.
    replaced_by: [session]
    columns:
      jti: The unique identifier inside the revoked token, not the token itself; requests that carry it are refused.
      exp: When the token would have expired anyway, after which the row is no longer needed.
