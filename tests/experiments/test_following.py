"""Following a source."""

from datetime import UTC, datetime

import pytest

import abcore
from abcore.core import timeline
from abcore.core.messages import refusal
from abcore.experiments import following, saved
from abcore.experiments.store.repository import Store
from tests.support.logs import EARLY, LATER, LOG, SHOP, written
from tests.support.results import same_looks

pytestmark = pytest.mark.slow


def test_a_followed_file_is_picked_up_as_it_grows(cli, home, shown):
    path, rest = written(EARLY, home / "log.csv"), LATER.to_csv(index=False, header=False)
    cli("save", "Shop", path, "--follow")
    with path.open("a") as file:
        file.write(rest[:-3])
    cli("watch", "--once")
    assert shown()["rows"]["used"] == len(LOG) - 1
    assert shown()["rows"]["left_out"] == []
    assert "unfinished_line" in shown()["codes"]
    with path.open("a") as file:
        file.write(rest[-3:])
    assert same_looks(shown(), abcore.analyze(SHOP))


def test_a_followed_folder_takes_new_files(cli, home, shown):
    (folder := home / "days").mkdir()
    written(EARLY, folder / "1.csv")
    cli("save", "Shop", folder, "--follow")
    written(LATER, folder / "2.csv")
    written(LATER.head(0), folder / "3.csv")
    (folder / "4.csv").touch()
    cli("watch", "--once")
    assert same_looks(shown(), abcore.analyze(SHOP))


@pytest.mark.parametrize(
    "damage",
    [
        lambda p: p.unlink(),
        lambda p: p.write_text(""),
        lambda p: p.write_text("<html>\n"),
        lambda p: written(EARLY, p),
    ],
)
def test_a_lost_source_leaves_the_last_good_result_marked_stale(cli, home, shown, damage):
    path = written(LOG, home / "log.csv")
    cli("save", "Shop", path, "--follow")
    damage(path)
    assert cli("watch", "--once")[0] == 0
    assert same_looks(shown(), abcore.analyze(SHOP))
    assert str(home) not in shown()["codes"]["stale"]
    written(LOG, path)
    cli("watch", "--once")
    assert "stale" not in shown()["codes"]


def test_a_period_stays_provisional_until_the_source_is_seen_after_its_end(cli, home, monkeypatch):
    path, store = written(LOG[LOG.timestamp < "2026-03-13"], home / "log.csv"), Store()
    monkeypatch.setattr(timeline, "now", lambda: datetime(2026, 3, 12, 23, 59, tzinfo=UTC))
    cli("save", "Followed", path, "--follow", "--horizon", "14")
    cli("save", "Uploaded", path, "--horizon", "14")
    assert saved.load(store, "Followed").verdict.outcome == "continue"
    monkeypatch.setattr(timeline, "now", lambda: datetime(2026, 3, 13, 0, 1, tzinfo=UTC))
    assert [
        following.refresh(store, saved.load(store, name)).verdict.outcome
        for name in ("Followed", "Uploaded")
    ] == [
        "ship",
        "continue",
    ]


@pytest.fixture
def work(monkeypatch):
    """The experiments that are loaded, and the sources that are read."""
    done, read, taken = [], Store.read, following._taken
    monkeypatch.setattr(Store, "read", lambda *given: done.append("load") or read(*given))
    monkeypatch.setattr(following, "_taken", lambda *given: done.append("read") or taken(*given))
    return done


@pytest.mark.parametrize("command", [["list"], ["watch", "--once"]])
def test_nothing_is_loaded_or_read_until_a_source_changes(cli, home, shown, work, command):
    paths = {name: written(LOG, home / f"{name}.csv") for name in ("Shop", "Broken")}
    for name, path in paths.items():
        cli("save", name, path, "--follow")
    for _ in range(2):  # It fails twice for the same reason.
        written(EARLY, paths["Broken"])
        work.clear()
        cli(*command)
        assert work.count("read") == 1
        cli(*command)
        work.clear()
        cli(*command)
        assert work == []
    assert "stale" in shown("Broken")["codes"]
    assert "read" not in work
    written(LOG, paths["Broken"])
    cli(*command)
    assert "stale" not in shown("Broken")["codes"]


def test_a_failure_of_the_machine_is_tried_again(cli, home, shown, monkeypatch):
    def refuse(*given):
        try:
            raise PermissionError
        except OSError:
            raise refusal("cannot_read", file="log.csv", reason="Permission denied") from None

    path = written(EARLY, home / "log.csv")
    cli("save", "Shop", path, "--follow")
    written(LOG, path)
    with monkeypatch.context() as patch:
        patch.setattr(following, "_taken", refuse)
        assert "stale" in shown()["codes"]
    cli("list")
    assert not saved.load(Store(), "Shop").record.stale


def test_a_new_plan_tries_a_stale_source_again(cli, home, shown):
    path = written(EARLY.assign(country="DE"), home / "log.csv")
    cli("save", "Shop", path, "--follow", "--by", "country")
    written(LOG, path)
    assert "stale" in shown()["codes"]
    assert cli("update", "Shop", "--by", "none")[0] == 0
    assert "stale" not in shown()["codes"]


def test_a_list_ends_a_period_of_an_unchanged_source(cli, home, monkeypatch):
    path = written(LOG[LOG.timestamp < "2026-03-13"], home / "log.csv")
    monkeypatch.setattr(timeline, "now", lambda: datetime(2026, 3, 12, 23, 59, tzinfo=UTC))
    cli("save", "Shop", path, "--follow", "--horizon", "14")
    assert "ship" not in cli("list")[1]
    monkeypatch.setattr(timeline, "now", lambda: datetime(2026, 3, 13, 0, 1, tzinfo=UTC))
    assert "ship" in cli("list")[1]


def test_the_history_names_who_asked_and_nobody_for_a_routine_refresh(
    cli, shown, home, monkeypatch
):
    monkeypatch.setenv("LOGNAME", "analyst")
    cli("save", "Shop", path := written(EARLY, home / "log.csv"), "--follow")
    written(LOG, path)
    monkeypatch.setenv("LOGNAME", "manager")
    cli("list")
    cli("update", "Shop", "--alpha", "0.1")
    history = [each for each in shown()["experiment"]["history"] if each["kind"] != "state"]
    assert [each.get("by") for each in history] == ["analyst", None, "manager"]
