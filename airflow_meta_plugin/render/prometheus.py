"""Check results in Prometheus's text format. No label holds a DAG, task or pool, so the series are bounded."""

from __future__ import annotations

from typing import Iterable, Mapping

from airflow_meta_plugin.checks.catalogue import CHECKS
from airflow_meta_plugin.checks.results import STATUSES, CheckList
from airflow_meta_plugin.core.errors import MissingPrivilege
from airflow_meta_plugin.render.formatter import Formatter
from airflow_meta_plugin.render.view import Export

PREFIX = "airflow_meta_"
MEANINGS = {
    "up": "1 if the checks could be run, 0 if the metadata database could not be read at all.",
    "last_run_timestamp_seconds": "When the checks were run.",
    "check_status": "1 for the status that a check has, 0 for each of the others.",
    "check_findings": "How many things a check objects to.",
    "check_lacks_privilege": "1 for a check that is unknown because Airflow's database user lacks a privilege.",
    **{gauge.name: gauge.meaning for check in CHECKS.values() for gauge in check.gauges},
}


def _metrics(result: CheckList, formatter: Formatter) -> str:
    checks = result.checks
    samples: dict[str, list[tuple[Mapping[str, str], float]]] = {
        "up": [({}, 1)],
        "last_run_timestamp_seconds": [({}, int(result.now.timestamp()))],
        "check_status": [
            ({"check": check.name, "status": status}, int(check.status == status))
            for check in checks
            for status in STATUSES
        ],
        # A check that could not run has no count: 0 would say that it found nothing.
        "check_findings": [({"check": check.name}, check.count) for check in checks if not check.error],
        "check_lacks_privilege": [({"check": each.name}, 1) for each in checks if each.error == MissingPrivilege.code],
    }
    for measure in (measure for check in checks for measure in check.measures):
        samples.setdefault(measure.name, []).append((measure.labels, measure.value))
    return "".join(_family(name, each) for name, each in samples.items() if each)


def _family(name: str, samples: Iterable[tuple[Mapping[str, str], float]]) -> str:
    lines = [f"# HELP {PREFIX}{name} {MEANINGS[name]}", f"# TYPE {PREFIX}{name} gauge"]
    for labels, value in samples:
        pairs = ",".join(f'{label}="{_escaped(text)}"' for label, text in labels.items())
        lines.append(f"{PREFIX}{name}{{{pairs}}} {value}" if pairs else f"{PREFIX}{name} {value}")
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


PROMETHEUS = Export("text/plain; version=0.0.4; charset=utf-8", _metrics, when_failed=_family("up", [({}, 0)]))
