"""A store that has been lived in, from the command line and in a browser, on simulated logs.

The browser is Chromium, on PATH or in ABCORE_CHROMIUM. The part `viewers` needs Linux.
"""

import asyncio
import contextlib
import io
import os
import random
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path

from playwright.async_api import Page, async_playwright

from abcore.app.cli import main
from benchmarks.speed import ABCORE, generate, in_turns, row, run, run_parts

EXPERIMENTS = 200
HOURLY_EXPERIMENTS = 20
VIEWERS = 10
_BROWSERS = (os.environ.get("ABCORE_CHROMIUM", ""), "chromium-headless-shell", "chromium")
_IS_DRAWN = """selector => document.querySelector(selector)
    && document.querySelector('[data-test-script-state=notRunning]')"""
_CHART = ".js-plotly-plot .scatterlayer .trace"
_CARD = "a[href*='experiment=']"


def _quietly(*words: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert main([str(word) for word in words]) == 0


def _store(folder: Path, count: int) -> Path:
    """Each experiment follows a file of 10,000 rows. One in twenty has a look every hour."""
    home, log = folder / f"store-{count}", generate(folder / "10k.csv", 10**4)
    os.environ["ABCORE_HOME"] = str(home)
    if home.exists():
        return home
    for number in range(count):
        every, horizon = ("hour", 672) if number % 20 == 19 else ("day", 28)
        _quietly(
            "save", f"Test {number:03}", log, "--follow", "--every", every, "--horizon", horizon
        )
    return home


def commands(folder: Path, repeats: int) -> None:
    homes = [_store(folder, count) for count in (EXPERIMENTS, 1)]
    for words in (["list"], ["watch", "--once"]):
        both: list[list[object]] = [["env", f"ABCORE_HOME={h}", *ABCORE, *words] for h in homes]
        in_turns(1, *both)  # A store that was evaluated by other code is evaluated again once.
        (many, _), (one, _) = in_turns(repeats, *both)
        name = f"`{' '.join(words)}`, {EXPERIMENTS} experiments against one"
        row(name, f"{many:.2f} s, {one:.2f} s", f"{many / one:.1f}x")


def first_list(folder: Path, repeats: int) -> None:
    """Each `list` is the first after its store was saved, in a copy of that store."""
    log, homes = generate(folder / "10k.csv", 10**4), []
    for count in (HOURLY_EXPERIMENTS, 1):
        homes.append(home := folder / f"hourly-{count}")
        shutil.rmtree(home, ignore_errors=True)
        os.environ["ABCORE_HOME"] = str(home)
        for number in range(count):
            _quietly("save", f"Test {number}", log, "--every", "hour", "--horizon", 672 + number)

    def timed(home: Path) -> float:
        with tempfile.TemporaryDirectory(dir=folder) as copy:
            shutil.copytree(home, copy, dirs_exist_ok=True)
            return run("env", f"ABCORE_HOME={copy}", *ABCORE, "list")[0]

    rounds = [[timed(home) for home in homes] for _ in range(repeats)]
    many, one = map(statistics.median, zip(*rounds, strict=True))
    name = f"the first `list` after saving {HOURLY_EXPERIMENTS} hourly experiments, against one"
    row(name, f"{many:.2f} s, {one:.2f} s", f"{many / one:.2f}x")


async def _click(page: Page, link: str, until: str) -> float:
    started = time.perf_counter()
    await page.locator(link).first.click()
    await page.wait_for_function(_IS_DRAWN, arg=until)
    return time.perf_counter() - started


async def _there_and_back(page: Page) -> tuple[float, float]:
    to_monitor = await _click(page, _CARD, _CHART)
    return to_monitor, await _click(page, "a:has-text('Experiments')", _CARD)


@contextlib.asynccontextmanager
async def _at_the_board(url: str, viewers: int) -> AsyncIterator[list[Page]]:
    """Each viewer has a browser profile, and has been to Monitor once, which loads its scripts."""
    executable = next(filter(None, map(shutil.which, _BROWSERS)))
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=executable, args=["--disable-gpu", "--disable-background-networking"]
        )
        pages = []
        for _ in range(viewers):
            pages.append(page := await browser.new_page(viewport={"width": 1366, "height": 900}))
            page.set_default_timeout(120_000)
            await page.goto(url)
            await _there_and_back(page)
        yield pages


async def _viewed(url: str, viewers: int, repeats: int) -> list[float]:
    """Median seconds to Monitor and to the board, with all the viewers clicking at once."""
    times = []
    async with _at_the_board(url, viewers) as pages:
        for _ in range(repeats):
            times += await asyncio.gather(*map(_there_and_back, pages))
    return [statistics.median(each) for each in zip(*times, strict=True)]


@contextlib.contextmanager
def _dashboard(home: Path) -> Iterator[tuple[str, int]]:
    """Yield its address, and the id of its process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"ABCORE_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true"}
    command = [*ABCORE, "app", "--port", str(port)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}", server.pid
        finally:
            server.kill()


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return not client.connect_ex(("127.0.0.1", port))


def clicks(folder: Path, repeats: int) -> None:
    with _dashboard(_store(folder, 1)) as (url, _):
        few = asyncio.run(_viewed(url, 1, repeats))
    with _dashboard(_store(folder, EXPERIMENTS)) as (url, _):
        alone = asyncio.run(_viewed(url, 1, repeats))
    name = f"a click to the board, {EXPERIMENTS} experiments against one"
    row(name, f"{alone[1]:.2f} s, {few[1]:.2f} s", f"{alone[1] / few[1]:.1f}x")


def _cpu_seconds(process: int) -> float:
    """Linux names the clock of a process's CPU time by this function of its id."""
    return time.clock_gettime(~process << 3 | 2)


class _Watched:
    """The server's CPU time for what viewers do with one experiment."""

    def __init__(self, process: int, pages: list[Page]) -> None:
        self._process, self._pages = process, pages
        self.seconds: dict[str, list[float]] = {}

    async def timed(
        self, name: str, action: Callable[[], Awaitable[object]], times: int = 1
    ) -> None:
        before = _cpu_seconds(self._process)
        await action()
        self.seconds.setdefault(name, []).append((_cpu_seconds(self._process) - before) / times)

    async def open_a_new_result(self, viewers: int) -> None:
        """Another alpha makes a result that the server has not yet worked out."""
        _quietly("update", "Test", "--alpha", round(random.uniform(0.01, 0.05), 5))
        await asyncio.sleep(9)  # The boards take up the change, and the server comes to rest.
        clicks = (_click(page, _CARD, _CHART) for page in self._pages[:viewers])
        await self.timed(f"a click to Monitor by {viewers}", lambda: asyncio.gather(*clicks))

    async def go_back(self, viewers: int) -> None:
        for page in self._pages[:viewers]:
            await _click(page, "a:has-text('Experiments')", _CARD)

    async def look_around(self) -> None:
        page = self._pages[0]

        async def choose(name: str) -> None:
            await page.get_by_role("option", name=name).click()
            await _settled(page)

        async def open_tab(name: str) -> None:
            await page.get_by_role("tab", name=name).click()
            await _settled(page)

        async def play() -> None:
            await page.get_by_role("button", name="Play").click()
            await page.get_by_role("button", name="Pause").wait_for()
            await page.get_by_role("button", name="Play").wait_for()
            await _settled(page)

        for name in ("Count 1", "Revenue"):
            await page.get_by_role("combobox", name="Metric").first.click()
            await self.timed("a change of metric", partial(choose, name))
        for name in ("Diagnostics", "Methods", "Share", "Data and history", "Explore"):
            await self.timed(f"the tab {name}", partial(open_tab, name))
        await self.timed("a step of the replay", play, times=28)


async def _settled(page: Page) -> None:
    await asyncio.sleep(0.4)
    await page.wait_for_function(_IS_DRAWN, arg=_CHART)


async def _watched(url: str, process: int, repeats: int) -> dict[str, float]:
    """The viewer who is alone has no others beside it, whose pages would poll the server."""
    seconds: dict[str, list[float]] = {}
    for viewers in (1, VIEWERS):
        async with _at_the_board(url, viewers) as pages:
            watched = _Watched(process, pages)
            for _ in range(repeats):
                await watched.open_a_new_result(viewers)
                if viewers == 1:
                    await watched.look_around()
                await watched.go_back(viewers)
        seconds |= watched.seconds
    return {name: statistics.median(each) for name, each in seconds.items()}


def viewers(folder: Path, repeats: int) -> None:
    """The experiment has four metrics and 28 days. A full draw is one viewer's click to Monitor."""
    more = "".join(f", hash(i, {number}) % 50 AS count_{number}" for number in range(3))
    log, plan = generate(folder / "100k-wider.csv", 10**5, more), folder / "four.toml"
    metrics = (f'[[metrics]]\nname = "Count {n}"\nvalue = "count_{n}"\n' for n in range(3))
    plan.write_text("".join(metrics))
    with tempfile.TemporaryDirectory(dir=folder) as home:
        os.environ["ABCORE_HOME"] = home
        _quietly("save", "Test", log, "--value", "revenue", "--plan", plan, "--horizon", 35)
        with _dashboard(Path(home)) as (url, process):
            seconds = asyncio.run(_watched(url, process, repeats))
    full = seconds.pop("a click to Monitor by 1")
    for name, own in seconds.items():
        detail = f"{1000 * own:.0f} ms, {1000 * full:.0f} ms"
        row(f"{name}, against a full draw", detail, f"{own / full:.2f}x")


if __name__ == "__main__":
    run_parts(__doc__, [commands, first_list, clicks, viewers])
