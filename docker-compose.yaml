# Airflow with the plugin and the example DAGs. For a try-out, not for production. docs/compose.md has the options.
name: airflow-meta

x-airflow: &airflow
  extends:
    file: docker/${AIRFLOW_DATABASE:-postgres}.yaml
    service: airflow
  build:
    context: .
    dockerfile: docker/Dockerfile
    args:
      AIRFLOW_VERSION: ${AIRFLOW_VERSION:-2.11.2}
      # The one Python that has an image for every supported Airflow. That of plain 2.3.4 is 3.7, too old for us.
      PYTHON_VERSION: ${AIRFLOW_PYTHON:-3.10}
  # Otherwise a new AIRFLOW_VERSION would start the image of the last one.
  pull_policy: build
  environment: &environment
    # init writes this file, with random keys, to the shared volume.
    AIRFLOW_CONFIG: /opt/airflow/config/airflow.cfg
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__DATABASE__LOAD_DEFAULT_CONNECTIONS: "false"
    # Airflow 2
    AIRFLOW__WEBSERVER__BASE_URL: http://127.0.0.1:${AIRFLOW_PORT:-8080}
    # Airflow 3
    AIRFLOW__API__BASE_URL: http://127.0.0.1:${AIRFLOW_PORT:-8080}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://webserver:${AIRFLOW_PORT:-8080}/execution/
    AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT: "60"
    # The image's own wait for the database would write a default airflow.cfg before init does.
    CONNECTION_CHECK_MAX_COUNT: "0"
    WEB_PORT: ${AIRFLOW_PORT:-8080}
  volumes:
    - config:/opt/airflow/config
    - logs:/opt/airflow/logs

x-patience: &patience
  interval: 20s
  timeout: 60s
  retries: 5
  start_period: 180s

services:
  database:
    extends:
      file: docker/${AIRFLOW_DATABASE:-postgres}.yaml
      service: database
    # Older Compose keeps the container, and so the last version's data, when only a volume's name changes.
    labels:
      airflow-version: ${AIRFLOW_VERSION:-2.11.2}

  init:
    <<: *airflow
    command: [python, /opt/airflow/docker/init.py]
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:-admin}
      ONCALL_PASSWORD: ${AIRFLOW_ONCALL_PASSWORD:-oncall}
    depends_on:
      database:
        condition: service_healthy

  webserver:
    <<: *airflow
    command: [bash, /opt/airflow/docker/component.sh, start, webserver]
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:${AIRFLOW_PORT:-8080}
    healthcheck:
      <<: *patience
      test: [CMD, bash, /opt/airflow/docker/component.sh, check, webserver]
    depends_on:
      init:
        condition: service_completed_successfully

  scheduler:
    <<: *airflow
    command: [bash, /opt/airflow/docker/component.sh, start, scheduler]
    healthcheck:
      <<: *patience
      test: [CMD, bash, /opt/airflow/docker/component.sh, check, scheduler]
    # Airflow 3's tasks report to the webserver, and fail without it.
    depends_on:
      webserver:
        condition: service_healthy

  triggerer:
    <<: *airflow
    command: [bash, /opt/airflow/docker/component.sh, start, triggerer]
    healthcheck:
      <<: *patience
      test: [CMD, bash, /opt/airflow/docker/component.sh, check, triggerer]
    depends_on:
      init:
        condition: service_completed_successfully

# Each pair of switches has its own, since one Airflow version cannot use another's database.
volumes:
  config:
    name: ${COMPOSE_PROJECT_NAME}-${AIRFLOW_VERSION:-2.11.2}-${AIRFLOW_DATABASE:-postgres}-config
  data:
    name: ${COMPOSE_PROJECT_NAME}-${AIRFLOW_VERSION:-2.11.2}-${AIRFLOW_DATABASE:-postgres}-data
  logs:
    name: ${COMPOSE_PROJECT_NAME}-${AIRFLOW_VERSION:-2.11.2}-${AIRFLOW_DATABASE:-postgres}-logs
