"""A real dashboard on loopback, and a few ways to work its pages."""

import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from itertools import pairwise
from weakref import WeakKeyDictionary

from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

expect.set_options(timeout=60_000)
_NO_ANIMATION = """
const sheet = new CSSStyleSheet();
sheet.replaceSync("* { animation-duration: 0s !important; transition: none !important; }");
document.adoptedStyleSheets = [sheet];
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def dashboard(
    home, *flags, command=(sys.executable, "-m", "abcore", "app"), port=None, **environment
):
    port = port or free_port()
    environment = (
        os.environ | {"ABCORE_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true"} | environment
    )
    with (home / "server.log").open("a") as log:
        server = subprocess.Popen(
            [*command, "--port", str(port), *flags],
            env=environment,
            cwd=home,
            stdout=log,
            stderr=log,
        )
    base = dict(pairwise(flags)).get("--base-path", "")
    try:
        for _ in range(300):
            try:
                health = f"http://127.0.0.1:{port}{base}/_stcore/health"
                urllib.request.urlopen(health, timeout=2).close()
                break
            except OSError:
                assert server.poll() is None, (home / "server.log").read_text()
                time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()
    assert "Traceback" not in (home / "server.log").read_text(), (home / "server.log").read_text()


def launch(playwright, executable):
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--disable-gpu",  # Without one, Chromium would emulate it at a high cost.
        # A page is closed before optimising its scripts or collecting their garbage would pay.
        "--js-flags=--no-turbofan --min-semi-space-size=64 --initial-old-space-size=1024",
    ]
    return playwright.chromium.launch(executable_path=executable, args=quiet)


def new_page(chromium, **options):
    """A new visitor's. Nobody watches it, so it is drawn coarsely and without animation."""
    context = chromium.new_context(
        viewport={"width": 1366, "height": 1000}, device_scale_factor=0.25, **options
    )
    context.set_default_timeout(60_000)
    context.add_init_script(_NO_ANIMATION)
    context.on("page", lambda page: _runs.setdefault(page, _Runs(page)))
    return context.new_page()


class _Runs:
    """Follows a page's script by the messages on its socket."""

    def __init__(self, page):
        self.is_asked, self.is_running = True, False
        page.on("domcontentloaded", lambda _: self.expect())
        page.on("websocket", self._listen)

    def expect(self):
        self.is_asked = True

    def _listen(self, socket):
        socket.on("framesent", lambda frame: self._sent(BackMsg.FromString(frame)))
        socket.on("framereceived", lambda frame: self._received(ForwardMsg.FromString(frame)))

    def _sent(self, message):
        if message.HasField("rerun_script") and not message.rerun_script.is_auto_rerun:
            self.expect()

    def _received(self, message):
        if message.HasField("new_session"):
            self.is_asked, self.is_running = False, True
        elif message.HasField("script_finished"):
            self.is_running = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN


_runs = WeakKeyDictionary()
_NEXT_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
_IS_DRAWN = """withWidgets => document.querySelector("[data-test-script-state=notRunning]")
    && !document.querySelector("[data-stale=true]")
    && !(withWidgets && document.querySelector("[data-testid=stSkeleton]"))"""


def settle(page, *, with_widgets=True):
    """Wait until every run that the page has asked for has ended, and is drawn."""
    runs, deadline = _runs[page], time.monotonic() + 60
    was_idle = False
    while True:
        page.evaluate(_NEXT_FRAMES)  # A widget sends its change at the next turn of the page.
        is_idle = not (runs.is_asked or runs.is_running) and page.evaluate(_IS_DRAWN, with_widgets)
        if is_idle and was_idle:
            return
        assert time.monotonic() < deadline, f"The page did not settle: {vars(runs)}"
        was_idle = is_idle
        if not is_idle:
            page.wait_for_timeout(40)


def upload(page, *paths, which=0):
    _runs[page].expect()  # The run is asked for only once the files have arrived.
    page.locator("input[type=file]").nth(which).set_input_files([str(path) for path in paths])


def revealed(page, matching):
    """The first match that is in sight; or else the first, once its sections are opened."""
    expect(matching.first).to_be_attached()
    settle(page)
    in_sight = matching.filter(visible=True)
    for _ in range(3):
        closed = page.locator("details:not([open])").filter(has=matching).locator("> summary")
        if in_sight.count() or not closed.count():
            break
        closed.first.click()
        settle(page)
    return in_sight.first


def choose(page, label, option):
    box = revealed(page, page.get_by_role("combobox", name=label, include_hidden=True))
    box.click()
    box.fill(option)
    page.get_by_role("option", name=option, exact=True).click()
    settle(page)


def type_in(page, label, text):
    box = revealed(page, page.locator(f'input[aria-label^="{label}"]'))
    box.fill(text)
    box.press("Enter")
    settle(page)


def click(page, name):
    page.get_by_role("button", name=name).last.click()
    settle(page)


def headline(page):
    return page.locator(".ab-headline").first


def text_of(page, label):
    return page.locator(f'input[aria-label^="{label}"]').first


def field(page, option):
    return page.locator(f'[class*="st-key-field-{option}-"]')


def error_at(page, option):
    return field(page, option).locator(".ab-at-field")


def clear(page, option):
    revealed(page, field(page, option)).get_by_role("button", name="Clear").click()
    page.keyboard.press("Escape")
    settle(page)


def open_section(page, label):
    page.locator("summary", has_text=label).first.click()
    settle(page)


def open_tab(page, label):
    page.get_by_role("tab", name=label).click()
    settle(page)


def change_setting(page, label, text, section=None):
    """Type into one of Monitor's settings, and apply that."""
    click(page, "Settings")
    if section:
        open_section(page, section)
    type_in(page, label, text)
    click(page, "Change the plan")


def save_as(page, name):
    click(page, re.compile("Save"))
    type_in(page, "Name", name)
    click(page, "Save experiment")


def go_to(page, title):
    """The pages about the open experiment are under Monitor's "More"."""
    if title in ("A/A test", "Static population", "Files and columns"):
        click(page, re.compile("^More"))
    page.get_by_role("link", name=title).first.click()
    settle(page)
