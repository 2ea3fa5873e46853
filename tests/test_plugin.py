"""The entry point, each time in a process of its own."""

import subprocess
import sys

LOAD = """
import airflow, airflow.plugins_manager, sys
{before}
known = set(sys.modules)
from importlib.metadata import distribution
(entry,) = [each for each in distribution("airflow-meta-plugin").entry_points if each.group == "airflow.plugins"]
plugin = entry.load()()
plugin.validate()
plugin.global_operator_extra_links
{after}
"""


def load(before="", after=""):
    finished = subprocess.run(
        [sys.executable, "-c", LOAD.format(before=before, after=after)], capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout + finished.stderr


def test_loading_the_plugin_imports_no_web_framework_and_no_page():
    heavy = (
        "flask",
        "fastapi",
        "airflow_meta_plugin.api",
        "airflow_meta_plugin.render",
        "airflow_meta_plugin.db.database",
    )
    assert "heavy: []" in load(after=f"print('heavy:', [m for m in set(sys.modules) - known if m.startswith({heavy})])")


def test_an_unsupported_airflow_gets_one_line_and_no_pages():
    attributes = "plugin.appbuilder_views, plugin.flask_blueprints, plugin.fastapi_apps, plugin.external_views"
    output = load("airflow.__version__ = '3.0.6'", f"print({attributes})")
    assert output.count("airflow-meta-plugin is off") == 1 and "this is 3.0.6" in output and "[] [] [] []" in output
