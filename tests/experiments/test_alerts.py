"""The webhook, against a server on loopback; and users' text staying text there and elsewhere."""

import csv
import io
import json
import threading
import time
from email.utils import formatdate
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest

import abcore
from abcore.experiments import posting
from tests.support.logs import EARLY, HOSTILE, LOG, SHOP, shop_log, written
from tests.support.results import assert_refusal

pytestmark = pytest.mark.slow


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
            if server.status is None:
                server.released.wait(10)
                return
            server.tried.append(time.monotonic())
            if server.status == 200:
                server.posts.append(text)
            self.send_response(server.status)
            self.send_header("Location", "/moved")
            self.send_header("Retry-After", server.retry_after)
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.released = [], 200, threading.Event()
        server.tried, server.retry_after, server.body = [], "", b""
        server.watch = [
            "watch",
            "--once",
            "--webhook",
            f"http://127.0.0.1:{server.server_port}/secret-token",
        ]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def test_each_change_is_posted_once(cli, home, hook):
    path = written(EARLY, home / "log.csv")
    cli("save", "Shop", path, "--follow")
    steps = [
        lambda: None,
        lambda: written(LOG[LOG.timestamp < "2026-03-11"], path),
        lambda: written(LOG, path),
        path.unlink,
        lambda: written(LOG, path),
    ]
    counts = []
    for step in steps:
        step()
        assert cli(*hook.watch)[0] == cli(*hook.watch)[0] == 0
        counts.append(len(hook.posts))
    assert counts == [0, 0, 1, 2, 3]
    assert "Shop: Stop: ship variant" in hook.posts[0]
    assert "Warning: Stale" in hook.posts[1]
    assert "Cleared" in hook.posts[2]


def test_the_digest_is_posted_only_when_asked_and_a_failure_says_why(cli, hook, monkeypatch):
    cli("save", "Shop <!channel>", SHOP)
    assert_refusal(cli.refusal("digest", "--post"), "no_webhook")
    monkeypatch.setenv("ABCORE_WEBHOOK", hook.watch[-1])
    assert (cli("digest")[0], hook.posts) == (0, [])
    assert cli("digest", "--post")[0] == 0
    (posted,) = hook.posts
    assert "Needs a decision\n• Shop &lt;!channel&gt;: variant won" in posted
    hook.status = 500
    status, _, errors = cli("digest", "--post")
    assert status == 2
    assert "answered 500" in errors
    assert "secret-token" not in errors


@pytest.mark.parametrize(
    ("status", "words"), [(500, "answered 500"), (302, "answered 302"), (None, "not told")]
)
def test_a_failed_post_is_tried_again(cli, home, hook, monkeypatch, status, words):
    cli("save", "Shop", written(EARLY, home / "log.csv"), "--follow")
    written(LOG, home / "log.csv")
    with monkeypatch.context() as patch:
        patch.setattr(posting, "TIMEOUT_SECONDS", 0.5 if status is None else 10)
        hook.status = status
        exit_status, _, errors = cli(*hook.watch)
    assert exit_status == 2
    assert words in errors
    assert "secret-token" not in errors
    assert hook.posts == []
    hook.status = 200
    cli(*hook.watch)
    cli(*hook.watch)
    assert len(hook.posts) == 1


def with_a_waiting_alert(cli, home, name="Shop"):
    cli("save", name, written(EARLY, home / "log.csv"))
    cli("update", name, written(LOG, home / "log.csv"))


@pytest.mark.parametrize("status", [404, 410])
def test_an_address_that_is_gone_is_reported_and_left_alone(cli, home, hook, status):
    with_a_waiting_alert(cli, home)
    hook.status, hook.body = status, b"channel_is_archived"
    for _ in range(2):
        exit_status, _, errors = cli(*hook.watch)
        assert exit_status == 2
        assert f"answered {status}" in errors
        assert "(channel_is_archived)" in errors
    assert len(hook.tried) == 1
    hook.status = 200
    assert cli(*hook.watch[:-1], f"{hook.watch[-1]}-new")[0] == 0
    assert len(hook.posts) == 1
    assert b"secret-token" not in (home / "abcore.sqlite").read_bytes()


def test_a_post_that_is_refused_holds_up_no_other_and_is_kept_for_a_better_address(cli, home, hook):
    with_a_waiting_alert(cli, home)
    hook.status, hook.body = 400, b"Cannot POST /secret-token"
    exit_status, _, errors = cli(*hook.watch)
    assert exit_status == 2
    assert "secret-token" not in errors
    hook.status = 200
    with_a_waiting_alert(cli, home, "Search")
    assert cli(*hook.watch)[0] == 0
    assert cli(*hook.watch[:-1], f"{hook.watch[-1]}-new")[0] == 0
    assert [post.split()[1] for post in hook.posts] == ["Search:", "Shop:"]


def test_a_refused_alert_is_not_told_after_the_one_that_withdraws_it(cli, home, hook):
    with_a_waiting_alert(cli, home)
    hook.status = 400
    cli(*hook.watch)
    hook.status = 200
    cli("update", "Shop", "--alpha", "0.0000001")
    cli(*hook.watch)
    cli(*hook.watch[:-1], f"{hook.watch[-1]}-new")
    (post,) = hook.posts
    assert "is withdrawn" in post


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(cli, home, hook, monkeypatch, as_date):
    with_a_waiting_alert(cli, home)
    now = time.time()
    hook.status, hook.retry_after = 429, formatdate(now + 600, usegmt=True) if as_date else "600"
    cli(*hook.watch)
    hook.status = 200
    assert "10 more minutes" in cli(*hook.watch)[2]
    assert hook.posts == []
    monkeypatch.setattr("abcore.experiments.alerts.time.time", lambda: now + 700)
    assert cli(*hook.watch)[0] == 0
    assert len(hook.posts) == 1


def test_posts_are_a_second_apart(cli, home, hook):
    for name in "ABC":
        with_a_waiting_alert(cli, home, name)
    cli(*hook.watch)
    assert len(hook.posts) == 3
    assert min(later - earlier for earlier, later in pairwise(hook.tried)) >= 1


def test_a_withdrawn_verdict_is_told_with_its_cause(cli, hook):
    cli("save", "Shop", SHOP)
    cli("update", "Shop", "--alpha", "0.0000001")
    cli(*hook.watch)
    (post,) = hook.posts
    assert "The verdict 'Stop: ship variant' is withdrawn. The plan changed: alpha from" in post


def test_the_chat_summary_calls_nobody(cli, home):
    cli("save", "<!here>", written(LOG.replace({"variant": HOSTILE}), home / "log.csv"))
    summary = cli("show", "<!here>", "--summary")[1]
    assert "!channel" in summary
    assert not [live for live in ("<!channel>", "<!here>", "@here") if live in summary]


def test_a_webhook_must_be_a_web_address(cli):
    assert_refusal(cli.refusal("watch", "--once", "--webhook", "hooks/1"), "bad_webhook")


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += "" if self.lasttag in ("script", "style") else data


def test_labels_stay_text_in_the_report_the_csv_the_chart_and_the_webhook(cli, home, hook):
    def renamed(log):
        return written(
            log.replace({"variant": HOSTILE}).rename(columns={"revenue": "<b>x</b>'); --"}),
            home / "log.csv",
        )

    flags = ["--follow", "--higher-is-better", "--hypothesis", HOSTILE]
    assert cli("save", "<i>name</i>", renamed(EARLY), *flags)[0] == 0
    renamed(LOG)
    cli(*hook.watch)
    cli("show", "<i>name</i>", "--report", home / "report.html", "--looks", home / "looks.csv")

    report = Parsed((home / "report.html").read_text())
    assert f"Stop: ship {HOSTILE}" in report.text
    assert "<i>name</i>" in report.text
    assert not {"img", "a", "i", "link", "iframe"} & {tag for tag, _ in report.tags}
    assert not any("src" in attributes for _, attributes in report.tags)
    assert all(word in report.text for word in ("Method", "Plan", "History", "Used"))

    rows = list(csv.DictReader(io.StringIO((home / "looks.csv").read_text("utf-8-sig"))))
    assert rows[0]["arm"] == f"'{HOSTILE}"
    assert float(rows[1]["low"]) < 0
    assert "<img" not in abcore.analyze(home / "log.csv").plot().layout.yaxis.title.text
    (post,) = hook.posts
    assert "&lt;!channel&gt;" in post
    assert "<" not in post
    assert "@here" not in post
    assert post.count("```") == 2


def test_a_verdict_that_becomes_final_is_posted_and_leaves_a_decision_standing(cli, home, hook):
    log = shop_log(users=6000, days=3, lift=2)
    path = written(log[log.timestamp < "2026-03-02 12:00"], home / "log.csv")
    cli("save", "Shop", path, "--value", "revenue", "--horizon", "2", "--follow")
    assert json.loads(cli("show", "Shop", "--json")[1])["verdict"]["provisional"]
    cli("decide", "Shop", "Shipped B")
    written(log[log.timestamp < "2026-03-03"], path)
    cli(*hook.watch)
    assert "now final. Ship B" in hook.posts[-1]
    assert "provisional)" not in hook.posts[-1].splitlines()[0]
    (listed,) = json.loads(cli("list", "--json")[1])["experiments"]
    assert listed["group"] == "decided"
