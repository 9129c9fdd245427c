"""Metrics as cards, conditions from pickers or in SQL, and libraries, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    choose,
    click,
    error_at,
    field,
    headline,
    open_section,
    settle,
    text_of,
    type_in,
    upload,
)
from tests.support.logs import HOSTILE, shop_log, written
from tests.support.tables import totals

pytestmark = pytest.mark.slow

LOG = shop_log(users=600).drop(columns="history")
LOG["refund"] = (LOG.revenue / 2).round(2).where(LOG.index % 5 == 0)


def card(page, place=0):
    return page.locator(".ab-metric").nth(place)


def begin(page, url, path):
    page.goto(f"{url}/new-analysis")
    settle(page)
    upload(page, path)
    settle(page)


def test_a_metric_is_built_mended_kept_as_a_library_and_used_again(page, url, home):
    path = written(LOG, home / "log.csv")
    begin(page, url, path)
    open_section(page, "Filter, variance reduction")
    click(page, "Count only some rows")
    choose(page, "Column", "country")
    choose(page, "Labels", "DE")
    page.keyboard.press("Escape")
    is_german = LOG.country == "DE"
    expect(field(page, "filter")).to_contain_text(f"{is_german.sum():,} of {len(LOG):,} rows match")
    page.get_by_text("Write it in SQL").first.click()
    settle(page)
    for typed, said in (
        ("revenue - - ", "from character"),
        ("revenue - refnd", "Did you mean 'refund'?"),
        ("revenue - country", "is text where a number is needed"),
        ("revenue / orders", "divides by zero"),
        ("(FROM 'log.csv')", "subquery"),
    ):
        type_in(page, "Value", typed)
        expect(error_at(page, "value")).to_contain_text(said)
    page.reload()
    expect(text_of(page, "Value")).to_have_value("(FROM 'log.csv')")
    expect(field(page, "filter")).to_contain_text("DE")
    type_in(page, "Value", "revenue - coalesce(refund, 0)")
    type_in(page, "Unit", "$")
    type_in(page, "Metric's name", "Net revenue")
    expect(card(page)).to_contain_text("per user where country is DE.")
    click(page, "Save as a library")
    page.get_by_label("Name of the library").fill("Germany")
    click(page, "Save the library")
    expect(page.get_by_text("now offers 'Germany'")).to_be_visible()
    click(page, "Save as a library")
    type_in(page, "Name of the library", "Germany")
    click(page, "Save the library")
    expect(page.get_by_text("There is a library called 'Germany'")).to_be_visible()
    page.keyboard.press("Escape")

    click(page, "Start another")
    page.get_by_role("button", name="Start from it").first.click()
    expect(page.get_by_text("This draft is kept")).to_be_visible()
    settle(page)
    upload(page, path)
    click(page, "See the verdict")
    _, arm = totals(LOG, (LOG.revenue - LOG.refund.fillna(0))[is_german])
    expect(page.locator(".ab-scorecard")).to_contain_text(f"${arm:.2f}")
    expect(page.locator(".ab-scorecard")).to_contain_text("Net revenue")


def test_the_examples_library_gives_ten_cards_and_another_can_lead(page, url):
    page.goto(f"{url}/new-analysis")
    click(page, "Start from it")
    choose(page, "Answer", "experiment is checkout")
    expect(page.locator(".ab-metric")).to_have_count(10)
    expect(card(page, 2)).to_contain_text("The share of users with at least 3 orders.")
    page.locator("summary", has_text="Edit").nth(1).click()
    click(page, "Make it the primary metric")
    expect(card(page)).to_contain_text("Three or more orders")
    expect(card(page, 1)).to_contain_text("Net revenue")
    click(page, "See the verdict")
    expect(headline(page)).to_have_text("Stop: ship new")
    expect(page.locator(".ab-scorecard").first).to_contain_text("of 973")
    expect(page.get_by_text("Simulated data")).to_be_visible()


def test_rates_and_a_second_id_are_asked_for_and_labels_stay_text(page, url, home):
    log = LOG.assign(currency=LOG.country.map({"US": "USD", "DE": "EUR", "FR": HOSTILE}))
    log = log.assign(visitor_id="v" + log.user_id, user_id=log.user_id.where(log.orders > 0))
    begin(page, url, written(log, home / "log.csv"))
    expect(page.get_by_text("The others count once they have “Exchange rates”.")).to_be_visible()
    choose(page, "Answer", "USD")
    type_in(page, "Exchange rates: one `EUR`", "1.08")
    expect(page.get_by_text("it has no rate")).to_be_visible()
    type_in(page, "One `", "2")
    open_section(page, "what became of every row")
    expect(page.get_by_text("converted to USD at fixed rates")).to_be_visible()
    assert page.locator("img[src=x]").count() == 0
    choose(page, "User", "user_id")
    page.keyboard.press("Escape")
    click(page, "Use visitor_id")
    expect(page.locator(".ab-reading")).to_contain_text("'user_id' is their second id")
