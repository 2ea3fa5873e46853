from tests.live.test_lineage import page


def test_a_dags_structure_is_read_from_its_compressed_form(airflow, admin):
    (stored,) = airflow.sql("SELECT data, data_compressed FROM serialized_dag WHERE dag_id = 'order_etl'")
    assert stored.data in (None, "null") and stored.data_compressed
    run = page(admin, "run", dag_id="order_etl", run_id="example")
    assert [task["upstream"] for task in run["tasks"]] == [
        [],
        ["extract"],
        ["clean"],
        ["load"],
        ["aggregate"],
        ["sync"],
    ]
