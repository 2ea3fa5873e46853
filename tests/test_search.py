from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.samples import chain


def found(ask, text, **arguments):
    return [(match["kind"], match["name"]) for match in ask("search", q=text, **arguments)["matches"]]


def test_one_search_finds_every_kind_of_thing(stage, ask):
    stage.dag(chain("pool_cleaning", "a"))
    stage.run("pool_cleaning", "pool_party")
    expected = {("dag", "pool_cleaning"), ("run", "pool_party"), ("query", "pools"), ("table", "slot_pool")}
    assert expected | {("column", "task_instance.pool")} <= set(found(ask, " POOL "))
    assert found(ask, "cleaning party") == [("run", "pool_party")]
    assert found(ask, "dag run")[0] == ("table", "dag_run")
    assert 'href="/diagnostics/tables/task_instance#column-pool"' in ask.html("search", q="pool")


def test_it_finds_only_what_the_viewer_may_read(stage, ask):
    for dag_id in ("zoo_mine", "zoo_theirs"):
        stage.dag(chain(dag_id, "a"))
        stage.run(dag_id, f"{dag_id}_run")
    assert found(ask, "zoo", who=viewer(["zoo_mine"])) == [("dag", "zoo_mine"), ("run", "zoo_mine_run")]
    assert found(ask, "zoo", who=viewer(["zoo_mine"], without=[Resource.RUNS])) == [("dag", "zoo_mine")]
    assert found(ask, "%") == []
    assert (
        ask("search", q="zoo", limit=1)["truncated"]
        and not ask("search", q="zoo", limit=1, who=viewer(["zoo_mine"]))["truncated"]
    )


def test_a_pasted_airflow_url_goes_to_why(stage, ask):
    stage.dag(chain("d", "a"), paused=True)
    assert ask("search", q="https://airflow.example/team/dags/d/grid")["reasons"][0]["code"] == "dag_paused"
    assert "dag_paused" in ask.html("search", q="https://airflow.example/dags/d")
