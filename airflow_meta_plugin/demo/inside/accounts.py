"""The two logins and the restricted role, in FAB's tables."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator

from airflow_meta_plugin.db.release.installed import RELEASE
from airflow_meta_plugin.demo.logins import ADMIN, RESTRICTED, RESTRICTED_DAGS

RESTRICTED_ROLE = "OnCall"


def create_accounts(passwords: dict[str, str]) -> None:
    """A user who exists keeps their password."""
    with _security_manager() as manager:
        # The webserver gives Admin its permissions when it starts.
        roles = {ADMIN: manager.add_role("Admin"), RESTRICTED: manager.add_role(RESTRICTED_ROLE)}
        for action, resource in _restricted_permissions():
            manager.add_permission_to_role(roles[RESTRICTED], manager.create_permission(action, resource))
        for user, role in roles.items():
            if manager.find_user(username=user):
                continue
            if not manager.add_user(user, user.title(), "Demo", f"{user}@example.invalid", role, passwords[user]):
                raise RuntimeError(f"Airflow did not create the user {user}; the lines above say why.")


def _restricted_permissions() -> list[tuple[str, str]]:
    readable = ["Diagnostics", "Website", "My Profile", "DAG Runs", "Task Instances", "Task Reschedules"]
    readable += ["XComs", "Task Logs", *(f"DAG:{dag_id}" for dag_id in RESTRICTED_DAGS)]
    menus = ["Diagnostics"]
    if RELEASE >= (3, 0):
        # Plugins shows the Diagnostics menu entry. Airflow's own DAG pages ask for the others.
        readable += ["Plugins", "DAG Versions", "DAG Dependencies", "HITL Detail"]
        menus += ["DAGs"]
    return [("can_read", resource) for resource in readable] + [("menu_access", menu) for menu in menus]


@contextmanager
def _security_manager() -> Iterator[Any]:
    if RELEASE >= (2, 9):
        from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

        with get_application_builder() as builder:
            yield builder.sm
    else:
        from airflow.www.app import cached_app

        app = cached_app()
        with app.app_context():
            yield app.appbuilder.sm
