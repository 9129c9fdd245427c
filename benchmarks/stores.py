"""A store that has been lived in, from the command line and in a browser, on simulated logs.

The browser is Chromium, on PATH or in ABCORE_CHROMIUM.
"""

import asyncio
import contextlib
import io
import os
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.async_api import Page, async_playwright

from abcore.app.cli import main
from benchmarks.speed import ABCORE, generate, in_turns, row, run_parts

EXPERIMENTS = 200
VIEWERS = 10
_BROWSERS = (os.environ.get("ABCORE_CHROMIUM", ""), "chromium-headless-shell", "chromium")
_IS_DRAWN = """selector => document.querySelector(selector)
    && document.querySelector('[data-test-script-state=notRunning]')"""
_CHART = ".js-plotly-plot .scatterlayer .trace"
_CARD = "a[href*='experiment=']"


def _store(folder: Path, count: int) -> Path:
    """Each experiment follows a file of 10,000 rows. One in twenty has a look every hour."""
    home, log = folder / f"store-{count}", generate(folder / "10k.csv", 10**4)
    os.environ["ABCORE_HOME"] = str(home)
    if home.exists():
        return home
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        for number in range(count):
            every = "hour" if number % 20 == 19 else "day"
            flags = ["--follow", "--every", every, "--horizon", "672" if every == "hour" else "28"]
            assert main(["save", f"Test {number:03}", str(log), *flags]) == 0
        assert main(["list"]) == 0
    return home


def commands(folder: Path, repeats: int) -> None:
    homes = [_store(folder, count) for count in (EXPERIMENTS, 1)]
    for words in (["list"], ["watch", "--once"]):
        both: list[list[object]] = [["env", f"ABCORE_HOME={h}", *ABCORE, *words] for h in homes]
        in_turns(1, *both)  # A store that was evaluated by other code is evaluated again once.
        (many, _), (one, _) = in_turns(repeats, *both)
        name = f"`{' '.join(words)}`, {EXPERIMENTS} experiments against one"
        row(name, f"{many:.2f} s, {one:.2f} s", f"{many / one:.1f}x")


async def _click(page: Page, link: str, until: str) -> float:
    started = time.perf_counter()
    await page.locator(link).first.click()
    await page.wait_for_function(_IS_DRAWN, arg=until)
    return time.perf_counter() - started


async def _there_and_back(page: Page) -> tuple[float, float]:
    to_monitor = await _click(page, _CARD, _CHART)
    return to_monitor, await _click(page, "a:has-text('Experiments')", _CARD)


async def _viewed(url: str, viewers: int, repeats: int) -> list[float]:
    """Median seconds to Monitor and to the board, with all the viewers clicking at once."""
    executable = next(filter(None, map(shutil.which, _BROWSERS)))
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=executable, args=["--disable-gpu", "--disable-background-networking"]
        )
        context = await browser.new_context(viewport={"width": 1366, "height": 900})
        context.set_default_timeout(120_000)
        pages = [await context.new_page() for _ in range(viewers)]
        for page in pages:  # The first visit loads the scripts.
            await page.goto(url)
            await _there_and_back(page)
        times = []
        for _ in range(repeats):
            times += await asyncio.gather(*map(_there_and_back, pages))
    return [statistics.median(each) for each in zip(*times, strict=True)]


@contextlib.contextmanager
def _dashboard(home: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"ABCORE_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true"}
    command = [*ABCORE, "app", "--port", str(port)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return not client.connect_ex(("127.0.0.1", port))


def clicks(folder: Path, repeats: int) -> None:
    with _dashboard(_store(folder, 1)) as url:
        few = asyncio.run(_viewed(url, 1, repeats))
    with _dashboard(_store(folder, EXPERIMENTS)) as url:
        alone = asyncio.run(_viewed(url, 1, repeats))
        crowd = asyncio.run(_viewed(url, VIEWERS, 1))
    for name, (first, second) in {
        f"a click to the board, {EXPERIMENTS} experiments against one": (alone[1], few[1]),
        f"a click to the board, {VIEWERS} viewers at once against one": (crowd[1], alone[1]),
        f"a click to Monitor, {VIEWERS} viewers at once against one": (crowd[0], alone[0]),
    }.items():
        row(name, f"{first:.2f} s, {second:.2f} s", f"{first / second:.1f}x")


if __name__ == "__main__":
    run_parts(__doc__, [commands, clicks])
