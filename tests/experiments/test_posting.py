"""Each chat service and a mail server, as stand-ins on loopback that keep its documented rules."""

import json
import re
import ssl
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from abcore.experiments import posting
from tests.support.browser import free_port
from tests.support.logs import EARLY, LOG, written
from tests.support.results import assert_refusal

pytestmark = pytest.mark.slow

NAME = "R&D <users/all> @channel [x](y)"
LINK = (
    "https://example.com/abcore/monitor"
    "?experiment=R%26D%20%3Cusers%2Fall%3E%20%40channel%20%5Bx%5D%28y%29"
)


def slack(body):
    return body["text"].replace("&lt;", "<\u200b").replace("&gt;", ">").replace("&amp;", "&")


def google_chat(body):
    assert body.keys() <= {"text", "cardsV2", "thread"}
    assert len(body["text"].encode()) <= 32_000
    return body["text"]


def mattermost(body):
    assert len(body["text"]) <= 16_383
    return body["text"]


def discord(body):
    assert 0 < len(body["content"]) <= 2000
    assert body["allowed_mentions"] == {"parse": []}
    return body["content"]


def teams(body):
    (attachment,) = body["attachments"]
    card = attachment["content"]
    assert body["type"] == "message"
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert card["type"] == "AdaptiveCard"
    assert len(json.dumps(body)) <= 28_000
    runs = [run for block in card["body"] for run in block["inlines"]]
    assert {run["type"] for run in runs} == {"TextRun"}
    return "\n".join([*(run["text"] for run in runs), *(each["url"] for each in card["actions"])])


SERVICES = {
    "/services/T0/B0/token": slack,
    "/v1/spaces/AAAA/messages?key=k&token=t": google_chat,
    "/hooks/" + "a1" * 13: mattermost,
    "/api/webhooks/123/token": discord,
    "/workflows/0a1b/triggers/manual/paths/invoke?sig=s": teams,
    "/powerautomate/automations/direct/workflows/0a1b/triggers/manual/paths/invoke?sig=s": teams,
}
"""Each gives the text that its service would show, or fails as that service would."""


@pytest.fixture
def chat():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                server.shown.append(SERVICES[self.path](body))
                self.send_response(202)
            except (AssertionError, KeyError):
                self.send_response(400)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.shown, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def watch(cli, home, monkeypatch):
    """An alert is waiting, and this tells it to an address."""
    monkeypatch.setenv("ABCORE_URL", "https://example.com/abcore/")
    cli("save", NAME, written(EARLY, home / "log.csv"))
    cli("update", NAME, written(LOG, home / "log.csv"))
    return lambda address: cli("watch", "--once", "--webhook", address)


@pytest.mark.parametrize("path", SERVICES)
def test_each_service_takes_an_alert_that_calls_nobody_and_links_to_its_page(chat, watch, path):
    status, _, errors = watch(chat.url + path)
    assert status == 0, errors
    (shown,) = chat.shown
    assert f"{NAME}: Stop: ship variant" in shown.replace("\u200b", "")
    assert LINK in shown
    if SERVICES[path] is not teams:
        assert re.fullmatch(r"```\n[^`]*\n```\n[^\n]*", shown)
        assert not re.search("<users|@channel", shown)


@pytest.mark.parametrize("path", SERVICES)
def test_a_long_text_comes_whole_in_several_posts(chat, monkeypatch, path):
    monkeypatch.setattr(posting, "SECONDS_BETWEEN_POSTS", 0)
    words = [f"@w{number}." for number in range(3000)]
    text = "\n".join([*words[:1000], " ".join(words[1000:])])
    assert not posting.send(httpx.URL(chat.url + path), "Experiments", text, LINK)
    assert re.findall(r"@w\d+\.", " ".join(chat.shown).replace("\u200b", "")) == words


def test_a_dashboards_address_must_be_one(cli, monkeypatch):
    monkeypatch.setenv("ABCORE_URL", "example.com/abcore")
    refusal = cli.refusal("watch", "--once", "--webhook", "http://127.0.0.1:1/hook")
    assert_refusal(refusal, "bad_dashboard_url")


@pytest.fixture
def mail(request, home, monkeypatch):
    """It has TLS, unless the test asks for None, and its authority is in the file `trusted`."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(home / "trusted")

    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(
                (envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default))
            )
            return "250 OK"

    def admits(server, session, envelope, mechanism, login):
        box.passwords.append(login.password)
        return AuthResult(success=login.password == b"p@ss", handled=False)

    box, kind, port = Mailbox(), getattr(request, "param", "tls_context"), free_port()
    box.passwords = []
    box.address = (
        f"{'smtps' if kind == 'ssl_context' else 'smtp'}://shop:p%40ss@127.0.0.1:{port}"
        "?from=abcore@example.com&to=a@example.com&to=b@example.com"
    )
    settings = {"authenticator": admits, "auth_require_tls": False} | ({kind: tls} if kind else {})
    server = Controller(box, "127.0.0.1", port, server_hostname="localhost", **settings)
    server.start()
    yield box
    server.stop()


@pytest.mark.parametrize("mail", ["tls_context", "ssl_context"], indirect=True)
def test_an_alert_is_mailed_once_the_server_is_trusted_and_the_password_right(
    mail, watch, home, monkeypatch
):
    assert "could not be secured with TLS" in watch(mail.address)[2]
    monkeypatch.setenv("SSL_CERT_FILE", str(home / "trusted"))
    errors = watch(mail.address.replace("p%40ss", "hunter2"))[2]
    assert "refused the user or password" in errors
    assert "hunter2" not in errors
    assert watch(mail.address)[0] == 0
    ((recipients, message),) = mail
    assert recipients == ["a@example.com", "b@example.com"]
    assert (message["Subject"], message.get_content_type()) == (f"abcore: {NAME}", "text/plain")
    assert message.get_content().startswith("Stop: ship variant")
    assert LINK in message.get_content()


@pytest.mark.parametrize("mail", [None], indirect=True)
def test_a_password_is_never_sent_in_the_clear(mail, watch, cli):
    assert "offers no TLS" in watch(mail.address)[2]
    assert mail.passwords == []
    assert watch(mail.address.replace("shop:p%40ss@", ""))[0] == 0
    assert len(mail) == 1
    refusal = cli.refusal("watch", "--once", "--webhook", mail.address.partition("&")[0])
    assert_refusal(refusal, "bad_webhook")
