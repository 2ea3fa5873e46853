"""Airflow 2: a Flask-AppBuilder view inside Airflow's own page frame."""

from __future__ import annotations

import logging
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Response, current_app, g, request, session
from flask_appbuilder import BaseView, expose
from sqlalchemy.exc import SQLAlchemyError

from airflow_meta_plugin.core.viewer import DENIED, EVERYTHING, PER_DAG, Resource, Scope, Viewer
from airflow_meta_plugin.db.database import Database
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.hosts import access
from airflow_meta_plugin.hosts.web import Framed, WebRequest, asks_for_data, respond
from airflow_meta_plugin.render.links import URL_PREFIX, Links

log = logging.getLogger(__name__)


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
        response = Response(answer.body, answer.status, answer.headers, content_type=answer.content_type)
        # Some clients send their password only when asked. A browser whose login has run out would show a dialog.
        if answer.status == 401 and not request.cookies:
            response.headers.setlist("WWW-Authenticate", g.get("diagnostics_challenges", []))
        return response

    def _admit(self) -> None:
        if _is_anonymous() and asks_for_data(list(request.args.items(multi=True))):
            g.diagnostics_challenges = _try_api_credentials()
        is_anonymous = _is_anonymous()
        # Under FAB an anonymous user has the public role. Before 2.4.1, deactivating a user does not end their session.
        is_shut_out = (not is_anonymous and not g.user.is_active) if _uses_fab() else is_anonymous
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


def _is_anonymous() -> bool:
    return g.user.is_anonymous if _uses_fab() else not _auth_manager().is_logged_in()


def _try_api_credentials() -> list[str]:
    """Lets the backends of `[api] auth_backends` log a user in, for this request only. Gives their challenges.

    What counts is the user that a backend names, not its consent: one of them consents to everybody.
    """
    nobody, challenges = g.user, []
    try:
        for backend in current_app.api_auth:
            answer = _answer_of(backend)
            # Older Kerberos backends leave a name, or None, in place of a user.
            if _uses_fab() and not hasattr(g.user, "is_anonymous"):
                g.user = nobody
            if not _is_anonymous():
                if answer.status_code != 200:
                    raise access.not_logged_in()
                break
            challenges += answer.headers.getlist("WWW-Authenticate")
    finally:
        # Airflow saves no session for its own API. Here it would store one for each request, and send its cookie.
        session.clear()
        session.modified = False
    return challenges


def _answer_of(backend: Any) -> Response:
    try:
        return current_app.make_response(backend.requires_authentication(Response)())
    except SQLAlchemyError:
        raise
    except Exception as error:
        # Some backends refuse by raising. Their text may hold the credentials.
        log.info("The API auth backend %s raised %s", backend.__name__, type(error).__name__)
        return Response(status=401)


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

    def list_dags(ours: Any) -> Any:
        return security.get_accessible_dag_ids(g.user, [access.ACTION], session=ours)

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
        list_dags=lambda ours: manager.get_permitted_dag_ids(methods=["GET"], user=user, session=ours),
        stock=stock,
        reads_every_dag=stock and manager.is_authorized_dag(method="GET", user=user),
    ).viewer()


VIEWS = [{"name": access.MENU, "category": "", "view": DiagnosticsView()}]
BLUEPRINTS = [Blueprint("airflow_meta_plugin", __name__, template_folder="templates")]
