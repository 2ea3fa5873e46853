"""A wrong or partial answer can be quick, so the pages must be right before their times count."""

from benchmarks.shape import BRANCHES, LIVE_RUNS, MAP_INDEXES, TRAPPED_DAGS, dag_name, live_run
from benchmarks.textbook import LATEST_TASKS


def wrong_answers(site, cases):
    ask = site.json
    for case in cases:
        # These two are the sum of the single checks.
        answer = {} if case.path in ("checks", "report") else ask(case.path, **case.parameters)
        unknown = [each["summary"] for each in answer.get("checks", ()) if each.get("status") == "unknown"]
        missing = [each for each in (*answer.get("gaps", ()), *answer.get("notes", ())) if "left out." in each]
        yield from (f"{case.name}: {problem}" for problem in (*unknown, *missing))

    with site.engine.connect() as connection:
        plain = [tuple(row) for row in connection.exec_driver_sql(LATEST_TASKS)]
    fast = [(row["dag_id"], row["run_id"], row["task_id"]) for row in ask("queries/latest_tasks")["rows"]]
    if fast != plain:
        yield "latest_tasks differs from sorting every task"
    if not {TRAPPED_DAGS[0], TRAPPED_DAGS[2]} <= {row["dag_id"] for row in ask("queries/recent_runs")["rows"]}:
        yield "recent_runs lacks the cleared run or the backfill"
    if not any(row["map_index"] == MAP_INDEXES - 1 for row in ask("queries/failed_tasks", dag_id="mapped")["rows"]):
        yield "failed_tasks lacks the last map index"
    last = ask("timing", dag_id=dag_name(100), run_id=live_run(0))["parts"][-1]
    if last["kind"] != "slot_wait" or not last["culprits"]:
        yield "timing does not say who holds the full pool"
    behind_the_pool = [group["count"] for group in ask("")["groups"] if group["root"]["code"] == "pool_full"]
    if sum(behind_the_pool) < LIVE_RUNS["scheduled"] * len(BRANCHES):
        yield "the overview lacks tasks that wait for the full pool"
