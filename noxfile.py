"""`nox` lints and runs the main legs; `nox -s full` runs the slower ones. Arguments after `--` reach pytest."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import nox

nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"
nox.options.error_on_missing_interpreters = True
nox.options.sessions = ["lint", "tests"]

PYTHON = "3.11"
# An older Airflow sets few upper bounds, so it gets the libraries of its own day.
AIRFLOW = {
    "2.3": ["apache-airflow==2.3.4", "--exclude-newer=2022-08-24"],
    "2.11": ["--group=af2", "--group=browser", "--group=celery"],
    "3.1": [
        "apache-airflow==3.1.1",
        "apache-airflow-providers-fab==3.0.1",
        "structlog==25.4.0",
        "--group=browser",
        "--exclude-newer=2025-10-28",
    ],
    "3.3": ["--group=af3", "--group=browser", "--group=celery"],
}
MAIN_DATABASE = {"2.11": "postgres", "3.3": "postgres", "2.3": "mysql"}
SELECTIONS = {
    "main": "not slow and not once and not installs",
    "main, not live": "not slow and not once and not installs and not live",
    "main, live": "not slow and not once and not installs and live",
    # `make test` has the other tests on this Airflow, with SQLite.
    "live, installation and PostgreSQL": (
        "not slow and (not once or browser) and (live or browser or installs or database)"
    ),
    "the rest": "slow or once or installs",
    "database": "not live and not slow",
    "live": "live and not slow and not browser and not installs",
    "all": "not slow",
}
SCRIPTS = [".ci/install", ".ci/run", ".ci/compose", "benchmarks/run", "docker/component.sh"]
RANGE = SimpleNamespace(**runpy.run_path("tests/versions/legs.py"))


def leg(name, airflow, *settings):
    return nox.param("3.8" if airflow == "2.3" else PYTHON, airflow, *settings, id=f"{airflow}-{name}")


# In this order, so that two at a time end together.
MAIN_LEGS = [
    leg("postgres", "3.3", "postgres", "main, not live"),
    leg("postgres", "2.11", "postgres", "live, installation and PostgreSQL"),
    leg("live", "3.3", "postgres", "main, live"),
    leg("mysql", "2.3", "mysql", "main"),
]
FULL_LEGS = [
    *(
        leg(database, airflow, database, "database")
        for airflow, main in MAIN_DATABASE.items()
        for database in ("sqlite", "postgres", "mysql")
        # `make test` has the database tests on 2.11 and SQLite.
        if database != main and (airflow, database) != ("2.11", "sqlite")
    ),
    leg("postgres", "2.11", "postgres", "database"),
    leg("sqlite", "2.11", "sqlite", "live"),
    *(leg("slow", airflow, database, "the rest") for airflow, database in MAIN_DATABASE.items()),
    leg("postgres", "3.1", "postgres", "all"),
    # Only here are a DAG version's ids read as text.
    leg("sqlite", "3.1", "sqlite", "database"),
]
BENCHMARK_LEGS = [leg(database, airflow, database) for airflow, database in MAIN_DATABASE.items()]


def install(session, airflow):
    # Without bytecode, every Airflow process of a first run would compile the same modules.
    session.install("--quiet", "--compile-bytecode", "--group=test", "--group=databases", *AIRFLOW[airflow])
    session.install("--quiet", "--no-deps", "--editable", ".")


def run_tests(session, airflow, database, selection):
    install(session, airflow)
    session.run(
        "pytest", "-q", "--require-programs", f"--database={database}", "-m", SELECTIONS[selection], *session.posargs
    )


@nox.session(python=PYTHON)
def lint(session):
    """ruff, mypy, import-linter, actionlint and shellcheck."""
    session.install("--quiet", "--group=dev", "--group=af2", "--editable", ".")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")
    session.run("actionlint", external=True)
    session.run("shellcheck", *SCRIPTS, external=True)


@nox.session
@nox.parametrize("python, airflow, database, selection", MAIN_LEGS)
def tests(session, airflow, database, selection):
    """Database and live tests."""
    run_tests(session, airflow, database, selection)


@nox.session
@nox.parametrize("python, airflow, database", BENCHMARK_LEGS)
def worst_hour(session, airflow, database):
    """The largest backlogs, and the widest and longest DAGs."""
    install(session, airflow)
    session.run("python", "-m", "benchmarks.worst_hour", f"--database={database}", *session.posargs)


@nox.session
@nox.parametrize("python, airflow, database", BENCHMARK_LEGS)
def benchmark(session, airflow, database):
    """Every page on 300 thousand and 3 million task instances."""
    install(session, airflow)
    session.run("python", "-m", "benchmarks", f"--database={database}")


@nox.session
@nox.parametrize("python, airflow, database", BENCHMARK_LEGS)
def formats(session, airflow, database):
    """Every operation as a page, as JSON and as a command, on DAGs of very different shapes."""
    install(session, airflow)
    session.run("python", "-m", "benchmarks.formats", f"--database={database}")


@nox.session(python=PYTHON)
@nox.parametrize("airflow", ["2.11", "3.3"], ids=["2.11", "3.3"])
def load(session, airflow):
    """A real scheduler beside 20 users who refresh the overview."""
    install(session, airflow)
    session.run("python", "-m", "benchmarks.load", *session.posargs)


@nox.session
@nox.parametrize("python, airflow, database, selection", FULL_LEGS)
def full(session, airflow, database, selection):
    """The other databases, the slow tests, and the oldest supported Airflow 3."""
    run_tests(session, airflow, database, selection)


@nox.session
@nox.parametrize("python, version", [nox.param(each.python, each, id=each.name) for each in RANGE.LEGS])
def versions(session, version):
    """Real runs and every page on each other minor version, some with unusual settings."""
    session.install("--quiet", "--group=test", "--group=databases", *version.requirements)
    session.install("--quiet", "--no-deps", "--editable", ".")
    for earlier in RANGE.EARLIER if "upgrade" in version.variants else ():
        folder = str(Path(session.virtualenv.location, earlier.name))
        session.run_install("uv", "venv", "--quiet", "--allow-existing", f"--python={earlier.python}", folder)
        session.install("--quiet", f"--python={folder}", "psycopg2-binary", *earlier.requirements)
    env = {"VERSIONS_LEG": version.name, "TZ": RANGE.MACHINE_ZONE if "zones" in version.variants else "UTC"}
    # Without bytecode, each of a leg's Airflow processes would compile the same modules.
    env["PYTHONDONTWRITEBYTECODE"] = None
    session.run("pytest", "-q", f"--database={version.database}", "tests/versions", *session.posargs, env=env)


@nox.session(python=PYTHON)
def fuzz(session):
    """The parsers of task logs, for a minute. Arguments after `--` reach libFuzzer."""
    session.install("--quiet", "--group=test", "--group=af2", "--group=fuzz", "--editable", ".")
    crashes = f"-artifact_prefix={session.create_tmp()}/"
    session.run("python", "-m", "tests.logs.fuzz", "-max_total_time=60", crashes, *session.posargs)
