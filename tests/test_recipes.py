"""Each recipe in docs/architecture.md works as written: one new file and one row."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.logs import LOG, ROOT, SHOP

PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^### (A .*?)\n(.*?)(?=^#+ [A-Z])", PAGE, re.MULTILINE | re.DOTALL))


def block(section, language):
    return re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1]


def test_there_are_four_recipes():
    assert list(SECTIONS) == ["A metric kind", "A source", "A method", "A health check"]


@pytest.mark.parametrize("title", SECTIONS)
def test_a_recipe_gives_what_the_page_says(home, title):
    section = SECTIONS[title]
    shutil.copytree(ROOT / "abcore", home / "abcore")
    shutil.copytree(SHOP.parent, home / "tests" / "data")
    LOG.to_feather(home / "shop.feather")

    name, code = block(section, "python").removeprefix("# ").split("\n", 1)
    (home / name).write_text(code)
    header, neighbour, row = block(section, "diff").splitlines()
    table = home / header.removeprefix("--- ")
    table.write_text(table.read_text().replace(neighbour[1:], f"{neighbour[1:]}\n{row[1:]}"))

    command, expected = block(section, "console").removeprefix("$ ").split("\n", 1)
    done = subprocess.run(
        [sys.executable, "-m", *shlex.split(command)],
        cwd=home,
        env=os.environ | {"PYTHONPATH": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    printed = done.stdout + done.stderr
    assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), printed
