# For `promtool test rules`: each alert fires on its situation, and no other does.
rule_files: [../../docs/alerts.yml]
evaluation_interval: 1m
tests:
  - name: checks that fail, cannot run, warn, pass and flicker
    interval: 1m
    input_series:
      - { series: airflow_meta_up, values: 1x90 }
      - { series: airflow_meta_last_run_timestamp_seconds, values: 0+60x90 }
      - { series: 'airflow_meta_check_status{check="scheduler",status="fail"}', values: 1x90 }
      - { series: 'airflow_meta_check_status{check="orphan_rows",status="unknown"}', values: 1x90 }
      - { series: 'airflow_meta_check_status{check="id_headroom",status="warn"}', values: 1x90 }
      - { series: 'airflow_meta_check_status{check="id_headroom",status="fail"}', values: 0x90 }
      - { series: 'airflow_meta_check_status{check="lost_tasks",status="fail"}', values: 0x75 1x4 }
    promql_expr_test:
      - expr: count by (alertname, check) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - { labels: '{alertname="AirflowCheckFails",check="scheduler"}', value: 1 }
          - { labels: '{alertname="AirflowCheckCannotRun",check="orphan_rows"}', value: 1 }
          - { labels: '{alertname="AirflowCheckWarns",check="id_headroom"}', value: 1 }
  - name: the database is down
    interval: 1m
    input_series:
      - { series: airflow_meta_up, values: 0x90 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{ labels: '{alertname="AirflowDatabaseUnreadable"}', value: 1 }]
  - name: the job has stopped, and left a green file
    interval: 1m
    input_series:
      - { series: airflow_meta_up, values: 1x90 }
      - { series: airflow_meta_last_run_timestamp_seconds, values: 0x90 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{ labels: '{alertname="AirflowChecksNotRunning"}', value: 1 }]
  - name: the job has never run
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{ labels: '{alertname="AirflowChecksNotRunning"}', value: 1 }]
