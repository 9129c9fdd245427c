"""The project's own source, for tests of rules that hold throughout it."""

import ast
from functools import cache

from tests.support.logs import ROOT


@cache
def source_trees():
    paths = [*(ROOT / "abcore").rglob("*.py"), *(ROOT / "pages").glob("*.py")]
    return {
        path.relative_to(ROOT).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
        for path in sorted(paths)
    }
