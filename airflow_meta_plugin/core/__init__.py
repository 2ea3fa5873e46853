"""Values that every layer shares. Imports nothing of Airflow."""
