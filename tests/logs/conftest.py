import contextlib
import socket
import threading
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.sources.logs.tails import FailedTry, Reach
from tests.support.task_logs import DAG_FILE


def failed(task_id="load", *, dag_id="etl", run_id="first", map_index=-1, ago=timedelta(hours=1), **others):
    end = datetime.now(timezone.utc) - ago
    fields = {"try_number": 1, "logical_date": end, "dag_file": DAG_FILE, "start": end, "end": end, **others}
    return FailedTry(Ref.task(dag_id, run_id, task_id, map_index), **fields)


def said(reading):
    """The status, and the type of the error if it was read."""
    return reading.content.error.type if reading.content and reading.content.error else reading.status.value


@pytest.fixture
def read(log_folder):
    """Gives the reading of one try, or a list of those of several."""
    from airflow_meta_plugin.db.database import RequestContext, airflow_database
    from airflow_meta_plugin.diagnose.failed.logs.reading import read_logs
    from tests.support.asking import viewer

    def read(*tries, reach=Reach.REMOTE, who=None, now_is_given=False, **database):
        db = replace(airflow_database(), **database)
        request = RequestContext(db, who or viewer(), datetime.now(timezone.utc), now_is_given)
        readings = read_logs(request, tries, reach)
        return readings[tries[0]] if len(tries) == 1 else [readings[each] for each in tries]

    return read


class ScriptedServer:
    """Gives every request the same bytes or, without any, no answer."""

    def __init__(self, answer):
        self.requests, self._open = [], []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._serve, args=(answer,), daemon=True).start()

    def _serve(self, answer):
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            self._open.append(connection)
            with contextlib.suppress(OSError):
                self.requests.append(connection.recv(65536))
                if answer is not None:
                    connection.sendall(answer)
                    connection.close()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        for each in (self._listener, *self._open):
            each.close()


@pytest.fixture
def scripted_server():
    with contextlib.ExitStack() as cleanup:
        yield lambda answer=None: cleanup.enter_context(contextlib.closing(ScriptedServer(answer)))


@pytest.fixture
def later(monkeypatch):
    """Moves the clock that the cache goes by."""
    import time
    from types import SimpleNamespace

    from airflow_meta_plugin.sources.logs import search

    def later(seconds):
        clock = SimpleNamespace(time=time.time, monotonic=lambda: time.monotonic() + seconds)
        monkeypatch.setattr(search, "time", clock)

    return later
