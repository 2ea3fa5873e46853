"""A culprit that the viewer may not read is counted and never named."""

from datetime import timedelta

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.diagnose.scenes import DAY_1, ago, codes, workflow_trigger
from tests.support.airflow_api import Asset
from tests.support.asking import viewer

HIDDEN = "theirs"
SUBJECTS = ({"dag_id": "d"}, {"dag_id": "d", "run_id": "r"}, {"dag_id": "d", "run_id": "r", "task_id": "t"})


def everything_shown(scene, who):
    pages = [("", {}), *(("why", subject) for subject in SUBJECTS)]
    responses = [scene.ask.get(path, who=who, format=each, **ids) for path, ids in pages for each in ("html", "json")]
    assert {response.status for response in responses} <= {200, 403}
    return "".join(response.body for response in responses)


def their_task(scene, state, run_id=f"{HIDDEN}_run", **arguments):
    scene.simple(HIDDEN, tasks=[f"{HIDDEN}_task"], run=run_id, **arguments)
    scene.set(state, f"{HIDDEN}_task", run_id, HIDDEN, hostname=f"{HIDDEN}_host")


def by_sensor(scene):
    their_task(scene, "scheduled", pool=f"{HIDDEN}_pool")
    scene.sensor(target=HIDDEN, task=f"{HIDDEN}_task")
    return "external_pending"


def by_failed_target(scene):
    their_task(scene, "failed")
    scene.sensor(target=HIDDEN, task=f"{HIDDEN}_task")
    return "external_failed"


def by_missing_target(scene):
    their_task(scene, "success")
    scene.sensor(target=HIDDEN, task=f"{HIDDEN}_typo")
    return "external_failed"


def by_missing_run(scene):
    their_task(scene, "success")
    scene.update("dag_run", {"dag_id": HIDDEN}, logical_date=DAY_1 + timedelta(days=400))
    scene.sensor(target=HIDDEN, task=f"{HIDDEN}_task")
    return "external_run_missing"


def by_exact_missing_run(scene):
    by_missing_run(scene)
    scene.defer(workflow_trigger([DAY_1]))
    return "external_run_missing"


def by_child_run(scene):
    their_task(scene, "failed", run_id="r")
    scene.update("dag", {"dag_id": HIDDEN}, is_paused=True)
    scene.parent(HIDDEN)
    return "child_run_pending"


def by_stalled_child(scene):
    by_child_run(scene)
    scene.defer()
    scene.update("dag_run", {"dag_id": HIDDEN}, state="success", end_date=DAY_1 + timedelta(days=400))
    return "trigger_stalled"


def by_pool(scene):
    scene.pool("p", 1)
    their_task(scene, "queued", pool="p")
    scene.update("task_instance", {}, queued_dttm=ago(hours=1))
    scene.simple(pool="p")
    scene.set("scheduled")
    return "pool_full"


def by_circle(scene):
    scene.sensor(HIDDEN, target="d")
    scene.sensor(target=HIDDEN)
    return "external_pending"


def by_asset(scene):
    their_task(scene, "failed", outlets=[Asset("orders")])
    scene.simple(dag={"schedule": [Asset("orders"), Asset("stock")]})
    scene.queue_update("stock")
    return "waiting_for_asset"


@pytest.mark.parametrize(
    "link",
    [
        *(by_sensor, by_failed_target, by_missing_target, by_missing_run),
        *(by_child_run, by_stalled_child, by_pool, by_circle),
        pytest.param(by_exact_missing_run, marks=pytest.mark.airflow(min="2.9")),
        pytest.param(by_asset, marks=pytest.mark.airflow(min="2.4")),
    ],
)
def test_the_reason_is_given_and_the_name_is_not(scene, link):
    code, limited = link(scene), viewer(["d"])
    subject = SUBJECTS[0 if link is by_asset else -1]
    assert HIDDEN in str(scene.ask("why", **subject))
    (reason,) = scene.ask("why", who=limited, **subject)["chain"]
    assert reason["code"] == code
    assert reason["culprits"][-1]["kind"] == "hidden"
    shown = everything_shown(scene, limited)
    assert HIDDEN not in shown
    assert "2025-02-04" not in shown


def test_a_cut_chain_says_so_and_keeps_its_outlook(scene):
    by_sensor(scene)
    answer = scene.why(who=viewer(["d"]))
    assert answer["outlook"] == "needs_action"
    assert answer["chain"][0]["culprits"] == [{"kind": "hidden", "count": 1}]
    assert "The next step of the chain" in answer["gaps"][0]
    assert scene.groups() == [("pool_missing", 2)]
    assert scene.groups(who=viewer(["d"])) == [("external_pending", 1)]
    assert scene.groups(who=viewer([])) == []


def test_a_hidden_dag_and_an_unknown_one_get_the_same_answer(scene):
    scene.simple(HIDDEN)
    scene.import_error("their_file.py")
    limited = viewer(["d"])
    hidden, unknown = (scene.ask.error("why", who=limited, dag_id=dag_id) for dag_id in (HIDDEN, "nobody"))
    assert hidden == (404, unknown[1].replace("nobody", HIDDEN))
    assert "their_file" not in hidden[1]
    assert HIDDEN not in scene.ask.get("why", who=limited, q="their").body


def full_pool(scene):
    scene.pool("p", 7, description="MARKER")
    scene.simple(tasks="tu", pool="p", pool_slots=7)
    scene.set("running", "u")
    scene.set("scheduled")
    return "slot_pool", "MARKER"


def dead_scheduler(scene):
    scene.simple()
    scene.kill("SchedulerJob")
    scene.update("job", {}, hostname="MARKER")
    return "job", "MARKER"


def triggered_child(scene):
    scene.simple("other")
    scene.parent()
    return "xcom", "trigger_run_id"


def broken_file(scene):
    scene.simple()
    scene.deactivate()
    scene.import_error("d.py", timestamp=DAY_1 + timedelta(days=400))
    return "import_error", "2025-02-04"


def paused_by_somebody(scene):
    scene.simple()
    scene.update("dag", {}, is_paused=True)
    scene.event("cli_dag_pause", "d", owner="MARKER")
    return "log", "MARKER"


def awaited_asset(scene):
    scene.simple(dag={"schedule": [Asset("MARKER")]})
    return "_dag_run_queue", "MARKER"


@pytest.mark.parametrize(
    ("kind", "situation"),
    [
        (Resource.POOLS, full_pool),
        (Resource.JOBS, dead_scheduler),
        (Resource.XCOMS, triggered_child),
        (Resource.IMPORT_ERRORS, broken_file),
        (Resource.EVENTS, paused_by_somebody),
        pytest.param(Resource.ASSETS, awaited_asset, marks=pytest.mark.airflow(min="2.4")),
    ],
)
def test_evidence_needs_the_permission_for_its_kind(scene, kind, situation):
    table, marker = situation(scene)
    subject, without = SUBJECTS[0 if kind is Resource.ASSETS else -1], viewer(without=[kind])
    full, partial = (scene.ask("why", who=who, **subject)["chain"] for who in (viewer(), without))
    assert codes(full) == codes(partial)
    assert [any(each["table"].endswith(table) for each in chain[0]["evidence"]) for chain in (full, partial)] == [
        True,
        False,
    ]
    assert marker in str(full)
    assert marker not in everything_shown(scene, without)


@pytest.mark.parametrize("target_state", [None, "failed"])
def test_the_times_of_pokes_need_the_permission_for_reschedules(scene, target_state):
    if target_state:
        their_task(scene, target_state)
        scene.sensor(target=HIDDEN, task=f"{HIDDEN}_task")
    else:
        # So that the overview lists the sensor, and how long it has waited.
        scene.simple()
        scene.kill("SchedulerJob")
    task = scene.set("up_for_reschedule")
    first, following = DAY_1 + timedelta(days=400), DAY_1 + timedelta(days=4000)
    scene.reschedule("d", "r", "t", start=first, until=following)
    without = viewer(without=[Resource.RESCHEDULES])
    full, partial = (
        next(each for each in scene.why(who=who)["reasons"] if each["code"] != "scheduler_down")
        for who in (viewer(), without)
    )
    assert (full["since"], full["until"]) == (first.isoformat(), following.isoformat())
    assert (partial["code"], partial["since"], partial["until"]) == (full["code"], task.start_date.isoformat(), None)
    assert first.isoformat() in [group["since"] for group in scene.ask("")["groups"]]
    shown = everything_shown(scene, without) + scene.ask.html("report", who=without, **SUBJECTS[1])
    assert str(first.date()) not in shown and str(following.date()) not in shown


def test_a_run_is_explained_without_naming_tasks_to_one_who_may_not_read_them(scene):
    scene.simple(tasks=["secret_task"])
    scene.set("failed", "secret_task")
    scene.update("dag_run", {}, state="failed")
    without = viewer(without=[Resource.TASKS])
    assert scene.chain("d", "r", who=without) == (["task_failed"], "needs_action")
    assert "secret_task" not in everything_shown(scene, without)
    assert scene.ask.error("why", who=without, **SUBJECTS[-1])[0] == 403


@pytest.mark.airflow(min="2.4")
def test_credentials_in_an_asset_uri_are_shown_to_nobody(scene):
    scene.simple(dag={"schedule": [Asset("https://host/orders?token=MARKER")]})
    shown = everything_shown(scene, viewer())
    assert "https://host/orders" in shown
    assert [line for line in shown.splitlines() if "MARKER" in line] == []
