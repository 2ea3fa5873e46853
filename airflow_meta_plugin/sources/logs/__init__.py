"""The ends of task logs, from the log folder, S3, a worker or Airflow's own reader."""
