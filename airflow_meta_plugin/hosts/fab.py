"""Airflow 2: a Flask-AppBuilder view inside Airflow's own page frame."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Response, g, request
from flask_appbuilder import BaseView, expose

from airflow_meta_plugin.core.viewer import DENIED, EVERYTHING, PER_DAG, Resource, Scope, Viewer
from airflow_meta_plugin.db.database import Database
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.hosts import access
from airflow_meta_plugin.hosts.web import Framed, WebRequest, respond
from airflow_meta_plugin.render.links import URL_PREFIX, Links


class DiagnosticsView(BaseView):
    route_base = URL_PREFIX
    default_view = "page"
    class_permission_name = access.RESOURCE
    # The menu has the same name, and at each start FAB revokes every action on that name that is not listed here.
    base_permissions = [access.ACTION, "menu_access"]  # noqa: RUF012

    # One route for all pages, so that none can skip the permission check.
    @expose("/")
    @expose("/<path:path>")
    def page(self, path: str = "") -> Response:
        query = list(request.args.items(multi=True))
        links = Links(request.script_root)
        languages = request.headers.get("Accept-Language", "")
        answer = respond(
            WebRequest(
                path, query, links, self._admit, self._viewer, self._login_url, self._frame, languages, request.cookies
            )
        )
        return Response(answer.body, answer.status, answer.headers, content_type=answer.content_type)

    def _admit(self) -> None:
        if _uses_fab():
            # Before 2.4.1, deactivating a user does not end their session. An anonymous one has the public role.
            is_anonymous = g.user.is_anonymous
            is_shut_out = not is_anonymous and not g.user.is_active
        else:
            is_anonymous = is_shut_out = not _auth_manager().is_logged_in()
        if is_shut_out:
            raise access.not_logged_in()
        if not self.appbuilder.sm.has_access(access.ACTION, access.RESOURCE):
            raise access.not_logged_in() if is_anonymous else access.lacks_permission()

    def _viewer(self, database: Database) -> Viewer:
        ask = _ask_auth_manager if BEHAVIOUR.auth_manager_decides else _ask_security_manager
        return ask(database, self.appbuilder.sm)

    def _login_url(self) -> str:
        here = request.script_root + request.full_path.rstrip("?")
        if not _uses_fab():
            return _auth_manager().get_url_login(next_url=here)
        return f"{self.appbuilder.get_url_for_login}?{urlencode({'next': here})}"

    def _frame(self, framed: Framed) -> str:
        return self.render_template("airflow_meta_plugin/frame.html", diagnostics=framed)


def _auth_manager() -> Any:
    from airflow.www.extensions.init_auth_manager import get_auth_manager

    return get_auth_manager()


def _uses_fab() -> bool:
    """Under another auth manager, `g.user` may be any object, or None."""
    return not BEHAVIOUR.auth_manager_decides or any(
        each.__name__ == "FabAuthManager" for each in type(_auth_manager()).__mro__
    )


def _ask_security_manager(database: Database, security: Any) -> Viewer:
    def may_read(resource: str) -> bool:
        return security.has_access(access.ACTION, resource)

    def list_dags(session: Any) -> Any:
        return security.get_accessible_dag_ids(g.user, [access.ACTION], session=session)

    dags = EVERYTHING if may_read(Resource.DAGS.value) else access.listed_dags(database, list_dags)

    def scope(kind: Resource) -> Scope:
        if kind is not Resource.DAGS and not may_read("Datasets" if kind is Resource.ASSETS else kind.value):
            return DENIED
        return dags if kind in PER_DAG else EVERYTHING

    return Viewer(scope)


def _ask_auth_manager(database: Database, security: Any) -> Viewer:
    from airflow.auth.managers.models import resource_details

    manager, user = _auth_manager(), g.user
    stock = type(manager).__name__ == "FabAuthManager" and type(manager).__module__.startswith("airflow.")
    return access.ManagerAccess(
        database,
        manager,
        user,
        resource_details,
        may_read_resource=lambda resource: security.has_access(access.ACTION, resource),
        list_dags=lambda session: manager.get_permitted_dag_ids(methods=["GET"], user=user, session=session),
        stock=stock,
        reads_every_dag=stock and manager.is_authorized_dag(method="GET", user=user),
    ).viewer()


VIEWS = [{"name": access.MENU, "category": "", "view": DiagnosticsView()}]
BLUEPRINTS = [Blueprint("airflow_meta_plugin", __name__, template_folder="templates")]
