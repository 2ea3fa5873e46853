import pytest

from tests.live.conftest import booted, pytest_runtest_makereport  # noqa: F401

WITH_CELERY = [
    pytest.param("2.11", marks=pytest.mark.airflow(min="2.11", below="3")),
    pytest.param("3.3", marks=pytest.mark.airflow(min="3.3")),
]


@pytest.fixture(params=WITH_CELERY)
def site(database_server, tmp_path, pytestconfig):
    from tests.production.site import Site

    yield from booted(Site(tmp_path, database_server), pytestconfig)
