"""Queries about connections, variables, pools and users."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import SEARCH
from airflow_meta_plugin.db.sql.conditions import contains_text, in_scope
from airflow_meta_plugin.db.tables import Tables
from airflow_meta_plugin.model.pool_use import open_slots_in_sql
from airflow_meta_plugin.queries.credentials import scrubbed
from airflow_meta_plugin.queries.declaration import QueryContext, columns, query

_SLOT_STATES = ("running", "queued", "deferred", "scheduled")


def _named(context: QueryContext, name: Any) -> list[Any]:
    search = context.values["q"]
    return [in_scope(name, context.scope), *([contains_text(name, search)] if search else [])]


@query(
    Message("Which connections are defined, and where do they point?"),
    how_to_read=Message(
        "Passwords and extras are never read. `***` stands for a part of a field that could be a credential, such as "
        "the user, path or query of a URI; the SQL below does not hide these. Connections from environment variables "
        "or a secrets backend are not in the database, and take priority over a connection here with the same id."
    ),
    when_empty=Message(
        "The database has no connections. Connections may still come from the environment or a secrets backend."
    ),
    reads=("connection",),
    parameters=(SEARCH,),
    finish=scrubbed,
)
def connections(context: QueryContext) -> Any:
    connection = context.tables.connection
    return (
        sa.select(*columns(connection, "conn_id conn_type host schema login port"))
        .where(*_named(context, connection.c.conn_id))
        .order_by(connection.c.conn_id)
    )


@query(
    Message("Which variables are defined?"),
    how_to_read=Message(
        "Values are never read. `bytes` is the stored size, which encryption makes larger. `is_encrypted` false means "
        "that the value is stored as plain text. Variables from environment variables or a secrets backend are not in "
        "the database, and take priority over a variable here with the same key."
    ),
    when_empty=Message(
        "The database has no variables. Variables may still come from the environment or a secrets backend."
    ),
    reads=("variable",),
    parameters=(SEARCH,),
)
def variables(context: QueryContext) -> Any:
    variable = context.tables.variable
    return (
        sa.select(variable.c.key, variable.c.is_encrypted, variable.bytes_in("val").label("bytes"))
        .where(*_named(context, variable.c.key))
        .order_by(variable.c.key)
    )


@query(
    Message("How full is each pool?"),
    how_to_read=Message(
        "The numbers are slots, across all DAGs; one task can take several. Running and queued tasks hold slots, "
        "and so do deferred tasks if `include_deferred` is true. While `open_slots` is 0, the tasks counted in "
        "`scheduled_slots` wait. If `slots` is -1 the pool is unlimited, and if it is 0 no task can start."
    ),
    when_empty=Message("There is no pool, so no task can run. Create `default_pool` with `airflow pools set`."),
    reads=("slot_pool",),
    also_reads=("task_instance",),
    parameters=(SEARCH,),
)
def pools(context: QueryContext) -> Any:
    pool, ti = context.tables.slot_pool, context.tables.task_instance
    sums = [sa.func.sum(sa.case((ti.c.state == each, ti.c.pool_slots), else_=0)).label(each) for each in _SLOT_STATES]
    usage = sa.select(ti.c.pool, *sums).where(ti.c.state.in_(_SLOT_STATES)).group_by(ti.c.pool).subquery("in_use")
    slots = {state: sa.func.coalesce(usage.c[state], 0) for state in _SLOT_STATES}
    return (
        sa.select(
            pool.c.pool,
            pool.c.slots,
            open_slots_in_sql(pool, slots).label("open_slots"),
            *(slots[state].label(f"{state}_slots") for state in _SLOT_STATES),
            pool.optional("include_deferred"),
        )
        .join_from(pool, usage, usage.c.pool == pool.c.pool, isouter=True)
        .where(*_named(context, pool.c.pool))
        .order_by(pool.c.pool)
    )


def _without_fab(tables: Tables) -> Message | None:
    if tables.has("ab_user"):
        return None
    return Message(
        "Users and roles are in the database only with the FAB auth manager. This Airflow keeps them elsewhere."
    )


@query(
    Message("Who can log in, and with which roles?"),
    how_to_read=Message(
        "One row for each role of a user. A user with no role can log in but sees nothing; `active` false blocks the "
        "login. `via_group` names the group that gives the role, on Airflow 3. These rows apply only while Airflow "
        "uses the FAB auth manager."
    ),
    when_empty=Message("There is no user. Create one with `airflow users create`."),
    reads=("ab_user", "ab_user_role", "ab_role", "ab_group", "ab_user_group", "ab_group_role"),
    parameters=(SEARCH,),
    unavailable=_without_fab,
)
def users_and_roles(context: QueryContext) -> Any:
    user, role = context.tables.ab_user, context.tables.ab_role
    grants = _role_grants(context.tables).subquery("grants")
    return (
        sa.select(
            user.c.username,
            role.c.name.label("role"),
            grants.c.via_group,
            *columns(user, "active first_name last_name last_login fail_login_count"),
        )
        .join_from(user, grants, grants.c.user_id == user.c.id, isouter=True)
        .outerjoin(role, role.c.id == grants.c.role_id)
        .where(*_named(context, user.c.username))
        .order_by(user.c.username, role.c.name, grants.c.via_group)
    )


def _role_grants(tables: Tables) -> Any:
    direct = sa.select(tables.ab_user_role.c.user_id, tables.ab_user_role.c.role_id, sa.null().label("via_group"))
    if not tables.has("ab_group"):
        return direct
    group, member, group_role = tables.ab_group, tables.ab_user_group, tables.ab_group_role
    return direct.union_all(
        sa.select(member.c.user_id, group_role.c.role_id, group.c.name)
        .join_from(member, group, group.c.id == member.c.group_id)
        .join(group_role, group_role.c.group_id == group.c.id)
    )
