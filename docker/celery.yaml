# Laid over docker-compose.yaml: Celery on Redis, with a worker and two schedulers. docs/compose.md has the command.
x-celery: &celery
  environment:
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CELERY__BROKER_URL: redis://broker:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: "2"

services:
  broker:
    image: redis:7.2
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 60

  webserver: *celery

  triggerer: *celery

  scheduler:
    <<: *celery
    deploy:
      replicas: 2
    depends_on:
      broker:
        condition: service_healthy

  worker:
    <<: *celery
    # Paths start from the folder of docker-compose.yaml.
    extends:
      file: docker-compose.yaml
      service: scheduler
    command: [bash, /opt/airflow/docker/component.sh, start, worker]
    healthcheck:
      test: [CMD, bash, /opt/airflow/docker/component.sh, check, worker]
    depends_on:
      broker:
        condition: service_healthy
