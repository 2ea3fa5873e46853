"""Fixes that are easy to get wrong, and fixes followed without a shell. They are slow, as they run many tasks."""

import re
import shlex
from datetime import datetime, timedelta, timezone

from tests.live.why.on_call import DATES, assert_asks_for, dag
from tests.live.why.scenario import Wait, only_on, proves
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION, BIN
from tests.support.processes import Daemon

FILE = "why_fixes.py"
RESCHEDULED = "up_for_reschedule"


def _three_days(see, do, name):
    """The first has failed, the second waits for it, and the third for a place."""
    first = do.trigger(dag(name))
    yield see.state(first, "failed")
    second = do.trigger(first, "second")
    yield see.state(second, "running")
    days = [first, second, do.trigger(first, "third")]
    yield see.state(days[2], "queued")
    do.open_gate(first)
    return days, [run.task() for run in days]


def a_failed_day_is_rerun_without_a_shell(see, do):
    days, tasks = yield from _three_days(see, do, "ledger_by_hand")
    clear, start = (yield from see.root(days[2], "task_failed"))["plan"]["steps"]
    with see.watching(days[0], reruns=tasks[:1]) as ending:
        do.ui.clear(clear["link"], only_failed=True)
        if AIRFLOW_3:
            [setting] = re.findall(r"Or set `(max_active_runs=\d+)`", start["text"])
            higher = f'dag(name, {setting}) if name == "ledger_by_hand" else dag(name, max_active_runs=1)'
            yield from see.edit(days[0], "dag(name, max_active_runs=1)", higher, FILE)
        else:
            do.ui.set_running(start["link"])
    yield from ending
    see.assert_in_order(*tasks)


@proves("deadlock")
def a_day_that_was_only_cleared_is_let_past_the_next(see, do):
    days, tasks = yield from _three_days(see, do, "ledger_locked")
    do.clear(tasks[0])
    yield see.state(days[0], "queued")
    yield from see.ends((yield from see.root(days[2], "deadlock")), days[0])
    see.assert_in_order(*tasks)


@only_on(min="2.11")
def a_day_skipped_by_marking_its_run_stays_on_the_overview(see, do):
    days, tasks = yield from _three_days(see, do, "ledger_skipped")
    do.clear(tasks[0])
    do.ui.mark_run_failed(days[1])
    yield see.state(days[2], "success")
    yield see.state(days[0], "success")
    assert do.row(tasks[1]).state == "skipped"
    [listed] = [each for each in do.page("")["failures"] if tasks[1].ref in each["affected"]]
    assert listed["failure"]["kind"] == "marked_failed"
    group = see.group_of(tasks[1])
    assert_asks_for(group["fix"], "later runs may have gone ahead")
    yield from see.ends(group, days[1], reruns=[tasks[1]])


def _marked_as_failed(see, do, name, code, *task_ids):
    do.create_pool(f"why_{name}", 0)
    run = do.trigger(dag(name))
    yield see.state(run.task(), "scheduled")
    do.ui.mark_run_failed(run)
    yield see.state(run.task(), "skipped")
    yield from see.ends((yield from see.root(run, code)), run, reruns=list(map(run.task, task_ids)))


@proves("unexplained")
def a_run_marked_as_failed_goes_on_where_it_was(see, do):
    yield from _marked_as_failed(see, do, "marked", "unexplained", "task")


def a_run_marked_as_failed_early_loses_no_task(see, do):
    # Airflow 2.3 does not skip a task that has no state.
    code = "unexplained" if AIRFLOW_VERSION >= (2, 4) else "run_finished"
    yield from _marked_as_failed(see, do, "marked_early", code, "task", "after")


@proves("external_run_missing")
def a_sensor_dated_to_the_microsecond_gets_its_run(see, do):
    sensor = do.trigger(dag("awaits_exact_date"), date=DATES["first"] + timedelta(microseconds=123456)).task()
    do.set_paused(dag("exact_date"), False)
    yield see.state(sensor, RESCHEDULED)
    root = yield from see.root(sensor, "external_run_missing")
    yield from see.ends(root, sensor, dag("exact_date"), new_runs=1)


def a_missing_run_is_created_in_the_trigger_form(see, do):
    sensor, target = do.trigger(dag("awaits_by_form")).task(), dag("by_form")
    yield see.state(sensor, RESCHEDULED)
    with see.watching(sensor, target, new_runs=1) as ending:
        [unpause] = (yield from see.root(sensor, "dag_paused"))["plan"]["steps"]
        do.ui.unpause(unpause["link"])
        [trigger] = (yield from see.root(sensor, "external_run_missing"))["plan"]["steps"]
        do.ui.trigger(trigger["link"], do.date_in(trigger["text"]).isoformat())
    yield from ending


def a_closed_pool_is_opened_in_its_form(see, do):
    do.airflow.api("POST", "/pools", {"name": "why_by_form", "slots": 0, "description": "Until noon"})
    task = do.trigger(dag("pool_by_form")).task()
    yield see.state(task, "scheduled")
    [step] = (yield from see.root(task, "pool_closed"))["plan"]["steps"]
    with see.watching(task) as ending:
        do.ui.set_pool(step["link"], "why_by_form", int(re.search(r"to (\d+)", step["text"])[1]))
    yield from ending
    assert do.airflow.db.row("slot_pool", pool="why_by_form").description == "Until noon"


@proves("pool_pressure")
def a_pool_is_created_by_the_command_of_its_check(see, do):
    task = do.trigger(dag("pool_of_the_check")).task()
    yield see.state(task, "scheduled")

    def steps():
        [check] = do.page("checks/pool_pressure")["checks"]
        return [step for step in check["steps"] if "why_of_the_check" in step["code"]]

    [step] = yield from see.steadily(task, "scheduled", steps)
    yield from see.ends({"code": "pool_pressure", "command": step["code"], "fix": step["text"]}, task)
    assert steps() == []


@proves("task_failed")
def a_failed_task_behind_a_pause_and_a_deleted_pool_takes_one_script(see, do):
    do.create_pool("why_three_gates", 1)
    run = do.trigger(dag("three_gates"))
    yield see.state(run, "failed")
    do.set_paused(run, True)
    do.airflow.api("DELETE", "/pools/why_three_gates")
    do.open_gate(run)
    yield from see.ends((yield from see.root(run.task(), "task_failed")), run, reruns=[run.task()])


@proves("dag_paused")
def a_dag_gets_as_many_catch_up_runs_as_its_fix_says(see, do):
    root = yield from see.root(dag("catching_up"), "dag_paused")
    count = int(re.search(r"(\d+) catch-up runs", root["fix"])[1])
    assert count >= 14
    yield from see.ends(root, dag("catching_up"), new_runs=count)
    yield Wait(
        "the DAG to be up to date",
        lambda: (do.row(dag("catching_up")).next_dagrun_create_after or DATES["first"]) > datetime.now(timezone.utc),
    )
    assert len(do.runs(dag("catching_up"))) == count


@proves("deadlock")
def a_pool_with_more_sensors_in_line_gets_room_for_their_target(see, do):
    do.create_pool("why_crowded", 1)
    crowd = do.trigger(dag("crowd"))
    states = ["running", "scheduled", "scheduled"]
    yield Wait("the sensors", lambda: sorted(row.state or "" for row in do.tasks(crowd).values()) == states)
    target = do.trigger(dag("last_in_line")).task()
    yield see.state(target, "scheduled")
    yield Wait("a poke", lambda: do.page("why", **target.ids)["outlook"] == "needs_action")
    yield from see.ends((yield from see.root(target, "deadlock")), crowd, target)


@proves("task_failed")
def a_rerun_leaves_alone_what_has_succeeded(see, do):
    run = do.trigger(dag("look_alike"))
    yield see.state(run, "failed")
    do.open_gate(run)
    root = yield from see.root(run, "task_failed")
    assert_asks_for(root["fix"], "are not rerun: `tidy`")
    yield from see.ends(root, run, reruns=[run.task("load"), run.task("after")])


@proves("task_failed")
def a_failed_map_index_is_rerun_alone(see, do):
    run = do.trigger(dag("mapped"))
    yield see.state(run, "failed")
    do.open_gate(run)
    yield from see.ends((yield from see.root(run, "task_failed")), run, reruns=[run.task("part", 1), run.task("after")])


@only_on(min="2.7")
@proves("task_failed")
def a_task_is_rerun_with_the_setup_that_was_torn_down(see, do):
    run = do.trigger(dag("setup"))
    yield see.state(run, "failed")
    do.open_gate(run)
    root = yield from see.root(run, "task_failed")
    assert_asks_for(root["fix"], "includes 2 tasks that succeeded")
    tasks = [run.task(task_id) for task_id in ("create", "task", "delete")]
    yield from see.ends(root, run, reruns=tasks)
    see.assert_in_order(*tasks)


@proves("upstream_failed")
def a_task_left_upstream_failed_is_cleared(see, do):
    run = do.trigger(dag("cleared_alone"))
    yield see.state(run, "failed")
    do.open_gate(run)
    do.clear(run.task())
    yield see.state(run.task(), "success")
    yield see.state(run, "failed")
    yield from see.ends((yield from see.root(run.task("after"), "upstream_failed")), run, reruns=[run.task("after")])


def an_outage_of_forty_tasks_takes_one_script(see, do):
    runs = [do.trigger(dag(f"outage_{number}"), run_id) for number in range(4) for run_id in ("first", "second")]
    for run in runs:
        yield see.state(run, "failed")
    do.open_gate(dag("outage"))
    group = see.group_of(runs[0].task("extract_a"))
    assert group["unresolved"] == 40
    reruns = [run.task(f"{step}_{letter}") for run in runs for step in ("extract", "publish") for letter in "abcde"]
    yield from see.ends(group, *runs, reruns=reruns, still_failed=[run.task("unrelated") for run in runs[:2]])
    for run in runs[:2]:
        do.mark_successful(run.task("unrelated"))


def a_join_runs_with_the_trigger_rule_that_its_skip_names(see, do):
    run = do.trigger(dag("join"))
    yield see.state(run, "success")
    answer = do.page("why", **run.task("join").ids)
    assert (answer["outlook"], answer["chain"][0]["fix"]) == ("fine", "")
    [setting] = re.findall(r"`(trigger_rule=.*?)`", answer["chain"][0]["summary"])
    yield from see.edit(run, 'trigger_rule="all_success"', setting, FILE)
    yield from see.succeeds(do.trigger(run, "second").task("after"))
    see.codes.add("upstream_skipped")


def a_new_task_that_depends_on_its_past_gets_the_setting_that_starts_it(see, do):
    first = do.trigger(dag("grown"))
    yield see.state(first, "success")
    added = 'EmptyOperator(task_id="task", depends_on_past=True, ignore_first_depends_on_past=False)'
    yield from see.edit(first, "# A task is added here.", added, FILE)
    second = do.trigger(first, "second")
    yield see.state(second.task("old"), "success")
    [step] = (yield from see.root(second.task(), "depends_on_past"))["plan"]["steps"]
    with see.watching(second) as ending:
        yield from see.edit(first, "ignore_first_depends_on_past=False", re.findall("`(.*?)`", step["text"])[0], FILE)
    yield from ending


@only_on(below="3")
def a_killed_backfill_goes_on_with_its_own_command(see, do):
    subject, airflow = dag("backfilled"), do.airflow
    do.create_pool("why_backfilled", 0)
    words = ["dags", "backfill", "-s", "2024-01-02", "-e", "2024-01-02", "-t", "^task$", "--conf", '{"kept": 1}']
    backfill = Daemon([BIN / "airflow", *words, subject.dag_id], airflow.home / "backfill.log", env=airflow.env)
    try:
        yield Wait("its task", lambda: [row for row in do.tasks(subject).values() if row.state == "scheduled"])
    finally:
        backfill.stop()
    airflow.db.update("job", {"job_type": "BackfillJob"}, latest_heartbeat=DATES["first"])
    airflow.db.update("slot_pool", {"pool": "why_backfilled"}, slots=1)
    [run] = do.runs(subject)
    root = yield from see.root(run, "backfill_stalled")
    [step] = root["plan"]["steps"]
    assert root["command"] is None and "^task$" in do.ui.open(step["link"])
    yield from see.run(shlex.join(["airflow", *words, subject.dag_id]))
    yield see.state(run.task(), "success")
    assert "kept" in str(airflow.api("GET", f"/dags/{run.dag_id}/dagRuns/{run.run_id}").json()["conf"])
    assert [row.task_id for row in do.tasks(run).values() if row.start_date] == ["task"]


@only_on(min="3")
def a_paused_backfill_is_resumed_on_its_page(see, do):
    subject = dag("backfilled")
    do.create_pool("why_backfilled", 1)
    dates = {"from_date": DATES["first"].isoformat(), "to_date": DATES["third"].isoformat()}
    backfill = do.airflow.api("POST", "/backfills", {"dag_id": subject.dag_id, **dates}).json()
    do.airflow.api("PUT", f"/backfills/{backfill['id']}/pause")
    do.set_paused(subject, False)
    yield Wait("its runs", lambda: len(do.runs(subject)) == 3)
    run = next(each for each, row in do.runs(subject).items() if row.backfill_id)
    [step] = (yield from see.root(run, "backfill_stalled"))["plan"]["steps"]
    with see.watching(subject) as ending:
        do.ui.resume_backfill(step["link"])
    yield from ending
