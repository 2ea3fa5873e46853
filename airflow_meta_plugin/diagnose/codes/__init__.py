"""Every reason code: what it means, its outlook, and what to do. docs/reasons.md is generated from these."""

from airflow_meta_plugin.diagnose.codes import dags, dates, general, limits, tasks
from airflow_meta_plugin.diagnose.codes.declaration import CLEARS, FINE, NEEDS_ACTION, SEVERITY, UNKNOWN, Outlook

__all__ = ["CLEARS", "CODES", "FAMILIES", "FINE", "NEEDS_ACTION", "SEVERITY", "UNKNOWN", "Outlook"]

FAMILIES = {
    "DAGs": dags.DAGS,
    "Dates with no run": dates.DATES,
    "Runs": dags.RUNS,
    "Tasks: order": tasks.ORDER,
    "Tasks: waits": tasks.WAITS,
    "Tasks: limits": limits.LIMITS,
    "Tasks: lost": tasks.LOST,
    "Components": general.COMPONENTS,
    "Plain states": general.PLAIN,
}
CODES = {code.name: code for family in FAMILIES.values() for code in family}
