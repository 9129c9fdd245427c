"""Files that are dropped together go to the right tables, and a later one is asked about."""

import pytest

from abcore.experiments import saved, updates
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import DraftTables, newer_database
from abcore.experiments.dropping import Dropping, Purpose
from abcore.experiments.record import About
from abcore.experiments.store.drafts import Drafts
from abcore.experiments.store.repository import Store
from abcore.ingest.sources.files import File
from tests.support.company import as_sqlite, company, until
from tests.support.faults import shop

SHOP = shop(users=600)
EARLY, LATE = SHOP.sales[:200], SHOP.sales[200:]


def files(frames):
    made = [File.temporary(name) for name in frames]
    for file, frame in zip(made, frames.values(), strict=True):
        frame.to_csv(file.path, index=False)
    return made


def dropped(frames):
    dropping = Dropping(DraftTables(Draft.new(Drafts(), "visitor"), may_query=True))
    dropping.take(files(frames))
    return dropping


def roles(dropping):
    return {name: own["role"] for name, own in dropping.tables.answers.items()}


def levels(dropping):
    (band,) = dropping.draft.experiment().analysis.primary.bands.values()
    return tuple(band.contrast.observed_mean[:, -1])


@pytest.mark.parametrize(
    ("first", "second", "table"),
    [
        ("orders.week1.csv", "orders.week2.csv", "orders"),
        ("eu.sales", "us.sales", "sales"),
        ("2026-03-02.csv", "2026-03-09.csv", "2026-03-02"),
    ],
)
def test_unlike_files_become_tables_whatever_they_are_called(first, second, table):
    people = SHOP.users[["user_id", "country", "platform"]]
    dropping = dropped({first: EARLY, "one.csv": SHOP.assignments, second: LATE, "two.csv": people})
    assert roles(dropping) == {table: "events", "one": "assignments", "two": "attributes"}
    assert levels(dropping) == pytest.approx(SHOP.levels())


def test_files_of_one_layout_are_one_log_and_the_same_file_counts_once():
    log = SHOP.log
    dropping = dropped(
        {"control.csv": log[log.variant == "control"], "new.csv": log[log.variant != "control"]}
    )
    assert not dropping.draft.record.has_tables
    repeats = dropping.take(files({"copy.csv": log[log.variant == "control"]}))
    assert [each.name for each in repeats] == ["copy.csv"]
    assert (dropping.pending, levels(dropping)) == ([], pytest.approx(SHOP.levels()))


def test_clicks_and_views_are_not_stacked_and_a_log_with_arms_holds_events():
    times = SHOP.sales[["user_id", "timestamp"]]
    links = SHOP.users[["user_id"]].assign(anonymous_id="a" + SHOP.users.user_id)
    dropping = dropped(
        {"clicks.csv": times[:50], "views.csv": times[50:], "a.csv": SHOP.log, "b.csv": links}
    )
    assert roles(dropping) == {
        "clicks": "events",
        "views": "events",
        "a": "events",
        "b": "identities",
    }


@pytest.mark.parametrize("purpose", [Purpose.MORE_ROWS, Purpose.REPLACEMENT])
def test_a_later_file_waits_in_the_draft_until_it_is_told_what_it_is(purpose):
    dropping = dropped({"orders.week1.csv": EARLY, "exposures.csv": SHOP.assignments})
    later = LATE if purpose is Purpose.MORE_ROWS else SHOP.sales
    dropping.take(files({"orders.week2.csv": later}))
    again = Dropping(DraftTables(Draft.load(Drafts(), dropping.draft.record.id), may_query=True))
    assert [each.name for each in again.pending] == ["orders.week2.csv"]
    again.settle(purpose)
    assert (again.pending, levels(again)) == ([], pytest.approx(SHOP.levels()))


def test_two_databases_of_one_name_are_told_apart(home):
    tables = dropped({}).tables
    tables.begin()
    for folder in ("staging", "prod"):
        (home / folder).mkdir()
        tables.take_path(str(as_sqlite({folder: EARLY}, home / folder / "shop.db")))
    by_label = {each.label: each for each in tables.offers()}
    assert [each.tables(may_query=True) for each in by_label.values()][:2] == [
        ["prod"],
        ["staging"],
    ]


def test_an_experiment_from_an_uploaded_database_takes_a_newer_one(home):
    every = company(users=300)
    dropping, path = dropped({}), home / "shop.db"
    dropping.take([File("shop.db", as_sqlite(until(every, "2026-03-09"), path)).copy()])
    offer = dropping.tables.offers()[0]
    for name in ("exposures", "orders"):
        dropping.tables.take_from(offer, offer.plan(name, table=name))
    dropping.draft.answers.update(where=["experiment=checkout"])
    before = dropping.draft.save(Store(), About(name="Shop"))

    newer = File("newer.db", as_sqlite(every, path))
    inputs = newer_database(before, newer, may_query=False)
    updates.replacement(Store(), before, inputs).apply(Store())
    account = saved.load(Store(), "Shop").analysis.aggregates.account
    assert (
        account.rows
        == len(every["exposures"]) + len(every["orders"])
        > before.analysis.aggregates.account.rows
    )
