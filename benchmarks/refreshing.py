"""Databases and refreshes: whole processes, side by side in one run, on simulated logs.

ABCORE_DB_BENCHMARK must hold the URL of a PostgreSQL in which the tables abcore_benchmark and
abcore_exposures may be made and dropped.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import psycopg

from benchmarks.speed import ABCORE, generate, in_turns, row, run, run_parts

_TABLE = "abcore_benchmark"
_BARE_COPY = f"""
import psycopg, sys
with psycopg.connect(sys.argv[1]) as connection, open(sys.argv[2], "wb") as out:
    with connection.cursor().copy("COPY {_TABLE} TO STDOUT (FORMAT csv, HEADER)") as copy:
        for row in copy:
            out.write(row)
"""


def _url() -> str:
    return os.environ["ABCORE_DB_BENCHMARK"].replace("+psycopg", "")


def _load(log: Path, *, afresh: bool) -> None:
    with psycopg.connect(_url()) as connection, log.open("rb") as rows:
        if afresh:
            connection.execute(f"DROP TABLE IF EXISTS {_TABLE}")
            columns = "user_id text, variant text, timestamp timestamptz, revenue numeric(12, 2)"
            connection.execute(f"CREATE UNLOGGED TABLE {_TABLE} ({columns})")
        connection.execute("SET TimeZone = 'UTC'")
        with connection.cursor().copy(f"COPY {_TABLE} FROM STDIN (FORMAT csv, HEADER)") as copy:
            while block := rows.read(2**20):
                copy.write(block)
        connection.execute(f"ANALYZE {_TABLE}")


def _plan(folder: Path, lookback: int | None = None) -> Path:
    path = folder / "plan.toml"
    lines = ["[tables.log]", 'connection = "benchmark"', f'table = "{_TABLE}"']
    path.write_text("\n".join([*lines, f"lookback = {lookback}" if lookback else ""]))
    return path


def _last_per_cent(log: Path, rows: int) -> tuple[Path, Path]:
    """The log without it, and it alone."""
    early, late = log.with_name("early.csv"), log.with_name("late.csv")
    with log.open("rb") as lines, early.open("wb") as before, late.open("wb") as after:
        for number, line in enumerate(lines):
            if number <= 0.99 * rows:
                before.write(line)
            if not 0 < number <= 0.99 * rows:
                after.write(line)
    return early, late


def _compared(what: str, repeats: int, once: Callable[[], tuple[float, float]]) -> None:
    timed = []
    for _ in range(repeats):
        timed.append(once())
        run(*ABCORE, "delete", "B", "--yes")
    first, again = map(statistics.median, zip(*timed, strict=True))
    row(
        f"{what}: 1% more rows, against the first read",
        f"{again:.1f} s, {first:.1f} s",
        f"{again / first:.2f}x",
    )


def refreshes(folder: Path, repeats: int) -> None:
    log = generate(folder / "3m.csv", 3 * 10**6)
    early, late = _last_per_cent(log, 3 * 10**6)
    told: list[str] = []

    def of_database(lookback: int | None) -> tuple[float, float]:
        _load(early, afresh=True)
        first, _ = run(*ABCORE, "save", "B", "--plan", _plan(folder, lookback))
        _load(late, afresh=False)
        again, _ = run(*ABCORE, "update", "B")
        shown = subprocess.run([*ABCORE, "show", "B", "--json"], capture_output=True, check=True)
        history = json.loads(shown.stdout)["experiment"]["history"]
        told.extend(entry["text"] for entry in history if "fetching" in entry["text"])
        return first, again

    def of_followed() -> tuple[float, float]:
        followed = shutil.copyfile(early, folder / "followed.csv")
        first, _ = run(*ABCORE, "save", "B", followed, "--follow")
        shutil.copyfile(log, followed)
        return first, run(*ABCORE, "show", "B")[0]

    def of_append() -> tuple[float, float]:
        first, _ = run(*ABCORE, "save", "B", early)
        return first, run(*ABCORE, "update", "B", late, "--append")[0]

    _compared("PostgreSQL", repeats, lambda: of_database(None))
    _compared("PostgreSQL with a lookback of 3 days", repeats, lambda: of_database(3))
    row("the rows that it fetched", "of 3,000,000", told[-1].split("fetching ")[1].split()[0])
    _compared("a followed file", repeats, of_followed)
    _compared("an append", repeats, of_append)


def postgresql(folder: Path, repeats: int) -> None:
    _load(generate(folder / "3m.csv", 3 * 10**6), afresh=True)
    ours, copy, analysis = in_turns(
        repeats,
        [*ABCORE, "analyze", "--plan", _plan(folder)],
        [sys.executable, "-c", _BARE_COPY, _url(), folder / "copied.csv"],
        [*ABCORE, "analyze", folder / "copied.csv"],
    )
    row(
        "PostgreSQL to verdict, against a bare COPY and the analysis of its CSV",
        f"{ours[0]:.1f} s, {copy[0]:.1f} s + {analysis[0]:.1f} s",
        f"{ours[0] / (copy[0] + analysis[0]):.2f}x",
    )


_A_COMPANY = f"""
DROP TABLE IF EXISTS {_TABLE}, abcore_exposures;
SELECT setseed(0);
CREATE UNLOGGED TABLE {_TABLE} AS
    SELECT (random() * 1e6)::int AS user_id, round((random() * 50)::numeric, 2) AS revenue,
        timestamptz '2026-02-02 00:00Z' + n * interval '42 days' / 1e7 AS created_at
    FROM generate_series(1, 10000000) n;
CREATE UNLOGGED TABLE abcore_exposures AS
    SELECT user_id, 'test ' || test AS experiment,
        CASE WHEN random() < 0.5 THEN 'control' ELSE 'new' END AS variant,
        timestamptz '2026-03-02 00:00Z' + random() * interval '14 days' AS exposed_at
    FROM generate_series(0, 9) test, generate_series(1, 1000000) user_id
    WHERE random() + 0 * (test + user_id) < 0.05;
ANALYZE {_TABLE}, abcore_exposures;
"""
_MORE_ORDERS = f"""INSERT INTO {_TABLE} SELECT (random() * 1e6)::int, 10, '2026-03-15 23:59Z'
    FROM generate_series(1, 10000)"""


def _rows_scanned() -> int:
    with psycopg.connect(_url()) as connection:
        ((rows,),) = connection.execute("SELECT sum(seq_tup_read) FROM pg_stat_user_tables")
    return int(rows)


def company(folder: Path, repeats: int) -> None:
    """Ten experiments each have 5% of the users of one table, all of whose days they need."""
    with psycopg.connect(_url()) as connection:
        connection.execute(_A_COMPANY)
    plan = folder / "company.toml"
    tables = [
        f'[tables.orders]\ntable = "{_TABLE}"',
        '[tables.abcore_exposures]\nrole = "assignments"',
    ]
    plan.write_text("".join(f'{each}\nconnection = "benchmark"\n' for each in tables))
    for test in range(10):
        run(*ABCORE, "save", f"B{test}", "--plan", plan, "--where", f"experiment=test {test}")

    def refreshing(which: str) -> tuple[float, int]:
        with psycopg.connect(_url()) as connection:
            connection.execute(_MORE_ORDERS)
        before = _rows_scanned()
        return run(*ABCORE, "update", which)[0], _rows_scanned() - before

    timed = [(*refreshing("B0"), *refreshing("--all")) for _ in range(repeats)]
    one, for_one, ten, for_ten = map(statistics.median, zip(*timed, strict=True))
    shown = subprocess.run([*ABCORE, "show", "B0", "--json"], capture_output=True, check=True)
    rows = json.loads(shown.stdout)["rows"]["tables"]["orders"]
    left = sum(each["rows"] for each in rows["left_out"] if each["code"].startswith("other_"))
    fetched = f"{rows['total'] - left:,} of {rows['total']:,}"
    row("the rows fetched for 5% of the users", fetched, f"{1 - left / rows['total']:.1%}")
    row("refreshing ten experiments, against one", f"{ten:.1f} s, {one:.1f} s", f"{ten / one:.2f}x")
    scanned = f"{for_ten:,.0f}, {for_one:,.0f}"
    row("the rows that the database scans for that", scanned, f"{for_ten / for_one:.2f}x")
    for test in range(10):
        run(*ABCORE, "delete", f"B{test}", "--yes")

    # Under two names, the tables are taken to be in two databases.
    os.environ["ABCORE_DB_OTHER"] = os.environ["ABCORE_DB_BENCHMARK"]
    plan.write_text(plan.read_text().replace('"benchmark"', '"other"', 1))
    run(*ABCORE, "save", "B", "--plan", plan, "--where", "experiment=test 0")
    whole = statistics.median(refreshing("B")[0] for _ in range(repeats))
    row(
        "the ten, against one that fetches the whole table", f"{whole:.1f} s", f"{ten / whole:.2f}x"
    )
    run(*ABCORE, "delete", "B", "--yes")


def memory(folder: Path, repeats: int) -> None:
    _load(generate(folder / "30m.csv", 3 * 10**7), afresh=True)
    saving: list[object] = ["save", "B", "--plan", _plan(folder)]
    for what, command in (("saving", saving), ("refreshing", ["update", "B"])):
        seconds, peak = run(*ABCORE, *command)
        row(f"peak memory, {what} 30M rows of PostgreSQL", f"{seconds:.0f} s", f"{peak:.2f} GB")
    run(*ABCORE, "delete", "B", "--yes")


if __name__ == "__main__":
    run_parts(__doc__, [postgresql, company, refreshes, memory])
    with psycopg.connect(_url()) as connection:
        connection.execute(f"DROP TABLE IF EXISTS {_TABLE}, abcore_exposures")
