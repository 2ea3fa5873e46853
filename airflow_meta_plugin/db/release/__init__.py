"""What the installed release of Airflow does and expects, where the database does not show it."""
