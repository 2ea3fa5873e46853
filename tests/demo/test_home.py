from airflow_meta_plugin.demo.home import child_environment, demo_home


def test_the_default_home_is_private_and_removed_at_exit():
    with demo_home(None) as home:
        assert home.stat().st_mode & 0o777 == 0o700
        assert (home / "dags" / "order_etl.py").is_file()
        plugin = (home / "lib" / "airflow_meta_plugin").resolve()
    assert not home.exists()
    assert (plugin / "plugin.py").is_file()


def test_an_earlier_demos_folder_loses_its_database_and_keeps_added_dags(tmp_path):
    with demo_home(str(tmp_path)) as home:
        (home / "airflow.db").touch()
        (home / "dags" / "mine.py").touch()
    with demo_home(f" {tmp_path} ") as home:
        assert not (home / "airflow.db").exists()
        assert (home / "dags" / "mine.py").exists()


def test_nothing_that_points_at_another_airflow_reaches_the_children(monkeypatch, tmp_path):
    names = ["AIRFLOW_HOME", "AIRFLOW_CONFIG", "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_CMD", "AIRFLOW_CONN_ORDERS"]
    names += ["AIRFLOW_VAR_KEY", "_AIRFLOW_PROCESS_CONTEXT", "HOME", "PYTHONPATH", "http_proxy", "GUNICORN_CMD_ARGS"]
    for name in names:
        monkeypatch.setenv(name, "production")
    environment = child_environment(tmp_path)
    assert "production" not in environment.values()
    assert environment["AIRFLOW_HOME"] == str(tmp_path)
