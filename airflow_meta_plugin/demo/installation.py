"""Which Airflow is installed, found without importing it, and the processes it needs."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from importlib import metadata

from packaging.version import Version

from airflow_meta_plugin.core.supported import SUPPORTED_RANGE, is_supported
from airflow_meta_plugin.demo.errors import DemoRefused
from airflow_meta_plugin.demo.port import HOST


@dataclass(frozen=True)
class Installation:
    version: Version
    has_fab_provider: bool

    @classmethod
    def find(cls) -> Installation:
        installed = _installed_version("apache-airflow")
        if installed is None:
            raise DemoRefused(f"The demo runs the installed Airflow, and {sys.executable} has none.")
        version = Version(Version(installed).base_version)
        if not is_supported(version.release):
            raise DemoRefused(f"The plugin needs Airflow {SUPPORTED_RANGE}. This is {installed}.")
        return cls(version, has_fab_provider=_installed_version("apache-airflow-providers-fab") is not None)

    @property
    def is_airflow_2(self) -> bool:
        return self.version.major == 2

    @property
    def has_roles(self) -> bool:
        """Whether logins use FAB, where the demo can create roles, and not the simple auth manager."""
        return self.is_airflow_2 or self.has_fab_provider

    @property
    def health_path(self) -> str:
        return "/health" if self.is_airflow_2 else "/api/v2/monitor/health"

    def webserver(self, port: int) -> list[str]:
        if self.is_airflow_2:
            # `airflow webserver` imports all of Airflow only to start this.
            options = [f"--bind={HOST}:{port}", "--threads=4", "--timeout=300"]
            return python_module("gunicorn", *options, "airflow.www.app:cached_app()")
        return python_module("airflow", "api-server", f"--host={HOST}", f"--port={port}", "--workers=1")

    def jobs(self) -> dict[str, list[str]]:
        """The command of each component other than the webserver, by name."""
        no_log_server = "--skip-serve-logs"
        # The triggerer got a log server, and the option, in 2.6.
        triggerer = python_module("airflow", "triggerer", *([no_log_server] if self.version >= Version("2.6") else []))
        if self.is_airflow_2:
            scheduler = python_module("airflow_meta_plugin.demo.inside.forking_scheduler", no_log_server)
            return {"scheduler": scheduler, "triggerer": triggerer}
        return {
            "scheduler": python_module("airflow", "scheduler", no_log_server),
            "dag-processor": python_module("airflow", "dag-processor"),
            "triggerer": triggerer,
        }


def python_module(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-m", module, *arguments]


def _installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
