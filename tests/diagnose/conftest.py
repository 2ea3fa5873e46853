import pytest


@pytest.fixture
def scene(stage, ask):
    from tests.diagnose.scenes import Scene

    return Scene(stage, ask)
