from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago, chain, column


def test_dag_status_has_the_flags_and_the_last_run_that_is_due(stage, ask):
    stage.dag(chain("gone", "a"), **({"is_stale": True} if AIRFLOW_3 else {"is_active": False}))
    stage.dag(chain("paused", "a"), paused=True)
    stage.run("paused", "older", state="success")
    stage.run("paused", "last", state="failed")
    stage.run("paused", "ahead", state="queued", logical_date=ago(days=-30))
    shown = ("dag_id", "is_active", "is_paused", "last_run_id", "last_run_state")
    assert [[row[name] for name in shown] for row in ask.rows("dag_status")] == [
        ["gone", False, False, None, None],
        ["paused", True, True, "last", "failed"],
    ]
    assert column(ask.rows("dag_status", who=viewer(without=[Resource.RUNS])), "last_run_id") == [None, None]


def test_recent_runs_go_by_when_they_began_not_by_logical_date_or_id(stage, ask):
    stage.dag(chain("d", "a"))
    stage.run("d", "cleared", state="failed", start_date=ago(minutes=2), end_date=ago(minutes=1))
    stage.run("d", "yesterday", state="success", start_date=ago(days=1))
    stage.run("d", "waiting", state="queued", queued_at=ago(hours=1))
    stage.run("d", "dateless", state="failed", start_date=None, queued_at=None)
    rows = ask.rows("recent_runs")
    assert column(rows, "run_id") == ["cleared", "waiting", "yesterday", "dateless"]
    assert rows[0]["logical_date"] == "2024-01-01T00:00:00+00:00" and 59 <= rows[0]["duration"] <= 61
    assert column(ask.rows("recent_runs", state=" Failed", since="2h"), "run_id") == ["cleared"]


def test_an_import_error_needs_access_to_its_dags_and_its_trace_to_all_of_them(stage, ask):
    for dag_id, file in [("mine", "mine.py"), ("theirs", "theirs.py"), ("ours", "shared.py"), ("other", "shared.py")]:
        stage.dag(chain(dag_id, "a"), fileloc=file)
    for file in ("mine.py", "theirs.py", "shared.py", "never_parsed.py"):
        stage.import_error(file, f"trace of {file}")

    def traces(**arguments):
        return {row["filename"].rpartition("/")[2]: row["stacktrace"] for row in ask.rows("import_errors", **arguments)}

    assert len(traces()) == 4 and all(traces().values())
    assert traces(dag_id="other") == {"shared.py": "trace of shared.py"}
    assert traces(who=viewer(["mine", "ours"])) == {"mine.py": "trace of mine.py", "shared.py": None}
