"""Read-only access to Airflow's metadata database, the same on every Airflow version and dialect."""
