"""The ways a demo ends early."""


class DemoFailed(Exception):
    """Airflow did not start, or a part of it died."""

    exit_status = 1


class DemoRefused(DemoFailed):
    """The port, the folder or the installed Airflow cannot be used. Nothing was started."""

    exit_status = 2


class Interrupted(Exception):
    """The user asked the demo to stop."""
