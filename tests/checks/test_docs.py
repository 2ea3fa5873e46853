"""The reference pages, written from the declarations."""

import importlib
import pkgutil

import airflow_meta_plugin
from airflow_meta_plugin.checks.catalogue import CHECKS, TOPICS
from airflow_meta_plugin.core.settings import Setting
from airflow_meta_plugin.render.formatter import Formatter
from airflow_meta_plugin.render.prometheus import MEANINGS, PREFIX
from tests.support.generated_docs import DOCS, assert_generated, markdown_table

GENERATED = "<!-- Written by tests/checks/test_docs.py from the code's declarations. -->\n"
CHECKS_INTRO = """# Health checks

Open Diagnostics, then Checks, or run `airflow-meta check [NAME]...`. [Monitoring](monitoring.md) covers cron and
Prometheus, and [Settings](settings.md) the thresholds.

| status | meaning |
| --- | --- |
| `ok` | It was measured, and is within its threshold. |
| `warn` | It will cause trouble if left alone, or deserves a look. |
| `fail` | Something is broken now, or is about to be. |
| `unknown` | It could not run, and says why, such as a timeout, a missing privilege or a bad setting. |
| `not_applicable` | This Airflow or this database has no such thing. |

A check's **cost** says when it runs. `quick` checks read only live work, and also run on the overview. `moderate` and
`scan` checks load after the Checks page has appeared. A `scan` reads whole tables of history.

**Needs** lists the [permissions](access.md) that a user must have. A user who may read only some DAGs gets a result for
those DAGs.
"""
SETTINGS_INTRO = """# Settings

All are numbers in the section `[meta_plugin]` of Airflow's configuration, and none has to be set.

```ini
[meta_plugin]
long_running_seconds = 21600
```

The environment works too: `AIRFLOW__META_PLUGIN__LONG_RUNNING_SECONDS=21600`. A bad value makes the checks that use it
`unknown`, with a message that names the key.
Heartbeats are judged by [Airflow's own settings](stuck.md#reading-the-answer).
"""


def number(value):
    return f"{value:.0f}" if value == int(value) else str(value)


def declared_settings():
    """Wherever they are declared, so that none can go undocumented. The hosts each import one Airflow's framework."""
    found = {}
    for layer in pkgutil.iter_modules(airflow_meta_plugin.__path__, "airflow_meta_plugin."):
        if layer.ispkg and not layer.name.endswith(("hosts", "demo")):
            for module in pkgutil.walk_packages(importlib.import_module(layer.name).__path__, f"{layer.name}."):
                for each in vars(importlib.import_module(module.name)).values():
                    if isinstance(each, Setting):
                        assert found.setdefault(each.key, each) is each, f"{each.key} is declared twice"
    return found


def test_the_page_of_checks_is_current():
    def row(check):
        needs = [kind.value for kind in check.needs] + ["every DAG"] * check.needs_every_dag
        settings = ", ".join(f"`{setting.key}`" for setting in check.settings)
        return [f"`{check.name}`", Formatter().plain(check.rule), check.cost.value, ", ".join(needs), settings]

    header = ["check", "rule", "cost", "needs", "settings"]
    topics = [
        f"\n## {Formatter().plain(topic)}\n\n{markdown_table(header, map(row, checks))}"
        for topic, checks in TOPICS.items()
    ]
    assert_generated("checks.md", GENERATED + CHECKS_INTRO + "".join(topics))


def test_the_page_of_settings_is_current():
    def row(setting):
        bounded = setting.maximum < 1e8
        allowed = f"{number(setting.minimum)} " + (f"to {number(setting.maximum)}" if bounded else "or more")
        return [f"`{setting.key}`", number(setting.default), allowed, setting.meaning]

    users = {}
    for check in CHECKS.values():
        for setting in check.settings:
            users.setdefault(setting, []).append(f"`{check.name}`")
    header = ["key", "default", "range", "meaning"]
    general = markdown_table(
        header, [row(each) for _, each in sorted(declared_settings().items()) if each not in users]
    )
    thresholds = markdown_table([*header, "check"], [[*row(each), ", ".join(names)] for each, names in users.items()])
    assert_generated(
        "settings.md", f"{GENERATED}{SETTINGS_INTRO}\n## Limits\n\n{general}\n## Thresholds of checks\n\n{thresholds}"
    )


def test_every_metric_is_documented():
    page = (DOCS / "monitoring.md").read_text(encoding="utf-8")
    assert [name for name in MEANINGS if f"`{PREFIX}{name}`" not in page] == []
