"""An Airflow DAG file that is broken on purpose, to leave a row in import_error."""

from example_support import manual_dag, task
from warehouse_client_not_installed import refresh_stock

with manual_dag("broken_import", "Never loads: it imports a package that is not installed") as dag:
    task(refresh_stock)()
