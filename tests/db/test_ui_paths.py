from datetime import datetime, timezone

import pytest

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.release.ui_paths import airflow_path

DATE = datetime(2024, 1, 1, tzinfo=timezone.utc)


@pytest.mark.airflow(below="3")
def test_airflow_2_finds_an_old_run_and_a_log_by_the_date():
    assert (
        airflow_path(Ref.run("d", "r+1"), DATE)
        == "/dags/d/grid?dag_run_id=r%2B1&base_date=2024-01-01T00%3A00%3A01%2B00%3A00"
    )
    assert (
        airflow_path(Ref.task("d", "r", "a", 2), DATE, log=True)
        == "/log?dag_id=d&task_id=a&execution_date=2024-01-01T00%3A00%3A00%2B00%3A00&map_index=2"
    )


@pytest.mark.airflow(min="3")
def test_airflow_3_has_a_page_for_each_task_instance_but_not_for_all_indexes_at_that_path():
    assert airflow_path(Ref.task("d", "r/+", "a")) == "/dags/d/runs/r%2F%2B/tasks/a"
    assert airflow_path(Ref.task("d", "r", "a", 0)) == "/dags/d/runs/r/tasks/a/mapped/0"
    assert airflow_path(Ref.task("d", "r", "a", None)) == "/dags/d/runs/r"
