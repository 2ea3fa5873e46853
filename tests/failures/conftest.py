import pytest


@pytest.fixture
def fail(stage, ask, log_folder):
    from tests.support.failing import Failing

    return Failing(stage, ask)
