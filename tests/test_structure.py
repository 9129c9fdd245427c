"""Rules on the source that the import contracts cannot state."""

import ast
import subprocess
import sys

import pytest

from abcore.config.choices import METHODS, METRIC_KINDS
from tests.support.source import source_trees

NAMES = {*METHODS, *METRIC_KINDS}


def names_compared(tree):
    """The kinds' and methods' names that something's `name`, `kind` or `method` is compared to."""
    found = set()
    for node in ast.walk(tree):
        is_test = isinstance(node, ast.Compare)
        if is_test and getattr(node.left, "attr", "") in ("name", "kind", "method"):
            constants = (each for each in ast.walk(node) if isinstance(each, ast.Constant))
            found |= {each.value for each in constants} & NAMES
    return found


@pytest.mark.parametrize("code", ["scored.kind.name == 'mean'", "plan.method in ('iid', 'x')"])
def test_the_search_finds_a_branch_on_a_name(code):
    assert names_compared(ast.parse(code))


def test_nothing_branches_on_the_name_of_a_kind_or_a_method():
    assert [path for path, tree in source_trees().items() if names_compared(tree)] == []


def test_one_module_owns_the_session():
    users = [path for path, tree in source_trees().items() if "session_state" in ast.dump(tree)]
    assert users == ["abcore/app/ui/session.py"]


def test_importing_and_reading_leave_the_host_programs_csv_limit_alone(home):
    rows = [
        f'{user},{"AB"[user % 2]},{user % 3},"{"x" * 200_000 * (user == 5)}"' for user in range(99)
    ]
    (home / "log.csv").write_text("\n".join(["user_id,variant,revenue,remark", *rows, "ragged"]))
    code = f"""
import csv, abcore
limit = csv.field_size_limit()
used = abcore.analyze({str(home / "log.csv")!r}).to_dict()["rows"]["used"]
print(used, csv.field_size_limit() == limit)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["99", "True"], done.stderr
