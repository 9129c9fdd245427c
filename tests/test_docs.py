"""The docs' examples run, and the docs name what exists."""

import doctest
import re
import shlex
import tomllib

import pytest

import abcore
from abcore.cli.parser import build_parser
from tests.support.logs import ROOT, shop_log

WITH_COMMANDS = ("README.md", "docs/metrics.md", "docs/tables.md")


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name, language):
    found = re.findall(rf"```{language}\n(.*?)```", text(name), re.DOTALL)
    assert found
    return found


def commands_in(name):
    return [each for block in blocks(name, "console") for each in block.split("$ abcore ")[1:]]


@pytest.fixture(autouse=True)
def at_the_top(monkeypatch):
    monkeypatch.chdir(ROOT)


def test_the_readmes_python():
    failed, tried = doctest.testfile(
        str(ROOT / "README.md"), module_relative=False, encoding="utf-8"
    )
    assert tried
    assert not failed


@pytest.mark.parametrize(
    "example",
    [each for page in WITH_COMMANDS for each in commands_in(page)],
    ids=lambda each: each.split()[0],
)
def test_the_commands(cli, example):
    command, expected = example.split("\n", 1)
    status, out, _ = cli(*shlex.split(command))
    assert status == 0, out
    assert doctest.OutputChecker().check_output(expected, out, doctest.ELLIPSIS), out


def test_the_plan_and_the_spec_in_the_docs():
    (plan,), (spec,) = (
        map(tomllib.loads, blocks(f"docs/{page}.md", "toml")) for page in ("metrics", "simulation")
    )
    assert len(abcore.analyze(shop_log(), plan=plan).to_dict()["metrics"]) == 2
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
