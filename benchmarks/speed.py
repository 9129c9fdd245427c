"""Speed and memory: whole processes, side by side in one run, on simulated logs.

Needs the extra `benchmarks`, Linux or macOS, and 8 GB of disk.
"""

import argparse
import compileall
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

ABCORE = [sys.executable, "-m", "abcore"]
RIVAL = [sys.executable, "-m", "benchmarks.rivals"]


def generate(path: Path, rows: int, more: str = "") -> Path:
    """Ten rows a user on average, in order of time over 28 days; seven values in ten are 0.

    `more` is SQL for further columns. It is written by a process of its own, since a child
    starts with its parent's peak memory.
    """
    user = f"hash(i) % {rows // 10}"
    amount = "round(exp(hash(i, 'amount') % 5000 / 1000), 2)"
    query = f"""COPY (SELECT 'u' || {user} AS user_id,
        IF(hash({user}, 'arm') % 2 = 0, 'control', 'variant') AS variant,
        TIMESTAMP '2026-03-02' + to_seconds(i * {28 * 86400} // {rows}) AS timestamp,
        IF(hash(i, 'buys') % 10 < 3, {amount}, 0) AS revenue{more}
        FROM range({rows}) t(i)) TO '{path}'"""
    if not path.exists():
        subprocess.run(
            [sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", query],
            check=True,
            stdout=subprocess.DEVNULL,
        )
    return path


def run(*command: object) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e9 / 1024
    )


def in_turns(repeats: int, *commands: list[object]) -> list[tuple[float, float]]:
    """Each command's median time and highest peak, taken in turns to share the conditions."""
    rounds = [[run(*command) for command in commands] for _ in range(repeats)]
    return [
        (statistics.median(s for s, _ in each), max(m for _, m in each))
        for each in zip(*rounds, strict=True)
    ]


def row(measure: str, detail: str, figure: str) -> None:
    print(f"| {measure} | {detail} | {figure} |", flush=True)


def files(folder: Path, repeats: int) -> None:
    log = generate(folder / "10m.csv", 10**7)
    ours, one_look, parse, hourly = in_turns(
        repeats,
        [*ABCORE, "analyze", log],
        [*RIVAL, "one-look", log],
        [*RIVAL, "parse", log],
        [*ABCORE, "analyze", log, "--every", "hour"],
    )
    pandas = run(*RIVAL, "regroup", log)
    for name, (first, _), (second, _) in (
        ("file to verdict, against one look by Polars and tea-tasting", ours, one_look),
        ("the same, against DuckDB only parsing", ours, parse),
        ("the same, against pandas regrouping at every look", ours, pandas),
        ("672 hourly looks against 28 daily", hourly, ours),
    ):
        row(name, f"{first:.1f} s, {second:.1f} s", f"{first / second:.2f}x")
    peers = f"Polars: {one_look[1]:.1f} GB; pandas: {pandas[1]:.1f} GB"
    row("peak memory", peers, f"{ours[1]:.2f} GB")


def refresh(folder: Path, repeats: int) -> None:
    """A followed file gains its last hundredth, and `show` brings the experiment level with it."""
    log, followed = generate(folder / "10m.csv", 10**7), folder / "followed.csv"

    def once() -> tuple[float, float]:
        with log.open("rb") as lines:
            with followed.open("wb") as early:
                early.writelines(islice(lines, 1 + 99 * 10**5))
            first, _ = run(*ABCORE, "save", "B", followed, "--follow")
            with followed.open("ab") as late:
                late.writelines(lines)
        again, _ = run(*ABCORE, "show", "B")
        run(*ABCORE, "delete", "B", "--yes")
        return first, again

    first, again = map(statistics.median, zip(*(once() for _ in range(repeats)), strict=True))
    name = "a refresh after 1% more rows, against the first save"
    row(name, f"{again:.1f} s, {first:.1f} s", f"{again / first:.2f}x")


def kinds(folder: Path, repeats: int) -> None:
    steps = "['view', 'view', 'view', 'cart', 'cart', 'address', 'pay']"
    more = f", {steps}[CAST(1 + hash(i, 'step') % 7 AS INT)] AS event"
    more += ", round(exp(4 + hash(i, 'load') % 40000 / 10000), 1) AS load_ms"
    analyze: list[object] = [*ABCORE, "analyze", generate(folder / "10m-steps.csv", 10**7, more)]
    flags: dict[str, list[object]] = {
        "a total": ["--value", "load_ms"],
        "a funnel of four steps": ["--funnel", "event=view,cart,address,pay"],
        "the median of users' totals": ["--value", "load_ms", "--quantile", 0.5],
        "the 95th percentile of rows": [
            "--value",
            "load_ms",
            "--quantile",
            0.95,
            "--quantile-of",
            "rows",
        ],
    }
    total, *others = in_turns(repeats, *([*analyze, *each] for each in flags.values()))
    for name, (seconds, peak) in zip(list(flags)[1:], others, strict=True):
        row(
            f"{name}, against a total",
            f"{seconds:.1f} s, {total[0]:.1f} s; {peak:.2f} GB, {total[1]:.2f} GB",
            f"{seconds / total[0]:.2f}x the time, {peak / total[1]:.2f}x the memory",
        )


def definitions(folder: Path, repeats: int) -> None:
    """One file has all the columns, so that each command parses the same bytes.

    Two users in five log in, and half of their rows then have the login's id alone.
    """
    more = ", IF(hash(i, 'refund') % 20 = 0, 1.5, NULL) AS refund"
    more += ", ['paid', 'paid', 'paid', 'failed'][CAST(1 + hash(i, 'status') % 4 AS INT)] AS status"
    more += ", IF(hash(user_id) % 5 < 2 AND i > 3e6, 'member-' || user_id, NULL) AS member_id"
    more += ", IF(member_id IS NULL OR i % 2 = 0, user_id, NULL) AS cookie_id"
    analyze: list[object] = [*ABCORE, "analyze", generate(folder / "10m-ids.csv", 10**7, more)]
    by_user = ["--user", "user_id", "--higher-is-better"]
    flags = {
        "a plain column": [*by_user, "--value", "revenue"],
        "a filter and an expression": [
            *(*by_user, "--value", "revenue - coalesce(refund, 0)"),
            *("--filter", "status NOT IN ('failed', 'cancelled')"),
        ],
        "linked ids": ["--user", "cookie_id", "--alias", "member_id", "--value", "revenue"],
    }
    plain, *others = in_turns(repeats, *([*analyze, *each] for each in flags.values()))
    for name, (seconds, peak) in zip(list(flags)[1:], others, strict=True):
        row(
            f"{name}, against a plain column",
            f"{seconds:.1f} s, {plain[0]:.1f} s; {peak:.2f} GB, {plain[1]:.2f} GB",
            f"{seconds / plain[0]:.2f}x the time, {peak / plain[1]:.2f}x the memory",
        )


_COMMAND = """import sys
from abcore.analysis import pipeline
from abcore.app.cli import main
from abcore.ingest.rows import extraction, projection
{}
sys.exit(main())"""
_NO_CHECKS = """pipeline.OF_THE_SURVEY, projection.cells_sql = (), lambda *_: None
extraction.sampling_rate = lambda layout: 2**62"""
"""With this no user is sampled, and none of the checks on the rows is run."""


def diagnostics(folder: Path, repeats: int) -> None:
    """Both commands load the same modules in the same way, so only the checks differ."""
    labels = "['a', 'b', 'c', 'd'][CAST(1 + hash({}, {}) % 4 AS INT)]"
    kinds = [labels.format("user_id", "{0}"), labels.format("i", "{0}"), "hash(i, {0}) % 100000"]

    def columns(count: int) -> str:
        return "".join(f", {kinds[at % 3].format(at)} AS c{at}" for at in range(count))

    logs = {
        "10M rows of 4 columns": generate(folder / "10m.csv", 10**7),
        "10M rows of 8 columns": generate(folder / "10m-wider.csv", 10**7, columns(4)),
        "100,000 rows of 100 columns": generate(folder / "wide.csv", 10**5, columns(96)),
    }
    for name, log in logs.items():
        commands: list[list[object]] = [
            [sys.executable, "-c", _COMMAND.format(each), "analyze", log]
            for each in ("", _NO_CHECKS)
        ]
        (seconds, _), (bare, _) = in_turns(repeats, *commands)
        figure = f"{seconds / bare:.2f}x, {seconds - bare:+.2f} s"
        row(f"the checks on {name}", f"{seconds:.2f} s, {bare:.2f} s", figure)


def large(folder: Path, repeats: int) -> None:
    logs = generate(folder / "100m.parquet", 10**8), generate(folder / "10m.parquet", 10**7)
    big, small = in_turns(min(repeats, 2), *([*ABCORE, "analyze", log] for log in logs))
    row(
        "100M rows against 10M, Parquet",
        f"{big[0]:.0f} s, {small[0]:.1f} s",
        f"{big[0] / small[0]:.1f}x",
    )
    row("peak memory at 100M rows", "", f"{big[1]:.2f} GB")


def _median_times(works: list[Callable[[], object]], repeats: int) -> list[float]:
    def timed(work: Callable[[], object]) -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return [
        statistics.median(each)
        for each in zip(*([timed(work) for work in works] for _ in range(repeats)), strict=True)
    ]


def pages(folder: Path, repeats: int) -> None:
    """Monitor's script from start to end, as a change of the plan, or a link, would run it."""
    from streamlit.testing.v1 import AppTest

    from abcore.experiments.draft import Draft
    from abcore.experiments.store.drafts import Drafts

    def monitor(**query: str) -> AppTest:
        app = AppTest.from_file(Path("app.py").absolute(), default_timeout=60).run()
        app.switch_page("pages/monitor.py")
        app.query_params.update(query)
        return app.run()

    def changing(log: Path) -> Callable[[], object]:
        draft = Draft.new(Drafts(), "benchmark")
        draft.take_path(str(log), "", follow=False)
        app = monitor(draft=draft.record.id)
        answers = app.session_state["session"].kept["last opened"].draft.answers

        def change() -> None:
            for method in ("mixture", "spending"):
                answers.update(method=method, alpha=random.uniform(0.01, 0.05))
                if app.run().exception or app.error:
                    raise SystemExit("The page failed.")

        return change

    logs = [generate(folder / "10m.csv", 10**7), generate(folder / "10k.csv", 10**4)]
    with tempfile.TemporaryDirectory(dir=folder) as home:
        os.environ["ABCORE_HOME"] = home
        for log in logs:
            run(*ABCORE, "save", log.name, log, "--horizon", 28)
        works: dict[str, list[Callable[[], object]]] = {
            "changing alpha and method twice": [changing(log) for log in logs]
        }
        works["opening a saved experiment"] = [monitor(experiment=log.name).run for log in logs]
        for name, both in works.items():
            big, small = _median_times(both, 5 * repeats)
            row(
                f"{name}, 10M rows against 10,000",
                f"{1000 * big:.0f} ms, {1000 * small:.0f} ms",
                f"{big / small:.2f}x",
            )


def plain_ucb(runs: int, gap: float, delta: float) -> float:
    """UCB with exploration 2, as one would first write it. Returns the mean decision time."""
    total = 0
    for _ in range(runs):
        pulls, sums = [0, 0], [0.0, 0.0]
        while True:
            arm = sum(pulls) % 2
            if min(pulls) >= 3:
                means = [sums[i] / pulls[i] for i in (0, 1)]
                radii = [math.sqrt(2 / n * math.log(2 * math.log(n) ** 2 / delta)) for n in pulls]
                if abs(means[0] - means[1]) > radii[0] + radii[1]:
                    break
                arm = int(means[1] + 2 * radii[1] > means[0] + 2 * radii[0])
            sums[arm] += random.gauss(0 if arm else gap, 1)
            pulls[arm] += 1
        total += sum(pulls)
    return total / runs


def bandits(folder: Path, repeats: int) -> None:
    import abcore

    world = {"population": "iid", "means": {"A": 0.5, "B": 0}, "periods": 100_000}
    spec = {"runs": 10_000, "world": world, "strategy": [{"policy": "ucb", "delta": 0.05}]}
    ours, plain = _median_times(
        [lambda: abcore.simulate(spec), lambda: plain_ucb(10_000, 0.5, 0.05)], min(repeats, 3)
    )
    row(
        "10,000 UCB runs against a plain Python loop",
        f"{ours:.2f} s, {plain:.0f} s",
        f"{plain / ours:.0f}x faster",
    )


def run_parts(about: str, parts: Sequence[Callable[[Path, int], None]], repeats: int = 3) -> None:
    """A benchmark's command line. Each part is given a folder for its files, and the repeats."""
    by_name = {each.__name__: each for each in parts}
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--only", choices=by_name, nargs="+", default=by_name)
    parser.add_argument("--repeats", type=int, default=repeats)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Keep the generated logs here.")
    arguments = parser.parse_args()
    compileall.compile_dir("abcore", quiet=1)  # As pip does, and has done for the rivals.
    print("| measure | detail | result |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ABCORE_HOME"] = scratch
        (folder := arguments.keep or Path(scratch)).mkdir(exist_ok=True)
        for name in arguments.only:
            by_name[name](folder, arguments.repeats)


if __name__ == "__main__":
    run_parts(
        __doc__, [files, refresh, kinds, definitions, diagnostics, large, pages, bandits], repeats=5
    )
