"""Each shortcut through a large table gives the rows that reading all of it gives."""

from collections import defaultdict
from datetime import timedelta

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.db.recency import log_id_before_creation
from tests.support.asking import viewer
from tests.support.random_history import DAG_IDS, OLDEST_RUN, TASKS, write_history
from tests.support.samples import ago, chain
from tests.support.traps import set_successful_traps, set_traps

PAGES = [{"limit": 3}, {"limit": 12}, {"limit": 5, "offset": 20}]
SOME_DAGS = DAG_IDS[::2]


@pytest.fixture(params=[1, 2])
def history(request, stage, monkeypatch):
    """With the shortcuts' thresholds lowered to its size."""
    now = ago(seconds=1)
    write_history(stage, now, seed=request.param)
    set_traps(stage, now, DAG_IDS, OLDEST_RUN, TASKS[1], xcom_bytes=1000)
    set_successful_traps(stage, now, DAG_IDS[6], ["run_1", "run_2", "run_3"], TASKS[2])
    monkeypatch.setattr("airflow_meta_plugin.queries.latest.FEW_RUNS", 30)
    monkeypatch.setattr("airflow_meta_plugin.queries.latest.LONGEST_WINDOW_OF_A_TEAM", timedelta(days=100))
    monkeypatch.setattr("airflow_meta_plugin.db.recency.STEPS_BACK", list(range(1, 700, 9)))
    return now


def pages_of(rows, fields):
    """What each of PAGES must hold, for an admin and for somebody with half of the DAGs."""
    for dags in (None, SOME_DAGS):
        readable = [picked(row, fields) for row in rows if row["dag_id"] in (dags or DAG_IDS)]
        for page in PAGES:
            yield {**page, "who": viewer(dags)}, readable[page.get("offset", 0) :][: page["limit"]]


def picked(row, fields):
    return [row[name] for name in fields.split()]


def latest_first(rows, time):
    return sorted(rows, key=lambda row: (time(row), row.id), reverse=True)


def test_lists_are_those_that_sorting_every_row_gives(stage, ask, history):
    tasks = sorted(stage.rows("task_instance"), key=lambda row: picked(row, "dag_id run_id task_id"))
    started = sorted((task for task in tasks if task.start_date), key=lambda task: task.start_date, reverse=True)
    for state in ("", "success"):
        rows = [task for task in started if state in ("", task.state)]
        for parameters, expected in pages_of(rows, "dag_id run_id task_id"):
            answer = ask("queries/latest_tasks", state=state, **parameters)
            assert [picked(row, "dag_id run_id task_id") for row in answer["rows"]] == expected
            assert answer["notes"][0].startswith("To stay fast")

    runs = stage.rows("dag_run")
    for parameters, expected in pages_of(
        latest_first(runs, lambda run: run.start_date or run.queued_at), "dag_id run_id"
    ):
        answer = ask("queries/recent_runs", **parameters)
        assert [picked(row, "dag_id run_id") for row in answer["rows"]] == expected and ">=" in answer["sql"]

    def failures_first(run):
        active = run.end_date or run.start_date or run.queued_at
        return run.state == "failed" and active >= history - timedelta(days=7), active

    for parameters, expected in pages_of(latest_first(runs, failures_first), "dag_id run_id"):
        assert [picked(row, "dag_id run_id") for row in ask("run", **parameters)["runs"]] == expected

    def date(run):
        return run.get("run_after") or run.logical_date

    last = {run.dag_id: run for run in reversed(latest_first(runs, date)) if date(run) <= history}
    assert [picked(row, "last_run_id last_run_state") for row in ask.rows("dag_status")] == [
        picked(last[dag_id], "run_id state") for dag_id in DAG_IDS
    ]

    by_id = {task.get("id"): task for task in tasks}
    pokes = defaultdict(list)
    for poke in stage.rows("task_reschedule"):
        if poke.end_date >= history - timedelta(days=4):
            task = by_id[poke.ti_id] if "ti_id" in poke else poke
            pokes[task.dag_id, task.run_id, str(poke.get("ti_id"))].append(poke.end_date)
    ranked = sorted(pokes, key=lambda key: (-len(pokes[key]), history - max(pokes[key]), key[2], key))
    counted = [{"dag_id": key[0], "run_id": key[1], "reschedules": len(pokes[key])} for key in ranked]
    for parameters, expected in pages_of(counted, "dag_id run_id reschedules"):
        answer = ask("queries/sensor_reschedules", since=history - timedelta(days=4), **parameters)
        assert [picked(row, "dag_id run_id reschedules") for row in answer["rows"]] == expected
        assert "task_reschedule.id >" in answer["sql"]
    for filters in ({"dag_id": ranked[0][0]}, {"dag_id": ranked[0][0], "run_id": ranked[0][1]}):
        answer = ask.rows("sensor_reschedules", since=history - timedelta(days=4), **filters)
        expected = [each for each in counted if filters.items() <= each.items()]
        assert [{name: row[name] for name in counted[0]} for row in answer] == expected


def test_a_team_whose_latest_tasks_are_old_gets_all_of_them_read(ask, history, monkeypatch):
    monkeypatch.setattr("airflow_meta_plugin.queries.latest.LONGEST_WINDOW_OF_A_TEAM", timedelta(days=1))
    assert "To stay fast" not in str(ask("queries/latest_tasks", limit=25, who=viewer(SOME_DAGS))["notes"])
    assert "To stay fast" in str(ask("queries/latest_tasks", limit=25)["notes"])


def test_a_range_of_ids_loses_no_row_of_a_period_or_a_run(stage, ask, history, monkeypatch):
    # A host whose clock is years behind has just written an event.
    stage.event("running", DAG_IDS[0], dttm=history - timedelta(days=3000))
    stage.event("running", DAG_IDS[0])

    def answers():
        for days in (0.1, 2, 9):
            for name in ("failure_ranking", "event_log"):
                yield ask.rows(name, since=history - timedelta(days=days), limit=1000)
        for dag_id, run_id in [*((DAG_IDS[0], f"run_{n}") for n in (0, 5, 10, 14)), (DAG_IDS[3], OLDEST_RUN)]:
            yield [task["events"] for task in ask("run", dag_id=dag_id, run_id=run_id)["tasks"]]

    assert ".id >" in ask("queries/failure_ranking", since="2d")["sql"]
    short = list(answers())
    monkeypatch.setattr("airflow_meta_plugin.db.recency.STEPS_BACK", [])
    assert short == list(answers()) and all(short)


def test_a_backfill_reads_events_from_its_creation_even_if_every_run_was_cleared(stage, ask, history, database):
    backfill = stage.rows("dag_run", run_type="backfill", run_id="run_10")[0]
    stage.update("dag_run", {}, queued_at=history, start_date=history)
    with database.read() as reader:
        log = reader.tables.log
        kept = reader.values(
            sa.select(log.c.id).where(log.c.id > log_id_before_creation(reader, backfill.dag_id, "run_10"))
        )
    events = stage.rows("log", dag_id=backfill.dag_id)
    own = {event.id for event in events if event.logical_date == backfill.logical_date}
    assert own and own <= set(kept) and events[0].id not in kept


def test_a_cleared_run_that_began_with_its_interval_keeps_its_first_events(stage, ask, monkeypatch):
    monkeypatch.setattr("airflow_meta_plugin.db.recency.STEPS_BACK", list(range(1, 30)))
    stage.dag(chain("d", "t"))
    ends = {"run_after": ago(days=3)} if stage.has("dag_run", "run_after") else {}
    stage.run("d", "scheduled__x", logical_date=ago(days=10))
    stage.update("dag_run", {"dag_id": "d"}, queued_at=ago(minutes=1), start_date=ago(minutes=1), **ends)
    stage.event("running", "d", "scheduled__x", "t", dttm=ago(days=10))
    for days in range(9, 0, -1):
        stage.event("other", dttm=ago(days=days))
    (task,) = ask("run", dag_id="d", run_id="scheduled__x")["tasks"]
    assert [event["event"] for event in task["events"]] == ["running"]


def test_slower_tasks_are_those_that_comparing_every_task_gives(stage, ask, history):
    tasks = {(task.dag_id, task.run_id, task.task_id): task for task in stage.rows("task_instance")}
    started = [run for run in stage.rows("dag_run") if run.state != "queued"]
    runs = latest_first(started, lambda run: run.get("run_after") or run.logical_date)
    expected = set()
    for dag_id in DAG_IDS:
        run_ids = [run.run_id for run in runs if run.dag_id == dag_id]
        for task_id in TASKS:
            own = [tasks[dag_id, run_id, task_id] for run_id in run_ids]
            first = next(place for place, task in enumerate(own) if task.state in ("success", "running"))
            latest, *before = [task for task in own[first : first + 10] if task.state in ("success", "running")]
            usual = [task.duration for task in before[:5] if task.state == "success"]
            took = (history - latest.start_date).total_seconds() if latest.state == "running" else latest.duration
            if len(usual) >= 3 and took is not None and took >= max(3 * (mean := sum(usual) / len(usual)), mean + 60):
                expected.add((dag_id, latest.run_id, task_id))
    assert {tuple(picked(row, "dag_id run_id task_id")) for row in ask.rows("slower_tasks")} == expected != set()
    for narrowed, dag_ids in (
        ({"who": viewer(SOME_DAGS)}, SOME_DAGS),
        ({"dag_id": min(expected)[0]}, min(expected)[:1]),
    ):
        found = {tuple(picked(row, "dag_id run_id task_id")) for row in ask.rows("slower_tasks", **narrowed)}
        assert found == {each for each in expected if each[0] in dag_ids}
