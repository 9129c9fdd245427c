"""Each recipe in docs/architecture.md works as written."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.logs import LOG, ROOT, SHOP

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^### (An? .*?)\n(.*?)(?=^#+ [A-Z])", PAGE, re.MULTILINE | re.DOTALL))


def blocks(section, language):
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def apply(diff, folder):
    for name, hunk in re.findall(r"^--- (.*)\n((?:[ +-](?!-- ).*\n)+)", diff, re.MULTILINE):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(each[1:] for each in lines if each[0] != sign) for sign in "+-")
        text = (folder / name).read_text()
        assert text.count(old) == 1, old
        (folder / name).write_text(text.replace(old, new))


def test_every_recipe_is_found():
    assert len(SECTIONS) == 6


@pytest.mark.parametrize("title", SECTIONS)
def test_a_recipe_gives_what_the_page_says(home, title):
    section = SECTIONS[title]
    shutil.copytree(ROOT / "abcore", home / "abcore")
    shutil.copytree(SHOP.parent, home / "tests" / "data")
    (home / "folder-of-feather-files").mkdir()
    for name, rows in (("first", LOG[:3000]), ("second", LOG[3000:])):
        rows.reset_index(drop=True).to_feather(home / "folder-of-feather-files" / name)
    for module in blocks(section, "python"):
        name, code = module.removeprefix("# ").split("\n", 1)
        (home / name).write_text(code)
    apply("".join(blocks(section, "diff")), home)

    (console,) = blocks(section, "console")
    for example in console.split("$ ")[1:]:
        command, expected = example.split("\n", 1)
        done = subprocess.run(
            [sys.executable, "-m", *shlex.split(command)],
            cwd=home,
            env=os.environ | {"PYTHONPATH": str(home)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        printed, wanted = (" ".join(each.split()) for each in (done.stdout + done.stderr, expected))
        assert doctest.OutputChecker().check_output(wanted, printed, doctest.ELLIPSIS), printed
