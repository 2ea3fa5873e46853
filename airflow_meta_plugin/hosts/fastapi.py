"""Airflow 3: a FastAPI app, which Airflow's UI shows in a frame."""

from __future__ import annotations

import logging
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, AsyncIterator

from airflow import settings
from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models import resource_details
from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, HTTPException, Request, Response
from sqlalchemy.exc import SQLAlchemyError

from airflow_meta_plugin.core.settings import CONCURRENT_REQUESTS
from airflow_meta_plugin.core.viewer import Resource, Viewer
from airflow_meta_plugin.db.concurrency import MOST_WAITING
from airflow_meta_plugin.db.database import Database
from airflow_meta_plugin.hosts import access
from airflow_meta_plugin.hosts.web import WebRequest, respond
from airflow_meta_plugin.render.links import URL_PREFIX, Links

log = logging.getLogger(__name__)

# By name, since the FAB provider need not be installed.
_FAB = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
_SIMPLE = "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager"
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'self'"


def _class_names(manager: Any) -> list[str]:
    return [f"{each.__module__}.{each.__name__}" for each in type(manager).__mro__]


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    try:
        _register_permission()
    except Exception:
        # An exception here would stop the whole API server.
        log.exception("Could not register the Diagnostics permission; nobody can open Diagnostics without it")
    yield


def _register_permission() -> None:
    """Has FAB create the permission and give it to Admin, as Airflow 2 does for every plugin's view."""
    manager = get_auth_manager()
    if _FAB not in _class_names(manager):
        return
    try:
        security = manager.security_manager
        permission = security.create_permission(access.ACTION, access.RESOURCE)
        security.add_permission_to_role(security.find_role("Admin"), permission)
    finally:
        settings.Session.remove()


app = FastAPI(lifespan=_lifespan, openapi_url=None)


# One route for all pages, so that none can skip the permission check.
@app.get("/{path:path}")
async def page(request: Request, path: str) -> Response:
    login = await _login_of(request)
    links = Links(request.scope["root_path"][: -len(URL_PREFIX)])
    query = request.query_params.multi_items()

    def login_url() -> str:
        return get_auth_manager().get_url_login(next_url=links.page(path, **dict(query)))

    languages = request.headers.get("Accept-Language", "")
    ours = WebRequest(path, query, links, login.admit, login.viewer, login_url, None, languages, request.cookies)
    answer = await to_thread.run_sync(respond, ours, limiter=_threads())
    headers = {"Content-Type": answer.content_type, "Content-Security-Policy": _POLICY, **answer.headers}
    return Response(answer.body, answer.status, headers)


@lru_cache(maxsize=1)
def _threads() -> CapacityLimiter:
    """A thread limit of our own. The event loop and the default threads serve running tasks, and must stay free."""
    # One more than can be running or waiting, so that a thread is always free to answer "too busy".
    return CapacityLimiter(int(CONCURRENT_REQUESTS.maximum) + MOST_WAITING + 1)


async def _login_of(request: Request) -> _Login:
    try:
        return _Login(await get_user(request, None, await bearer_scheme(request)))
    except HTTPException:
        return _Login(None)
    except SQLAlchemyError as error:
        return _Login(None, error)


@dataclass(frozen=True)
class _Login:
    user: Any
    # Why Airflow could not look the user up.
    failure: Exception | None = None

    def admit(self) -> None:
        if self.failure:
            raise self.failure
        # Early FAB providers go on accepting the token of a user who was deactivated.
        if self.user is None or not getattr(self.user, "active", True):
            raise access.not_logged_in()
        if not self._may_read_resource(access.RESOURCE):
            raise access.lacks_permission()

    def viewer(self, database: Database) -> Viewer:
        manager = get_auth_manager()
        stock = _class_names(manager)[0] in (_FAB, _SIMPLE)
        return access.ManagerAccess(
            database,
            manager,
            self.user,
            resource_details,
            may_read_resource=self._may_read_resource,
            list_dags=lambda session: manager.get_authorized_dag_ids(user=self.user, session=session),
            stock=stock,
            reads_every_dag=stock and self._may_read_resource(Resource.DAGS.value),
        ).viewer()

    def _may_read_resource(self, resource: str) -> bool:
        manager = get_auth_manager()
        # The simple auth manager says yes to every viewer, for any name.
        if _SIMPLE in _class_names(manager) and (self.user.role or "").lower() != "admin":
            return False
        return manager.is_authorized_custom_view(method="GET", resource_name=resource, user=self.user)


APPS = [{"app": app, "url_prefix": URL_PREFIX, "name": access.MENU}]
