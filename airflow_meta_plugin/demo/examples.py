"""The example DAGs whose runs finish. The incident DAGs are left out, as they stay stuck on purpose."""

OUTAGE_DAGS = ("invoices", "refunds", "revenue_daily", "tax_export")
# These fail, and are there for the Failures page.
FAILING_DAGS = (*OUTAGE_DAGS, "feature_store")
FINISHING_DAGS = ("order_etl", "flaky_api", "broken_report", "wait_for_file", "regional_sales")
