"""The board, the launch of a plan and the brief, in Chromium."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import abcore
from tests.support.browser import (
    choose,
    click,
    headline,
    settle,
    text_of,
    type_in,
    upload,
)
from tests.support.logs import HOSTILE, SHOP, shop_log, written
from tests.support.simulated import daily_summaries

pytestmark = pytest.mark.slow


def test_a_plan_from_a_log_is_launched_and_its_first_upload_joins_it(page, url, home):
    page.goto(f"{url}/plan")
    page.get_by_text("A past log", exact=True).click()
    settle(page)
    past = shop_log(days=15).drop(columns=["variant", "orders", "history"])
    upload(page, written(past, home / "past.csv"))
    expect(page.get_by_text("This replays 'revenue' over the log's 15 days")).to_be_visible()
    expect(text_of(page, "New users a day")).to_have_value("40")
    type_in(page, "Planned days", "21")
    click(page, "Start an experiment with this plan")
    type_in(page, "Name", "Launched")
    click(page, "Start it")
    expect(headline(page)).to_have_text("Waiting for its first data")
    page.reload()
    expect(page.locator(".ab-verdict")).to_contain_text("to run for 21 days")
    upload(page, SHOP)
    click(page, "and see the verdict")
    expect(page).to_have_url(re.compile("experiment=Launched"))
    expect(page.get_by_text("of 21 planned")).to_be_visible()


def test_the_board_picks_up_what_others_add_and_an_experiment_is_edited_and_decided(page, url, cli):
    page.goto(url)
    settle(page)
    cli("save", "Typo", SHOP, "--tag", HOSTILE[:30])
    expect(page.get_by_text("variant won: ship it?").last).to_be_visible()
    type_in(page, "Search", "typo")
    page.reload()
    expect(page.locator(".ab-name")).to_have_text(["Typo"])
    expect(page.locator(".ab-tag")).to_have_text(HOSTILE[:30])
    page.get_by_role("link", name="Open").click()
    click(page, "Edit")
    type_in(page, "Name", "Checkout")
    click(page, "Keep the changes")
    page.goto(f"{url}/monitor?experiment=Typo")
    expect(page.locator(".ab-title")).to_have_text("Checkout")
    click(page, "Record the team's decision")
    choose(page, "Variant shipped", "variant")
    click(page, "Record the decision")
    expect(page.get_by_text("Team's decision: Shipped variant")).to_be_visible()
    click(page, "Decision")
    click(page, "Take it back")
    expect(page.locator(".ab-decision")).to_have_count(0)
    page.goto(f"{url}/?view=Table&search=checkout")
    settle(page)
    with page.expect_download() as download:
        page.get_by_test_id("stDownloadButton").get_by_role("button").click()
    assert pd.read_csv(download.value.path())["Name"].tolist() == ["Checkout"]
    page.get_by_test_id("stDataFrame").click(position={"x": 35, "y": 55})
    expect(page.locator(".ab-title")).to_have_text("Checkout")


def test_a_replayed_day_is_the_one_that_is_shared(page, url):
    data = daily_summaries([0.1] * 4 + [0.4] * 4)
    abcore.save("Replayed", abcore.analyze(data, counts="by-period", lower_is_better=False))
    page.goto(f"{url}/monitor?experiment=Replayed&look=4")
    page.get_by_role("tab", name="Share").click()
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.get_by_test_id("stCode")).to_contain_text("replayed to 4 March 2026: Continue")
    expect(page).to_have_url(re.compile("look=3"))
    with page.expect_download() as download:
        click(page, "Report")
    report = download.value.path().read_text()
    assert "As it stood at the end of 4 March 2026" in report
    assert "Continue: no winner yet" in report


def test_the_brief_prints_on_one_page_even_with_many_warnings(page, home):
    log = shop_log(users=2000, days=30, lift=0.5, arms="ABB").query("revenue > 0")
    metrics = [{"name": "Orders", "role": "guardrail", "value": "orders", "margin": "1%"}]
    result = abcore.analyze(
        log.loc[[*log.index, *log.index[:300]]], value="revenue", metrics=metrics
    )
    assert sum(note.is_warning for note in result.notes) > 3
    (home / "report.html").write_text(result.to_html())
    page.set_viewport_size({"width": 700, "height": 1000})  # Letter and A4, inside their margins.
    page.emulate_media(media="print")
    page.goto((home / "report.html").as_uri())
    assert page.locator(".ab-brief").bounding_box()["height"] < 960
