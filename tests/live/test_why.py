"""The real scheduler gets stuck, `why` names the cause, and the fix that it states gets the work moving."""

import re
import shutil
from pathlib import Path

import pytest

from tests.advice.test_guard import COMMANDS
from tests.live.why import of_fixes, of_the_demo
from tests.live.why.catalogue import ALONE, QUICK, SLOW
from tests.live.why.on_call import OnCall, dag
from tests.live.why.scenario import play
from tests.support.environment import AIRFLOW_3
from tests.support.selection import version_in_range

# On SQLite, Airflow 2 runs one task at a time, and stops scheduling meanwhile.
pytestmark = [] if AIRFLOW_3 else [pytest.mark.database("postgres", "mysql")]


@pytest.fixture(scope="module")
def selected(request):
    return [item for item in request.session.items if item.path == request.path]


@pytest.fixture(scope="module")
def on_call(airflow, selected):
    """With a slow test among those selected, every command goes through a real shell."""
    is_full = any(item.get_closest_marker("slow") for item in selected)
    if is_full:
        shutil.copy(Path(of_fixes.__file__).with_name("dags_of_fixes.py"), airflow.dags_folder / of_fixes.FILE)
        airflow.wait_for_dag(dag("backfilled").dag_id)
    return OnCall(airflow, of_the_demo.DAG_IDS, is_full)


@pytest.fixture(scope="module")
def scenarios(on_call, selected):
    """Only those that are asked for, unless a test needs them all."""
    wanted = {item.callspec.params.get("script") if hasattr(item, "callspec") else None for item in selected}
    if any(script is None or script.__module__ == of_the_demo.__name__ for script in wanted):
        on_call.airflow.python(of_the_demo.STAGE)
    ended = {}
    for scripts in ([*QUICK, *(SLOW if on_call.is_full else ())], ALONE):
        try:
            ended.update(play([each for each in scripts if wanted & {each, None}], on_call))
        finally:
            on_call.tidy_up()
    return ended


@pytest.mark.parametrize("script", [*QUICK, *ALONE])
def test_why_names_the_cause_and_its_fix_works(scenarios, script):
    scenarios[script].assert_proved()


@pytest.mark.slow
@pytest.mark.parametrize("script", [*QUICK, *SLOW])
def test_the_fix_works_when_pasted_into_a_shell_or_followed_in_the_ui(scenarios, script):
    scenarios[script].assert_proved()


@pytest.mark.slow
def test_every_kind_of_command_was_run(scenarios, on_call):
    ran = "\n".join(on_call.shell.errors)
    here = {name: pattern for name, (pattern, versions) in COMMANDS.items() if version_in_range(**versions)}
    assert [name for name, pattern in here.items() if not re.search(pattern, ran)] == []


def test_at_least_twenty_codes_are_proved(scenarios):
    proved = set().union(*(scenario.proved_codes for scenario in scenarios.values()))
    print(len(proved), *sorted(proved))
    assert len(proved) >= 20


@pytest.mark.parametrize("tests", ["quick", pytest.param("slow", marks=pytest.mark.slow)])
def test_once_all_is_fixed_the_overview_shows_none_of_it(on_call, scenarios, tests):
    status = on_call.page("")
    named = [ref for group in (*status["groups"], *status["failures"]) for ref in group["affected"]]
    assert [ref for ref in named if on_call.is_ours(ref["dag_id"])] == []
