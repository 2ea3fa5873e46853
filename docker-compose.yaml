# Airflow 2 on PostgreSQL, with the plugin and the example DAGs. For a try-out, not for production: see docs/demo.md.
name: airflow-meta

x-airflow: &airflow
  build:
    context: .
    dockerfile: docker/Dockerfile
    args:
      AIRFLOW_VERSION: ${AIRFLOW_VERSION:-2.11.2}
  environment: &environment
    # init writes this file with random keys, and the other services read it from the shared volume.
    AIRFLOW_CONFIG: /opt/airflow/config/airflow.cfg
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:airflow@postgres/airflow
    AIRFLOW__WEBSERVER__BASE_URL: http://127.0.0.1:${AIRFLOW_PORT:-8080}
    AIRFLOW__WEBSERVER__WORKERS: "2"
  volumes:
    - config:/opt/airflow/config
    - logs:/opt/airflow/logs
  depends_on:
    init:
      condition: service_completed_successfully

x-patience: &patience
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 60s

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: airflow
      POSTGRES_DB: airflow
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first-run server answers on the Unix socket and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]
      interval: 2s
      retries: 30

  init:
    <<: *airflow
    command: [bash, /opt/airflow/init.sh]
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:-admin}
    depends_on:
      postgres:
        condition: service_healthy

  webserver:
    <<: *airflow
    command: [webserver]
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:8080
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8080/health"]

  scheduler:
    <<: *airflow
    command: [scheduler]
    healthcheck:
      <<: *patience
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob]

  triggerer:
    <<: *airflow
    command: [triggerer]
    healthcheck:
      <<: *patience
      test: [CMD, airflow, jobs, check, --job-type, TriggererJob]

volumes:
  config:
  logs:
  postgres:
