"""A draft's tables, and what a visitor of a shared dashboard may not send."""

import sqlite3
from contextlib import closing

import pytest
import tomli_w

import abcore
from abcore.config.documents import plan_settings
from abcore.config.tables import ASSIGNMENTS, EVENTS
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import EXAMPLE, DraftTables
from abcore.experiments.store.drafts import Drafts
from abcore.ingest.sources.files import File
from tests.support.company import as_sqlite, company, scorecard
from tests.support.logs import written
from tests.support.pages import press, problems, run, visit

TABLES = company(users=300)


def begun(*, may_query):
    tables = DraftTables(Draft.new(Drafts(), "visitor"), may_query)
    tables.begin()
    return tables


def uploaded(path):
    return File(path.name, path).copy()


def test_a_plan_waits_for_the_database_that_it_names(home):
    tables, plan = begun(may_query=True), scorecard(lambda name: {"file": "elsewhere/shop.db"})
    tables.draft.answers.update(plan_settings(plan))
    tables.take_plan(plan["tables"])
    assert not tables.draft.record.has_data
    tables.take_databases([uploaded(as_sqlite(TABLES, home / "shop.db"))])
    expected = abcore.analyze(TABLES, plan=scorecard()).verdict
    assert Draft.load(Drafts(), tables.draft.record.id).experiment().verdict == expected


def test_a_log_becomes_the_first_of_several_tables_with_its_answers(home):
    draft = Draft.new(Drafts(), "visitor")
    for role, name in ((EVENTS, "orders"), (ASSIGNMENTS, "exposures")):
        draft.take(role, [uploaded(written(TABLES[name], home / f"{name}.csv"))], replacing=True)
    draft.answers.update(user=["user_id"], arm="variant", where=["experiment=checkout"])
    before = draft.experiment().verdict
    DraftTables(draft, may_query=True).begin()
    assert draft.answers["tables"]["exposures"] == {"role": "assignments", "arm": "variant"}
    assert draft.experiment().verdict == before


def test_the_example_is_labelled_as_simulated():
    tables = begun(may_query=False)
    offer = tables.offers()[-1]
    for name in ("exposures", "identities", "orders"):
        tables.take_from(offer, offer.plan(name, table=name))
    tables.draft.answers.update(where=["experiment=checkout"], once_per="order_id")
    assert tables.draft.experiment().is_simulated
    assert abcore.analyze(plan=EXAMPLE.with_suffix(".toml")).verdict.arm == "new"


def test_a_shared_visitor_can_pick_a_table_but_send_no_sql_and_no_path(home, monkeypatch):
    path = as_sqlite(TABLES, home / "shop.db")
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE VIEW mine AS SELECT 1")
    monkeypatch.setenv("ABCORE_DB_SHOP", f"sqlite:///{path}")
    tables = begun(may_query=False)
    tables.take_databases([uploaded(path)])
    upload, shop, _ = tables.offers()
    attempts = [
        lambda: tables.take_path(str(path)),
        lambda: tables.take_from(shop, shop.plan("a", query="select 1")),
        lambda: tables.take_from(shop, shop.plan("a", table="sqlite_master")),
        lambda: tables.take_from(upload, upload.plan("a", table="mine")),
        lambda: tables.take_plan({"a": {"file": str(path)}}),
        lambda: tables.take_plan({"a": {"connection": "shop", "query": "select 1"}}),
    ]
    for attempt in attempts:
        with pytest.raises(abcore.InputError):
            attempt()
    assert tables.answers == {}
    tables.take_from(shop, shop.plan("orders", table="orders"))
    assert tables.answers["orders"]["connection"] == "shop"


@pytest.mark.parametrize(
    "plan",
    [{"include": "library.toml"}, {"tables": {"a": {"connection": "shop", "query": "select 1"}}}],
)
def test_a_shared_page_has_no_field_for_sql_and_refuses_it_in_a_plan(monkeypatch, plan):
    app = press(visit("new_analysis"), "From a database")
    monkeypatch.setattr("abcore.app.ui.access.is_shared", lambda: True)
    monkeypatch.setattr("abcore.app.ui.access.require_login", lambda: None)
    monkeypatch.setattr("abcore.app.ui.access.may_edit", lambda: True)
    app = visit("new_analysis", app)
    assert not app.toggle
    content = tomli_w.dumps(plan).encode()
    app = run(app.file_uploader[-1].set_value(("plan.toml", content, "application/toml")))
    assert "A shared dashboard takes no query" in problems(app)[0]
