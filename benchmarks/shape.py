"""The names and sizes that the data and the measurements share."""

DAGS = 1_000
# Besides those. They come first in lists, and a search for their last run finds nothing.
NEVER_RUN = [f"brand_new_{number:02}" for number in range(30)]
SMALL_DAYS, BIG_DAYS = 15, 150
TASK_IDS = ("start", *(f"branch_{n}" for n in range(10)), *(f"step_{n}" for n in range(9)))
BRANCHES, STEPS = TASK_IDS[1:11], TASK_IDS[11:]

# Runs whose ten branches are all in that state.
LIVE_RUNS = {"running": 20, "queued": 30, "scheduled": 200}
FULL_POOL = "full_pool"
MAP_INDEXES = 10_000
POKES = 20_000
HUGE_XCOM_BYTES = 100_000_000
OUTAGE_TRIES = 2_000
OUTAGE_CAUSES = [f"{name}-db:5432 refused request {{}}" for name in ("orders", "billing", "crm", "search")]


def dag_name(number):
    return f"dag_{number:04}"


TRAPPED_DAGS = [dag_name(number) for number in range(990, 997)]


def daily_run(days_ago):
    return f"scheduled__day_minus_{days_ago:03}"


def live_run(batch):
    return f"manual__live_{batch}"
