"""Looking after a saved experiment, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import choose, click, headline, open_section, settle, upload
from tests.support.logs import EARLY, LATER, LOG, SHOP, written

pytestmark = pytest.mark.slow


@pytest.fixture
def opened(page, url):
    def opened(name):
        page.goto(f"{url}/monitor?experiment={name}")
        page.get_by_role("tab", name="Data and history").click()
        expect(page.get_by_role("button", name="Replace")).to_be_visible()

    return opened


def give(page, path, button):
    upload(page, path)
    expect(page.get_by_text(path.name).first).to_be_visible()
    settle(page)
    click(page, button)


def test_replacing_is_shown_first_and_can_be_undone(page, opened, cli, shown, home):
    cli("save", "Replaced", SHOP)
    opened("Replaced")
    give(page, written(LOG[LOG.timestamp >= "2026-03-16"], home / "day.csv"), "Replace")
    expect(page.get_by_text("The new data hold less")).to_be_visible()
    expect(page.get_by_text("12: 5 March 2026 to 16 March 2026")).to_be_visible()
    assert shown("Replaced")["rows"]["used"] == len(LOG)
    click(page, "Yes, use these data")
    expect(page.locator(".ab-news")).to_contain_text("Replaced with 'day.csv'")
    expect(page.get_by_text("announced 'Stop: ship variant'")).to_be_visible()
    click(page, "Undo the last change")
    click(page, "Yes, use these data")
    expect(headline(page)).to_have_text("Stop: ship variant")
    assert shown("Replaced")["rows"]["used"] == len(LOG)


def test_an_overlap_is_refused_and_an_empty_file_changes_nothing(page, opened, cli, shown, home):
    cli("save", "Appended", written(EARLY, home / "early.csv"))
    opened("Appended")
    give(page, written(LOG[LOG.timestamp >= "2026-03-09"], home / "overlap.csv"), "Append")
    expect(page.locator(".ab-problem")).to_contain_text("Nothing was added")
    click(page, "Remove")
    give(page, written(LOG[:0], home / "empty.csv"), "Append")
    expect(page.locator(".ab-news")).to_contain_text("no rows")
    give(page, written(LATER, home / "later.csv"), "Append")
    expect(page.locator(".ab-table").last).to_contain_text("Appended 'later.csv'")
    assert shown("Appended")["rows"]["used"] == len(LOG)


def test_a_double_click_records_one_decision(page, opened, cli, shown):
    cli("save", "Decided", SHOP)
    opened("Decided")
    click(page, "Record the team's decision")
    page.get_by_label("What did the team decide?").fill("Shipped it")
    page.get_by_role("button", name="Record the decision").dblclick(delay=60)
    settle(page)
    click(page, "Decision")
    click(page, "Record the decision")
    expect(page.get_by_text("Team's decision: Shipped it")).to_be_visible()
    expect(page.locator(".ab-problem")).to_have_count(0)
    kinds = [entry["kind"] for entry in shown("Decided")["experiment"]["history"]]
    assert kinds.count("decision") == 1


def test_an_import_is_confirmed(page, url):
    page.goto(url)
    click(page, "Import")
    page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(
        SHOP.with_name("export-v1.abcore")
    )
    expect(page.locator(".ab-soft", has_text="export-v1.abcore")).to_be_visible()
    click(page, "Import it")
    expect(page.locator(".ab-news")).to_have_text("Imported 'Shop'.")


def test_a_source_that_shrank_is_accepted_in_the_page(page, url, cli, home):
    cli("save", "Shrunk", written(LOG, home / "log.csv"), "--follow")
    written(EARLY, home / "log.csv")
    page.goto(f"{url}/monitor?experiment=Shrunk")
    expect(page.get_by_text("use “Accept the source as it is”")).to_be_visible()
    click(page, "Accept the source as it is")
    expect(headline(page)).to_have_text("Continue: no winner yet")
    expect(page.get_by_text("Updates automatically")).to_be_visible()


def test_edits_that_are_not_applied_stand_beside_the_verdict_and_outlast_a_reload(
    page, url, cli, shown, home
):
    log = written(LOG.assign(bought=LOG.revenue > 0), home / "log.csv")
    cli("save", "Edited", log, "--value", "bought")
    page.goto(f"{url}/monitor?experiment=Edited")
    click(page, "Settings")
    open_section(page, "What is measured")
    choose(page, "Value", "revenue")
    page.reload()
    expect(page.get_by_test_id("stMain").get_by_text("Not applied yet")).to_be_visible()
    click(page, "Change the plan")
    expect(page.locator(".ab-verdict").last).to_contain_text("revenue per user")
    assert shown("Edited")["metric"] == "total"


def test_an_export_says_what_it_holds_and_can_be_imported(page, opened, cli, home):
    cli("save", "Exported", written(LOG.assign(email="someone@example.com"), home / "log.csv"))
    opened("Exported")
    page.get_by_role("tab", name="Data and history").click()
    settle(page)
    click(page, "Export")
    click(page, "Make the export")
    expect(page.get_by_text("The export holds only what the plan uses")).to_be_visible()
    expect(page.get_by_test_id("stPopoverBody")).not_to_contain_text("email")
    with page.expect_download() as download:
        click(page, "Download")
    assert cli("import", download.value.path(), "--name", "Imported again")[0] == 0
