"""Task states, as any supported Airflow stores them. A task that nothing has scheduled yet has none."""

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
