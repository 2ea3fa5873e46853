"""A read-only Diagnostics menu for Apache Airflow."""
