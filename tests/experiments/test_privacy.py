"""Rows, ids and SQL are quoted on the owner's own screen, and nowhere that can be forwarded."""

import csv
import io
import stat

import pytest
import tomli_w

from abcore.experiments import saved
from abcore.experiments.store.repository import Store
from tests.support.company import as_sqlite, company, scorecard
from tests.support.logs import shop_log, written
from tests.support.pages import tabs_of, visit, words

pytestmark = pytest.mark.slow

CLEAN = shop_log().loc[:, "user_id":"revenue"].astype({"revenue": str})
SECRETS = ("someone@example.com", "whale-17")


def with_secrets(bad_rows):
    """Some rows cannot be read, and one user holds most of the variance."""
    log = CLEAN.copy()
    log.loc[: bad_rows - 1, ["user_id", "revenue"]] = SECRETS[0], "pending"
    log.loc[500, ["user_id", "revenue"]] = SECRETS[1], "90000"
    return log


def forwarded(cli, home):
    """The JSON, the chat summary, the list and the report, and all that a webhook is told."""
    commands = [["show", "Shop", "--json"], ["show", "Shop", "--summary"], ["list", "--json"]]
    texts = [cli(*command)[1] for command in commands]
    cli("show", "Shop", "--report", home / "report.html")
    history = saved.load(Store(), "Shop").record.history
    return " ".join([*texts, (home / "report.html").read_text(), *(each.text for each in history)])


def seen_in_monitor(monkeypatch, *, as_viewer):
    if as_viewer:
        monkeypatch.setattr("abcore.app.ui.access.may_edit", lambda: False)
    app = visit("monitor", experiment="Shop")
    token = app.session_state["session"].kept["last opened"].opened.token
    seen = []
    for _, tab in tabs_of(app, f"details:{token}"):
        seen += [
            words(tab),
            *(each.value for each in tab.code),
            *(each.label for each in tab.toggle),
        ]
    return " ".join(seen)


@pytest.mark.parametrize("bad_rows", [1, 200], ids=["a warning", "a stale source"])
def test_an_unreadable_row_is_given_by_its_line_and_column(cli, home, monkeypatch, bad_rows):
    path = written(CLEAN, home / "log.csv")
    cli("save", "Shop", path, "--follow")
    written(with_secrets(bad_rows), path)
    secrets = SECRETS if bad_rows == 1 else SECRETS[:1]
    on_terminal, sent = cli("show", "Shop")[2], forwarded(cli, home)
    assert "in 'revenue', first on line 2 of" in sent
    to_owner = seen_in_monitor(monkeypatch, as_viewer=False)
    to_viewer = seen_in_monitor(monkeypatch, as_viewer=True)
    for secret in secrets:
        assert secret in on_terminal
        assert secret in to_owner
        assert secret not in sent + to_viewer


def test_only_an_editor_can_fetch_the_rows_left_out(cli, home, monkeypatch):
    cli("save", "Shop", written(with_secrets(1), home / "log.csv"))
    assert "Fetch the rows left out" in seen_in_monitor(monkeypatch, as_viewer=False)
    assert "Fetch the rows left out" not in seen_in_monitor(monkeypatch, as_viewer=True)


def test_a_query_stays_on_the_owners_screen(cli, home, monkeypatch):
    path = as_sqlite(company(users=300), home / "shop.db")

    def plan_without(user):
        plan = scorecard(lambda name: {"file": str(path)})
        plan["tables"]["orders"]["query"] = f"select * from orders where user_id <> {user}"
        (home / "plan.toml").write_text(tomli_w.dumps(plan))
        return home / "plan.toml"

    assert cli("save", "Shop", "--plan", plan_without(1001))[0] == 0
    assert cli("update", "Shop", "--plan", plan_without(1002))[0] == 0
    assert "from orders" in seen_in_monitor(monkeypatch, as_viewer=False)
    assert "from orders" not in forwarded(cli, home) + seen_in_monitor(monkeypatch, as_viewer=True)


def test_the_store_is_private_in_a_folder_that_is_not_and_wipes_what_is_deleted(cli, home):
    home.chmod(0o755)
    store = home / "abcore.sqlite"
    cli("save", "Shop", written(with_secrets(1), home / "log.csv"))
    assert stat.S_IMODE(store.stat().st_mode) == 0o600
    store.chmod(0o644)
    cli("save", "Other", written(CLEAN, home / "other.csv"))
    assert stat.S_IMODE(store.stat().st_mode) == 0o600
    with Store().transaction() as connection:
        assert connection.execute("PRAGMA secure_delete").fetchone()[0] == 1
    cli("delete", "Shop", "--yes")
    kept = [path for path in home.rglob("*") if path.is_file() and path.suffix != ".csv"]
    assert not any(SECRETS[0].encode() in path.read_bytes() for path in kept)


def test_a_csv_download_has_no_control_codes(cli, home):
    log = CLEAN.copy()
    log.loc[0, "revenue"] = "\x1b[2J\x07\u202e=1"
    cli("analyze", written(log, home / "log.csv"), "--left-out", home / "out.csv")
    _, (*_, row) = csv.reader(io.StringIO((home / "out.csv").read_text("utf-8-sig")))
    assert row.endswith(" [2J  =1")


def test_a_cell_that_slipped_into_the_column_of_arms_is_not_forwarded(cli, home):
    log = CLEAN.copy()
    log.loc[5, ["user_id", "variant"]] = "B", SECRETS[0]
    assert SECRETS[0] in cli("save", "Shop", written(log, home / "log.csv"))[2]
    assert SECRETS[0] not in forwarded(cli, home)
    cli("export", "Shop", home / "shop.abcore")
    assert SECRETS[0].encode() not in (home / "shop.abcore").read_bytes()
