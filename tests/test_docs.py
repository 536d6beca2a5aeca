"""The manual's links, flags and names are those of the product."""

import re
from pathlib import Path

import pytest

import playalong as pa
from playalong.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [page for glob in ("*.md", "examples/*.md", "docs/**/*.md") for page in ROOT.glob(glob)]
PAGES.sort()
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    headings += list(COMMANDS) * ("<!-- commands -->" in prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_their_anchors_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_the_flags_in_examples_exist(command, cli):
    offered = set(FLAG.findall(cli(command, "--help").out))
    assert "--json" in offered
    for page in PAGES:
        text = page.read_text("utf-8").replace("\\\n", " ")
        for line in re.findall(rf"\bplayalong {command}\b[^`#\n]*", text):
            assert set(FLAG.findall(line)) <= offered, f"{name_of(page)}: {line}"


@pytest.mark.parametrize("path", PAGES + NOTEBOOKS, ids=name_of)
def test_the_names_shown_are_public(path):
    shown = set(re.findall(r"\bpa\.(\w+)", path.read_text("utf-8")))
    assert shown - {"NAME", *pa.__all__} == set()


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs" / "reference" / "api.md").read_text("utf-8")
    assert sorted(re.findall(r"^::: .*\.(\w+)$", page, flags=re.MULTILINE)) == sorted(pa.__all__)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name_of)
def test_a_notebook_imports_no_internal_module(path):
    assert re.findall(r"(?:from|import) playalong\.[\w.]+", path.read_text("utf-8")) == []
