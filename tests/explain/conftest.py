import pytest


@pytest.fixture
def scene(stage, ask):
    from tests.explain.scenes import Scene

    return Scene(stage, ask)
