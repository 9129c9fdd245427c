"""Simulate, Static population and Plan, in Chromium."""

import re
import tomllib

import numpy as np
import pytest
from playwright.sync_api import expect

import abcore
from tests.support.browser import (
    change_setting,
    choose,
    click,
    error_at,
    go_to,
    headline,
    open_section,
    save_as,
    settle,
    text_of,
    type_in,
    upload,
)
from tests.support.logs import shop_log, written
from tests.support.shops import Shop

pytestmark = pytest.mark.slow

SPEC = """runs = 200
[world]
population = "static"
means = { A = 0, B = 0.3 }
users = 200
periods = 8
"""


def downloaded(page, button, path):
    with page.expect_download() as download:
        click(page, button)
    download.value.save_as(path)
    return path


def test_one_run_comes_first_and_its_downloads_give_the_same_verdict(page, url, home):
    (home / "spec.toml").write_text(SPEC)
    page.goto(f"{url}/simulate")
    expect(page.get_by_text("Explore, then commit (ETC) gives users")).to_be_visible()
    expect(page.locator(".js-plotly-plot").first).to_be_visible()
    click(page, "Another run")
    expect(page.get_by_text("seed 1.")).to_be_visible()
    upload(page, home / "spec.toml")
    expect(page.get_by_text("seed 0. The true means are 0 in A")).to_be_visible()
    expect(headline(page)).to_have_text("Stop: ship B")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    verdict = page.locator(".ab-verdict").inner_text()
    log = downloaded(page, "This run as an event log", home / "run.csv")
    plan = downloaded(page, "Its plan", home / "plan.toml")
    page.get_by_role("tab", name="Many runs").click()
    periods = abcore.simulate(home / "spec.toml").to_dict()["strategies"][0]["mean_time"]
    expect(page.locator(".ab-table").first).to_contain_text(f"{periods:.2f} ±")

    go_to(page, "New analysis")
    upload(page, log)
    open_section(page, "Fill in from a plan file")
    upload(page, plan, which=1)
    expect(text_of(page, "How long")).to_have_value("8")
    click(page, "See the verdict")
    expect(page.locator(".ab-verdict")).to_have_text(verdict, use_inner_text=True)


def test_a_spec_is_edited_refused_and_downloaded(page, url, home):
    page.goto(f"{url}/simulate")
    page.get_by_role("tab", name="Many runs").click()
    expect(page.locator(".ab-reading")).to_contain_text("(ETC) decided soonest")
    page.get_by_role("tab", name="False winners").click()
    expect(page.get_by_text("Runs end at period 2,000 here, not 20,000")).to_be_visible()
    open_section(page, "Edit or download the spec")
    type_in(page, "Standard deviation within users", "1e-200")
    expect(error_at(page, "sigma_noise")).to_contain_text(
        "“Standard deviation within users” has a size"
    )
    expect(page.get_by_role("button", name="Run this spec")).to_be_disabled()
    type_in(page, "Standard deviation within users", "2")
    type_in(page, "Runs", "6,000")
    spec = tomllib.loads(downloaded(page, "This spec as a file", home / "spec.toml").read_text())
    assert (spec["runs"], spec["world"]["sigma_noise"]) == (6000, 2)
    expect(page.get_by_text("edits that are not run yet")).to_be_visible()


def test_the_planner_takes_numbers_as_people_write_them(page, url):
    page.goto(f"{url}/plan")
    open_section(page, "Goal, length, power")
    type_in(page, "Power", "lots")
    type_in(page, "New users a day", "6,000")
    expect(error_at(page, "power")).to_contain_text("“Power” must be a number")
    type_in(page, "Power", "80%")
    days = abcore.plan(baseline=0.1, effect="5%", users=6000).to_dict()["methods"][0]["days"]
    expect(headline(page)).to_have_text(f"Plan for {days} days")


def plan_from(page, source):
    page.get_by_text(source, exact=True).click()
    settle(page)


def test_the_plan_that_is_launched_is_the_one_that_is_shown(page, url, home):
    def shown_plan():
        return tomllib.loads(downloaded(page, "Plan file", home / "plan.toml").read_text())

    page.goto(f"{url}/plan")
    plan_from(page, "A past log")
    log = shop_log(users=6000, days=21)[["user_id", "timestamp", "revenue"]]
    upload(page, written(log, home / "past.csv"))
    type_in(page, "Effect to detect", "15%")
    found = abcore.plan(data=log, effect="15%").to_dict()
    expect(headline(page)).to_have_text(f"Plan for {found['length']} days")
    best = found["advice"][0]
    page.get_by_role("button", name="Take it into the plan").first.click()
    expect(headline(page)).to_have_text(f"Plan for {best['days']} days")
    page.reload()
    expect(page.get_by_text("The plan now has")).to_be_visible()
    assert (best["settings"] | {"horizon": best["days"]}).items() <= shown_plan().items()
    click(page, "Undo")
    expect(headline(page)).to_have_text(f"Plan for {found['length']} days")

    plan_from(page, "Typed figures")
    type_in(page, "Planned days", "14")
    expect(headline(page)).to_have_text("The 14 days planned will not do")
    assert (shown_plan()["horizon"], shown_plan().get("value")) == (14, None)
    type_in(page, "Planned days", "")
    type_in(page, "New users a day", "2")
    expect(headline(page)).to_have_text("A year is not enough")
    expect(page.get_by_role("button", name="Start an experiment")).to_have_count(0)


def static_page(page, url, log, path):
    page.goto(f"{url}/new-analysis")
    upload(page, written(log, path))
    expect(page.locator(".ab-reading")).to_be_visible()
    click(page, "See the verdict")
    go_to(page, "Static population")


def test_a_frozen_cohort_is_kept_and_has_a_length(page, url, home):
    static_page(page, url, shop_log(users=900, days=60), home / "log.csv")
    type_in(page, "Exposed in the first", "15")
    click(page, "Fix this cohort")
    expect(headline(page)).to_have_text("Stop: inconclusive")
    expect(page.locator(".ab-verdict").first).to_contain_text("At day 28")
    type_in(page, "Length of the test", "50")
    go_to(page, "Back to the verdict")
    save_as(page, "Cohort")
    go_to(page, "Static population")
    page.reload()
    expect(headline(page)).to_have_text("Wait for day 50")
    expect(page.get_by_text("only if it was chosen before results")).to_be_visible()
    expect(page.locator(".ab-table").first).to_contain_text("day 50, foreseen")

    type_in(page, "Length of the test", "")
    go_to(page, "Back to the verdict")
    change_setting(page, "How long", "10")
    go_to(page, "Static population")
    expect(page.get_by_text("The planned length ends before this cohort is all in")).to_be_visible()
    expect(headline(page)).to_have_count(0)


def test_both_tests_speak_of_the_chosen_arm_in_the_same_units(page, url, home):
    log = shop_log(users=4000, days=28, lift=1, arms="ABC", fixed=True)
    static_page(page, url, log[["user_id", "variant", "timestamp", "revenue"]], home / "log.csv")
    headlines = page.locator(".ab-headline")
    expect(headlines).to_have_text(["C is better than A"] * 2)
    expect(page.get_by_text(re.compile(r"This cohort in fact decided at day \d"))).to_be_visible()
    choose(page, "Variant", "B vs A")
    expect(headlines).to_have_text(["Stop: inconclusive", "No winner so far"])
    same = re.compile(r"At day 28, B differs from A by \S+ in revenue per user")
    said = {same.search(text)[0] for text in page.locator(".ab-verdict").all_inner_texts()}
    assert len(said) == 1


def test_one_look_estimates_no_sigmas(page, url, home):
    users = shop_log().drop_duplicates("user_id")[["user_id", "variant", "revenue"]]
    static_page(page, url, users, home / "users.csv")
    settle(page)
    expect(page.get_by_text("cannot be told from that within them")).to_be_visible()
    expect(page.get_by_text("σr =")).to_have_count(0)


def test_users_who_act_once_get_the_comparison_that_fits(page, url, home):
    log = Shop(users=150, who="once").draw(np.random.default_rng(0), 60).log()
    log = log[["user_id", "variant", "date"]].assign(converted=(log.revenue > 0).astype(int))
    static_page(page, url, log, home / "log.csv")
    click(page, "Fix this cohort")
    expect(headline(page)).to_have_text("The paper's model does not hold for these users")
    expect(page.locator(".ab-reading")).to_contain_text(re.compile(r"conversion .*% in B.* pt "))
    expect(page.get_by_text("sure to decide")).to_have_count(0)
