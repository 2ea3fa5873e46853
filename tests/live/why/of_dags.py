"""DAGs that get no run, and runs that do no work."""

from datetime import datetime, timedelta, timezone

from tests.live.why.on_call import assert_asks_for, dag, iso, named
from tests.live.why.scenario import ALL_STAGED, Wait, only_on, proves
from tests.support.environment import AIRFLOW_3


def a_dag_paused_with_a_run(see, do):
    task = do.trigger(dag("paused"), unpause=False).task()
    yield ALL_STAGED
    chain = yield from see.why(task, None, ["dag_paused"], [dag("paused")], "needs_action")
    yield from see.ends(chain[0], task)


def a_dag_without_a_schedule(see, do):
    subject = dag("manual")
    do.set_paused(subject, False)
    yield ALL_STAGED
    chain = yield from see.why(subject, None, ["no_schedule"], [], "fine")
    assert not do.runs(subject) and (chain[0]["fix"], chain[0]["command"]) == ("", None)
    do.trigger(subject)
    yield from see.gets_a_run(subject)


def a_dag_that_is_not_due(see, do):
    subject = dag("frequent")

    def is_far_from_due():
        due = do.row(subject).next_dagrun_create_after
        ended = {row.state for row in do.runs(subject).values()} == {"success"}
        return ended and due and due > datetime.now(timezone.utc) + timedelta(seconds=15)

    do.set_paused(subject, False)
    try:
        yield Wait("a quiet time between runs", is_far_from_due)
        chain = yield from see.why(subject, None, ["not_due"], [], "fine")
        earlier = do.runs(subject)
        yield ALL_STAGED
        yield from see.gets_a_run(subject, beside=earlier)
        first = min(row.queued_at for run, row in do.runs(subject).items() if run not in earlier)
        assert chain[0]["until"] <= iso(first)
    finally:
        do.set_paused(subject, True)


def a_start_date_in_the_future(see, do):
    subject = dag("not_started")
    do.set_paused(subject, False)
    yield ALL_STAGED
    chain = yield from see.why(subject, None, ["start_date_in_future"], [subject], "fine")
    assert_asks_for(chain[0]["summary"], "start_date")
    assert not do.runs(subject)
    do.edit("start_date=day(2037)", "start_date=day(2020)")
    yield from see.gets_a_run(subject)


def a_schedule_past_its_end_date(see, do):
    subject = dag("ended")
    do.set_paused(subject, False)
    yield from see.gets_a_run(subject)
    yield ALL_STAGED
    chain = yield from see.why(subject, None, ["schedule_ended"], [subject], "fine")
    assert_asks_for(chain[0]["summary"], "end_date")
    earlier = do.runs(subject)
    do.edit("end_date=day(2020, 1)", "end_date=day(2020, 2)")
    yield from see.gets_a_run(subject, beside=earlier)


@only_on(min="2.4")
@proves("no_schedule")
def an_asset_that_nobody_has_updated(see, do):
    consumer, producer = dag("consumer"), dag("producer")
    do.set_paused(consumer, False)
    do.set_paused(producer, False)
    yield ALL_STAGED
    codes = ["waiting_for_asset", "no_schedule"]
    # Nothing says whether anybody will trigger the producer.
    chain = yield from see.why(consumer, None, codes, [named("asset", "why_orders"), producer], "unknown")
    assert not do.runs(consumer)
    yield from see.ends(chain[-1], consumer, producer, new_runs=2)


def _until_its_file_is_restored(see, do, name, damage, has_noticed, code, step):
    subject, file = dag(name), do.file(name)
    text = file.read_text()
    damage(file)
    try:
        yield Wait(f"Airflow to notice {code}", lambda: has_noticed(do.row(subject)))
        do.set_paused(subject, False)
        yield ALL_STAGED
        chain = yield from see.why(subject, None, [code], [named("file", str(file))], "needs_action")
        assert_asks_for(chain[0]["fix"], step)
        assert not do.runs(subject)
    finally:
        do.save(file, text)
    yield from see.gets_a_run(subject)


def a_file_that_stops_importing(see, do):
    def damage(file):
        do.save(file, file.read_text() + "import not_installed\n")

    yield from _until_its_file_is_restored(
        see, do, "broken", damage, lambda row: row.has_import_errors, "import_error", "repair the file"
    )


def a_file_that_is_deleted(see, do):
    def is_gone(row):
        return row.is_stale if AIRFLOW_3 else not row.is_active

    yield from _until_its_file_is_restored(
        see, do, "removed", lambda file: file.unlink(), is_gone, "dag_removed", "restore the file"
    )


def a_run_dated_in_the_future(see, do):
    date = datetime.now(timezone.utc) + timedelta(seconds=40)
    run = do.trigger(dag("future_run"), date=date)
    # Airflow 3 starts the run, and holds its tasks.
    chain = yield from see.why(run.task(), None, ["logical_date_in_future"], [], "clears_itself")
    assert chain[0]["until"] == iso(date)
    yield ALL_STAGED
    yield from see.succeeds(run.task())
    assert do.row(run.task()).start_date >= date


def a_run_dated_before_the_start_date(see, do):
    subject = dag("empty_run")
    run = do.trigger(subject)
    yield see.state(run, "success")
    yield ALL_STAGED
    chain = yield from see.why(run, "success", ["run_empty"], [subject], "needs_action")
    assert_asks_for(chain[0]["fix"], "start_date.*trigger")
    yield from see.edit(subject, "start_date=day(2025)", "start_date=day(2021)")
    yield from see.succeeds(do.trigger(subject, "second").task())


def a_run_that_timed_out(see, do):
    subject = dag("timed_out")
    run = do.trigger(subject)
    yield see.state(run, "failed")
    yield ALL_STAGED
    chain = yield from see.why(run, "failed", ["run_timed_out"], [], "needs_action")
    assert_asks_for(chain[0]["fix"], "dagrun_timeout")
    assert_asks_for(chain[0]["fix"], "clear")
    yield from see.edit(subject, "timedelta(microseconds=1)", "timedelta(hours=1)")
    do.clear(run)
    yield from see.succeeds(run.task(), run)
