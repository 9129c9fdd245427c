"""Several tables and a database, in Chromium."""

import re

import pytest
import tomli_w
from playwright.sync_api import expect

from tests.support.browser import (
    choose,
    click,
    dashboard,
    headline,
    open_section,
    save_as,
    settle,
    type_in,
    upload,
)
from tests.support.company import as_sqlite, company, scorecard, until
from tests.support.logs import written

pytestmark = pytest.mark.slow

TABLES = company()


def answer(page, option):
    choose(page, "Answer", option)


def pick(page, label, *options):
    for option in options:
        choose(page, label, option)
        page.keyboard.press("Escape")


def test_a_scorecard_is_built_from_a_connection_saved_and_refreshed(page, home):
    path = as_sqlite(until(TABLES, "2026-03-13"), home / "shop.db")
    with dashboard(home, ABCORE_DB_SHOP=f"sqlite:///{path}") as url:
        page.goto(f"{url}/new-analysis")
        click(page, "From a database")
        pick(page, "Its tables", "exposures", "sessions")
        click(page, re.compile(r"Add$"))
        page.get_by_text("Write a query").click()
        page.get_by_label("Query", exact=True).fill("select * from order")
        page.get_by_label("Query", exact=True).blur()
        settle(page)
        type_in(page, "Name of the table", "orders")
        click(page, "Preview")
        expect(page.locator(".ab-problem").first).to_contain_text("could not run the query")
        page.reload()
        expect(page.get_by_label("Query", exact=True)).to_have_value("select * from order")
        page.get_by_label("Query", exact=True).fill("select * from orders")
        page.get_by_label("Query", exact=True).blur()
        settle(page)
        click(page, re.compile(r"Add$"))
        expect(page.get_by_text("Added 'orders'")).to_be_visible()
        answer(page, "orders")
        answer(page, "experiment is checkout")
        click(page, "Add a metric")
        choose(page, "Its table", "sessions")
        pick(page, "Its value", "None: count rows")
        type_in(page, "Its margin", "50%")
        click(page, "See the verdict")
        expect(page.locator(".ab-scorecard")).to_contain_text("sessions")
        save_as(page, "Checkout")
        expect(page.get_by_text("Day 11 of")).to_be_visible()
        as_sqlite(TABLES, path)
        page.get_by_role("tab", name="Data and history").click()
        click(page, "Refresh now")
        expect(page.locator(".ab-news")).to_contain_text("Refreshed, fetching")
        expect(page.get_by_text("Day 14 of")).to_be_visible()


def test_uploaded_tables_are_filled_in_by_a_plan_and_a_question_is_of_its_table(page, url, home):
    sessions = TABLES["sessions"].rename(columns={"visitor_id": "who"})
    files = [
        written(own, home / f"{name}.csv")
        for name, own in (TABLES | {"sessions": sessions}).items()
    ]
    (home / "plan.toml").write_text(tomli_w.dumps(scorecard()))
    page.goto(f"{url}/new-analysis")
    upload(page, *files)
    expect(page.locator(".ab-name:not(.ab-metric *)")).to_have_count(4)
    open_section(page, "Fill in from a plan file")
    upload(page, home / "plan.toml", which=1)
    expect(page.get_by_text("Which column of 'sessions' is the user's id?").first).to_be_visible()
    answer(page, "who")
    page.reload()
    expect(page.locator(".ab-reading")).to_contain_text("'who' in 'sessions'")
    click(page, "See the verdict")
    expect(headline(page)).to_be_visible()
    expect(page.locator(".ab-scorecard")).to_contain_text("Orders a session")
