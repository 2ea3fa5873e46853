#!/usr/bin/env bash
# Runs before the other Airflow services at each `docker compose up`, so every step may be repeated.
set -euo pipefail

version=$(python -c "from importlib.metadata import version; print(version('apache-airflow'))")
if [[ $version != 2.* ]]; then
    echo "docker-compose.yaml starts Airflow 2, and this image has $version. Try: make demo AIRFLOW=3" >&2
    exit 2
fi

airflow db migrate
airflow users create --username admin --password="$ADMIN_PASSWORD" --role Admin \
    --firstname Admin --lastname Demo --email admin@example.invalid

airflow dags reserialize
for dag_id in order_etl flaky_api broken_report wait_for_file regional_sales; do
    airflow dags trigger "$dag_id"
done
