"""Who can log in to the demo."""

from __future__ import annotations

import secrets

ADMIN = "admin"
RESTRICTED = "oncall"
RESTRICTED_DAGS = ("order_etl", "flaky_api", "finance_report")
# Passwords by user name, as JSON. The simple auth manager reads it; with FAB, the set-up step creates the users from
# it.
PASSWORDS_FILE = "passwords.json"


def new_passwords() -> dict[str, str]:
    return {user: secrets.token_hex(8) for user in (ADMIN, RESTRICTED)}


def describe_logins(passwords: dict[str, str], has_roles: bool) -> list[str]:
    if has_roles:
        restriction = f"sees only {', '.join(RESTRICTED_DAGS)}; no connections, variables, users or audit log"
    else:
        restriction = "sees Airflow's pages but is refused Diagnostics, which the simple auth manager keeps for admins"
    sees = {ADMIN: "sees everything", RESTRICTED: restriction}
    return [f"user {user:<6}  password {password}  ({sees[user]})" for user, password in passwords.items()]
