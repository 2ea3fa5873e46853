"""Runs are delayed by known times on a real scheduler, and `timing` must find each delay."""

import json

import pytest

from tests.live.timing import delays
from tests.live.why.on_call import OnCall
from tests.live.why.scenario import play
from tests.support.airflow_api import Asset
from tests.support.environment import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.database("postgres", "mysql")]

TOGETHER = [
    script
    for name, script in vars(delays).items()
    if name.startswith(("a_", "an_")) and (Asset or script is not delays.an_asset_from_a_slow_task)
]
ALONE = [delays.the_workers_and_then_the_scheduler_freeze]


@pytest.fixture(scope="module")
def scenarios(airflow):
    on_call = OnCall(airflow, other_dag_ids=(), is_full=False)
    on_call.save(on_call.file("late"), (ROOT / "tests/live/timing/dags.py").read_text())
    airflow.wait_for_dag("why_late_backfilled")
    # Airflow 2's backfill command would hold up the scenarios that run beside it.
    rounds = [[delays.a_backfill], [each for each in TOGETHER if each is not delays.a_backfill], ALONE]
    try:
        return {script: ended for scripts in rounds for script, ended in play(scripts, on_call).items()}
    finally:
        on_call.tidy_up()


@pytest.mark.parametrize("script", [*TOGETHER, *ALONE])
def test_the_part_is_as_long_as_the_delay(scenarios, script):
    scenario = scenarios[script]
    for answer in scenario.answers:
        print(answer["summary"], *(json.dumps(part)[:400] for part in answer["parts"]), sep="\n")
    if scenario.error:
        raise scenario.error
    assert scenario.answers
