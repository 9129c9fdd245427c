"""Who may see a shared dashboard."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.requests import Request
from streamlit.testing.v1 import AppTest

from abcore.app import sharing
from abcore.app.ui import access, auth_middleware
from abcore.app.ui.auth_middleware import AuthMiddleware
from tests.support.logs import ROOT, SHOP
from tests.support.pages import PAGES, run, words


@pytest.mark.parametrize("page", PAGES)
def test_a_shared_dashboard_shows_nothing_before_login_even_when_a_page_is_run_alone(
    cli, monkeypatch, page
):
    cli("save", "Secret plan", SHOP)
    monkeypatch.setenv("ABCORE_SHARED", "1")
    app = AppTest.from_file(ROOT / "pages" / f"{page}.py")
    app.query_params["experiment"] = "Secret plan"
    assert "needs a login" in run(app).error[0].value
    assert not words(app)
    monkeypatch.setenv("ABCORE_PASSWORD", "sesame")
    assert [each.label for each in run(app).text_input] == ["Password"]
    assert not words(app)


@pytest.mark.parametrize(
    ("address", "shared"),
    [
        ("127.0.0.1", False),
        ("::1", False),
        ("localhost", False),
        ("0.0.0.0", True),
        ("192.0.2.1", True),
        (None, True),
        ("", True),
    ],
)
def test_any_address_but_loopback_is_shared(monkeypatch, address, shared):
    monkeypatch.setattr(auth_middleware.st, "get_option", lambda name: address)
    assert access.is_shared() == shared
    assert access.may_edit() == (not shared)


def test_the_allowed_emails(monkeypatch):
    monkeypatch.setenv("ABCORE_ALLOWED_EMAILS", "one@example.org, @example.com")
    addresses = [
        "One@example.org",
        "two@example.com",
        "two@example.org",
        "two@not-example.com",
        "example.com",
        "",
    ]
    assert [sharing.allows_email(each) for each in addresses] == [
        True,
        True,
        False,
        False,
        False,
        False,
    ]


def test_sharing_without_a_login_does_not_start(cli, home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("ABCORE_SHARED", "0")
    status, _, errors = cli("app", "--shared")
    assert status == 2
    assert "ABCORE_PASSWORD" in errors


def test_an_upload_that_is_broken_off_is_no_error():
    read = []

    async def receive():
        read.append(True)
        return {"type": "http.disconnect"}

    async def uploading(scope, receive, send):
        await Request(scope, receive).body()

    scope = {"type": "http", "method": "PUT", "path": "/_stcore/upload_file", "headers": []}
    scope["server"] = ("127.0.0.1", 8501)
    with ThreadPoolExecutor(1) as apart:  # A browser's tests leave a loop running in this thread.
        apart.submit(asyncio.run, AuthMiddleware(uploading)(scope, receive, None)).result()
    assert read == [True]
