"""Counts do not depend on the page, and the page does not grow with the run."""

import json
import random
from datetime import timedelta

import pytest

from tests.support.samples import ago, chain, column, fan_out, ran

RUN = {"dag_id": "d", "run_id": "scheduled__2024-01-01T00:00:00+00:00"}
PAGED = ("tasks", "limit", "offset", "truncated")


def replace_tasks(stage, tasks):
    """Copies of one of the run's task instances, with these columns."""
    template = {name: value for name, value in stage.rows("task_instance")[0].items() if name != "id"}
    stage.delete("task_instance")
    stage.insert_many("task_instance", [{**template, **each} for each in tasks])


def record_failures(stage, table, indexes, start):
    """Try 1 of each index of the task `each` failed, and only this table says so."""
    span = {"start_date": start, "end_date": start + timedelta(seconds=5), "dttm": start + timedelta(seconds=5)}
    failure = {**span, "event": "failed", "state": "failed", "try_number": 1}
    date = stage.row("dag_run").logical_date
    rows = [
        {**task, **failure, "task_instance_id": task.get("id"), "logical_date": date}
        for task in stage.rows("task_instance", task_id="each")
        if task.map_index in indexes
    ]
    stage.insert_many(table, [{k: v for k, v in row.items() if k != "id" and stage.has(table, k)} for row in rows])


@pytest.fixture
def mapped(stage):
    stage.dag(fan_out("d"))
    stage.run(*RUN.values(), "success", start_date=ago(hours=3), queued_at=ago(hours=3))
    retried = ran(ago(hours=1), 5, try_number=2)
    ends = [{"task_id": each, "map_index": -1, **ran(ago(hours=2), 5)} for each in ("first", "last")]
    replace_tasks(stage, [*ends, *({"task_id": "each", "map_index": index, **retried} for index in range(300))])
    return [table for table in ("log", "task_fail", "task_instance_history") if stage.has(table)]


def failed_tries(lineage):
    return sum(node["badges"]["failed_tries"] for node in lineage["graph"]["tasks"])


def test_300_failed_tries_are_300_at_every_limit_whichever_table_records_them(stage, ask, mapped):
    for table in mapped:
        record_failures(stage, table, range(300), ago(hours=2))
        assert [failed_tries(ask("run", **RUN, limit=limit)) for limit in (10, 100, 1000)] == [300] * 3, table
        assert ask.rows("failure_ranking", **RUN)[0]["failures"] == 300
        stage.delete(table)


@pytest.mark.parametrize("seed", range(2))
def test_nothing_but_the_list_depends_on_paging(stage, ask, mapped, seed):
    chance, start = random.Random(seed), ago(hours=2)
    for table in mapped:
        record_failures(stage, table, chance.sample(range(300), 100), start)
    for minutes in range(30):
        stage.reschedule(*RUN.values(), "first", start=start + timedelta(minutes=minutes))
    for index in chance.sample(range(300), 5):
        stage.xcom(*RUN.values(), "each", map_index=index, value=1)
    whole = ask("run", **RUN, limit=1000)
    assert failed_tries(whole) == sum(column(task["attempts"], "state").count("failed") for task in whole["tasks"])
    for limit, offset in ((1, 0), (10, 0), (chance.randrange(1, 200), chance.randrange(300)), (5, 999)):
        page = ask("run", **RUN, limit=limit, offset=offset)
        assert page["tasks"] == whole["tasks"][offset : offset + limit]
        assert [key for key in whole if key not in PAGED and page[key] != whole[key]] == []


def stage_layers(stage, widths, failed_layer):
    """Every task of a layer follows every task of the layer before. One task fails, and all later layers with it."""
    layers = [[f"layer_{depth:04}_task_{each:04}" for each in range(width)] for depth, width in enumerate(widths)]
    stage.dag(chain("d", "seed"))
    stage.run(*RUN.values(), "failed")
    # Written as JSON, since Airflow takes minutes to build and serialize a million dependencies.
    document = stage.row("serialized_dag").data
    (seed,) = document["dag"]["tasks"]
    tasks, rows, start = [], [], ago(hours=3)
    for depth, (layer, following) in enumerate(zip(layers, [*layers[1:], []])):
        for task_id in layer:
            task = {**seed.get("__var", seed), "task_id": task_id, "downstream_task_ids": following}
            tasks.append({**seed, "__var": task} if "__var" in seed else task)
            fails = depth == failed_layer and task_id == layer[len(layer) // 2]
            state = "failed" if fails else "upstream_failed" if depth > failed_layer else "success"
            rows.append({"task_id": task_id, **ran(start + timedelta(seconds=depth), 1, state)})
    document["dag"]["tasks"] = tasks
    stage.update("serialized_dag", {}, data=document, dag_hash=f"{len(widths)} {sum(widths)}")
    replace_tasks(stage, rows)
    return layers[failed_layer][widths[failed_layer] // 2]


@pytest.mark.parametrize(
    ("widths", "failed_layer"),
    [
        pytest.param([300] * 17, 8, id="17 layers of 300", marks=pytest.mark.slow),
        pytest.param([60] * 17, 8, id="17 layers of 60"),
        pytest.param([1] * 5000, 2500, id="chain"),
        pytest.param([1, 5000, 1], 1, id="fan"),
    ],
)
def test_a_very_large_run_is_folded_around_its_failure(stage, ask, widths, failed_layer):
    failed = stage_layers(stage, widths, failed_layer)
    page, lineage = ask.html("run", **RUN), ask("run", **RUN, limit=1)
    assert len(page.encode()) < 500_000 and "data-folded" in page
    assert len(json.dumps({**lineage, "tasks": []})) < 50_000
    graph = lineage["graph"]
    in_folds = sum(sum(fold["states"].values()) for fold in graph["folds"])
    assert in_folds == lineage["folded"] == sum(widths) - len(graph["tasks"]) > 0
    assert graph["causes"] == {"failed": 1, "held": sum(widths[failed_layer + 1 :])}
    assert [task["task_id"] for task in graph["tasks"] if task["cause"] == "failed"] == [failed]
    assert failed in column(lineage["chart"]["rows"], "task_id")
    drawn = {*column(graph["tasks"], "task_id"), *column(graph["folds"], "fold_id")}
    assert set() < {each for node in graph["tasks"] + graph["folds"] for each in node["upstream"]} <= drawn
