# Prometheus alert rules for `airflow-meta check --format prometheus`, run every 5 minutes.
groups:
  - name: airflow-meta
    rules:
      - alert: AirflowDatabaseUnreadable
        expr: airflow_meta_up == 0
        for: 6m
        labels: { severity: critical }
        annotations:
          summary: airflow-meta cannot read Airflow's metadata database.
          description: Run `airflow-meta check` by hand to see the cause.

      - alert: AirflowCheckFails
        expr: airflow_meta_check_status{status="fail"} == 1
        for: 6m
        labels: { severity: critical }
        annotations:
          summary: Airflow's check {{ $labels.check }} fails.
          description: "`airflow-meta check {{ $labels.check }}` gives the rows and the fix."

      - alert: AirflowCheckCannotRun
        expr: airflow_meta_check_status{status="unknown"} == 1 unless ignoring(status) airflow_meta_check_lacks_privilege
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: Airflow's check {{ $labels.check }} cannot run, so it would miss a failure.
          description: "`airflow-meta check {{ $labels.check }}` gives the cause."

      - alert: AirflowCheckWarns
        expr: airflow_meta_check_status{status="warn"} == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Airflow's check {{ $labels.check }} warns.
          description: "`airflow-meta check {{ $labels.check }}` gives the rows and the fix."

      # The collector serves the last file for ever, however old it is.
      - alert: AirflowChecksNotRunning
        expr: time() - airflow_meta_last_run_timestamp_seconds > 20 * 60 or absent(airflow_meta_up)
        for: 6m
        labels: { severity: warning }
        annotations:
          summary: airflow-meta has not reported for 20 minutes.
          description: Check its cron job, and the collector's folder.
