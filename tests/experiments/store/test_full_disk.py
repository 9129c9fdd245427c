"""A disk that is really full: a small one, mounted for one process alone."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.logs import EARLY, LOG, ROOT, shop_log, written

pytestmark = pytest.mark.slow

ON_A_FULL_DISK = """
import contextlib, io, json, os, shutil, sys
from pathlib import Path
from abcore.app.cli import main

disk, log, grown, large = sys.argv[1:]
seen = {}

def run(step, *command):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        seen[step] = [main([*command]), out.getvalue()]

def fill():
    with contextlib.suppress(OSError), open(f"{disk}/filler", "ab", buffering=0) as filler:
        while filler.write(os.urandom(4096)):
            pass
    assert shutil.disk_usage(disk).free == 0

run("save", "save", "Shop", log, "--follow")
run("save large", "save", "Large", large, "--value", "revenue")
shutil.rmtree(f"{disk}/home/parsed", ignore_errors=True)
fill()
run("list", "list", "--json")
run("show", "show", "Shop", "--json")
shutil.copy(grown, log)
run("behind", "show", "Shop", "--json")
run("delete", "delete", "Large", "--yes")
fill()
run("list after", "list", "--json")
os.truncate(f"{disk}/filler", os.path.getsize(f"{disk}/filler") - 120_000)
run("cramped", "show", "Shop", "--json")
Path(disk, "filler").unlink()
run("resumed", "show", "Shop", "--json")
print(json.dumps(seen))
"""


def test_reading_and_deleting_work_and_following_resumes(home):
    (disk := home / "disk").mkdir()
    mount = f"mount -t tmpfs -o size=90m tmpfs '{disk}' && mkdir '{disk}/tmp'"
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*alone, mount]).returncode:
        pytest.skip("needs Linux, with user namespaces")
    logs = {"log": EARLY, "grown": LOG, "large": shop_log(users=60_000)}
    paths = [written(log, home / f"{name}.csv") for name, log in logs.items()]
    assert paths[-1].stat().st_size > 2 * 4 * 2**20
    start = f"{mount} && TMPDIR='{disk}/tmp' ABCORE_HOME='{disk}/home' exec \"$@\""
    command = [*alone, start, "sh", sys.executable, "-c", ON_A_FULL_DISK, disk, *paths]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert {step: status for step, (status, _) in seen.items() if status} == {}, done.stderr
    found = {step: json.loads(out) for step, (_, out) in seen.items() if out.startswith("{")}
    assert len(found["list"]["experiments"]) == 2
    assert [each["name"] for each in found["list after"]["experiments"]] == ["Shop"]
    states = {
        step: (found[step]["rows"]["used"], found[step]["verdict"]["doubts"])
        for step in ("show", "behind", "cramped", "resumed")
    }
    assert states == {
        "show": (len(EARLY), []),
        "behind": (len(EARLY), ["stale"]),
        "cramped": (len(EARLY), ["stale"]),
        "resumed": (len(LOG), []),
    }
