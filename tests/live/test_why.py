"""The real scheduler gets stuck, `why` names the cause, and the fix that it states gets the work moving."""

import pytest

from tests.live.why import of_dags, of_tasks, of_waits
from tests.live.why.on_call import OnCall
from tests.live.why.scenario import play
from tests.support.environment import AIRFLOW_3
from tests.support.selection import version_in_range

# On SQLite, Airflow 2 runs one task at a time, and stops scheduling meanwhile.
pytestmark = [] if AIRFLOW_3 else [pytest.mark.database("postgres", "mysql")]

FIRST_VERSION = {of_dags.an_asset_that_nobody_has_updated: "2.4", of_tasks.a_mapped_task_at_its_limit_in_one_run: "2.6"}
TOGETHER = [
    script
    for module in (of_waits, of_tasks, of_dags)
    for name, script in vars(module).items()
    if name.startswith(("a_", "an_")) and version_in_range(min=FIRST_VERSION.get(script, "0"))
]
ALONE = [of_waits.the_triggerer_and_then_the_scheduler_stop]


@pytest.fixture(scope="module")
def scenarios(airflow):
    on_call = OnCall(airflow)
    ended = {}
    for scripts in (TOGETHER, ALONE):
        try:
            ended.update(play(scripts, on_call))
        finally:
            on_call.tidy_up()
    return ended


@pytest.mark.parametrize("script", [*TOGETHER, *ALONE])
def test_why_names_the_cause_and_its_fix_works(scenarios, script):
    scenarios[script].assert_proved()


def test_at_least_twenty_codes_are_proved(scenarios):
    proved = set().union(*(scenario.proved_codes for scenario in scenarios.values()))
    print(len(proved), *sorted(proved))
    assert len(proved) >= 20


def test_once_all_is_fixed_the_overview_shows_none_of_it(airflow, scenarios):
    groups = OnCall(airflow).page("")["groups"]
    assert [group for group in groups if "why_" in str(group)] == []
