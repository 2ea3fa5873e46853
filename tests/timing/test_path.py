"""Which tasks are on the critical path, and how each kind of wait is cut."""

from datetime import timedelta

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.support.airflow_api import BashOperator, EmptyOperator, PythonSensor, task, task_group
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION
from tests.support.samples import ago
from tests.timing.scenes import DAY, STEP, Run, bash, by_kind, daily, part, path, timing, with_history

HAS_HISTORY = AIRFLOW_VERSION >= (2, 10)


def only_run(stage, dag, **arguments):
    stage.dag(dag)
    return Run(stage, dag.dag_id, "today", ago(hours=6), **arguments)


def line(**of_b):
    with daily("d") as dag:
        bash("a") >> bash("b", **of_b) >> bash("c")
    return dag


# The start, end and state of a, b, c and z, where z follows b and c, which follow a.
DIAMONDS = {
    "all_success": {
        "the slower branch": ([(2, 10), (10, 20), (10, 90), (90, 99)], "acz"),
        "the later branch, though shorter": ([(2, 10), (80, 95), (10, 90), (95, 99)], "abz"),
        "a failure": ([(2, 10), (10, 91), (10, 90, "failed"), (92, 92, "upstream_failed")], "acz"),
        "a task that ends after a failure": (
            [(2, 10), (10, 20, "failed"), (10, 90), (21, 21, "upstream_failed")],
            "ac",
        ),
    },
    "one_success": {
        "the first to succeed": ([(2, 10), (10, 20), (10, 23), (24, 99)], "abz"),
        "not the first to fail": ([(2, 10), (10, 20, "failed"), (10, 50), (51, 99)], "acz"),
        "a branch that outlasts it": ([(2, 10), (10, 20), (10, 99), (21, 30)], "ac"),
    },
    "none_failed": {"a branch's skips": ([(2, 30), (12, 12, "skipped"), (12, 12, "skipped"), (31, 99)], "az")},
    "always": {"no upstream": ([(2, 10), (10, 20), (10, 30), (31, 99)], "z")},
}


@pytest.mark.parametrize("rule", DIAMONDS)
@pytest.mark.once
def test_the_path_follows_what_each_task_last_waited_for(stage, ask, rule):
    with daily("d") as dag:
        bash("a") >> [bash("b"), bash("c")] >> bash("z", trigger_rule=rule)
    run = only_run(stage, dag).end(100)
    for name, (tasks, expected) in DIAMONDS[rule].items():
        for task_id, (start, end, *state) in zip("abcz", tasks):
            run.task(task_id, start if end > start else None, start, end, *state, try_number=1)
        assert path(timing(ask, run)) == list(expected), name


@pytest.mark.once
def test_empty_tasks_take_only_scheduling(stage, ask):
    with daily("d") as dag:
        EmptyOperator(task_id="a") >> bash("b") >> EmptyOperator(task_id="c")
    run = only_run(stage, dag)
    ended = run.step("b", run.task("a", None, 2, 2))
    run.end(run.task("c", None, ended + 41, ended + 41.00001) + 1)
    assert by_kind(timing(ask, run)) == {"run_wait": 1, "scheduling": 45, "queue_wait": 3, "running": 60}


def test_the_last_index_of_a_mapped_task_waited_for_the_others(stage, ask):
    with daily("d") as dag:
        BashOperator.partial(task_id="each", max_active_tis_per_dag=2).expand(bash_command=["true"]) >> bash("z")
    run = only_run(stage, dag)
    ends = [run.step("each", 1, held=index // 2 * 64, work=60 + index % 2, map_index=index) for index in range(6)]
    run.end(run.step("z", max(ends)) + 1)
    held = part(timing(ask, run), "slot_wait")
    assert (held["subject"]["map_index"], held["limit"]) == (5, "max_active_tis_per_dag")
    assert held["seconds"] == pytest.approx(128, abs=2)
    assert {each["map_index"] for each in held["culprits"]} == {0, 1, 2, 3}


@pytest.mark.airflow(min="2.5")
def test_in_a_mapped_group_each_index_follows_its_own(stage, ask):
    def str_of(value):
        return str(value)

    @task_group(group_id="g")
    def group(value):
        task(str_of, task_id="second")(task(str_of, task_id="first")(value))

    with daily("d") as dag:
        group.expand(value=[0, 1])
    run = only_run(stage, dag)
    run.step("g.second", run.step("g.first", 1, work=63, map_index=0), map_index=0)
    run.end(run.step("g.second", run.step("g.first", 1, map_index=1), work=500, map_index=1) + 1)
    assert {each["subject"].get("map_index") for each in timing(ask, run)["parts"]} == {None, 1}


@pytest.mark.once
def test_a_wait_that_no_holder_explains_names_nobody(stage, ask):
    run = only_run(stage, line())
    run.end(run.step("c", run.step("b", run.chain("a") + 600)) + 1)
    wait = part(timing(ask, run), "scheduling")
    assert (wait["seconds"], wait["inferred"], wait["culprits"]) == (602, True, [])


def test_a_holders_failed_try_counts_too(stage, ask):
    stage.pool("wh", 1)
    run = only_run(stage, line(pool="wh", retries=1))
    other = Run(stage, "d", "other", run.due, "manual")
    other.end(other.step("b", other.failed("b", 1, work=660) + 3000) + 1)
    run.end(run.step("c", run.step("b", run.chain("a"), held=600)) + 1)
    assert [each["run_id"] for each in part(timing(ask, run), "slot_wait")["culprits"]] == ["other"]


@pytest.mark.once
def test_a_pool_that_had_room_is_not_blamed_and_one_that_was_enlarged_since_is(stage, ask):
    stage.pool("wh", 5)
    run = only_run(stage, line(pool="wh"))
    other = Run(stage, "d", "other", run.due - DAY)
    run.end(run.step("c", run.step("b", run.chain("a"), held=600)) + 1)
    for until, culprits in ((300, []), (STEP + 602, ["other"])):
        other.end(other.task("b", 86400, 86401, 86400 + until, try_number=1))
        assert [ref["run_id"] for each in timing(ask, run)["parts"] for ref in each["culprits"]] == culprits
    assert "a guess" in part(timing(ask, run), "slot_wait")["summary"]


@pytest.mark.once
def test_a_pool_that_has_room_is_not_blamed_for_a_task_that_still_waits(stage, ask):
    stage.pool("wh", 5)
    run = only_run(stage, line(pool="wh"))
    Run(stage, "d", "other", run.due - DAY).task("b", 86400, 86401, None, "running")
    run.task("b", None, None, None, "scheduled", scheduled=run.chain("a") + 2)
    assert [(each["pool"], each["culprits"]) for each in timing(ask, run)["parts"] if each["pool"]] == []


@pytest.mark.airflow(min="2.10")
def test_a_task_that_was_queued_again_was_in_the_queue_before_that_too(stage, ask):
    run = only_run(stage, line())
    ready = run.chain("a")
    run.end(run.chain("c", ready=run.step("b", ready + 1200)) + 1)
    for after in (602, 1202):
        stage.event("stuck in queued reschedule", *run.key, "b", try_number=1, dttm=run.at(ready + after))
    assert by_kind(timing(ask, run), "b") == {"scheduling": 2, "queue_wait": 1203, "running": 60}
    assert by_kind(timing(ask, run, who=viewer(without=[Resource.EVENTS])), "b")["queue_wait"] == 3


@pytest.mark.once
def test_a_deferral_and_what_ran_after_it(stage, ask):
    run = only_run(stage, line())
    ready = run.chain("a")
    run.end(run.chain("c", ready=run.task("b", ready + 903, ready + 3, ready + 913)) + 1)
    answer = timing(ask, run)
    assert by_kind(answer, "b") == {"scheduling": 3, "sensor_wait": 900, "running": 10}
    assert part(answer, "sensor_wait")["inferred"]


def test_a_rescheduled_sensor_waits_from_its_first_poke(stage, ask):
    with daily("d") as dag:
        PythonSensor(task_id="wait", python_callable=bool, mode="reschedule")
    run = only_run(stage, dag)
    run.end(run.task("wait", 900, 903, 904) + 1)
    for start in (4, 304, 604):
        run.poke("wait", start)
    assert by_kind(timing(ask, run), "wait") == {"scheduling": 3, "sensor_wait": 900}
    blind = timing(ask, run, who=viewer(without=[Resource.RESCHEDULES]))
    assert by_kind(blind, "wait") == {"sensor_wait": 903} and part(blind, "sensor_wait")["inferred"] and blind["gaps"]


def test_a_failed_task_that_was_cleared_waited_for_a_person(stage, ask):
    run = with_history(stage, line(retries=1, retry_delay=timedelta(seconds=100)))
    failed = run.failed("b", run.failed("b", run.chain("a")) + 100, retry=False)
    run.task("c", None, failed + 1, failed + 1, "upstream_failed", try_number=0)
    run.end(failed + 2, "failed")
    again = run.clear(failed + 7200, "b", "c")
    run.end(run.chain("b", "c", ready=again) + 1)
    answer = timing(ask, run)
    kinds = by_kind(answer)
    assert (path(answer), kinds["person_wait"], answer["due"]) == (["a", "b", "b", "c"], 7200, run.due.isoformat())
    assert kinds["retries"] == pytest.approx(2 * 60 + 100, abs=5) and kinds["running"] == 180
    assert answer["summary"].split(": ")[1] == "2 h until somebody cleared `b`."


@pytest.mark.parametrize("run_type", ["scheduled", "manual"])
def test_a_run_that_was_cleared_whole_keeps_its_first_pass_where_airflow_does(stage, ask, run_type):
    run = only_run(stage, line(), run_type=run_type)
    failed = run.failed("b", run.chain("a"), retry=False)
    run.end(failed + 2, "failed")
    run.end(run.chain("a", "b", "c", ready=run.clear(failed + 7200, "a", "b", "c")) + 1)
    answer = timing(ask, run)
    assert (by_kind(answer)["person_wait"], answer["due"]) == (7200, run.due.isoformat())
    assert path(answer) == [*["a"] * HAS_HISTORY, "b", "a", "b", "c"]
    assert by_kind(answer).get("unknown", 0) == (0 if HAS_HISTORY else STEP + 6)


def test_a_success_that_was_run_again_and_one_that_waits_to_be(stage, ask):
    run = only_run(stage, line())
    ended = run.chain("a", "b", "c")
    run.end(ended + 1)
    again = run.clear(ended + 7200, "c")
    stage.job()
    assert by_kind(timing(ask, run))["person_wait"] == 7200
    run.end(run.chain("c", ready=again) + 1)
    # Before Airflow 2.10 nothing is left of the first success of c.
    assert by_kind(timing(ask, run))["person_wait"] == 7200 + (0 if HAS_HISTORY else STEP)


@pytest.mark.once
def test_a_retry_in_a_live_run(stage, ask):
    stage.job()
    run = with_history(stage, line(retries=1, retry_delay=timedelta(hours=7)))
    failed = run.failed("b", run.chain("a"))
    answer = timing(ask, run)
    assert answer["parts"][-1]["kind"] == "retries" and answer["parts"][-1]["seconds"] > 5 * 3600
    assert answer["expected_end"]["earliest"] == run.at(failed + 7 * 3600 + 60 + STEP + 1).isoformat()


@pytest.mark.parametrize("run_type", ["manual", "backfill"])
def test_a_run_for_an_old_date_is_due_when_it_is_created(stage, ask, run_type):
    run = with_history(stage, line(), run_type=run_type, logical_date=ago(days=400))
    run.end(run.chain("a", "b", "c") + 1)
    answer = timing(ask, run)
    assert (answer["due"], answer["usual_seconds"], answer["late"]) == (run.due.isoformat(), 3 * STEP + 2, False)


def test_a_run_for_a_later_date_is_not_due_yet(stage, ask):
    stage.job()
    date = ago(days=-2)
    answer = timing(ask, with_history(stage, line(), run_type="manual", logical_date=date))
    assert (answer["due"], answer["seconds"], answer["late"]) == (date.isoformat(), 0, False)
    assert ask("")["late"] == []


def test_a_run_waited_to_start_behind_another(stage, ask):
    with daily("d", max_active_runs=1) as dag:
        bash("a")
    run = with_history(stage, dag, started=900)
    Run(stage, "d", "by_hand", run.at(-100), "manual").end(999)
    run.end(run.chain("a", ready=900) + 1)
    wait = part(timing(ask, run), "run_wait")
    assert (wait["seconds"], wait["usual_seconds"], wait["limit"]) == (900, 1, "max_active_runs")
    assert [each["run_id"] for each in wait["culprits"]] == ["by_hand"]


@pytest.mark.once
def test_neither_one_very_late_run_nor_a_catch_up_spoils_what_is_usual(stage, ask):
    works = iter([60, 30_000, 60])
    with daily("d") as dag:
        bash("a")
    run = with_history(stage, dag, usual=lambda run: run.step("a", 1, work=next(works)))
    for day in range(5, 9):
        created = (day - 4) * 86400 + 100
        old = Run(stage, "d", f"day{day}", run.due - day * DAY).set(queued_at=created, start_date=created + 1)
        old.end(old.chain("a", ready=created + 1) + 1)
    run.end(run.step("a", 1, work=660) + 1)
    # A catch-up counts without its wait to start, which is one second in this run.
    assert timing(ask, run)["summary"] == "10 min 1 s later than usual: 10 min running `a`."


@pytest.mark.once
def test_lost_times_are_unknown(stage, ask):
    run = only_run(stage, line())
    run.end(run.chain("a", "b", "c") + 1)
    stage.task(*run.key, "b", start_date=None, queued_dttm=None, **({"scheduled_dttm": None} if AIRFLOW_3 else {}))
    assert by_kind(timing(ask, run), "b") == {"unknown": STEP}
    stage.task(*run.key, "b", end_date=None)
    answer = timing(ask, run)
    assert (path(answer), by_kind(answer)["unknown"]) == (["a", "c"], STEP + 2)
    stage.delete("task_instance", **run.ids)
    assert by_kind(timing(ask, run)) == {"run_wait": 1, "unknown": 3 * STEP + 1}


@pytest.mark.once
def test_a_very_long_path_is_folded_and_still_adds_up(stage, ask, monkeypatch):
    monkeypatch.setattr("airflow_meta_plugin.diagnose.late.timer._MOST_PARTS", 10)
    run = with_history(stage, line())
    run.end(run.chain("c", ready=run.step("b", run.chain("a"), work=900)) + 1)
    answer = timing(ask, run)
    assert [each["subject"] and each["subject"]["task_id"] for each in answer["parts"]] == ["b", *[None] * 4]
    assert "All other steps" in ask.html("timing", **run.ids)
