"""Task and run states across all supported Airflow versions. The state is NULL until a task is scheduled."""

FINISHED = ("success", "failed", "skipped", "upstream_failed", "removed")
UNFINISHED = (
    "scheduled",
    "queued",
    "running",
    "up_for_retry",
    "up_for_reschedule",
    "deferred",
    "restarting",
    "shutdown",
    "sensing",
    "awaiting_input",
)
RUN_STATES = ("queued", "running", "success", "failed")
