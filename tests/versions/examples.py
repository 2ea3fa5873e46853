"""What the example runs do, on whichever Airflow they ran."""

import json

from tests.live.test_lineage import outcomes, page
from tests.support.environment import AIRFLOW_VERSION
from tests.support.samples import column
from tests.versions.reading import times_in

_ONCE = [(1, "success")]
ATTEMPTS = {
    "order_etl": {(name, -1): _ONCE for name in ("extract", "clean", "load", "aggregate", "sync", "notify")},
    "flaky_api": {("fetch", -1): [(1, "failed"), (2, "failed"), (3, "success")], ("store", -1): _ONCE},
    "broken_report": {("render", -1): [(1, "failed"), (2, "failed")], ("publish", -1): []},
    "wait_for_file": {("wait", -1): _ONCE, ("ingest", -1): _ONCE},
    "regional_sales": {
        ("list_regions", -1): _ONCE,
        **{("load_region", index): [(1, "failed")] if index == 2 else _ONCE for index in range(4)},
        ("summarise", -1): [],
    },
}


def assert_lineage_of_examples(client, run_id, began, ended, numbers_each_poke=False):
    renumbered = {"wait_for_file": {("wait", -1): [(3, "success")], ("ingest", -1): _ONCE}} if numbers_each_poke else {}
    runs = {dag_id: page(client, "run", dag_id=dag_id, run_id=run_id) for dag_id in ATTEMPTS}
    assert {
        dag_id: {(task["task_id"], task["map_index"]): outcomes(task) for task in run["tasks"]}
        for dag_id, run in runs.items()
    } == {**ATTEMPTS, **renumbered}
    tasks = {task["task_id"]: task for run in runs.values() for task in run["tasks"]}
    assert [run["omitted"] for run in runs.values()] == [[]] * len(runs)
    assert [name for name, task in tasks.items() for _ in task["gaps"]] == ["wait"] * len(renumbered)
    assert all(attempt["duration"] > 0 for task in tasks.values() for attempt in task["attempts"])
    assert (tasks["clean"]["upstream"], tasks["summarise"]["upstream"]) == (["extract"], ["load_region"])
    assert {xcom["key"] for xcom in tasks["load"]["xcoms"] if xcom["bytes"]} == {"return_value", "row_count"}
    assert tasks["wait"]["reschedules"]["count"] == 2
    # Two intervals of ten seconds, from its first poke.
    assert tasks["wait"]["attempts"][0]["duration"] > 19
    assert tasks["list_regions"]["produces_length"] == 4
    # Airflow 3.1 alone logs nothing when a task ends.
    assert ("success" in column(tasks["extract"]["events"], "event")) == (AIRFLOW_VERSION[:2] != (3, 1))
    # Against the tests' own clock, which no setting of Airflow or its database can shift.
    times = times_in(json.dumps(list(tasks.values())))
    assert len(times) > 100 and began <= min(times) and max(times) <= ended
