"""The guide to Airflow's tables: our prose, merged with the live schema."""
