"""Tasks held by pools, limits and the order of work."""

from tests.live.why.on_call import dag, iso, named
from tests.live.why.scenario import ALL_STAGED, only_on, proves


def a_missing_pool(see, do):
    task = do.trigger(dag("missing_pool")).task()
    yield see.state(task, "scheduled")
    yield ALL_STAGED
    chain = yield from see.why(task, "scheduled", ["pool_missing"], [named("pool", "why_missing")], "needs_action")
    yield from see.ends(chain[0], task)


def a_pool_that_is_too_small(see, do):
    pool = do.create_pool("why_small", 2)
    task = do.trigger(dag("small_pool")).task()
    yield see.state(task, "scheduled")
    yield ALL_STAGED
    chain = yield from see.why(task, "scheduled", ["pool_too_small"], [pool], "needs_action")
    yield from see.ends(chain[0], task)


@proves("pool_full")
def a_pool_filled_by_another_dag(see, do):
    do.create_pool("why_full", 1)
    holder = do.trigger(dag("pool_holder")).task()
    yield see.state(holder, "running")
    task = do.trigger(dag("full_pool")).task()
    yield see.state(task, "scheduled")
    yield ALL_STAGED
    chain = yield from see.why(task, "scheduled", ["pool_full"], [holder], "clears_itself")
    yield from see.ends(chain[0], task)
    assert do.row(holder).state == "running"
    do.open_gate(holder)
    yield see.state(holder, "success")


def _behind_a_running_task(see, do, holder, task, code):
    yield see.state(holder, "running")
    yield see.state(task, "scheduled")
    yield ALL_STAGED
    yield from see.why(task, "scheduled", [code], [holder], "clears_itself")
    do.open_gate(holder)
    yield from see.succeeds(task)
    assert do.row(task).start_date > do.row(holder).end_date


def a_dag_at_its_limit_of_tasks(see, do):
    run = do.trigger(dag("one_task"))
    yield from _behind_a_running_task(see, do, run.task("holder"), run.task(), "max_active_tasks")


def a_task_at_its_limit_across_runs(see, do):
    holder = do.trigger(dag("one_per_dag")).task()
    yield see.state(holder, "running")
    task = do.trigger(dag("one_per_dag"), "second").task()
    yield from _behind_a_running_task(see, do, holder, task, "max_active_tis_per_dag")


@only_on(min="2.6")
def a_mapped_task_at_its_limit_in_one_run(see, do):
    run = do.trigger(dag("one_per_run"))
    holder, task = run.task(map_index=0), run.task(map_index=1)
    yield from _behind_a_running_task(see, do, holder, task, "max_active_tis_per_dagrun")


def a_failure_and_the_task_after_it(see, do):
    run = do.trigger(dag("failed"))
    failed, after = run.task(), run.task("after")
    yield see.state(run, "failed")
    yield ALL_STAGED
    yield from see.why(failed, "failed", ["task_failed"], [], "needs_action")
    chain = yield from see.why(after, "upstream_failed", ["upstream_failed", "task_failed"], [failed], "needs_action")
    do.open_gate(failed)
    yield from see.ends(chain[-1], run, reruns=[failed, after])
    yield from see.succeeds(failed, after, run)


def a_retry_that_is_not_due(see, do):
    task = do.trigger(dag("retry")).task()
    yield see.state(task, "up_for_retry")
    chain = yield from see.why(task, "up_for_retry", ["retry_delay"], [], "clears_itself")
    do.open_gate(task)
    yield ALL_STAGED
    yield from see.succeeds(task)
    assert chain[0]["since"] < chain[0]["until"] <= iso(do.row(task).start_date)


def _behind_a_failure_in_the_previous_run(see, do, failed, code):
    yield see.state(failed.run(), "failed")
    task = do.trigger(failed, "second").task()
    yield see.state(task.run("second"), "running")
    yield ALL_STAGED
    chain = yield from see.why(task, None, [code, "task_failed"], [failed], "needs_action")
    do.open_gate(failed)
    yield from see.ends(chain[-1], task, reruns=[failed])


def a_task_that_failed_in_the_previous_run(see, do):
    yield from _behind_a_failure_in_the_previous_run(see, do, do.trigger(dag("past")).task(), "depends_on_past")


def a_downstream_task_that_failed_in_the_previous_run(see, do):
    failed = do.trigger(dag("downstream")).task("after")
    yield from _behind_a_failure_in_the_previous_run(see, do, failed, "wait_for_downstream")


@proves("run_finished")
def a_task_cleared_without_its_run(see, do):
    run = do.trigger(dag("left_behind"))
    yield see.state(run, "success")
    do.clear(run.task(), reopen_run=False)
    yield ALL_STAGED
    chain = yield from see.why(run.task(), None, ["run_finished"], [run], "needs_action")
    yield from see.ends(chain[0], run, reruns=[run.task()])
