"""The example DAGs whose runs finish. The incident DAGs are left out, as they stay stuck on purpose."""

FINISHING_DAGS = ("order_etl", "flaky_api", "broken_report", "wait_for_file", "regional_sales")
