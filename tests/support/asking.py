"""Asks the plugin's pages and command in this process, on the staged database."""

import io
import json
from dataclasses import dataclass

import pytest

from airflow_meta_plugin.core.viewer import DENIED, EVERYTHING, PER_DAG, Scope, Viewer


def viewer(dags=None, without=()):
    """Somebody who may read these DAGs (None is all), and every kind of data but those in `without`."""
    readable = EVERYTHING if dags is None else Scope.of(dags)
    return Viewer(lambda kind: DENIED if kind in without else readable if kind in PER_DAG else EVERYTHING)


@dataclass
class Finished:
    status: int
    out: str
    err: str


class Asker:
    def __call__(self, path, /, **parameters):
        """The page's JSON, which must come with status 200."""
        response = self.get(path, format="json", **parameters)
        assert response.status == 200, response.body
        return json.loads(response.body)

    def error(self, path, /, **parameters):
        """The status and the message of a refusal."""
        response = self.get(path, format="json", **parameters)
        assert response.status != 200, response.body
        return response.status, json.loads(response.body)["error"]["message"]

    def html(self, path, /, **parameters):
        response = self.get(path, **parameters)
        assert response.status == 200, response.body
        return response.body

    def rows(self, query, /, **parameters):
        return self(f"queries/{query}", **parameters)["rows"]

    def get(self, path, /, who=None, browser=None, **parameters):
        from airflow_meta_plugin.hosts.web import WebRequest, respond
        from airflow_meta_plugin.render.links import Links

        query = [(name, str(value)) for name, value in parameters.items()]
        host = {"admit": lambda: None, "viewer": lambda database: who or viewer(), "login_url": lambda: "/login"}
        return respond(WebRequest(path, query, Links(), **{**host, **(browser or {})}))

    def command(self, *arguments):
        from airflow_meta_plugin.hosts.commands import run_command

        out, err = io.StringIO(), io.StringIO()
        return Finished(run_command(list(arguments), out, err), out.getvalue(), err.getvalue())


@pytest.fixture
def database(stage):
    from airflow_meta_plugin.db.database import airflow_database

    return airflow_database()


@pytest.fixture
def ask(database):
    return Asker()


@pytest.fixture
def altered_schema(database):
    """For a test that changes the schema: the plugin remembers none of it from before, or after."""
    database.schema_cache.clear()
    yield database.schema_cache.clear
    database.schema_cache.clear()


@pytest.fixture
def lasting_schema(monkeypatch, database):
    """The schema is checked each minute, which would add a statement to whichever request came then."""
    monkeypatch.setattr("airflow_meta_plugin.db.schema._CACHE_SECONDS", 3600)
    database.schema_cache.clear()
