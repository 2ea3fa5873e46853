import pytest

from tests.support.asking import viewer
from tests.support.samples import ago, chain, column


def test_heartbeats_come_freshest_first_without_task_processes(stage, ask):
    alive = stage.job("SchedulerJob", latest_heartbeat=ago(seconds=5))
    dead = stage.job("SchedulerJob", latest_heartbeat=ago(hours=1))
    triggerer = stage.job("TriggererJob", latest_heartbeat=ago(minutes=1))
    task = stage.job("LocalTaskJob")
    rows = ask.rows("job_heartbeats")
    assert column(rows, "id") == [alive, triggerer, dead]
    assert 3600 <= rows[2]["heartbeat_age_seconds"] < 3700
    assert column(ask.rows("job_heartbeats", job_type="localtaskjob"), "id") == [task]


def test_the_event_log_filters_by_run_on_every_version(stage, ask):
    stage.dag(chain("d", "a"))
    for run_id in ("one", "two"):
        stage.run("d", run_id)
        stage.event(f"Event_{run_id}", "d", run_id, "a", owner="Ada")
    assert column(ask.rows("event_log"), "event") == ["Event_two", "Event_one"]
    assert column(ask.rows("event_log", run_id="one"), "event") == ["Event_one"]
    assert column(ask.rows("event_log", event="event_two", owner="ADA"), "event") == ["Event_two"]
    assert "extra" not in ask("queries/event_log")["columns"]


def test_a_login_finds_the_events_that_add_a_full_name_to_it(stage, ask):
    for owner in ("ada", "ada (Ada Lovelace)", "adam", "adam (Adam Smith)"):
        stage.event("trigger", owner=owner)
    assert column(ask.rows("event_log", owner="Ada"), "owner") == ["ada (Ada Lovelace)", "ada"]


def test_events_of_no_dag_or_a_deleted_one_need_access_to_all_dags(stage, ask):
    stage.event("delete", "deleted")
    stage.event("cli_variables_set")
    assert column(ask.rows("event_log", dag_id="deleted"), "event") == ["delete"]
    assert ask.rows("event_log", who=viewer(["mine"])) == []


def test_schema_version_names_the_releases_of_a_revision(stage, ask):
    stage.update("alembic_version", {}, version_num="f5fcbda3e651")
    assert ask.rows("schema_version")[0]["airflow_releases"] == "2.3.3 to 2.3.4"
    stage.update("alembic_version", {}, version_num="0123456789ab")
    assert ask.rows("schema_version")[0]["airflow_releases"] is None


def test_part_of_an_events_name_finds_it_and_the_form_offers_the_names(stage, ask):
    for event in ("paused", "api.patch_dag", "cli_dag_unpause", "clear", "dagrun_failed"):
        stage.event(event, "d", extra='{"confirmed": "true"}')
    assert column(ask.rows("event_log", event="pause"), "event") == ["cli_dag_unpause", "api.patch_dag", "paused"]
    assert column(ask.rows("event_log", event="failed"), "event") == []
    mistyped = ask.html("queries/event_log", event="pasued")
    assert "<code>paused</code>" in mistyped and "notice good" not in mistyped
    assert '<option value="cli_dag_unpause">' in mistyped
    assert "cli_dag_unpause" not in ask.html("queries/event_log", who=viewer(["other"]))


def test_a_filter_that_leaves_out_other_ways_of_doing_the_same_says_so(stage, ask):
    stage.dag(chain("d", "a"))
    for event in ("paused", "api.patch_dag", "clear", "action_clear", "trigger"):
        stage.event(event, extra='{"confirmed": "true"}')

    def notes(**filters):
        return " ".join(ask("queries/event_log", **filters)["notes"])

    assert "`action_clear`" in notes(event="clear") and "`api.patch_dag`" in notes(event="paused")
    assert notes(event="running") == notes(dag_id="d") == ""
    assert "no DAG" in notes(dag_id="d", only_people="yes") and "no DAG" in notes(dag_id="d", event="clear")


def test_only_peoples_actions_leaves_out_what_tasks_and_airflow_log(stage, ask):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    stage.event("failed", "d", "r", "a")
    for event in ("cli_task_run", "cli_scheduler", "grid", "cli_dag_pause", "trigger"):
        stage.event(event, "d")
    stage.event("paused", "d", owner="scheduler")
    assert column(ask.rows("event_log", only_people="yes"), "event") == ["trigger", "cli_dag_pause"]


@pytest.mark.parametrize(
    ("event", "preview", "real"),
    [
        ("clear", '{"confirmed": "false"}', '{"confirmed": "true"}'),
        ("dagrun_clear", "[('dag_id', 'd')]", "[('dag_id', 'd'), ('confirmed', 'true')]"),
        ("api.post_clear_task_instances", '{"dry_run": true}', '{"dry_run": false}'),
        ("clear_dag_runs", '{"dag_runs": [], "dry_run": true}', '{"dry_run": false}'),
        ("clear_dag_runs", '{"dag_runs": []}', '{"dry_run": false}'),
    ],
)
def test_a_preview_is_not_an_event(stage, ask, event, preview, real):
    stage.event(event, "d", owner="looked", extra=preview)
    stage.event(event, "d", owner="cleared", extra=real)
    assert column(ask.rows("event_log"), "owner") == ["cleared"]
