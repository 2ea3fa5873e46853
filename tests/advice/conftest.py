from tests.diagnose.conftest import scene  # noqa: F401
from tests.failures.conftest import fail  # noqa: F401
