from tests.support.environment import AIRFLOW_VERSION
from tests.support.samples import chain, column


def test_sizes_are_bytes_and_a_huge_value_sorts(stage, ask):
    # Before 2.9, the column holds only 64 kB on MySQL.
    huge = 2_000_000 if AIRFLOW_VERSION >= (2, 9) else 60_000
    stage.dag(chain("d", "a"))
    for run_id, letters in (("old", huge), ("new", 10)):
        stage.run("d", run_id)
        stage.xcom("d", run_id, "a", value="x" * letters)
    assert [(row["run_id"], row["bytes"]) for row in ask.rows("largest_xcoms")] == [("old", huge + 2), ("new", 12)]
    assert ask("run", dag_id="d", run_id="old")["tasks"][0]["xcoms"][0]["bytes"] == huge + 2
    bounded = ask("queries/largest_xcoms", runs=1)
    assert column(bounded["rows"], "run_id") == ["new"] and "newest runs only" in bounded["notes"][0]
    assert ask("queries/largest_xcoms", runs=2)["notes"] == []
