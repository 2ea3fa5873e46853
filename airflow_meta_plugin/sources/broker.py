"""Asks Celery's workers, through the broker, which queues they serve and how busy they are."""

from __future__ import annotations

import logging
import time
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from airflow_meta_plugin.core.settings import TEN_YEARS_IN_SECONDS, Setting
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.release.scheduling import scheduler_settings
from airflow_meta_plugin.sources.waiting import run_until

log = logging.getLogger(__name__)

ASK_BROKER = Setting(
    "ask_broker",
    1,
    "Whether to ask Celery's broker about workers once a task has been queued for a minute: 1 or 0.",
    0,
    1,
)
_SECONDS_IN_ALL, _SECONDS_TO_CONNECT, _SECONDS_FOR_A_REPLY = 2, 1, 1
# What `celery inspect` sends. None of them changes a worker.
_QUESTIONS = ("active_queues", "stats", "active")
# The others cannot carry control requests.
_TRANSPORTS = ("redis", "rediss", "sentinel", "amqp", "amqps", "pyamqp")
_TRANSPORT_OPTIONS = {
    "socket_connect_timeout": _SECONDS_TO_CONNECT,
    **dict.fromkeys(("socket_timeout", "read_timeout", "write_timeout"), 5),
    # While it waits for replies, a Redis client hands out again every task that has run for longer than this.
    "visibility_timeout": TEN_YEARS_IN_SECONDS,
}


class Worker(NamedTuple):
    queues: frozenset[str]
    # None if it did not say.
    slots: int | None
    # The `external_executor_id` of each task that it has taken.
    active: frozenset[str]

    @property
    def is_full(self) -> bool:
        return self.slots is not None and len(self.active) >= self.slots


class BrokerReport(NamedTuple):
    reachable: bool
    workers: tuple[Worker, ...] = ()


def may_ask(request: RequestContext) -> bool:
    settings = scheduler_settings()
    # Each team can have a broker of its own.
    has_one_broker = settings.uses_celery and not settings.multi_team
    return has_one_broker and not request.now_is_given and bool(request.db.settings[ASK_BROKER])


def ask_broker(request: RequestContext) -> BrokerReport | None:
    """Once a request. None if that tells nothing."""
    if "broker" not in request.asked:
        try:
            request.asked["broker"] = _ask(request.db.deadline)
        except Exception as error:
            _note(error)
            request.asked["broker"] = None
    return request.asked["broker"]


def _ask(request_deadline: float) -> BrokerReport | None:
    app = _airflows_app()
    connect = partial(
        app.connection_for_write, connect_timeout=_SECONDS_TO_CONNECT, transport_options=_TRANSPORT_OPTIONS
    )
    deadline = time.monotonic() + _SECONDS_IN_ALL
    if connect().transport_cls not in _TRANSPORTS or deadline > request_deadline:
        return None
    replies: dict[str, dict[str, Any]] = {}
    refused: set[str] = set()

    def put(question: str) -> None:
        from kombu.exceptions import OperationalError

        try:
            with connect() as connection:
                try:
                    connection.ensure_connection(max_retries=0)
                except OperationalError:
                    refused.add(question)
                    raise
                if app.conf.worker_enable_remote_control:
                    replies[question] = _broadcast(app, connection, question)
        except Exception as error:
            _note(error)

    run_until(deadline, [partial(put, question) for question in _QUESTIONS])
    if len(refused) == len(_QUESTIONS):
        return BrokerReport(reachable=False)
    if len(replies) < len(_QUESTIONS):
        return None
    return BrokerReport(True, tuple(_worker(name, replies) for name in replies["active_queues"]))


def _airflows_app() -> Any:
    try:
        return import_module("airflow.providers.celery.executors.celery_executor").app
    except ImportError:
        # Before Airflow 2.7.
        return import_module("airflow.executors.celery_executor").app


def _broadcast(app: Any, connection: Any, question: str) -> dict[str, Any]:
    mailbox = app.control.mailbox(connection)
    # The app's pool would keep connections open in the web process, and they have no timeouts.
    mailbox.producer_pool = None
    replies = mailbox.multi_call(question, timeout=_SECONDS_FOR_A_REPLY)
    return {name: reply for each in replies for name, reply in each.items()}


def _worker(name: str, replies: dict[str, dict[str, Any]]) -> Worker:
    stats = replies["stats"].get(name, {})
    slots = stats.get("autoscaler", {}).get("max") or stats.get("pool", {}).get("max-concurrency")
    return Worker(
        frozenset(queue["name"] for queue in replies["active_queues"][name]),
        int(slots) if slots and name in replies["active"] else None,
        frozenset(task["id"] for task in replies["active"].get(name, ())),
    )


def _note(error: Exception) -> None:
    # Without its text, which can hold the broker's URL.
    log.warning("Diagnostics could not ask the broker: %s", type(error).__name__)
