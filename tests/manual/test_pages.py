"""What every page of the manual names must exist."""

import contextlib
import io
import re
import shlex

import pytest

from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.hosts.commands import build_parser
from airflow_meta_plugin.render.formatter import Formatter
from tests.support.environment import ROOT

pytestmark = pytest.mark.once

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
README, CHINESE_README = ROOT / "README.md", ROOT / "README.zh-CN.md"
CODE_BLOCK = re.compile(r"```\w*\n(.*?)```", re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return CODE_BLOCK.sub("", read(page))


def links(page):
    """Each link within the project, as a file and an anchor."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_source_file_that_is_named_exists():
    named = {(page.name, path) for page in PAGES for path in re.findall(r"`([\w.]+/[\w./-]+\.(?:py|sh))`", prose(page))}
    roots = (ROOT, ROOT / "airflow_meta_plugin", ROOT / "tests")
    assert named
    assert [(page, path) for page, path in named if not any((root / path).exists() for root in roots)] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == {README}


@pytest.mark.parametrize("readme", [README, CHINESE_README], ids=["English", "Chinese"])
def test_the_readme_fits_two_screens(readme):
    assert len(read(readme).splitlines()) <= 70


def test_both_readmes_give_the_same_commands():
    def commands(readme):
        blocks = [re.sub(r" +#.*", "", block) for block in CODE_BLOCK.findall(read(readme))]
        return blocks + re.findall(r"`airflow-meta .*?`", prose(readme))

    assert commands(README) == commands(CHINESE_README) != []


def examples():
    """The arguments of each `airflow-meta` in a code block, up to where the shell takes over."""
    for page in PAGES:
        for block in CODE_BLOCK.findall(read(page)):
            yield from re.findall(r"(?<![\w/`-])airflow-meta ([a-z].*?)(?= [#|]| 2>|$)", block, re.MULTILINE)


@pytest.mark.parametrize("arguments", sorted(set(map(str.strip, examples()))))
def test_the_command_accepts_the_example(arguments):
    with contextlib.redirect_stderr(io.StringIO()) as complaint, contextlib.suppress(SystemExit):
        build_parser(Formatter()).parse_args(shlex.split(arguments))
    assert complaint.getvalue() == ""


def test_the_page_on_access_names_every_permission():
    assert [kind.value for kind in Resource if f"`{kind.value}`" not in read(ROOT / "docs" / "access.md")] == []
