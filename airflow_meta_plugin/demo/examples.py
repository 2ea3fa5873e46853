"""The example DAGs whose runs end by themselves. Those of the incidents never do."""

FINISHING_DAGS = ("order_etl", "flaky_api", "broken_report", "wait_for_file", "regional_sales")
