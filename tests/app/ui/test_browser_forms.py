"""Each kind of fault that a form can have, in Chromium, with two browsers where it takes two."""

import re
import threading
import tomllib
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from abcore.core import timeline
from abcore.experiments import saved
from abcore.experiments.store.repository import Store
from tests.support import faults
from tests.support.browser import (
    choose,
    click,
    dashboard,
    error_at,
    field,
    free_port,
    go_to,
    headline,
    new_page,
    open_section,
    open_tab,
    settle,
    text_of,
    type_in,
    upload,
)
from tests.support.company import as_sqlite, company
from tests.support.faults import shop
from tests.support.logs import EARLY, LATER, LOG, SHOP, shop_log, written

pytestmark = pytest.mark.slow

THREE_ARMS = shop_log(users=1500, days=10, lift=0.8, arms="ABC")


@pytest.fixture
def other(chromium):
    other = new_page(chromium)
    yield other
    other.context.close()


def monitor(url, name, *pages):
    for page in pages:
        page.goto(f"{url}/monitor?experiment={name}")
        expect(headline(page)).to_be_visible()
        settle(page)


def begin(page, url, *paths):
    page.goto(f"{url}/new-analysis")
    settle(page)
    upload(page, *paths)
    expect(page).to_have_url(re.compile("draft="))
    settle(page)


def combobox(page, label):
    return page.get_by_role("combobox", name=label).first


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_text()


def history(shown, name):
    return [entry["kind"] for entry in shown(name)["experiment"]["history"]]


# Work is kept.


def test_what_was_chosen_typed_uploaded_and_run_outlives_a_restart(page, home, cli):
    cli("save", "Shop", written(THREE_ARMS, home / "log.csv"))
    port = free_port()
    with dashboard(home, port=port) as url:
        monitor(url, "Shop", page)
        choose(page, "Variant", "B vs A")
        click(page, "Edit")
        page.get_by_label("Hypothesis").press_sequentially("Half a thou")
        page.wait_for_timeout(1000)
        settle(page)
        monitor(url, "Shop", page)
        open_tab(page, "Data and history")
        upload(page, written(THREE_ARMS[:900], home / "less.csv"))
        click(page, "Replace")
        go_to(page, "A/A test")
        type_in(page, "Re-splits", "100")
        click(page, "Run the A/A test")
        found = headline(page).inner_text()
        go_to(page, "Simulate")
        open_section(page, "Edit or download the spec")
        type_in(page, "Runs", "77")
        page.goto("about:blank")
    with dashboard(home, port=port) as url:
        page.goto(f"{url}/simulate")
        expect(text_of(page, "Runs")).to_have_value("77")
        monitor(url, "Shop", page)
        expect(combobox(page, "Variant")).to_have_value("B vs A")
        expect(page.get_by_text("The new data hold less")).to_be_visible()
        open_tab(page, "Share")
        assert "A/A test on these data" in downloaded(page, "Report")
        click(page, "Edit")
        expect(page.get_by_label("Hypothesis")).to_have_value("Half a thou")
        page.goto(f"{url}/check?experiment=Shop")
        expect(text_of(page, "Re-splits")).to_have_value("100")
        expect(headline(page)).to_have_text(found)


def test_a_second_file_waits_through_a_reload_and_holds_the_verdict_back(page, url, home):
    begin(page, url, written(EARLY, home / "early.csv"))
    upload(page, written(LATER, home / "later.csv"))
    settle(page)
    page.reload()
    expect(page.get_by_role("button", name="See the verdict")).to_be_disabled()
    page.goto(page.url.replace("new-analysis", "monitor"))
    expect(page.get_by_text("A new file has arrived: 'later.csv'")).to_be_visible()
    go_to(page, "Go to its files")
    click(page, "More rows of this experiment")
    click(page, "See the verdict")
    expect(page.locator(".ab-strip")).to_contain_text("Day 12 of")


def test_two_people_edit_a_description_and_a_real_clash_is_shown(page, other, url, cli, shown):
    cli("save", "Described", SHOP)
    monitor(url, "Described", page, other)
    for each, text in ((page, "Mine"), (other, "Theirs")):
        click(each, "Edit")
        each.get_by_label("Hypothesis").fill(text)
    type_in(other, "Owner", "Growth")
    type_in(page, "Tags", "checkout")
    click(other, "Keep the changes")
    expect(page.get_by_text("changed “Hypothesis” meanwhile, to 'Theirs'")).to_be_visible()
    expect(page.get_by_label("Hypothesis")).to_have_value("Mine")
    expect(page.get_by_role("button", name="Keep the changes")).to_be_disabled()
    click(page, "Keep mine")
    click(page, "Keep the changes")
    about = shown("Described")["experiment"]
    assert (about["hypothesis"], about["owner"], about["tags"]) == ("Mine", "Growth", ["checkout"])


def test_a_save_in_the_same_second_is_not_called_kept(page, url, cli, shown):
    cli("save", "Raced", SHOP)
    monitor(url, "Raced", page)
    click(page, "Edit")
    type_in(page, "Owner", "Mine")
    cli("edit", "Raced", "--owner", "Theirs")
    page.get_by_role("button", name="Keep the changes").dispatch_event("click")
    expect(page.get_by_role("button", name="Take theirs")).to_be_visible()
    expect(page.get_by_text("The changes are kept")).to_have_count(0)
    assert shown("Raced")["experiment"]["owner"] == "Theirs"


def test_a_half_typed_decision_and_a_pending_replace_outlive_anothers_save(
    page, other, url, cli, shown, home
):
    cli("save", "Shared", SHOP)
    monitor(url, "Shared", page, other)
    open_tab(page, "Data and history")
    upload(page, written(EARLY, home / "early.csv"))
    click(page, "Replace")
    click(page, "Record the team's decision")
    text_of(page, "What did the team").press_sequentially("We wait for")
    click(other, "Edit")
    type_in(other, "Owner", "Growth")
    click(other, "Keep the changes")
    expect(page.locator(".ab-one-line")).to_have_text("Growth")
    expect(text_of(page, "What did the team")).to_have_value("We wait for")
    page.keyboard.press("Escape")
    click(page, "Yes, use these data")
    assert (shown("Shared")["rows"]["used"], shown("Shared")["experiment"]["owner"]) == (
        len(EARLY),
        "Growth",
    )


def test_two_peoples_guardrails_are_both_kept(page, other, url, cli, shown, home):
    cli("save", "Guarded", written(THREE_ARMS, home / "log.csv"))
    monitor(url, "Guarded", page, other)
    for each, column in ((page, "orders"), (other, "history")):
        click(each, "Settings")
        open_section(each, "Guardrails and other metrics")
        click(each, "Add a metric")
        choose(each, "Its value", column)
        type_in(each, "Its margin", "50%")
    for each in (other, page):
        click(each, "Change the plan")
    assert [each["value"] for each in shown("Guarded")["plan"]["metrics"]] == [
        ["history"],
        ["orders"],
    ]


def test_rewording_a_decision_keeps_its_variant_and_escape_keeps_a_value(page, url, cli, shown):
    cli("save", "Reworded", SHOP)
    cli("decide", "Reworded", "Shipped variant")
    monitor(url, "Reworded", page)
    click(page, "Decision")
    combobox(page, "Variant shipped").click()
    page.keyboard.press("Escape")
    settle(page)
    expect(combobox(page, "Variant shipped")).to_have_value("variant")
    type_in(page, "What did the team", "It went out on Monday")
    click(page, "Record the decision")
    decision = saved.load(Store(), "Reworded").decision
    assert (decision.words, decision.shipped) == ("It went out on Monday", "variant")


def test_a_discard_can_be_undone_and_every_draft_is_listed(page, url, cli, home):
    for number in range(9):
        begin(page, url, written(EARLY[number:], home / f"log{number}.csv"))
    click(page, "Start another")
    drafts = page.get_by_role("button", name="Discard")
    expect(drafts).to_have_count(9)
    click(page, "Discard")
    expect(drafts).to_have_count(8)
    click(page, "Undo")
    expect(drafts).to_have_count(9)

    cli("save", "Discarded", SHOP)
    monitor(url, "Discarded", page)
    click(page, "Settings")
    type_in(page, "How long", "40")
    click(page, "Discard")
    click(page, "Undo")
    expect(text_of(page, "How long")).to_have_value("40")


def test_a_download_has_the_edit_that_was_typed_last(page, url):
    page.goto(f"{url}/simulate")
    open_tab(page, "Many runs")
    open_section(page, "Edit or download the spec")
    text_of(page, "Seed").fill("41")
    assert tomllib.loads(downloaded(page, "This spec as a file"))["seed"] == 41


# A second click does nothing else.


def double_click(button):
    button.dblclick(delay=120)


def two_clicks(button):
    """Neither counts as the second of a double click, as when the line is slow."""
    button.evaluate("button => { button.click(); setTimeout(() => button.click(), 40) }")


@pytest.mark.parametrize("twice", [double_click, two_clicks])
def test_save_append_import_and_delete_are_safe_to_click_twice(page, url, home, cli, shown, twice):
    def press(label, news):
        twice(page.get_by_role("button", name=label).last)
        expect(page.locator(".ab-news")).to_contain_text(news)
        page.wait_for_timeout(500)
        settle(page)
        expect(page.locator(".ab-problem")).to_have_count(0)

    name = twice.__name__
    begin(page, url, written(EARLY, home / f"{name}.csv"))
    click(page, "See the verdict")
    click(page, "Save")
    press("Save experiment", "Saved as")
    open_tab(page, "Data and history")
    upload(page, written(LATER, home / "later.csv"))
    settle(page)
    press("Append", "Appended 'later.csv'")
    assert (shown(name)["rows"]["used"], history(shown, name).count("data")) == (len(LOG), 2)
    cli("export", name, home / "kept.abcore")
    click(page, "Delete")
    press("Delete for good", "Deleted")
    click(page, "Import")
    upload(page, home / "kept.abcore", which=-1)
    settle(page)
    press("Import it", "Imported")
    assert shown(name)["rows"]["used"] == len(LOG)


@pytest.mark.parametrize("twice", [double_click, two_clicks])
def test_two_clicks_remove_one_strategy(page, url, twice):
    page.goto(f"{url}/simulate")
    open_tab(page, "Many runs")
    open_section(page, "Edit or download the spec")
    click(page, "Add a strategy")
    buttons = page.get_by_role("button", name="Remove this strategy")
    before = buttons.count()
    twice(buttons.first)
    page.wait_for_timeout(500)
    settle(page)
    expect(buttons).to_have_count(before - 1)


# A correction is no new mistake.


def test_a_pick_replaces_and_a_new_period_keeps_the_length(page, url, home):
    begin(page, url, written(THREE_ARMS, home / "log.csv"))
    for label, wrong, right in (("Value", "orders", "revenue"), ("User", "country", "user_id")):
        choose(page, label, wrong)
        choose(page, label, right)
    type_in(page, "How long", "117")
    choose(page, "Period", "week")
    expect(text_of(page, "How long was this planned to run? (weeks)")).to_have_value("17")
    expect(page.locator(".ab-reading")).to_contain_text(
        "users are 'user_id'; variants are 'variant'; we compare revenue per user"
    )
    choose(page, "Value", "Several columns…")
    choose(page, "Value", "orders")
    expect(field(page, "value")).to_contain_text(re.compile("revenue.*orders"))


def test_a_change_is_shown_before_it_is_applied_and_can_be_explained(page, url, cli, shown):
    cli("save", "Explained", SHOP)
    monitor(url, "Explained", page)
    click(page, "Settings")
    page.get_by_text("Lower is better").click()
    expect(page.get_by_role("row", name="Verdict")).to_contain_text(
        re.compile("ship variant.*Keep control", re.DOTALL)
    )
    assert history(shown, "Explained").count("plan") == 0
    click(page, "Discard")
    type_in(page, "Alpha", "4%")
    click(page, "Change the plan")
    expect(headline(page)).to_contain_text("if the plan was not changed")
    click(page, "Explain the change")
    type_in(page, "Reason", "Our policy is 4%")
    click(page, "Record the reason")
    expect(headline(page)).to_have_text("Stop: ship variant")
    expect(page.get_by_text("The reason given is 'Our policy is 4%'")).to_be_visible()


def test_exploring_changes_no_plan_and_follows_the_replay(page, url, cli, shown, home):
    cli("save", "Explored", written(THREE_ARMS, home / "log.csv"))
    before = shown("Explored")
    monitor(url, "Explored", page)
    page.get_by_text("Choose a segment or a filter").click()
    choose(page, "Segment by", "country")
    expect(page.get_by_text("to differ by country")).to_be_visible()
    click(page, "Keep only some rows")
    choose(page, "Column", "country")
    choose(page, "Labels", "DE")
    german = THREE_ARMS.query("country == 'DE' and variant == 'A'")
    filtered = page.get_by_role("tabpanel").locator(".ab-scorecard")
    expect(filtered).to_contain_text(f"{german.user_id.nunique()} users")
    page.goto(f"{url}/monitor?experiment=Explored&look=4")
    expect(filtered).to_contain_text(
        f"{german[german.timestamp < '2026-03-06'].user_id.nunique()} users"
    )
    assert shown("Explored") == before


# Files go to the right place.


def test_unlike_files_that_are_dropped_together_reach_a_verdict(page, url, home):
    own = shop()
    frames = {
        "orders.week1": own.sales[:900],
        "orders.week2": own.sales[900:],
        "who": own.assignments,
    }
    frames["again"] = own.sales[:900]
    begin(page, url, *(written(frame, home / f"{name}.csv") for name, frame in frames.items()))
    expect(page.locator(".ab-news")).to_contain_text("here already: 'again.csv'")
    roles = page.get_by_role("combobox", name="Role")
    assert [each.input_value() for each in roles.all()] == [
        "Events: what users did",
        "Assignments to variants",
    ]
    click(page, "See the verdict")
    expect(page.locator(".ab-scorecard")).to_contain_text(f"{own.levels()[0]:.1f}"[:-1])


def test_a_database_that_has_moved_is_given_its_new_path(page, url, cli, shown, home):
    path = as_sqlite(company(users=300), home / "shop.db")
    flags = ["--table", "orders", "--where", "experiment=checkout"]
    assert cli("save", "Moved", f"orders={path}", f"exposures={path}", *flags)[0] == 0
    moved = path.rename(home / "moved.db")
    monitor(url, "Moved", page)
    click(page, "Settings")
    open_section(page, "Tables")
    for place in range(2):
        page.locator("summary", has_text="Its files and columns").nth(place).click()
        settle(page)
        page.get_by_label("Path of its file", exact=True).nth(place).fill(str(moved))
        page.keyboard.press("Enter")
        settle(page)
    click(page, "Change the plan")
    open_tab(page, "Data and history")
    click(page, "Refresh now")
    expect(page.locator(".ab-news")).to_be_visible()
    assert {own["file"] for own in shown("Moved")["plan"]["tables"].values()} == {str(moved)}


# A message is in sight, at its field.


def test_errors_stand_at_their_fields_and_within_the_window(page, url, home):
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"{url}/plan")
    expect(page.get_by_test_id("stMain").locator("input:visible:not([type=radio])")).to_have_count(
        4
    )
    for typed, said in (("4", "If you mean 4%"), ("150%", "between 0% and 100%")):
        type_in(page, "Baseline", typed)
        expect(error_at(page, "baseline")).to_contain_text(said)
    type_in(page, "Baseline", "4%")
    click(page, "Start an experiment with this plan")
    click(page, "Start it")
    expect(error_at(page, "name")).to_be_in_viewport(ratio=1)

    page.goto(f"{url}/simulate")
    open_section(page, "Edit or download the spec")
    type_in(page, "Runs", "100000")
    type_in(page, "Users", "1000000")
    said = page.locator(".ab-problem").last.inner_text()
    assert ("the field that is marked" in said) == bool(page.locator(".ab-at-field").count())


# Nothing is stale or stuck.


def test_a_replay_ends_with_leaving_and_back_keeps_the_search(page, url, cli):
    cli("save", "Searched", SHOP)
    page.goto(url)
    type_in(page, "Search", "searched")
    go_to(page, "Open")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".ab-verdict")).to_contain_text("Replay, as of")
    page.go_back()
    expect(page.locator(".ab-name")).to_have_text(["Searched"])
    expect(text_of(page, "Search")).to_have_value("searched")
    go_to(page, "Open")
    expect(page.locator(".ab-strip")).to_contain_text("Day 12 of")
    expect(page.locator(".ab-verdict")).not_to_contain_text("Replay")


def test_the_age_of_the_data_moves_on_by_itself(page, url, cli):
    cli("save", "Aging", SHOP)
    nearly_a_minute_ago = timeline.now() - timedelta(seconds=45)
    saved.commit(Store(), saved.load(Store(), "Aging").with_record(updated_at=nearly_a_minute_ago))
    monitor(url, "Aging", page)
    expect(page.locator(".ab-strip")).to_contain_text("data read 1 min ago")


def test_an_export_is_made_and_stays_while_its_file_grows(page, url, cli, home):
    path, done = written(EARLY, home / "log.csv"), threading.Event()
    cli("save", "Growing", path, "--follow")

    def grow():
        for start in range(0, len(LATER), 20):
            LATER[start : start + 20].to_csv(path, mode="a", header=False, index=False)
            if done.wait(0.5):
                return

    (grower := threading.Thread(target=grow)).start()
    try:
        monitor(url, "Growing", page)
        open_tab(page, "Data and history")
        click(page, "Export")
        click(page, "Make the export")
        expect(page.get_by_text("The experiment has changed since")).to_be_visible()
        with page.expect_download() as download:
            click(page, "Download")
    finally:
        done.set()
        grower.join()
    assert cli("import", download.value.path(), "--name", "Grown")[0] == 0


def test_on_a_phone_the_verdict_is_in_sight_and_a_heading_only_sorts(chromium, url, cli):
    cli("save", "Wordy", SHOP, "--hypothesis", "People give up at the address form. " * 50)
    phone = new_page(chromium, has_touch=True, is_mobile=True)
    phone.set_viewport_size({"width": 390, "height": 700})
    monitor(url, "Wordy", phone)
    expect(phone.locator(".ab-verdict")).to_be_in_viewport(ratio=1)
    phone.goto(f"{url}/?view=Table")
    settle(phone)
    phone.get_by_test_id("stDataFrame").tap(position={"x": 120, "y": 18})
    phone.wait_for_timeout(1000)
    settle(phone)
    expect(phone.locator(".ab-title")).to_have_text("Experiments")
    phone.context.close()


@pytest.mark.parametrize("is_broken", [False, True])
def test_the_verdict_the_strip_and_the_chart_are_on_a_laptops_first_screen(
    page, url, cli, home, is_broken
):
    log = faults.rolled_out(shop()).events if is_broken else THREE_ARMS
    cli(
        "save", f"Laptop{is_broken}", written(log, home / "log.csv"), "--hypothesis", "Long. " * 200
    )
    page.set_viewport_size({"width": 1366, "height": 768})
    monitor(url, f"Laptop{is_broken}", page)
    for part in (".ab-verdict", ".ab-strip", ".js-plotly-plot"):
        expect(page.locator(part).first).to_be_in_viewport(ratio=1)
    said = "checks failed" if is_broken else "checks passed"
    expect(page.locator(".ab-strip")).to_contain_text(said)
    expect(page.get_by_role("tab")).to_have_count(5)
