from tests.diagnose.conftest import scene  # noqa: F401
