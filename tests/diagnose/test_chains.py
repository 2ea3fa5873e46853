import shlex
from datetime import timedelta
from importlib import import_module

import pytest
from pendulum import from_timestamp

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.sources.logs.tails import FailedTry
from tests.diagnose.scenes import DAY_1, DAY_2, DAY_3, ago, ahead, bash, codes, names, workflow_trigger
from tests.support.airflow_api import DAG, Asset, BashOperator, ShortCircuitOperator, TaskGroup
from tests.support.environment import AIRFLOW_3
from tests.support.task_logs import write_log


def test_a_chain_crosses_tasks_and_dags_to_its_root(scene):
    scene.pool("p", 0)
    scene.simple("other", tasks="ut", chain=True, pool="p")
    scene.set("scheduled", "u", dag_id="other")
    scene.sensor()
    answer = scene.why("d", "r")
    assert codes(answer["chain"]) == ["external_pending", "upstream_pending", "pool_closed"]
    assert [(each["subject"]["dag_id"], each["subject"]["task_id"]) for each in answer["chain"]] == [
        ("d", "t"),
        ("other", "t"),
        ("other", "u"),
    ]
    assert [each["inferred"] for each in answer["chain"]] == [False, False, False]
    assert answer["outlook"] == "needs_action"


def test_every_closed_gate_is_listed(scene):
    scene.pool("p", 1)
    scene.simple(tasks="tu", pool="p", dag={"max_active_tasks": 1})
    scene.set("running", "u")
    scene.set("scheduled")
    scene.update("dag", {}, is_paused=True)
    assert codes(scene.why()["reasons"]) == ["dag_paused", "pool_full", "max_active_tasks"]


def test_a_pool_that_will_stop_an_unscheduled_task_is_listed_after_what_holds_it_now(scene):
    scene.simple(tasks="ut", chain=True, pool="absent")
    scene.set("running", "u")
    assert [(each["code"], each["later"]) for each in scene.why()["reasons"]] == [
        ("upstream_pending", False),
        ("pool_missing", True),
    ]


def test_a_full_pool_gives_its_numbers_holders_rows_and_a_command_that_keeps_its_description(scene):
    scene.pool("warehouse", 2, description="it's $(odd)", include_deferred=True)
    scene.simple(tasks="abtuv", pool="warehouse")
    for task_id, state, weight in zip("abtuv", ["running"] * 2 + ["scheduled"] * 3, (1, 1, 1, 5, 5)):
        scene.set(state, task_id, priority_weight=weight)
    (reason,) = scene.why()["reasons"]
    assert reason["summary"] == "Pool `warehouse` has 2 of 2 slots in use. 2 tasks are ahead of `t`."
    assert names(reason["culprits"]) == ["a", "b"]
    assert [reason["evidence"][0][key] for key in ("table", "column", "value")] == ["slot_pool", "slots", 2]
    kept = ["--include-deferred"] * scene.has("slot_pool", "include_deferred")
    assert shlex.split(reason["command"]) == ["airflow", "pools", "set", *kept, "warehouse", "3", "it's $(odd)"]


@pytest.mark.parametrize(("rule", "outlook"), [("all_success", "needs_action"), ("one_success", "clears_itself")])
def test_one_healthy_upstream_is_enough_only_where_the_rule_says_so(scene, rule, outlook):
    with DAG("d") as dag:
        [bash("stuck", pool="absent"), bash("busy")] >> bash("t", trigger_rule=rule)
    scene.add(dag)
    scene.set("scheduled", "stuck")
    scene.set("running", "busy")
    assert scene.why()["outlook"] == outlook


def test_a_running_run_tells_of_its_failed_task_but_holds_nobody_up_for_it(scene):
    scene.simple(tasks="tu", dag={"max_active_runs": 1})
    scene.set("failed")
    scene.set("running", "u")
    scene.run("d", "next", state="queued")
    assert scene.chain("d", "r") == (["task_failed"], "needs_action")
    assert scene.chain("d", "next") == (["max_active_runs"], "clears_itself")
    assert [(part["subject"]["task_id"], part["code"]) for part in scene.why("d", "r")["parts"]] == [
        ("t", "task_failed"),
        ("u", "running"),
    ]


def test_a_mapped_task_as_a_whole_is_explained_by_its_worst_index(scene):
    with DAG("d") as dag:
        BashOperator.partial(task_id="t").expand(bash_command=["a", "b", "c"])
    scene.add(dag)
    for index, state in enumerate(("success", "running", "failed")):
        scene.set(state, map_index=index)
    answer = scene.why()
    assert (answer["state"], answer["chain"][0]["subject"]["map_index"]) == ("mixed", 2)
    assert scene.chain(map_index=0) == (["succeeded"], "fine")


def test_a_short_circuit_is_found_however_far_upstream(scene):
    with DAG("d") as dag:
        ShortCircuitOperator(task_id="gate", python_callable=print) >> bash("u") >> bash("t", trigger_rule="all_done")
    scene.add(dag)
    for task_id, state in (("gate", "success"), ("u", "skipped"), ("t", "skipped")):
        scene.set(state, task_id)
    assert scene.why("d", "r", "u")["chain"][0]["inferred"] is True
    scene.xcom("d", "r", "gate", "skipmixin_key", {"skipped": ["u", "t"]})
    (reason,) = scene.why()["chain"]
    assert (reason["code"], reason["inferred"], names(reason["culprits"])) == ("skipped_by_branch", False, ["gate"])


def test_a_missing_run_is_shown_beside_the_nearest_that_exist(scene):
    scene.simple("other", run=None)
    for hours in (-30, -2, 3, 40):
        scene.run("other", f"at {hours}", state="success", logical_date=DAY_1 + timedelta(hours=hours))
    scene.sensor(source="import helper")
    (reason,) = scene.why()["chain"]
    assert names(reason["culprits"]) == ["other", "at -2", "at 3"]
    assert "logical date 2024-01-01 00:00:00 UTC, and there is none" in reason["summary"]
    assert "2023-12-31 22:00:00 UTC, 2024-01-01 03:00:00 UTC" in reason["summary"]
    assert reason["inferred"] and "This assumes" in reason["summary"]


def test_a_missing_run_takes_the_outlook_of_its_dag(scene):
    scene.sensor()
    assert scene.chain() == (["external_run_missing"], "needs_action")
    scene.simple("other", run=None, dag={"schedule": "@daily"})
    scene.update("dag", {"dag_id": "other"}, next_dagrun=DAY_1, next_dagrun_create_after=ahead(hours=1))
    assert scene.chain() == (["external_run_missing", "not_due"], "clears_itself")
    scene.update("dag", {"dag_id": "other"}, is_paused=True)
    assert scene.chain() == (["external_run_missing", "dag_paused"], "needs_action")


def test_a_failed_sensor_says_what_it_would_wait_for_again(scene):
    scene.simple("other", run=None)
    scene.sensor()
    scene.set("failed")
    assert codes(scene.why()["reasons"]) == ["task_failed", "external_run_missing"]


@pytest.mark.airflow(min="2.9")
def test_a_deferred_sensor_is_judged_by_the_dates_and_states_in_its_trigger(scene):
    scene.simple("other")
    scene.run("other", "wanted", logical_date=DAY_3)
    scene.set("failed", run_id="wanted", dag_id="other", end_date=ago(hours=1))
    scene.sensor()
    scene.defer(workflow_trigger([DAY_3]))
    first = scene.why()["chain"][0]
    assert (first["code"], first["inferred"], first["culprits"][0]["run_id"]) == ("external_failed", False, "wanted")
    scene.defer(workflow_trigger([DAY_3], states=["failed"]))
    assert scene.chain() == (["trigger_stalled"], "needs_action")


def test_a_trigger_that_waits_for_the_clock_says_until_when(scene):
    trigger = import_module(f"airflow{'.providers.standard' * AIRFLOW_3}.triggers.temporal").DateTimeTrigger
    moment = ahead(hours=2).replace(microsecond=0)
    scene.simple()
    scene.defer(trigger(from_timestamp(moment.timestamp())))
    assert scene.why()["chain"][0]["until"] == moment.isoformat()
    scene.defer(trigger(from_timestamp(DAY_2.timestamp())))
    assert scene.chain() == (["trigger_stalled"], "needs_action")


@pytest.mark.airflow(min="2.4")
def test_a_sensor_on_a_task_group_waits_for_the_tasks_in_it(scene):
    with DAG("other") as dag:
        bash("outside")
        with TaskGroup("g"), TaskGroup("inner"):
            bash("inside")
    scene.add(dag)
    scene.sensor(task=None, external_task_group_id="g")
    assert names(scene.why()["chain"][0]["culprits"]) == ["g.inner.inside"]


@pytest.mark.airflow(min="2.9")
@pytest.mark.parametrize(("any_of", "outlook"), [(True, "clears_itself"), (False, "needs_action")])
def test_an_asset_expression_takes_the_outlook_of_the_producers_that_it_needs(scene, any_of, outlook):
    for uri, state in (("a", "failed"), ("b", "running")):
        scene.simple(f"makes_{uri}", outlets=[Asset(uri)])
        scene.set(state, dag_id=f"makes_{uri}")
    either = Asset("a") | Asset("b") if any_of else Asset("a") & Asset("b")
    scene.simple(run=None, dag={"schedule": Asset("c") & either})
    scene.queue_update("c")
    answer = scene.why("d")
    assert (names(answer["chain"][0]["culprits"])[:2], answer["outlook"]) == (["a", "b"], outlook)


def test_a_failed_task_links_its_log_and_gives_a_command_that_clears_only_it(scene, log_folder):
    scene.simple(tasks=("load", "load.more"))
    for task_id in ("load", "load.more"):
        scene.set("failed", task_id)
    write_log(FailedTry(Ref.task("d", "r", "load.more", -1), 1), "chained")
    reason = scene.why("d", "r", "load.more")["chain"][0]
    assert reason["log"].startswith(
        "/dags/d/runs/r/tasks/load.more" if AIRFLOW_3 else "/log?dag_id=d&task_id=load.more"
    )
    words = shlex.split(reason["command"])
    selector = words[words.index("--task-regex") + 1]
    subset = scene.scheduler_dag("d").partial_subset(selector, include_upstream=False)
    assert subset.task_ids == ["load.more"]
    assert (scene.why("d", "r", "load")["chain"][0]["command"] is None) == AIRFLOW_3


def test_the_event_log_says_who_paused_and_who_marked(scene):
    scene.simple(tasks="tu")
    scene.set("failed", "u")
    scene.event("failed", "d", "r", "u", owner="bob", map_index=None)
    assert "bob asked to mark `u` as `failed`" in scene.why("d", "r", "u")["chain"][0]["history"][0]
    scene.update("dag", {}, is_paused=True)
    paused = ago(hours=3).replace(microsecond=0)
    scene.event("cli_dag_pause", "d", owner="alice", dttm=paused)
    reason = scene.why()["chain"][0]
    assert "by alice" in reason["history"][0] and reason["since"] == paused.isoformat()
    scene.event("cli_dag_unpause", "d", owner="carol")
    assert scene.why()["chain"][0]["history"] == []


def test_a_rescheduled_sensor_has_waited_since_the_first_look_of_its_try(scene):
    scene.simple()
    scene.set("up_for_reschedule", try_number=2)
    if not AIRFLOW_3:
        scene.reschedule("d", "r", "t", start=DAY_1, try_number=1)
    scene.reschedule("d", "r", "t", start=DAY_2)
    until = ahead(minutes=5).replace(microsecond=0)
    scene.reschedule("d", "r", "t", until=until)
    (reason,) = scene.why()["chain"]
    assert (reason["since"], reason["until"]) == (DAY_2.isoformat(), until.isoformat())
    shown = scene.ask.command("why", "d", "r", "t").out
    assert "Next poke" in shown and "Until" not in shown


def test_a_try_that_failed_in_the_queue_does_not_blame_the_host_of_the_try_before(scene):
    scene.simple(retries=1)
    first = scene.failed_try("d", "r", "t", start=ago(minutes=10), end=ago(minutes=9))
    scene.set("failed", try_number=2, queued_dttm=ago(minutes=3))
    assert "on host `worker-1`" in scene.why()["chain"][0]["summary"]
    scene.set("failed", try_number=2, start_date=first.start_date, queued_dttm=ago(seconds=90))
    assert "failed in the queue" in scene.why()["chain"][0]["summary"]


def test_a_long_running_task_with_no_heartbeat_on_record_is_not_called_lost(scene):
    scene.simple()
    scene.set("running", start_date=ago(hours=9))
    assert scene.chain() == (["running"], "fine")


def test_a_child_run_is_guessed_only_while_no_xcom_names_it_and_one_run_fits(scene):
    scene.simple("other")
    scene.update("dag_run", {}, queued_at=ago(minutes=1))
    scene.parent()
    assert scene.why()["chain"][0]["inferred"] is False
    scene.delete("xcom")
    reason = scene.why()["chain"][0]
    assert (reason["code"], reason["inferred"]) == ("child_run_pending", True)
    scene.run("other", "second", queued_at=ago(minutes=1))
    assert scene.chain() == (["running"], "fine")
    scene.xcom("d", "r", "t", "trigger_run_id", '"second"')
    assert names(scene.why()["chain"][0]["culprits"]) == ["second"]
