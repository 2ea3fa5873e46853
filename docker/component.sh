#!/usr/bin/env bash
# Usage: component.sh start|check webserver|scheduler|triggerer|worker
# Holds the commands that differ between Airflow versions. The image sets AIRFLOW_VERSION, and Compose WEB_PORT.
set -euo pipefail

IFS=. read -r major minor _ <<<"$AIRFLOW_VERSION"

case "$* on $major" in
"start webserver on 2")
    exec airflow webserver --port "$WEB_PORT" --workers 2
    ;;
"start webserver on 3")
    exec airflow api-server --port "$WEB_PORT" --workers 1
    ;;
# No log servers: the webserver reads task logs from the shared volume.
"start scheduler on 2")
    exec airflow scheduler --skip-serve-logs
    ;;
"start scheduler on 3")
    # Airflow 2's scheduler starts its own DAG processor. Doing so here gives every version the same services.
    airflow dag-processor &
    airflow scheduler --skip-serve-logs &
    wait -n
    ;;
"start triggerer on "*)
    # It has had a log server, and the option, since 2.6.
    if ((major == 2 && minor < 6)); then
        exec airflow triggerer
    fi
    exec airflow triggerer --skip-serve-logs
    ;;
"start worker on "*)
    exec airflow celery worker --skip-serve-logs
    ;;
"check worker on "*)
    celery --app airflow.providers.celery.executors.celery_executor.app inspect ping --destination "celery@$HOSTNAME"
    ;;
"check webserver on 2")
    curl --fail --silent --show-error --noproxy '*' "http://127.0.0.1:$WEB_PORT/health"
    ;;
"check webserver on 3")
    curl --fail --silent --show-error --noproxy '*' "http://127.0.0.1:$WEB_PORT/api/v2/monitor/health"
    ;;
"check scheduler on "*)
    airflow jobs check --job-type SchedulerJob
    ((major == 2)) || airflow jobs check --job-type DagProcessorJob
    ;;
"check triggerer on "*)
    airflow jobs check --job-type TriggererJob
    ;;
*)
    echo "Usage: component.sh start|check webserver|scheduler|triggerer|worker, on Airflow 2 or 3" >&2
    exit 2
    ;;
esac
