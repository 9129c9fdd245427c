"""The dashboard in Chromium, served on loopback."""

import subprocess
import sys
import zipfile
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import abcore
from tests.support.browser import (
    choose,
    click,
    dashboard,
    headline,
    new_page,
    settle,
    type_in,
    upload,
)
from tests.support.logs import EARLY, HOSTILE, LATER, LOG, ROOT, SHOP, written

pytestmark = pytest.mark.slow

TITLES = {
    "": "Stop or continue?",
    "monitor": "Monitor",
    "new-analysis": "New analysis",
    "check": "A/A test",
    "static-population": "Static population",
    "simulate": "Simulate",
    "plan": "Plan",
}


def main_chart(page, expression):
    chart = page.locator(".js-plotly-plot").first
    expect(chart.locator(".scatterlayer path").first).to_be_attached()
    return chart.evaluate(f"chart => {expression}")


def estimates(page):
    return main_chart(page, "chart.data.find(trace => trace.name == 'Estimate').y")


@pytest.mark.parametrize(
    "address",
    TITLES,
)
def test_each_page_opens_by_deep_link_on_a_cold_server(page, home, address):
    with dashboard(home) as url:
        page.goto(f"{url}/{address}")
        expect(page.locator(".ab-title")).to_have_text(TITLES[address])
        expect(page.get_by_role("link", name="Simulate").first).to_be_visible()
        expect(page.get_by_role("link", name="Static population")).to_have_count(0)


def test_an_upload_reaches_a_verdict_and_a_chart_and_no_other_visitor(chromium, home):
    page, other = (new_page(chromium, timezone_id=zone) for zone in ("Pacific/Pago_Pago", "UTC"))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with dashboard(home) as url:
        page.goto(url)
        upload(page, SHOP)
        type_in(page, "How long was this planned to run?", "14")
        click(page, "See the verdict")
        expect(headline(page)).to_have_text("Stop: ship variant")
        expect(page.locator(".ab-verdict")).to_contain_text("on 12 March 2026")
        expect(page.locator(".legendtext", has_text="First shown better")).to_have_text(
            "First shown better: 12 March 2026"
        )
        assert estimates(page) == pytest.approx(
            list(100 * abcore.analyze(SHOP, horizon=14).to_frame().lift)
        )

        # The page notes each headline itself, since a busy test could miss the early looks.
        page.evaluate(
            "window.seen = [];"
            "const headline = () => document.querySelector('.ab-headline')?.innerText;"
            "new MutationObserver(() => seen.push(headline()))"
            ".observe(document.body, {childList: true, subtree: true})"
        )
        page.get_by_role("button", name="Play").click()
        page.wait_for_function("seen.includes('Continue: no winner yet')", timeout=60_000)
        expect(headline(page)).to_have_text("Stop: ship variant")
        expect(page.get_by_role("button", name="Play")).to_be_visible()

        for address in ("monitor", "new-analysis", ""):
            other.goto(f"{url}/{address}")
            expect(other.get_by_text("Try a simulated example")).to_be_visible()
            assert "shop.csv" not in other.content()
    assert all(each.startswith((url, "data:", "blob:")) for each in requests)
    page.context.close()
    other.context.close()


def test_a_followed_file_changes_the_open_page_and_keeps_its_zoom_and_settings(page, home, cli):
    path = written(EARLY, home / "log.csv")
    cli("save", "Shop & co", path, "--follow")
    with dashboard(home) as url:
        page.goto(url)
        page.get_by_role("link", name="Open").click()
        expect(headline(page)).to_have_text("Continue: no winner yet")
        page.get_by_role("radio", name="Difference").click()
        settle(page)
        whole = main_chart(page, "chart._fullLayout.xaxis.range")
        box = page.locator(".nsewdrag").first.bounding_box()
        page.mouse.move(box["x"] + 100, box["y"] + 40)
        page.mouse.down()
        page.mouse.move(box["x"] + 500, box["y"] + 200, steps=5)
        page.mouse.up()
        settle(page)
        zoomed = main_chart(page, "chart._fullLayout.xaxis.range")
        LATER.to_csv(path, mode="a", header=False, index=False)
        expect(headline(page)).to_have_text("Stop: ship variant")
        page.wait_for_function(
            "document.querySelector('.js-plotly-plot').data"
            ".find(trace => trace.name == 'Estimate').y.length == 12"
        )
        assert estimates(page) == pytest.approx(list(abcore.analyze(SHOP).to_frame().estimate))
        settle(page)
        assert main_chart(page, "chart._fullLayout.xaxis.range") == zoomed != whole
        page.locator(".nsewdrag").first.dblclick(force=True)
        page.wait_for_function(
            "document.querySelector('.js-plotly-plot')._fullLayout.xaxis.range[1] > 12"
        )


def test_labels_stay_text_on_every_page_and_the_report_opens_offline(page, home, cli):
    path = written(
        LOG.replace({"variant": HOSTILE}).assign(**{HOSTILE: "![x](http://127.0.0.1:9/x.png)"}),
        home / "log.csv",
    )
    name = "![x](http://127.0.0.1:9/x.png) <u>"
    cli("save", name, path, "--by", HOSTILE, "--hypothesis", HOSTILE)
    injected = "img[src=x], img[src*=':9/'], a[href*=':9'], u, strong:text-is('b')"
    with dashboard(home) as url:
        page.goto(url)
        expect(page.locator(".ab-name")).to_have_text(name)
        assert not page.locator(injected).count()
        page.goto(f"{url}/monitor?experiment={quote(name)}")
        expect(headline(page)).to_have_text(f"Stop: ship {HOSTILE}")
        for tab in ("Diagnostics", "Methods", "Data and history", "Explore", "Share"):
            page.get_by_role("tab", name=tab).click()
            settle(page)
            assert not page.locator(injected).count()
        with page.expect_download() as download:
            click(page, "Report")
        download.value.save_as(home / "report.html")
        page.goto(f"{url}/new-analysis")
        upload(page, path)
        choose(page, "Control", HOSTILE)
        assert not page.locator(injected).count()
    page.context.set_offline(True)
    page.goto((home / "report.html").as_uri())
    assert len(estimates(page)) == 12
    assert not page.locator(injected).count()


def test_the_wheel_serves_the_themed_dashboard_from_any_folder(page, home):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(home.glob("*.whl"))) as wheel:
        wheel.extractall(home / "site")
    code = (
        "import sys, abcore.app.cli; assert 'site' in abcore.__file__.split('/')[-3]; "
        "sys.exit(abcore.app.cli.main())"
    )
    with dashboard(
        home, command=(sys.executable, "-c", code, "app"), PYTHONPATH=str(home / "site")
    ) as url:
        page.goto(f"{url}/monitor?example=null")
        expect(headline(page)).to_contain_text("Stop")
        expect(page.get_by_role("button", name="Save, to share").first).to_have_css(
            "background-color", "rgb(59, 91, 219)"
        )
