"""A shared dashboard's doors, in Chromium. Every request goes to the test's own server."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from abcore.experiments.posting import link_to
from tests.support.browser import (
    click,
    dashboard,
    free_port,
    headline,
    new_page,
    open_tab,
    settle,
    type_in,
    upload,
)
from tests.support.identity import identity_provider
from tests.support.logs import SHOP
from tests.support.servers import nginx

pytestmark = pytest.mark.slow

ADDRESSES = ("", "monitor", "new-analysis", "check", "static-population", "simulate", "plan")
GUARDED = [
    ("PUT", "_stcore/upload_file/session/file"),
    ("DELETE", "_stcore/upload_file/session/file"),
    ("GET", "media/0123.csv"),
    ("GET", "_stcore/metrics"),
    ("GET", "_stcore/script-health-check"),
    ("POST", "_stcore/agent/interact"),
    ("GET", "app/static/file"),
    ("GET", "component/name/index.html"),
]


def answer(page, url, method, route):
    response = page.request.fetch(f"{url}/{route}", method=method)
    return response.status, response.text()


def log_in(page, url, address=""):
    page.goto(f"{url}/{address}")
    with page.expect_response("**/_abcore/login"):
        type_in(page, "Password", "sesame")


def test_nothing_is_open_before_the_password_and_no_upload_after_it(page, home, cli):
    cli("save", "Shop", SHOP, "--follow")
    with dashboard(home, "--shared", ABCORE_PASSWORD="sesame") as url:
        for address in (*ADDRESSES, "monitor?experiment=Shop"):
            page.goto(f"{url}/{address}")
            expect(page.get_by_role("button", name="Enter")).to_be_visible()
            assert not page.locator(".ab-title, .ab-headline").count()
        type_in(page, "Password", "wrong")
        expect(page.get_by_text("That is not the password")).to_be_visible()
        for method, route in [*GUARDED, ("POST", "_abcore/login")]:
            assert answer(page, url, method, route) == (403, "Log in first."), route

        log_in(page, url, "monitor?experiment=Shop")
        page.reload()
        expect(headline(page)).to_have_text("Stop: ship variant")
        assert answer(page, url, *GUARDED[0]) == (403, "This dashboard is view-only.")
        page.get_by_role("tab", name="Data and history").click()
        expect(page.get_by_text("Verdict and health")).to_be_visible()
        assert not page.locator("input[type=file], [data-testid=stSidebar]").count()
        assert str(SHOP.parent) not in page.content()
        assert not page.get_by_role("button", name=re.compile("Delete|Settings")).count()
        page.get_by_role("tab", name="Share").click()
        settle(page)
        with page.expect_download() as download:
            page.get_by_role("button", name="Every period as CSV").click()
        assert "estimate" in download.value.path().read_text()
        page.goto(f"{url}/new-analysis")
        expect(page.get_by_text("This dashboard is view-only")).to_be_visible()


def test_a_draft_belongs_to_its_visitor_and_no_path_is_taken(chromium, page, home):
    with dashboard(home, "--shared", "--allow-editing", ABCORE_PASSWORD="sesame") as url:
        log_in(page, url, "new-analysis")
        assert "path" not in page.get_by_test_id("stMain").inner_text().lower()
        upload(page, SHOP)
        expect(page).to_have_url(re.compile("draft="))
        page.reload()
        expect(page.get_by_text("shop.csv", exact=True)).to_be_visible()

        other = new_page(chromium)
        log_in(other, url)
        for address in (page.url, page.url.replace("new-analysis", "monitor")):
            other.goto(address)
            expect(other.get_by_text("This draft cannot be opened")).to_be_visible()
            assert "shop.csv" not in other.content()
        other.context.close()


@pytest.fixture(scope="module")
def oidc(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("oidc"), free_port()
    with identity_provider() as provider:
        settings = {
            "redirect_uri": f"http://127.0.0.1:{port}/oauth2callback",
            "cookie_secret": "test" * 12,
            "client_id": "test",
            "client_secret": "test",
            "server_metadata_url": f"{provider.url}/metadata",
        }
        (home / ".streamlit").mkdir()
        lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
        (home / ".streamlit/secrets.toml").write_text("\n".join(["[auth]", *lines]))
        flags = ("--shared", "--allow-editing")
        with dashboard(home, *flags, port=port, ABCORE_ALLOWED_EMAILS="@example.com") as url:
            provider.home = home
            yield provider, url


@pytest.mark.parametrize(
    "claims",
    [
        {"email": "out@example.org", "email_verified": True},
        {"email": "in@example.com"},
        {"email": "in@example.com", "email_verified": "false"},
        {"email": "in@example.com", "email_verified": False},
        {"email": "in@example.com", "xms_edov": False},
    ],
    ids=["another domain", "not said", "false as text", "false", "unverified at Entra"],
)
def test_oidc_shuts_out_an_address_that_is_not_allowed_or_not_verified(page, oidc, claims):
    provider, url = oidc
    provider.claims = claims
    page.goto(url)
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_text("not among those allowed")).to_be_visible()
    assert answer(page, url, *GUARDED[0]) == (403, "Log in first.")


@pytest.mark.parametrize(
    "verified", [{"email_verified": True}, {"email_verified": "true"}, {"xms_edov": True}]
)
def test_oidc_admits_a_verified_address_that_may_then_upload(page, oidc, verified):
    provider, url = oidc
    provider.claims = {"email": "in@example.com"} | verified
    page.goto(url)
    with page.expect_response("**/_abcore/login"):
        page.get_by_role("button", name="Log in").click()
    page.reload()
    upload(page, SHOP)
    expect(page.get_by_text("shop.csv", exact=True)).to_be_visible()


def test_a_password_is_asked_for_on_loopback_too_and_the_login_has_its_fonts(page, home, cli):
    cli("save", "Shop", SHOP)
    answers = {}
    page.on("response", lambda response: answers.update({response.url: response.status}))
    with dashboard(home, ABCORE_PASSWORD="sesame") as url:
        page.goto(f"{url}/monitor?experiment=Shop")
        expect(page.get_by_role("button", name="Enter")).to_be_visible()
        settle(page)
        assert not headline(page).count()
        fonts = {status for address, status in answers.items() if address.endswith(".woff2")}
        assert fonts == {200}
        log_in(page, url, "monitor?experiment=Shop")
        expect(headline(page)).to_have_text("Stop: ship variant")


@contextmanager
def behind_the_documented_proxy(inner, base):
    manual, port = (Path(__file__).parents[3] / "docs/monitoring.md").read_text(), free_port()
    settings = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    for written, here in {
        "443": f"127.0.0.1:{port}",
        "/etc/ssl/example.com.": "FOLDER/",
        "http://127.0.0.1:8501": inner,
        "location /abcore": f"location {base}",
    }.items():
        assert written in settings
        settings = settings.replace(written, here)
    with nginx(settings, port) as url:
        yield url + base


@pytest.mark.parametrize("base", ["", "/abcore"])
def test_it_works_behind_the_documented_proxy(chromium, home, cli, monkeypatch, base):
    cli("save", "R&D", SHOP)
    page, failed = new_page(chromium, ignore_https_errors=True), []
    page.on("response", lambda each: each.status >= 400 and failed.append(each.url))
    with (
        dashboard(home, "--base-path", base, "--allow-editing", ABCORE_PASSWORD="sesame") as inner,
        behind_the_documented_proxy(inner, base) as url,
    ):
        for method, route in GUARDED:
            assert answer(page, url, method, route) == (403, "Log in first."), route
        monkeypatch.setenv("ABCORE_URL", url)
        log_in(page, *link_to("R&D").rsplit("/", 1))
        page.reload()
        expect(headline(page)).to_have_text("Stop: ship variant")
        ours = [each for each in page.context.cookies() if each["name"].startswith("abcore")]
        assert [each["secure"] for each in ours] == [True, True]
        open_tab(page, "Share")
        with page.expect_download() as download:
            page.get_by_role("button", name="Every period as CSV").click()
        assert "estimate" in download.value.path().read_text()
        page.get_by_role("link", name="New analysis").first.click()
        expect(page).to_have_url(f"{url}/new-analysis")
        settle(page)
        upload(page, SHOP)
        expect(page.get_by_text("shop.csv", exact=True)).to_be_visible()
        page.goto(url)
        expect(page.get_by_text("R&D").first).to_be_visible()
        page.context.close()
    assert [each for each in failed if "/_stcore/h" not in each] == []


def test_the_history_names_a_company_account(page, oidc, cli, monkeypatch):
    provider, url = oidc
    monkeypatch.setenv("ABCORE_HOME", str(provider.home))
    monkeypatch.setenv("LOGNAME", "analyst")
    cli("save", "Shop", SHOP)
    provider.claims = {"email": "in@example.com", "email_verified": True}
    page.goto(url)
    with page.expect_response("**/_abcore/login"):
        page.get_by_role("button", name="Log in").click()
    page.goto(f"{url}/monitor?experiment=Shop")
    click(page, "Record the team's decision")
    type_in(page, "What did the team", "We ship it")
    click(page, "Record the decision")
    open_tab(page, "Data and history")
    expect(page.get_by_text("in@example.com")).to_be_visible()
    history = json.loads(cli("show", "Shop", "--json")[1])["experiment"]["history"]
    assert [(each["kind"], each.get("by")) for each in history] == [
        ("data", "analyst"),
        ("state", None),
        ("decision", "in@example.com"),
    ]
