"""What the wheel and the sdist hold."""

import email
import tarfile
import zipfile
from fnmatch import filter as matching

import pytest

from tests.support.environment import ROOT

pytestmark = [pytest.mark.once, pytest.mark.needs("uv")]

PACKAGE = "airflow_meta_plugin"


def files_in(folder):
    paths = (path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(ROOT).as_posix() for path in paths}


@pytest.fixture(scope="module")
def in_wheel(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_wheel_holds_the_package_and_the_example_dags_and_nothing_else(in_wheel):
    examples = {f"{PACKAGE}/demo/{name}" for name in files_in("example_dags")}
    assert {name for name in in_wheel if ".dist-info/" not in name} == files_in(PACKAGE) | examples


@pytest.mark.parametrize(
    "pattern",
    [
        "*/render/templates/*/*.html",
        "*/hosts/templates/*.html",
        "*/static/*.css",
        "*/static/vendor/dagre.min.js",
        "*/static/vendor/*.LEGAL.txt",
        "*/guide/prose/*.yaml",
        "*/locale/zh_CN/*.mo",
        "*/example_dags/.airflowignore",
        "*.dist-info/*LICENSE",
    ],
)
def test_the_wheel_holds_each_kind_of_data(in_wheel, pattern):
    assert matching(in_wheel, pattern)


def test_the_wheel_suits_every_python_and_needs_only_airflow(wheel, in_wheel):
    [name] = matching(in_wheel, "*.dist-info/METADATA")
    metadata = email.message_from_bytes(in_wheel[name])
    assert wheel.name.endswith("-py3-none-any.whl")
    assert metadata["Requires-Python"] == ">=3.8"
    assert [each for each in metadata.get_all("Requires-Dist") if "extra ==" not in each] == ["apache-airflow>=2.3.4"]


def test_the_sdist_holds_the_source_and_the_manual_and_nothing_else(sdist):
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    about = {"README.md", "README.zh-CN.md", "CHANGELOG.md", "SECURITY.md", "LICENSE"}
    for_building = {"pyproject.toml", "PKG-INFO", ".gitignore"}
    assert names == files_in(PACKAGE) | files_in("example_dags") | files_in("docs") | about | for_building
