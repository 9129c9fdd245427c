"""The docs' examples run, and the docs name what exists."""

import doctest
import re
import shlex
import tomllib

import pytest

import abcore
from abcore.app.cli.parser import build_parser
from tests.support.logs import ROOT, shop_log

PAGES = [
    "README.md",
    "CHANGELOG.md",
    *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md")),
]
RECIPES = "docs/architecture.md"
"""Its commands need a changed package, so test_recipes.py runs them."""


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


WITH_COMMANDS = [page for page in PAGES if "```console" in text(page) and page != RECIPES]
WITH_PYTHON = [page for page in PAGES if "```pycon" in text(page)]


def blocks(name, language):
    found = re.findall(rf"```{language}\n(.*?)```", text(name), re.DOTALL)
    assert found
    return found


def commands_in(name):
    return [each for block in blocks(name, "console") for each in block.split("$ abcore ")[1:]]


def anchors_in(path):
    prose = re.sub(r"```.*?```", "", text(path), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.fixture(autouse=True)
def at_the_top(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize("page", WITH_PYTHON)
def test_the_python(page):
    failed, tried = doctest.testfile(str(ROOT / page), module_relative=False, encoding="utf-8")
    assert tried
    assert not failed


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_COMMANDS)
def test_the_commands(cli, page):
    """They run in order and share a store, as they would for a reader."""
    for example in commands_in(page):
        command, expected = example.split("\n", 1)
        status, out, errors = cli(*shlex.split(command))
        printed = out + errors
        is_refused = expected.startswith("abcore: ")
        assert status == (2 if is_refused else 0), printed
        assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_pages_and_headings_that_exist(page):
    for name, anchor in re.findall(r"\]\(([\w./-]+\.md)?(?:#([\w-]+))?\)", text(page)):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target)


def test_the_plan_and_the_spec_in_the_docs():
    (plan,), (spec,) = (
        map(tomllib.loads, blocks(f"docs/{page}.md", "toml")) for page in ("metrics", "simulation")
    )
    assert len(abcore.analyze(shop_log(), plan=plan).to_dict()["metrics"]) == 2
    assert spec == tomllib.loads(text("tests/data/revenue_spec.toml"))
    assert len(abcore.simulate(spec | {"runs": 10}).to_frame()) == 2


def test_the_reference_lists_every_command_flag_and_name():
    reference = text("docs/reference.md")
    commands = next(
        action.choices for action in build_parser()._actions if isinstance(action.choices, dict)
    )
    flags = {
        flag
        for parser in commands.values()
        for action in parser._actions
        for flag in action.option_strings
    }
    assert set(re.findall(r"`(--[a-z-]+)", reference)) == flags - {"-h", "--help"}
    assert all(f"`abcore {name}" in reference for name in commands)
    assert all(f"| `{name}" in reference for name in abcore.__all__)


def test_each_statement_is_mapped_to_functions_and_tests_that_exist():
    rows = re.findall(
        r"^\| (?:Lemma|Corollary|Proposition|Theorem) \d+ \|(.*?)\| `(\w+)` \|",
        text("docs/paper.md"),
        re.MULTILINE,
    )
    named = {name for functions, _ in rows for name in re.findall(r"`(\w+)`", functions)}
    assert len(rows) == 13
    assert named == set(abcore.bounds.__all__) - {"calibrate", "proved_error"}
    assert all(f"def {test}(" in text("tests/bounds/test_formulas.py") for _, test in rows)
