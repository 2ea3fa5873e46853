from tests.support.faults import recorded_statements, temporarily


def columns_of_variable(database):
    with database.read() as reader:
        return {column.name for column in reader.schema.columns("variable")}


def expire_at_once(monkeypatch, database):
    monkeypatch.setattr("airflow_meta_plugin.db.schema._CACHE_SECONDS", -1)
    database.schema_cache.clear()


def test_a_migration_is_noticed_without_a_restart(stage, database, monkeypatch, altered_schema):
    expire_at_once(monkeypatch, database)
    before = columns_of_variable(database)
    add, drop = (f"ALTER TABLE variable {change}" for change in ("ADD COLUMN added integer", "DROP COLUMN added"))
    with temporarily(stage.engine, add, drop):
        assert columns_of_variable(database) == before | {"added"}
    assert columns_of_variable(database) == before


def test_an_unchanged_schema_is_not_reflected_again(stage, database, monkeypatch):
    expire_at_once(monkeypatch, database)
    counts = []
    for _ in range(2):
        with recorded_statements(stage.engine) as statements:
            columns_of_variable(database)
        counts.append(len(statements))
    with recorded_statements(stage.engine) as statements, database.read():
        pass
    assert counts[0] > counts[1] == len(statements)
