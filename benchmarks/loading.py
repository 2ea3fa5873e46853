"""What loading the plugin adds to the start of a scheduler or a task process."""

import json
import statistics
import sys
from dataclasses import dataclass

from tests.support.processes import run_checked

_ROUNDS = 3
_PROBE = """
import json, sys, time
began = time.perf_counter()
import airflow
airflow_seconds = time.perf_counter() - began
import airflow.models.baseoperator, airflow.plugins_manager
known, began = set(sys.modules), time.perf_counter()
from airflow_meta_plugin.plugin import DiagnosticsPlugin
DiagnosticsPlugin.validate()
DiagnosticsPlugin().on_load()
DiagnosticsPlugin().global_operator_extra_links
ours = time.perf_counter() - began
# Airflow 2 has imported Flask by now, so our own modules for the two frameworks count too.
watched = "flask flask_appbuilder fastapi starlette airflow_meta_plugin.hosts.fab airflow_meta_plugin.hosts.fastapi"
frameworks = set(watched.split()) & (set(sys.modules) - known)
print(json.dumps([airflow_seconds, ours, sorted(frameworks)]))
"""


@dataclass
class Loading:
    airflow_ms: float
    plugin_ms: float
    web_frameworks: list


def loading_cost(env):
    outputs = (run_checked([sys.executable, "-c", _PROBE], env=env).stdout for _ in range(_ROUNDS))
    airflow, plugin, frameworks = zip(*(json.loads(output.splitlines()[-1]) for output in outputs))
    return Loading(statistics.median(airflow) * 1000, statistics.median(plugin) * 1000, frameworks[0])
