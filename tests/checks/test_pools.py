import shlex

import pytest

from tests.support.asking import viewer
from tests.support.samples import chain


@pytest.fixture
def in_pool(stage):
    stage.dag(chain("d", *"abc"))
    stage.run("d", "r")

    def put(pool, *states, **columns):
        for task_id, state in zip("abc", states):
            stage.task("d", "r", task_id, state=state, pool=pool, **columns)

    return put


def test_an_install_without_the_default_pool_fails(stage, check, in_pool):
    in_pool("default_pool", "scheduled")
    stage.delete("slot_pool")
    result = check("pool_pressure")
    assert (result.status, result.named) == ("fail", ["default_pool"])
    assert "does not exist" in result.said and "airflow pools set default_pool 128" in result.fix


def test_a_missing_pool_is_named_only_to_those_who_may_read_its_tasks(check, in_pool):
    in_pool("it's $(gone)", "scheduled")
    assert shlex.split(check("pool_pressure").codes[0])[3] == "it's $(gone)"
    assert "gone" not in str(check("pool_pressure", who=viewer(["other"])))


@pytest.mark.parametrize(
    "slots, states, size, status",
    [
        (2, ("running", "queued", "scheduled"), 1, "warn"),
        (2, ("running", "queued", None), 1, "ok"),
        (3, ("running", "queued", "scheduled"), 1, "ok"),
        (2, ("scheduled", "scheduled", "scheduled"), 1, "ok"),
        (5, ("running", "scheduled"), 3, "warn"),
        (2, ("scheduled",), 3, "fail"),
        (0, ("scheduled",), 1, "fail"),
        (0, (), 1, "ok"),
        (-1, ("running", "running", "scheduled"), 1, "ok"),
    ],
)
def test_a_pool_is_under_pressure_only_if_it_holds_tasks_back(stage, check, in_pool, slots, states, size, status):
    stage.pool("p", slots)
    in_pool("p", *states, pool_slots=size)
    assert check("pool_pressure").status == status


def test_tasks_of_a_paused_dag_wait_for_no_pool(stage, check, in_pool):
    stage.pool("p", 1)
    in_pool("p", "running", "scheduled")
    assert "1 of 1 slots" in check("pool_pressure").said
    stage.update("dag", {}, is_paused=True)
    assert check("pool_pressure").status == "ok"
