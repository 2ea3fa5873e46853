"""The demo's folder, and the environment that keeps Airflow inside it."""

from __future__ import annotations

import fcntl
import os
import shutil
import site
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Iterator

from airflow_meta_plugin.demo.errors import DemoRefused

PACKAGE = Path(__file__).resolve().parent.parent
MARKER = ".airflow-meta-demo"
DATABASE = "airflow.db"
# Airflow expands $ and % in settings, ? ends the path in a database URL, and : splits PYTHONPATH.
MISREAD_CHARACTERS = "$%?:"
# The only environment variables that the demo inherits. A deny list could miss one that points Airflow at a real
# installation.
INHERITED_VARIABLES = (
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "USER",
    "LOGNAME",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "PYTHONNOUSERSITE",
)


@contextmanager
def demo_home(wanted: str | None) -> Iterator[Path]:
    """A folder that holds the example DAGs and no database, and that no other demo is using."""
    with ExitStack() as cleanup:
        try:
            if wanted is None:
                wanted = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="airflow-meta-demo-"))
            home = _usable_path(wanted)
            cleanup.enter_context(_claim(home))
            _furnish(home)
        except OSError as error:
            raise DemoRefused(f"The demo cannot keep its files in {wanted!r}: {error}") from error
        yield home


def child_environment(home: Path) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ},
        "AIRFLOW_HOME": str(home),
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]),
        "PYTHONPATH": str(home / "lib"),
        # Moving HOME would otherwise hide an Airflow installed with `pip install --user`.
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONUNBUFFERED": "1",
        # Without it Python asks macOS for the system's proxy, which also crashes a forked process.
        "no_proxy": "*",
    }


def _usable_path(wanted: str) -> Path:
    if not wanted.strip():
        raise DemoRefused("--home is empty. Name a folder, or leave the option out.")
    home = Path(os.path.realpath(os.path.expanduser(wanted.strip())))
    for character in str(home):
        if character in MISREAD_CHARACTERS or not character.isprintable():
            raise DemoRefused(f"Airflow would misread the {character!r} in {str(home)!r}. Give another --home.")
    return home


def _claim(home: Path) -> IO[str]:
    """Mark the folder as a demo's, and lock it for as long as the returned file is open."""
    if home.exists() and not home.is_dir():
        raise DemoRefused(f"{home} is not a folder. Give --home a new or empty folder.")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(home.iterdir()) and not (home / MARKER).is_file():
        raise DemoRefused(f"{home} holds files that the demo did not make. Give --home a new or empty folder.")
    marker = (home / MARKER).open("a")
    try:
        fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        marker.close()
        raise DemoRefused(f"Another demo is running in {home}. Stop it, or give another --home.") from None
    home.chmod(0o700)
    return marker


def _furnish(home: Path) -> None:
    # Always start with a new database: an earlier one may be half migrated, or from another Airflow version.
    for suffix in ("", "-journal", "-wal", "-shm"):
        (home / f"{DATABASE}{suffix}").unlink(missing_ok=True)
    for name in ("lib", "logs", "tmp"):
        shutil.rmtree(home / name, ignore_errors=True)
        (home / name).mkdir()
    shutil.copytree(_example_dags(), home / "dags", dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    # lib/ is the whole PYTHONPATH. It holds this copy of the plugin, and shadows any `airflow_local_settings`.
    (home / "lib" / PACKAGE.name).symlink_to(PACKAGE)
    (home / "lib" / "airflow_local_settings.py").touch()


def _example_dags() -> Path:
    in_wheel = PACKAGE / "demo" / "example_dags"
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent / "example_dags"
