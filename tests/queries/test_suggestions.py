"""A mistyped id is answered with near ones only for somebody who may read that kind of id."""

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.diagnose.scenes import Scene
from tests.support.asking import viewer


@pytest.mark.parametrize(
    ("name", "stored", "needed"),
    [("run_id", "merger_2031", Resource.RUNS), ("task_id", "layoffs_2031", Resource.TASKS)],
)
def test_near_ids_need_their_own_permission(stage, ask, name, stored, needed):
    Scene(stage, ask).simple("d", tasks=["layoffs_2031"], run="merger_2031")
    mistyped = {"dag_id": "d", name: stored[:-1]}
    assert stored in ask.error("queries/event_log", **mistyped)[1]
    refusal = ask.get("queries/event_log", who=viewer(without=[needed]), format="json", **mistyped)
    assert refusal.status == 404 and stored not in str(refusal.body)
