"""The demo's incidents, staged by the demo's own code, each followed to its end."""

import re

from airflow_meta_plugin.demo.examples import OUTAGE_DAGS
from tests.live.why.on_call import Subject, assert_asks_for
from tests.live.why.scenario import ALL_STAGED, Wait, proves

DAG_IDS = (
    *("warehouse_load", "finance_report", "marketing_digest", "churn_model", "search_reindex", "crm_sync"),
    *("ledger_close", "partner_export", *OUTAGE_DAGS),
)
STAGE = """
from airflow_meta_plugin.demo.examples import OUTAGE_DAGS
from airflow_meta_plugin.demo.inside.staging import airflow, stage_incidents

# In the demo no scheduler runs yet, so this DAG's run does not start before the pause.
airflow("dags", "pause", "crm_sync")
stage_incidents()
for dag_id in OUTAGE_DAGS:
    airflow("dags", "trigger", dag_id)
"""


def runs_of(do, dag_id):
    runs = do.runs(Subject(dag_id))
    return sorted(runs, key=lambda run: runs[run].id)


@proves("pool_closed", "external_run_missing")
def the_closed_pool_and_its_two_sensors(see, do):
    loads, report, digest = (runs_of(do, each)[0] for each in DAG_IDS[:3])
    for run in (report, digest):
        yield see.state(run.task("wait_for_orders"), "up_for_reschedule")
    yield see.state(loads.task("load_orders"), "scheduled")
    yield ALL_STAGED
    pool = yield from see.root(report.task("wait_for_orders"), "pool_closed")
    assert "Closed for maintenance" in pool["summary"]
    missing = yield from see.root(digest.task("wait_for_orders"), "external_run_missing")
    # The run that it asks for needs that pool too.
    assert missing["command"].splitlines()[0] == pool["command"]
    with see.watching(loads, report, digest, new_runs=1) as ending:
        yield from see.follow(pool, missing)
        yield Wait(
            "the loads",
            lambda: (
                all(row.state == "success" for row in do.tasks(loads, "load_orders").values())
                and len(do.runs(loads)) == 2
            ),
        )
        do.skip_to_next_poke(report, digest)
    yield from ending
    assert do.airflow.db.row("slot_pool", pool="warehouse").description == "Closed for maintenance"


def _one_command(see, do, dag_id, task_id, state, code):
    [run] = runs_of(do, dag_id)
    yield see.state(run.task(task_id), state)
    yield ALL_STAGED
    yield from see.ends((yield from see.root(run, code)), run)


@proves("pool_missing")
def the_pool_that_nobody_created(see, do):
    yield from _one_command(see, do, "churn_model", "train", "scheduled", "pool_missing")


@proves("pool_too_small")
def the_pool_that_is_too_small(see, do):
    yield from _one_command(see, do, "search_reindex", "rebuild_index", "scheduled", "pool_too_small")


@proves("dag_paused")
def the_paused_dag(see, do):
    yield from _one_command(see, do, "crm_sync", "push_contacts", None, "dag_paused")


@proves("task_failed")
def the_failed_day_of_the_ledger(see, do):
    days = runs_of(do, "ledger_close")
    tasks = [run.task("post_entries") for run in days]
    yield see.state(days[0], "failed")
    yield see.state(days[1], "running")
    yield ALL_STAGED
    root = yield from see.root(days[2], "task_failed")
    yield from see.ends(root, days[0], reruns=tasks[:1])
    see.assert_in_order(*tasks)


def the_run_before_the_start_date(see, do):
    [run] = runs_of(do, "partner_export")
    yield see.state(run, "success")
    root = yield from see.root(run, "run_empty")
    change, again = root["plan"]["steps"]
    [setting] = re.findall(r"`(start_date=.*?)`", change["text"])
    yield from see.edit(run, "start_date=datetime(2022, 1, 1, tzinfo=timezone.utc)", setting, "incidents.py")
    assert_asks_for(again["text"], "delete .* trigger")
    do.airflow.api("DELETE", f"/dags/{run.dag_id}/dagRuns/{run.run_id}")
    do.airflow.trigger(run.dag_id, "again", do.date_in(again["text"]))
    yield from see.succeeds(run.run("again").task("upload"))


def the_outage_of_four_dags(see, do):
    runs = [runs_of(do, dag_id)[0] for dag_id in OUTAGE_DAGS]
    for run in runs:
        yield see.state(run, "failed")
    yield ALL_STAGED
    group = see.group_of(runs[0].task("extract"))
    yield from see.ends(group, *runs, reruns=[run.task("extract") for run in runs])
