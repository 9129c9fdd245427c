"""Questions, stops, their mends and the bridge, by their buttons in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.analysis.diagnostics.test_faults import arguments
from tests.support import faults
from tests.support.browser import click, headline, open_tab, settle, text_of, upload
from tests.support.faults import shop
from tests.support.logs import HOSTILE, written

pytestmark = pytest.mark.slow


def test_a_question_is_answered_by_a_button_that_shows_its_figure(page, url, home):
    data = faults.running_total(shop())
    page.goto(f"{url}/new-analysis")
    settle(page)
    upload(page, written(data.events, home / "log.csv"))
    settle(page)
    expect(page.get_by_text("Is it a running total?")).to_be_visible()
    expect(page.get_by_text(f"against {data.right[0]:.1f} in 'control'")).to_be_visible()
    click(page, "Take each user's last value")
    page.reload()
    settle(page)
    click(page, "See the verdict")
    expect(page.locator(".ab-table").first).to_contain_text(f"{data.right[0]:.2f}")


def test_a_stop_is_overruled_with_a_reason_and_then_mended(page, url, home, cli, shown):
    data = faults.rolled_out(shop())
    data.events["country"] = data.events.country.replace("CA", "*C_A* :red[x]")
    assert cli("save", "Shop", *arguments(data, home))[0] == 0
    page.goto(f"{url}/monitor?experiment=Shop")
    settle(page)
    expect(headline(page)).to_have_text("Stop: check the data")
    expect(page.get_by_role("button", name="Yes, this was the plan")).to_have_count(0)

    click(page, "Overrule this check")
    click(page, "Record the reason")
    expect(page.get_by_text("Give a reason")).to_be_visible()
    text_of(page, "Reason").fill(f"Meant, {HOSTILE}")
    click(page, "Record the reason")
    settle(page)
    expect(page.get_by_text("This check was overruled: 'Meant,").first).to_be_visible()
    assert any("Meant," in entry["text"] for entry in shown()["experiment"]["history"])

    open_tab(page, "Diagnostics")
    click(page, "Take that back")
    click(page, "Leave out the users whose country is *C_A* :red[x]")
    assert shown()["verdict"]["doubts"] == []
    last = shown()["comparisons"][0]["looks"][-1]
    assert (last["observed_control"], last["observed_arm"]) == pytest.approx(data.right)
    open_tab(page, "Diagnostics")
    page.get_by_text("Work out the steps").click()
    settle(page)
    expect(page.get_by_role("cell", name="With the filters")).to_be_visible()
