"""The `[meta_plugin]` section of Airflow's configuration."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from airflow_meta_plugin.core.errors import BadSetting
from airflow_meta_plugin.core.messages import Code, Message

SECTION = "meta_plugin"


# Keeps a date that is this far back within what Python and the databases can hold.
TEN_YEARS_IN_SECONDS = 10 * 365 * 86400


@dataclass(frozen=True)
class Setting:
    key: str
    default: float
    meaning: str
    minimum: float = 0
    maximum: float = 1e15


def seconds(key: str, default: float, meaning: str) -> Setting:
    return Setting(key, default, meaning, maximum=TEN_YEARS_IN_SECONDS)


STATEMENT_TIMEOUT = Setting(
    "statement_timeout_seconds", 5, "How long one SQL statement may run before it is cancelled.", 0.01, 3600
)
REQUEST_TIMEOUT = Setting(
    "request_timeout_seconds",
    20,
    "How long one web request may use the database, including any wait at the concurrency limit.",
    0.01,
    3600,
)
CONCURRENT_REQUESTS = Setting(
    "concurrent_requests",
    2,
    "How many web requests of one process may use the database at once. Others wait.",
    1,
    100,
)


class Settings:
    """Reads each value when it is used, so a bad one spoils only what depends on it."""

    def __init__(self, lookup: Callable[[str], str | None]) -> None:
        self._lookup = lookup

    def __getitem__(self, setting: Setting) -> float:
        text = (self._lookup(setting.key) or "").strip()
        if not text:
            return setting.default
        try:
            if setting.minimum <= float(text) <= setting.maximum:
                return float(text)
        except ValueError:
            pass
        raise BadSetting(
            Message(
                "The setting {key} must be a number from {minimum} to {maximum}, not {text}.",
                key=Code(f"[{SECTION}] {setting.key}"),
                minimum=setting.minimum,
                maximum=setting.maximum,
                text=Code(text),
            )
        )
