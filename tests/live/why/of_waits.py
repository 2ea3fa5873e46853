"""Tasks that wait for something outside their run."""

from tests.live.why.on_call import assert_asks_for, dag, iso, named
from tests.live.why.scenario import ALL_STAGED, Wait, proves

RESCHEDULED = "up_for_reschedule"


def a_sensor_between_pokes(see, do):
    sensor = do.trigger(dag("sensor")).task()
    yield see.state(sensor, RESCHEDULED)
    yield ALL_STAGED
    chain = yield from see.why(sensor, RESCHEDULED, ["sensor_waiting"], [], "clears_itself")
    do.open_gate(sensor)
    yield from see.succeeds(sensor)
    assert chain[0]["until"] <= iso(do.row(sensor).end_date)


def a_deferred_task_holds_its_downstream_and_the_next_run(see, do):
    run = do.trigger(dag("deferred"))
    deferred, after = run.task(), run.task("after")
    yield see.deferred(deferred)
    next_run = do.trigger(run, "second")
    yield ALL_STAGED
    yield from see.why(deferred, "deferred", ["deferred"], [], "clears_itself")
    yield from see.why(after, None, ["upstream_pending", "deferred"], [deferred], "clears_itself")
    yield from see.why(next_run, "queued", ["max_active_runs", "deferred"], [run], "clears_itself")
    do.open_gate(deferred)
    yield from see.succeeds(deferred, after, next_run)


def a_sensor_waits_for_another_dag_that_waits_for_a_closed_pool(see, do):
    pool = do.create_pool("why_closed", 0)
    target = do.trigger(dag("closed_pool")).task()
    sensor = do.trigger(dag("awaits_closed_pool")).task()
    yield see.state(target, "scheduled")
    yield see.state(sensor, RESCHEDULED)
    yield ALL_STAGED
    yield from see.why(target, "scheduled", ["pool_closed"], [pool], "needs_action")
    chain = yield from see.why(sensor, RESCHEDULED, ["external_pending", "pool_closed"], [target], "needs_action")
    assert [reason["subject"] for reason in chain] == [sensor.ref, target.ref]

    def groups_of_the_pool():
        return [group for group in do.page("")["groups"] if pool in group["root"]["culprits"]]

    [group] = yield from see.steadily(sensor, RESCHEDULED, groups_of_the_pool)
    assert (group["root"]["code"], group["outlook"], group["count"]) == ("pool_closed", "needs_action", 2)
    assert sorted(group["affected"], key=lambda ref: ref["dag_id"]) == [sensor.ref, target.ref]
    yield from see.ends(group["root"], target, sensor)
    assert groups_of_the_pool() == []


def a_sensor_whose_target_failed(see, do):
    target = do.trigger(dag("failed_target")).task()
    yield see.state(target.run(), "failed")
    sensor = do.trigger(dag("awaits_failed_target")).task()
    yield see.state(sensor, RESCHEDULED)
    yield ALL_STAGED
    chain = yield from see.why(sensor, RESCHEDULED, ["external_failed", "task_failed"], [target], "needs_action")
    do.open_gate(target)
    yield from see.ends(chain[-1], target, sensor, reruns=[target])


def a_sensor_whose_date_matches_no_run(see, do):
    other_day = do.trigger(dag("never_ran"), "second")
    sensor = do.trigger(dag("awaits_never_ran")).task()
    yield see.state(other_day, "success")
    yield see.state(sensor, RESCHEDULED)
    yield ALL_STAGED
    culprits = [dag("never_ran"), other_day]
    # That DAG has no schedule, so somebody may yet trigger the run.
    chain = yield from see.why(sensor, RESCHEDULED, ["external_run_missing"], culprits, "unknown")
    # A helper builds this sensor, so the date is from its log.
    assert not chain[0]["inferred"]
    yield from see.ends(chain[0], sensor, other_day, new_runs=1)


@proves("deadlock")
def a_sensor_holds_the_slot_that_its_target_needs(see, do):
    do.create_pool("why_shared", 1)
    sensor = do.trigger(dag("awaits_crowded_out")).task()
    yield see.state(sensor, "running")
    target = do.trigger(dag("crowded_out")).task()
    yield see.state(target, "scheduled")
    yield ALL_STAGED
    codes = ["pool_full", "external_pending", "deadlock"]
    chain = yield from see.why(target, "scheduled", codes, [sensor], "needs_action")
    see.codes.add("deadlock")
    yield from see.ends(chain[-1], target, sensor)


def a_parent_whose_child_dag_is_paused(see, do):
    parent, child = do.trigger(dag("parent_of_paused")).task(), dag("paused_child").run()
    yield see.state(child, "queued")
    yield Wait(
        "the parent to name its child", lambda: do.airflow.db.rows("xcom", dag_id=parent.dag_id, key="trigger_run_id")
    )
    yield ALL_STAGED
    chain = yield from see.why(parent, "running", ["child_run_pending", "dag_paused"], [child], "needs_action")
    yield from see.ends(chain[-1], child, parent)


def a_parent_whose_child_run_failed(see, do):
    child = dag("failed_child").run()
    do.set_paused(child, False)
    parent = do.trigger(dag("parent_of_failed")).task()
    yield see.state(parent.run(), "failed")
    yield ALL_STAGED
    chain = yield from see.why(parent, "failed", ["child_run_failed", "task_failed"], [child], "needs_action")
    do.open_gate(child)
    yield from see.ends(chain[-1], child, reruns=[child.task()])
    mark = chain[0]["plan"]["steps"][-1]
    assert_asks_for(mark["text"], "mark `task` as successful")
    do.ui.mark_successful(mark["link"])
    yield from see.succeeds(parent.task("after"))


def the_triggerer_and_then_the_scheduler_stop(see, do):
    with do.stopped("triggerer"):
        task = do.trigger(dag("no_triggerer")).task()
        yield see.deferred(task)
        do.open_gate(task)
        yield from _component_is_down(see, task, "deferred", "triggerer")
    yield from see.succeeds(task)
    with do.stopped("scheduler"):
        run = do.trigger(dag("no_scheduler"))
        yield from _component_is_down(see, run, "queued", "scheduler")
    yield from see.succeeds(run)


def _component_is_down(see, subject, state, component):
    chain = yield from see.why(subject, state, [f"{component}_down"], [named("component", component)], "needs_action")
    assert_asks_for(chain[0]["fix"], f"restart the service that runs `airflow {component}`")
