"""Scenarios that delay a run in one way each. The test's own clock says how long the delay was.

A part must be at least as long as the test held it up, and no longer than the test saw it take.
"""

import contextlib
from datetime import datetime, timedelta, timezone

import psutil

from tests.live.why.on_call import Subject
from tests.live.why.scenario import Wait
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION

DELAY = timedelta(seconds=40)
# What may count as the part next to it: a state is set a moment before or after its time is read.
SLACK = 3


def now():
    return datetime.now(timezone.utc)


def late(name):
    return Subject(f"why_late_{name}")


def delay():
    """Gives when it began and ended."""
    start = now()
    yield Wait("the delay", lambda: now() - start >= DELAY)
    return start, now()


def ended(s, o, run):
    yield s.state(run, "success")
    answer = o.page("timing", **run.ids)
    s.answers.append(answer)
    assert abs(sum(part["seconds"] for part in answer["parts"]) - answer["seconds"]) < 0.001
    return answer


def measured(answer, kind, held, seen):
    """The longest part of that kind. `held` and `seen` are pairs of times."""
    parts = [part for part in answer["parts"] if part["kind"] == kind]
    least, most = ((end - start).total_seconds() for start, end in (held, seen))
    seconds = sum(part["seconds"] for part in parts)
    print(
        f"{answer['run']['dag_id']}: {kind} {seconds:.1f} s, held {least:.1f} s, seen {most:.1f} s. {answer['summary']}"
    )
    assert least - SLACK <= seconds <= most + SLACK
    return max(parts, key=lambda part: part["seconds"])


def at_a_gate(s, o, name, state="running", run=None):
    """Holds the DAG's task in this state. Gives its run's answer, and how long it was held and seen to take."""
    began = now()
    run = run or o.trigger(late(name), date=began)
    task = run.task("task")
    yield s.deferred(task) if state == "deferred" else s.state(task, state)
    held = yield from delay()
    o.open_gate(run)
    yield s.state(task, "success")
    seen = began, now()
    return (yield from ended(s, o, run)), held, seen


def a_full_pool_after_three_usual_runs(s, o):
    o.create_pool("late_full", 1)
    for number in range(3):
        yield s.state(o.trigger(late("pool"), f"usual{number}", now()), "success")
    holder = o.trigger(late("holder"), date=now())
    yield s.state(holder.task("task"), "running")
    began = now()
    run = o.trigger(late("pool"), date=began)
    yield s.state(run.task("task"), "scheduled")
    held = yield from delay()
    live = o.page("timing", **run.ids)
    assert live["expected_end"] and live["parts"][-1]["culprits"] == [holder.task("task").ref]
    o.open_gate(holder)
    yield s.state(run.task("task"), "queued", "running", "success")
    seen = began, now()
    answer = yield from ended(s, o, run)
    part = measured(answer, "slot_wait", held, seen)
    assert (part["pool"]["name"], part["culprits"], part["inferred"]) == ("late_full", [holder.task("task").ref], True)
    assert answer["late"] and "waiting for pool `late_full`, held by `why_late_holder`" in answer["summary"]
    assert o.page("why", **run.ids)["late"] == answer["summary"]
    assert o.page("timing", dag_id=run.dag_id)["causes"][0]["kind"] == "slot_wait"


def a_task_that_fails_twice(s, o):
    began = now()
    run = o.trigger(late("retries"), date=began)
    yield s.state(run.task("task"), "success")
    seen = began, now()
    answer = yield from ended(s, o, run)
    part = measured(answer, "retries", (began, began + timedelta(seconds=30)), seen)
    assert "2 failed tries" in part["summary"]


def a_slow_task(s, o):
    answer, held, seen = yield from at_a_gate(s, o, "slow")
    measured(answer, "running", held, seen)


def a_sensor_that_keeps_its_slot(s, o):
    answer, held, seen = yield from at_a_gate(s, o, "poking")
    measured(answer, "sensor_wait", held, seen)


def a_rescheduled_sensor(s, o):
    answer, held, seen = yield from at_a_gate(s, o, "rescheduled", "up_for_reschedule")
    assert not measured(answer, "sensor_wait", held, seen)["inferred"]


def a_deferral(s, o):
    answer, held, seen = yield from at_a_gate(s, o, "deferred", "deferred")
    measured(answer, "sensor_wait", held, seen)


def _cleared(s, o, name, subject):
    began = now()
    run = o.trigger(late(name), date=began)
    yield s.state(run, "failed")
    held = yield from delay()
    o.open_gate(run)
    o.clear(subject(run))
    seen = o.row(run.task("task")).end_date, now()
    yield s.state(run, "queued", "running", "success")
    answer = yield from ended(s, o, run)
    assert measured(answer, "person_wait", held, seen)["subject"] == run.task("task").ref
    assert abs(datetime.fromisoformat(answer["due"]) - began) < timedelta(seconds=SLACK)


def a_failed_task_that_is_cleared(s, o):
    yield from _cleared(s, o, "cleared", lambda run: run.task("task"))


def a_failed_run_that_is_cleared_whole(s, o):
    yield from _cleared(s, o, "all_cleared", lambda run: run)


def a_run_behind_max_active_runs(s, o):
    first = o.trigger(late("one_run"), date=now())
    yield s.state(first.task("task"), "running")
    began = now()
    run = o.trigger(late("one_run"), "second", began)
    held = yield from delay()
    o.open_gate(run)
    yield s.state(run, "running", "success")
    seen = began, now()
    part = measured((yield from ended(s, o, run)), "run_wait", held, seen)
    assert (part["limit"], part["culprits"]) == ("max_active_runs", [first.ref])


def a_map_index_behind_another(s, o):
    began = now()
    run = o.trigger(late("mapped"), date=began)
    indexes = [run._replace(task_id="task", map_index=index) for index in (0, 1)]
    yield Wait("an index to run", lambda: "running" in [o.row(each) and o.row(each).state for each in indexes])
    held = yield from delay()
    o.open_gate(run)
    answer = yield from ended(s, o, run)
    part = measured(answer, "slot_wait", held, (began, now()))
    assert part["limit"] == "max_active_tis_per_dag"
    assert {part["subject"]["map_index"], *(each["map_index"] for each in part["culprits"])} == {0, 1}


def a_sensor_on_a_slow_dag(s, o):
    began = now()
    run, watched = (o.trigger(late(name), date=began) for name in ("watcher", "watched"))
    yield s.state(run.task("task"), "running")
    _, held, _ = yield from at_a_gate(s, o, "watched", run=watched)
    part = measured((yield from ended(s, o, run)), "sensor_wait", held, (began, now()))
    assert part["culprits"][0] == watched.task("after").ref and watched.task("task").ref in part["culprits"]
    measured(part["upstream"], "running", held, (began, now()))


def a_slow_child_run(s, o):
    o.set_paused(late("child"), False)
    began = now()
    run, child = o.trigger(late("parent"), date=began), late("child").run("first")
    _, held, _ = yield from at_a_gate(s, o, "child", run=child)
    part = measured((yield from ended(s, o, run)), "sensor_wait", held, (began, now()))
    assert part["culprits"][:2] == [child.ref, child.task("task").ref]


def an_asset_from_a_slow_task(s, o):
    o.set_paused(late("consumer"), False)
    _, held, seen = yield from at_a_gate(s, o, "producer")
    yield Wait("the consumer's run", lambda: o.runs(late("consumer")))
    first = (yield from ended(s, o, next(iter(o.runs(late("consumer"))))))["parts"][0]
    assert (first["kind"], first["culprits"]) == ("run_wait", [late("producer").run("first").task("task").ref])
    measured(first["upstream"], "running", held, seen)


def a_scheduled_run_of_a_dag_that_was_paused(s, o):
    unpaused = now()
    o.set_paused(late("hourly"), False)
    yield Wait("a run", lambda: o.runs(late("hourly")))
    answer = yield from ended(s, o, next(iter(o.runs(late("hourly")))))
    o.set_paused(late("hourly"), True)
    due = datetime.fromisoformat(answer["due"])
    assert (due.minute, due.second) == (0, 0) and now() - due < timedelta(hours=1, minutes=10)
    measured(answer, "run_wait", (due, unpaused), (due, now()))


def a_backfill(s, o):
    began, dag = now(), late("backfilled")
    o.set_paused(dag, False)
    if AIRFLOW_3:
        dates = {"from_date": "2020-01-03T00:00:00Z", "to_date": "2020-01-03T00:00:00Z"}
        o.airflow.api("POST", "/backfills", {"dag_id": dag.dag_id, **dates})
    else:
        assert o.airflow.cli("dags", "backfill", "-s", "2020-01-03", "-e", "2020-01-03", dag.dag_id).returncode == 0

    def backfills():
        return [run for run, row in o.runs(dag).items() if row.run_type == "backfill"]

    yield Wait("its run", backfills)
    answer = yield from ended(s, o, backfills()[0])
    assert began <= datetime.fromisoformat(answer["due"]) + timedelta(seconds=1)
    assert "running" in [part["kind"] for part in answer["parts"]]


@contextlib.contextmanager
def _suspended(processes):
    for each in processes:
        each.suspend()
    try:
        yield
    finally:
        for each in processes:
            each.resume()


def the_workers_and_then_the_scheduler_freeze(s, o):
    scheduler = psutil.Process(o.airflow.pid_of("scheduler"))
    workers = [each for each in scheduler.children() if "airflow worker" in " ".join(each.cmdline())]
    with _suspended(workers):
        began = now()
        run = o.trigger(late("queue"), date=began)
        yield s.state(run.task("task"), "queued")
        held = yield from delay()
    yield s.state(run.task("task"), "running", "success")
    seen = began, now()
    measured((yield from ended(s, o, run)), "queue_wait", held, seen)

    began = now()
    run = o.trigger(late("scheduling"), date=began)
    yield s.state(run.task("task"), "running")
    # Not in the middle of a transaction that has locked the task's row.
    with o.airflow.engine.begin() as connection:
        connection.exec_driver_sql(f"SELECT id FROM dag_run WHERE dag_id = '{run.dag_id}' FOR UPDATE")
        scheduler.suspend()
    try:
        o.open_gate(run)
        yield s.state(run.task("task"), "success")
        held = yield from delay()
    finally:
        scheduler.resume()
    part = measured((yield from ended(s, o, run)), "scheduling", held, (began, now()))
    # On Airflow 2.3 the task's own process passes the empty task after it, so only the run's end has to wait.
    assert part["subject"] == (run if AIRFLOW_VERSION < (2, 4) else run.task("after")).ref
