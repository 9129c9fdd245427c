"""Files as people have them, each against a clean CSV of the same simulated rows."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from benchmarks.speed import ABCORE, generate, in_turns, row, run_parts

ROWS = 3 * 10**6
_AS_GERMAN = """SELECT user_id, IF(variant = 'control', variant, 'größer') AS variant,
    strftime(timestamp, '%d.%m.%Y %H:%M:%S') AS timestamp,
    replace(CAST(revenue AS VARCHAR), '.', ',') AS revenue"""
_AS_NESTED = """SELECT {'id': user_id} AS user, timestamp,
    {'variant': variant, 'order': {'revenue': revenue, 'coupon': false}} AS properties"""


def _made(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        make(path)
    return path


def _by_query(log: Path, name: str, select: str, options: str = "") -> Path:
    def make(path: Path) -> None:
        query = f"COPY ({select} FROM '{log}') TO '{path}' {options}"
        code = "import duckdb, sys; duckdb.sql(sys.argv[1])"
        subprocess.run([sys.executable, "-c", code, query], check=True, stdout=subprocess.DEVNULL)

    return _made(log.with_name(name), make)


def _with_line(log: Path, name: str, line: bytes, place: int) -> Path:
    def make(path: Path) -> None:
        with log.open("rb") as source, path.open("wb") as out:
            out.writelines(islice(source, place))
            out.write(line + b"\n")
            shutil.copyfileobj(source, out)

    return _made(log.with_name(name), make)


def _in_cp1252(log: Path) -> Path:
    def make(path: Path) -> None:
        with log.open(encoding="utf-8") as source, path.open("w", encoding="cp1252") as out:
            shutil.copyfileobj(source, out)

    return _made(log.with_name("cp1252.csv"), make)


def _in_files(log: Path, rows: int, count: int) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir()
        with log.open("rb") as source:
            header = source.readline()
            for number in range(count):
                lines = b"".join(islice(source, rows // count))
                (folder / f"part-{number:04}.csv").write_bytes(header + lines)

    return _made(log.with_name(f"{log.stem}-in-{count}"), make)


def _against(clean: Path, others: dict[str, Path], repeats: int) -> None:
    first, *rest = in_turns(
        repeats, *([*ABCORE, "analyze", each] for each in (clean, *others.values()))
    )
    for name, (seconds, _) in zip(others, rest, strict=True):
        row(name, f"{seconds:.1f} s, {first[0]:.1f} s", f"{seconds / first[0]:.1f}x")


def formats(folder: Path, repeats: int) -> None:
    log, late = generate(folder / "3m.csv", ROWS), ROWS * 9 // 10
    german = _by_query(log, "german.csv", _AS_GERMAN, "(DELIMITER ';')")
    odd = b"u1,control,2026-03-27 00:00:00,"
    others = {
        "a title line": _with_line(log, "titled.csv", b"Checkout test, exported", 0),
        "one row with extra fields, near the end": _with_line(
            log, "extra.csv", odd + b"1,2,3", late
        ),
        "one stray quote, near the end": _with_line(log, "quote.csv", odd + b'"1', late),
        "semicolons, decimal commas and dotted dates": german,
        "the same in cp1252": _in_cp1252(german),
        "nested JSON Lines": _by_query(log, "nested.jsonl", _AS_NESTED),
    }
    _against(log, others, repeats)


def files(folder: Path, repeats: int) -> None:
    log, small = generate(folder / "3m.csv", ROWS), generate(folder / "100k.csv", 10**5)
    _against(log, {f"in {n:,} files": _in_files(log, ROWS, n) for n in (200, 2000)}, repeats)
    _against(small, {"100,000 rows in 2,000 files": _in_files(small, 10**5, 2000)}, repeats)


def metrics(folder: Path, repeats: int) -> None:
    """Every metric has a value on every row, which is the most work that one can be."""
    more = "".join(f", hash(i, {number}) % 50 AS count_{number}" for number in range(19))
    log = generate(folder / "3m-wide.csv", ROWS, more)

    def with_metrics(count: int) -> list[object]:
        plan = folder / f"{count}-metrics.toml"
        further = (f'[[metrics]]\nname = "{n}"\nvalue = "count_{n}"\n' for n in range(count - 1))
        plan.write_text("".join(further))
        return [*ABCORE, "analyze", log, "--value", "revenue", "--plan", plan]

    (one, least), *others = in_turns(repeats, *map(with_metrics, (1, 10, 20)))
    for count, (seconds, peak) in zip((10, 20), others, strict=True):
        detail = f"{seconds:.1f} s, {one:.1f} s; {peak:.2f} GB, {least:.2f} GB"
        row(f"{count} metrics against one", detail, f"{seconds / one:.2f}x")


def looks(folder: Path, repeats: int) -> None:
    """The most arms and looks that are allowed, and the check at 672 looks."""
    log = generate(folder / "1m.csv", 10**6)
    select = """SELECT user_id, revenue, 'arm ' || hash(user_id) % 50 AS variant,
        TIMESTAMP '2026-01-01' + (timestamp - TIMESTAMP '2026-03-02') * 2.976 AS timestamp"""
    wide = _by_query(log, "50-arms.csv", select)
    small = generate(folder / "100k.csv", 10**5)
    most, usual, hourly, daily = in_turns(
        repeats,
        [*ABCORE, "analyze", wide, "--every", "hour", "--control", "arm 0"],
        [*ABCORE, "analyze", log],
        [*ABCORE, "check", small, "--every", "hour"],
        [*ABCORE, "check", small],
    )
    for name, (slow, _), (quick, _) in (
        ("50 arms by 2,000 looks against 2 by 28, 1M rows", most, usual),
        ("the check, hourly against daily, 100,000 rows", hourly, daily),
    ):
        row(name, f"{slow:.1f} s, {quick:.1f} s", f"{slow / quick:.1f}x")


if __name__ == "__main__":
    run_parts(__doc__, [formats, files, metrics, looks])
