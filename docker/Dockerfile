ARG AIRFLOW_VERSION=2.11.2
FROM apache/airflow:${AIRFLOW_VERSION}

COPY --chown=airflow:root . /tmp/airflow-meta-plugin
# Naming the image's own Airflow keeps pip from replacing it.
RUN pip install --no-cache-dir "apache-airflow==${AIRFLOW_VERSION}" /tmp/airflow-meta-plugin \
    && mkdir -p /opt/airflow/config

COPY --chown=airflow:root example_dags /opt/airflow/dags
COPY --chown=airflow:root docker/init.sh /opt/airflow/init.sh
