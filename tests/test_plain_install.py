"""abcore works with what requirements.txt brings, and without any extra."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]

IMPORT_EVERYTHING = """
import importlib, pkgutil, abcore
for module in pkgutil.walk_packages(abcore.__path__, "abcore."):
    if module.name != "abcore.__main__":
        importlib.import_module(module.name)
"""
RUN_THE_COMMAND = """
import runpy
runpy.run_module("abcore", run_name="__main__")
"""


def modules_of_extras():
    """List the installed modules that a plain install would lack."""
    brought, waiting = {"abcore"}, (ROOT / "requirements.txt").read_text().split()
    while waiting:
        wanted = Requirement(waiting.pop())
        name = canonicalize_name(wanted.name)
        if name not in brought and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            brought.add(name)
            waiting += metadata.requires(name) or []
    return [
        module
        for module, owners in metadata.packages_distributions().items()
        if brought.isdisjoint(map(canonicalize_name, owners))
    ]


def run_plainly(program, *arguments):
    absent = modules_of_extras()
    assert "psycopg" in absent
    hiding = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    command = [sys.executable, "-c", hiding + program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_every_module_can_be_imported():
    ran = run_plainly(IMPORT_EVERYTHING)
    assert ran.returncode == 0, ran.stderr


def test_the_example_is_analysed():
    plan = ROOT / "abcore/example/simulated_shop.toml"
    ran = run_plainly(RUN_THE_COMMAND, "analyze", "--plan", plan)
    assert ran.stdout.startswith("Stop: ship new"), ran.stderr


def test_a_database_server_says_which_driver_it_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("ABCORE_DB_SHOP", "postgresql://127.0.0.1/shop")
    plan = tmp_path / "plan.toml"
    plan.write_text('[tables.events]\nconnection = "shop"\ntable = "events"\n')
    ran = run_plainly(RUN_THE_COMMAND, "analyze", "--plan", plan)
    assert ran.returncode == 2
    assert 'pip install "psycopg[binary]"' in ran.stderr
