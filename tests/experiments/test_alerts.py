"""The webhook, against a server on loopback; and users' text staying text there and elsewhere."""

import csv
import io
import json
import threading
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import abcore
from abcore.experiments import alerts
from tests.support.logs import EARLY, HOSTILE, LOG, written


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
            if server.status is None:
                server.released.wait(10)
                return
            if server.status == 200:
                server.posts.append(text)
            self.send_response(server.status)
            self.send_header("Location", "/moved")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.released = [], 200, threading.Event()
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


@pytest.mark.parametrize(
    ("status", "words"), [(500, "answered 500"), (302, "answered 302"), (None, "not told")]
)
def test_a_failed_post_is_tried_again(cli, home, hook, monkeypatch, status, words):
    cli("save", "Shop", written(EARLY, home / "log.csv"), "--follow")
    written(LOG, home / "log.csv")
    with monkeypatch.context() as patch:
        patch.setattr(alerts, "TIMEOUT_SECONDS", 0.5 if status is None else 10)
        hook.status = status
        errors = cli(*hook.watch)[2]
    assert words in errors
    assert "secret-token" not in errors
    assert hook.posts == []
    hook.status = 200
    cli(*hook.watch)
    cli(*hook.watch)
    assert len(hook.posts) == 1


def test_a_webhook_must_be_a_web_address(cli):
    assert "must be an http" in cli("watch", "--once", "--webhook", "hooks/1")[2]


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

    assert cli("save", "<i>name</i>", renamed(EARLY), "--follow", "--hypothesis", HOSTILE)[0] == 0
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
