"""Crashes, crowds, full disks and damaged files lose nothing."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from abcore.config.tables import EVENTS
from abcore.experiments import following, saved
from abcore.experiments.record import DataChange, StateChange
from abcore.experiments.store.repository import Store
from tests.support.logs import EARLY, LATER, LOG, SHOP, written
from tests.support.results import assert_refusal

pytestmark = pytest.mark.slow

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and setrlimit")

# Each child is killed at its nth SQL statement, with a page cache so small that writes reach the
# disk before COMMIT.
KILLER = """
import os, shutil, signal, sqlite3, sys
from abcore.app.cli import main
start, *command = sys.argv[1:]
os.environ["ABCORE_HOME"] = shutil.copytree(start, f"{start}.whole")
main(command)  # The children then inherit all that it loads.
connect, count = sqlite3.connect, 0
def traced(*arguments, **keywords):
    def step(statement):
        global count
        count += 1
        if count == nth:
            os.kill(os.getpid(), signal.SIGKILL)
    connection = connect(*arguments, **keywords)
    connection.execute("PRAGMA cache_size = 1")
    connection.set_trace_callback(step)
    return connection
sqlite3.connect = traced
for nth in range(1, 400):
    os.environ["ABCORE_HOME"] = shutil.copytree(start, f"{start}-{nth}")
    if not os.fork():
        os._exit(main(command))
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


def rows_in(experiment):
    """The rows of its stored data, once its sums are seen to agree."""
    (file,) = experiment.pipeline.inputs.files_of(EVENTS)
    rows = len(file.path.read_text().splitlines()) - 1
    assert rows == experiment.analysis.aggregates.account.rows
    return rows


def state_of(folder):
    """The rows of the experiment, once its sums, its data and its history are seen to agree."""
    store = Store(folder / "abcore.sqlite")
    if not store.names():
        return None
    experiment = saved.load(store, "Shop")
    rows = rows_in(experiment)
    assert f"{rows:,} rows" in experiment.record.last(DataChange).text
    return rows


@pytest.mark.parametrize("action", ["save", "refresh"])
def test_a_kill_at_any_point_leaves_the_old_or_the_new_experiment_whole(
    cli, home, monkeypatch, action
):
    (start := home / "store").mkdir()
    monkeypatch.setenv("ABCORE_HOME", str(start))
    monkeypatch.setenv("TMPDIR", str(home))
    path = written(EARLY, home / "log.csv")
    if action == "refresh":
        cli("save", "Shop", path, "--follow")
    written(LOG, path)
    command = ["save", "Shop", path] if action == "save" else ["watch", "--once"]
    subprocess.run([sys.executable, "-c", KILLER, start, *command], check=True, capture_output=True)
    states = [state_of(folder) for folder in home.glob("store-*")]
    assert len(states) > 25
    assert set(states) == {None if action == "save" else len(EARLY), len(LOG)}


def test_watchers_and_viewers_work_at_once(cli, home):
    path, store = written(EARLY, home / "log.csv"), Store()
    cli("save", "Shop", path, "--follow")
    days = [rows for _, rows in LATER.groupby(LATER.timestamp.str[:10])]

    def viewer(number):
        seen = [
            following.refresh(store, saved.load(store, "Shop")).analysis.aggregates.account.used
            for _ in range(4)
        ]
        return seen == sorted(seen)

    watcher = subprocess.Popen(
        [sys.executable, "-m", "abcore", "watch", "--interval", "1"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    try:
        assert "No webhook" in watcher.stdout.readline()
        with ThreadPoolExecutor(4) as pool:
            for rows in days:
                viewers = pool.map(viewer, range(4))
                rows.to_csv(path, mode="a", header=False, index=False)
                assert all(viewers)
        assert watcher.poll() is None
    finally:
        watcher.kill()
    assert "Traceback" not in watcher.communicate()[0]
    experiment = following.refresh(store, saved.load(store, "Shop"))
    assert rows_in(saved.load(store, "Shop")) == len(LOG)
    # A day may be read half-written, and the history leaves out growth within a period.
    assert (
        f"{experiment.analysis.timeline.count} periods" in experiment.record.last(DataChange).text
    )
    assert [entry.advice.outcome for entry in experiment.record.entries(StateChange)] == [
        "continue",
        "ship",
    ]


def test_a_full_disk_changes_nothing(cli, home, monkeypatch):
    cli("save", "Shop", written(EARLY, home / "early.csv"))
    connect = sqlite3.connect

    def cramped(*arguments, **keywords):
        connection = connect(*arguments, **keywords)
        connection.execute("PRAGMA max_page_count = 1")  # It then fails as on a full disk.
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        for command in (["update", "Shop", SHOP], ["save", "Another", SHOP]):
            status, _, errors = cli(*command)
            assert status == 2
            assert "disk is full" in errors
            assert "Nothing was changed" in errors
    assert state_of(home) == len(EARLY)
    assert Store().names() == ["Shop"]


def test_a_disk_that_refuses_every_write_gives_a_message(cli, home):
    cli("save", "Shop", written(EARLY, home / "early.csv"))
    limit = (
        "import resource as r, sys; from abcore.app.cli import main; r.setrlimit(r.RLIMIT_FSIZE, "
        "(40_000, 40_000)); sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", limit, "update", "Shop", SHOP], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "disk" in done.stderr
    assert "Traceback" not in done.stderr
    assert state_of(home) == len(EARLY)


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def overwrite(path, start, count):
    content = path.read_bytes()
    path.write_bytes(content[:start] + b"\x77" * count + content[start + count :])


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.write_text("not a database, but someone's notes"), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "is damaged"),
        (lambda path: overwrite(path, 4096, 30_000), "is damaged"),
        (lambda path: run_sql(path, "PRAGMA user_version = 4"), "newer abcore"),
        (lambda path: run_sql(path, "PRAGMA application_id = 7"), "not written by abcore"),
    ],
)
def test_a_damaged_or_newer_store_is_never_overwritten(cli, home, damage, words):
    cli("save", "Shop", SHOP)
    damage(path := home / "abcore.sqlite")
    before = path.read_bytes()
    for command in (
        ["list"],
        ["show", "Shop"],
        ["save", "Another", SHOP],
        ["delete", "Shop", "--yes"],
        ["watch", "--once"],
    ):
        status, _, errors = cli(*command)
        assert status == 2
        assert words in errors
        assert "left as it is" in errors
    assert path.read_bytes() == before


def test_one_damaged_experiment_spares_the_others(cli, home):
    cli("save", "Shop", SHOP)
    cli("save", "Other", SHOP)
    run_sql(
        home / "abcore.sqlite",
        "UPDATE experiments SET sums = substr(sums, 99) WHERE name = 'Other'",
    )
    run_sql(
        home / "abcore.sqlite",
        "UPDATE contents SET content = CAST(replace(content, '323.63', '999.99') AS BLOB)",
    )
    _, out, errors = cli("list")
    assert "Shop" in out
    assert "'Other' is damaged" in errors
    assert_refusal(cli.refusal("update", "Shop", "--metric", "mean"), "damaged_copy", name="Shop")
    assert cli("delete", "Other", "--yes")[0] == 0
