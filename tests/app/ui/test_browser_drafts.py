"""Work is kept, in Chromium: through mistakes, corrections, reloads and Back."""

import os
import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    change_setting,
    choose,
    clear,
    click,
    dashboard,
    error_at,
    field,
    go_to,
    headline,
    open_section,
    open_tab,
    save_as,
    settle,
    text_of,
    type_in,
    upload,
)
from tests.support.logs import SHOP, shop_log, written

pytestmark = pytest.mark.slow

LOG = shop_log(users=1500, days=10, lift=0.8)
USERS = LOG.groupby("user_id", as_index=False).agg(
    {"variant": "first", "revenue": "sum", "history": "first", "country": "first"}
)


@pytest.fixture
def begin(page, url, home):
    def begin(log, name="log.csv"):
        page.goto(f"{url}/new-analysis")
        upload(page, written(log, home / name))
        expect(page).to_have_url(re.compile("draft="))
        expect(page.get_by_role("button", name="See the verdict")).to_be_visible()
        settle(page)

    return begin


def reading(page):
    return page.locator(".ab-reading")


def test_a_wrong_column_and_a_reload_cost_nothing(page, begin):
    begin(USERS)
    page.get_by_text("Lower is better").click()
    open_section(page, "Method and alpha")
    type_in(page, "Alpha", "1%")
    open_section(page, "Filter, variance reduction")
    choose(page, "Variance reduction (CUPED)", "history")
    page.keyboard.press("Escape")
    type_in(page, "Cap", "1,000")
    choose(page, "Time", "country")
    expect(error_at(page, "time")).to_contain_text("does not hold one kind of time")
    expect(page.get_by_role("button", name="See the verdict")).to_be_disabled()
    expect(page.get_by_text("Not yet:")).to_be_visible()
    page.reload()
    expect(error_at(page, "time")).to_be_visible()
    clear(page, "time")
    click(page, "See the verdict")
    page.reload()
    expect(headline(page)).to_have_text("Stop: keep A")
    expect(page.locator(".ab-verdict")).to_contain_text("at most a 1% chance")
    expect(page.locator(".ab-verdict")).to_contain_text("capped")
    expect(page.get_by_text("adjusted for what was known of users beforehand")).to_be_visible()
    go_to(page, "Static population")
    page.go_back()
    expect(headline(page)).to_have_text("Stop: keep A")
    page.go_back()
    expect(reading(page)).to_contain_text("lower is better")


def test_a_wrong_column_is_marked_at_its_field_until_it_is_mended(page, begin):
    begin(LOG)
    choose(page, "Kind of metric", "A ratio")
    choose(page, "Denominator", "country")
    expect(error_at(page, "denominator")).to_contain_text("“Denominator” needs numbers")
    type_in(page, "Margin", "2%")
    expect(error_at(page, "denominator")).to_be_visible()
    choose(page, "Kind of metric", "An amount per user")
    click(page, "Add a metric")
    type_in(page, "Its margin", "5%")
    choose(page, "Its value", "country")
    expect(error_at(page, "value").last).to_contain_text("holds labels")
    expect(page.get_by_role("button", name="See the verdict")).to_be_disabled()


def test_a_guardrail_counts_as_soon_as_it_is_filled_in(page, begin):
    begin(LOG.assign(errors=(LOG.variant == "B") * (LOG.index % 3)))
    click(page, "Add a metric")
    choose(page, "Its value", "errors")
    expect(error_at(page, "margin")).to_contain_text("has no margin")
    page.goto(page.url.replace("new-analysis", "monitor"))
    expect(page.get_by_text("There is no result until this is settled")).to_be_visible()
    expect(headline(page)).to_have_count(0)
    go_to(page, "Go to its files")
    type_in(page, "Its margin", "0.1")
    click(page, "See the verdict")
    expect(page.locator(".ab-verdict")).to_contain_text("broke the guardrail errors")


def test_clearing_a_wrong_value_restores_the_guessed_event(page, begin):
    actions = np.where(LOG.revenue > 0, "click", "view")
    begin(LOG[["user_id", "variant", "timestamp"]].assign(action=actions))
    choose(page, "Value", "action")
    page.keyboard.press("Escape")
    expect(page.get_by_text("holds labels, not numbers")).to_be_visible()
    clear(page, "value")
    expect(reading(page)).to_contain_text("conversion (click)")
    expect(field(page, "event")).to_contain_text("guessed")
    choose(page, "Event", "action is view")
    expect(reading(page)).to_contain_text("conversion (view)")


def test_assignments_come_and_go_and_the_answers_stay(page, begin, home):
    begin(LOG[LOG.revenue > 0])
    type_in(page, "How long", "10")
    upload(page, written(USERS[["user_id", "variant"]], home / "arms.csv"))
    click(page, "Another table of this experiment")
    expect(page.get_by_text("1,500 rows · from 'arms.csv'")).to_be_visible()
    expect(page.get_by_text("may list buyers only")).to_have_count(0)
    expect(text_of(page, "How long")).to_have_value("10")
    page.locator("summary", has_text="Its files and columns").last.click()
    click(page, "Remove this table")
    expect(page.get_by_text("may list buyers only")).to_be_visible()
    expect(text_of(page, "How long")).to_have_value("10")


def test_a_second_file_is_asked_about_and_every_page_follows(page, begin):
    begin(LOG)
    click(page, "See the verdict")
    go_to(page, "New analysis")
    first = page.url
    upload(page, SHOP)
    expect(page.get_by_text("What is 'shop.csv'?")).to_be_visible()
    click(page, "Another experiment")
    expect(page.get_by_text("shop.csv", exact=True)).to_be_visible()
    type_in(page, "How long", "7")
    click(page, "See the verdict")
    go_to(page, "A/A test")
    expect(page.locator(".ab-title")).to_have_text("A/A test: shop.csv")
    expect(reading(page)).to_contain_text("7 days")
    type_in(page, "Re-splits", "100")
    click(page, "Run the A/A test")
    expect(page.locator(".ab-headline").last).to_contain_text("of the time by day 7")
    go_to(page, "Back to the verdict")
    expect(page.locator(".ab-title")).to_have_text("shop.csv")
    page.goto(first)
    expect(page.get_by_text("log.csv", exact=True)).to_be_visible()


def test_a_plan_changed_after_the_verdict_loses_its_guarantee_unsaved(page, begin):
    begin(LOG)
    click(page, "See the verdict")
    expect(headline(page)).to_have_text("Stop: ship B")
    change_setting(page, "How long", "5")
    page.reload()
    doubted = "Ship B, if the plan was not changed to suit the result"
    expect(headline(page)).to_have_text(doubted)
    page.get_by_role("tab", name="Share").click()
    with page.expect_download() as download:
        click(page, "Report")
    assert doubted in download.value.path().read_text()
    draft = page.url
    save_as(page, "Changed")
    expect(page.get_by_text("Saved as 'Changed'")).to_be_visible()
    page.goto(draft)
    expect(page).to_have_url(re.compile("experiment=Changed"))
    expect(headline(page)).to_have_text(doubted)


def test_a_ramp_is_stated_arm_by_arm(page, begin):
    begin(LOG)
    open_section(page, "Planned split")
    type_in(page, "`A`", "50%")
    expect(page.locator(".ab-at-field")).to_contain_text("a weight for each variant")
    type_in(page, "`B`", "50%")
    click(page, "Add a change")
    type_in(page, "From", "2026-03-07")
    click(page, "See the verdict")
    expect(headline(page)).to_have_text("Stop: ship B")
    open_tab(page, "Data and history")
    open_section(page, "The plan, and notes")
    expect(page.get_by_text("2026-03-07:A=1,B=1")).to_be_visible()


def test_drafts_are_offered_again_and_old_ones_expire(page, begin, url, served):
    begin(LOG, "kept.csv")
    address, id = page.url, page.url.rpartition("=")[2]
    page.goto(f"{url}/new-analysis")
    expect(page.get_by_text("kept.csv · from")).to_be_visible()
    folder, long_ago = served[1] / "drafts" / id, time.time() - 8 * 86_400
    for path in (folder / "draft.json", folder):
        os.utime(path, (long_ago, long_ago))
    page.goto(address)
    expect(page.get_by_text("This draft cannot be opened")).to_be_visible()
    begin(LOG)
    assert not folder.exists()


def test_two_windows_on_one_draft_lose_nothing_of_each_others(page, begin):
    begin(LOG)
    other = page.context.new_page()
    other.goto(page.url.replace("new-analysis", "monitor"))
    expect(headline(other)).to_have_text("Stop: ship B")
    change_setting(other, "Margin", "2%")
    type_in(page, "How long", "9")
    open_section(page, "Goal and margin")
    expect(text_of(page, "Margin")).to_have_value("2%")
    other.reload()
    expect(other.get_by_text("past 9 planned")).to_be_visible()
    expect(headline(other)).to_contain_text("if the plan was not changed")
    save_as(other, "Two windows")
    type_in(page, "Margin", "3%")
    expect(page.locator(".ab-title")).to_have_text("Two windows")


def test_a_better_file_is_no_change_of_plan(page, begin, home):
    begin(LOG)
    click(page, "See the verdict")
    go_to(page, "New analysis")
    upload(page, written(LOG.rename(columns={"user_id": "customer_id"}), home / "better.csv"))
    click(page, "A better file for this plan")
    click(page, "See the verdict")
    expect(headline(page)).to_have_text("Stop: ship B")


def test_fields_that_are_slow_to_load_still_show_their_answers(page, begin):
    begin(LOG)
    type_in(page, "How long", "5")
    page.get_by_text("Lower is better").click()
    open_section(page, "Filter, variance reduction")
    choose(page, "Variance reduction (CUPED)", "history")
    page.keyboard.press("Escape")
    held = []
    widgets = re.compile(r"/(TextInput|Checkbox|Selectbox|Multiselect)\.[^/]*js")
    page.route(widgets, lambda route: held.append(route))
    page.reload(wait_until="commit")
    page.locator("summary", has_text="Goal and margin").click()
    settle(page, with_widgets=False)
    assert held
    page.unroute(widgets)
    expect(page.get_by_role("combobox", name="Variance reduction")).to_be_visible()
    open_section(page, "Method and alpha")
    expect(text_of(page, "How long")).to_have_value("5")
    expect(field(page, "covariate")).to_contain_text("history")
    click(page, "See the verdict")
    expect(headline(page)).to_have_text("Stop: keep A")


def test_the_server_holds_no_upload_in_memory_once_it_is_a_draft(page, begin, url):
    begin(LOG)
    metrics = page.request.get(f"{url}/_stcore/metrics").text()
    assert "cache_memory_bytes" in metrics
    held = re.findall(r'cache_type="UploadedFileManager".*\} (\d+)', metrics)
    assert sum(map(int, held)) == 0


def test_a_session_lets_go_of_the_rows_of_the_drafts_that_it_has_left(page, home):
    """Rows that were read have a temporary folder, which goes when they do."""
    (temporary := home / "tmp").mkdir()
    held = []
    with dashboard(home, TMPDIR=str(temporary)) as url:
        page.goto(f"{url}/new-analysis")
        for _ in range(3):
            settle(page)
            upload(page, SHOP)
            expect(page.get_by_role("button", name="See the verdict")).to_be_enabled()
            settle(page)
            held.append(len(list(temporary.glob("abcore*/*"))))
            click(page, "Start another")
            click(page, "Discard")
        deadline = time.monotonic() + 60  # The collector comes a few seconds after a run.
        while len(list(temporary.glob("abcore*/*"))) > held[0] and time.monotonic() < deadline:
            page.wait_for_timeout(200)
        assert held[0] > 0
        assert len(list(temporary.glob("abcore*/*"))) <= held[0]
