"""The tables of docs/versions.md are compared with the legs that nox runs."""

import re
import runpy
import sys
from unittest.mock import Mock

import pytest

from tests.support.environment import ROOT
from tests.support.generated_docs import DOCS, markdown_table
from tests.versions.legs import LEGS, VARIANTS

pytestmark = pytest.mark.once

DATABASES = {"postgres": "PostgreSQL", "mysql": "MySQL", "sqlite": "SQLite"}
PAGE = (DOCS / "versions.md").read_text(encoding="utf-8")


def test_the_legs_of_the_whole_suite_are_listed(monkeypatch):
    monkeypatch.setitem(sys.modules, "nox", Mock(param=lambda *values, id: values))
    monkeypatch.chdir(ROOT)
    noxfile = runpy.run_path("noxfile.py")
    pins = f"{noxfile['AIRFLOW']} {(ROOT / 'pyproject.toml').read_text()}"
    releases = {minor: release for release, minor in re.findall(r"apache-airflow==((\d+\.\d+)\.\d+)", pins)}
    rows = [
        f"| `{command}` | {releases[airflow]} | {python} | {DATABASES[database]} | {selection} |"
        for command, legs in (("nox", "MAIN_LEGS"), ("nox -s full", "FULL_LEGS"))
        for python, airflow, database, selection in noxfile[legs]
    ]
    assert sorted(re.findall(r"^\| `nox.*", PAGE, re.MULTILINE)) == sorted(rows)


def test_the_legs_of_the_other_versions_are_listed():
    rows = [
        [leg.name, leg.airflow, leg.python, DATABASES[leg.database], ", ".join(map(VARIANTS.get, leg.variants))]
        for leg in LEGS
    ]
    table = markdown_table(["leg", "Airflow", "Python", "database", "variants"], rows)
    assert f"\n\n{table}\n" in PAGE, table


def test_each_variant_has_a_leg_its_tests_and_a_description():
    assert {variant for leg in LEGS for variant in leg.variants} == set(VARIANTS)
    for name, title in VARIANTS.items():
        assert (ROOT / "tests" / "versions" / f"test_{name}.py").exists()
        assert f"\n| {title} | " in PAGE
