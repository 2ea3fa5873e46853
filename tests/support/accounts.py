"""Users and roles of a live Airflow, written to FAB's tables because each `airflow users` command takes seconds."""

import sqlalchemy as sa
from werkzeug.security import generate_password_hash

PASSWORD = "password-for-tests"
USERS = {"admin": "Admin", "viewer": "Viewer", "op": "Op", "limited": "Limited"}
LIMITED_RESOURCES = (
    "Diagnostics",
    "Website",
    "Plugins",
    "DAG Runs",
    "Task Instances",
    "Task Reschedules",
    "SLA Misses",
    "XComs",
    "Audit Logs",
    "ImportError",
)


class Accounts:
    def __init__(self, db):
        self._db = db

    def add_standard_users(self):
        """Call once the web process has made Airflow's own roles and permissions."""
        for username, role in USERS.items():
            self.add_user(username, role)
        self.grant("Limited", "can_read", "DAG:mine")
        for resource in LIMITED_RESOURCES:
            for action in ("can_read", "menu_access"):
                # Airflow hands Admin every permission that exists, so making one here would hide the plugin's failure.
                if self._exists(action, resource):
                    self.grant("Limited", action, resource)

    def add_user(self, username, role):
        """Creates the role too, if it is new."""
        user = self._id(
            "ab_user",
            username=username,
            first_name=username,
            last_name="Test",
            email=f"{username}@example.com",
            active=True,
            password=generate_password_hash(PASSWORD, method="pbkdf2:sha256:1"),
        )
        self._id("ab_user_role", user_id=user, role_id=self._id("ab_role", name=role))

    def grant(self, role, action, resource):
        self._id("ab_permission_view_role", **self._grant_row(role, action, resource))

    def revoke(self, role, action, resource):
        granted = self._db.row("ab_permission_view_role", **self._grant_row(role, action, resource))
        self._db.delete("ab_permission_view_role", id=granted.id)

    def _grant_row(self, role, action, resource):
        permission = self._id(
            "ab_permission_view",
            permission_id=self._id("ab_permission", name=action),
            view_menu_id=self._id("ab_view_menu", name=resource),
        )
        return {"role_id": self._db.row("ab_role", name=role).id, "permission_view_id": permission}

    def _exists(self, action, resource):
        action_id = self._id("ab_permission", name=action)
        return any(
            self._db.rows("ab_permission_view", permission_id=action_id, view_menu_id=menu.id)
            for menu in self._db.rows("ab_view_menu", name=resource)
        )

    def _id(self, table, **columns):
        """The id of the row with these values, inserted if there is none."""
        if not self._db.rows(table, **columns):
            # FAB's sequences are not always the default of their column.
            postgres = self._db.engine.dialect.name == "postgresql"
            self._db.insert(table, **columns, **({"id": sa.func.nextval(f"{table}_id_seq")} if postgres else {}))
        return self._db.row(table, **columns).id
