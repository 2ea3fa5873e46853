"""What reading task logs costs: `python -m benchmarks.task_logs`."""
