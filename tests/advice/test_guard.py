"""No command is offered that no test has run."""

import ast
import inspect
import re

from airflow_meta_plugin.checks.catalogue import CHECKS
from airflow_meta_plugin.diagnose.advice import fix_commands
from airflow_meta_plugin.diagnose.advice.adviser import WITH_COMMANDS
from tests.live.why.catalogue import QUICK, SLOW
from tests.support.environment import ROOT
from tests.support.selection import version_in_range

PACKAGE = ROOT / "airflow_meta_plugin"
# How the live tests recognise each, and on which versions it is offered.
COMMANDS = {
    "unpause": ("airflow dags unpause", {}),
    "trigger": ("airflow dags trigger", {}),
    "set_pool": ("airflow pools set", {}),
    "clear_tasks": ("airflow tasks clear", {}),
    "clear_failed_in_run": ("airflow dags clear", {"min": "3.3"}),
    "start_run": ("python -c .*DagRun", {}),
}


def proved_by_scenarios():
    """A scenario fails unless it has run a command of each code that it names."""
    return {name for script in (*QUICK, *SLOW) for name in getattr(script, "proves", ())}


def test_every_reason_that_can_have_a_command_has_a_scenario_that_runs_it():
    # Only a DAG that waits for an asset leads to this one, and Airflow 2.3 has none.
    impossible = set() if version_in_range(min="2.4") else {"no_schedule"}
    assert set(WITH_COMMANDS) - proved_by_scenarios() == impossible


def test_every_kind_of_command_is_looked_for_in_the_live_tests():
    functions = {name for name, _ in inspect.getmembers(fix_commands, inspect.isfunction) if not name.startswith("_")}
    assert functions == set(COMMANDS)


def test_the_diagnosis_makes_commands_in_one_file():
    makers = {file.name for file in (PACKAGE / "diagnose").rglob("*.py") if "Code.command(" in file.read_text()}
    assert makers == {"fix_commands.py"}


def checks_with_steps():
    """Those whose function makes a `FixStep`, itself or through other functions of the checks."""
    uses = {}
    for file in (PACKAGE / "checks").rglob("*.py"):
        for function in (each for each in ast.parse(file.read_text()).body if isinstance(each, ast.FunctionDef)):
            calls = (each.func for each in ast.walk(function) if isinstance(each, ast.Call))
            names = {each.id for each in calls if isinstance(each, ast.Name)}
            private = {f"{file}:{name}" if name.startswith("_") else name for name in names}
            uses[f"{file}:{function.name}" if function.name.startswith("_") else function.name] = private
    found = {"FixStep"}
    while more := {name for name, used in uses.items() if used & found} - found:
        found |= more
    return found & set(CHECKS)


def test_every_check_that_can_have_a_command_has_a_test_that_runs_it():
    tests = "".join(file.read_text() for file in (ROOT / "tests" / "checks").glob("test_*.py"))
    marked = set(re.findall(r'@pytest\.mark\.proves\("(\w+)"\)', tests))
    assert {"table_growth", "pool_pressure", "upgrade_blockers"} <= checks_with_steps()
    assert checks_with_steps() - marked - proved_by_scenarios() == set()
