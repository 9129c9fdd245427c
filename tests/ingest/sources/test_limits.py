"""Input past a stated limit is refused quickly."""

import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from tests.support.logs import SHOP

TEXT = SHOP.read_bytes()


def bomb():
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("log.csv", "w") as member,
    ):
        for _ in range(30):
            member.write(b"0" * 10**7)
    return packed.getvalue()


def sparse_sheet():
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "user_id", 1
    book.save(out)
    return out.getvalue()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with setrlimit")
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gzip.compress(b"A,0\n" * 10**7) * 500, "over 200 times its size"),
        (bomb, "over 200 times its size"),
        (lambda: b"a,b" * 10**7, "line of over 2 MB"),
        (lambda: TEXT + b"x" * 10**7 + b"\n" + TEXT[-99:], "line of over 2 MB"),
        (
            lambda: (
                ",".join(f"c{i}" for i in range(50_000)) + "\n" + ",".join("1" * 50_000)
            ).encode(),
            "over 2,000 columns",
        ),
        (lambda: b'{"a":' * 100_000, "neither JSON Lines nor"),
        (sparse_sheet, "over 50 million cells"),
    ],
    ids=["gzip", "zip", "one line", "late line", "columns", "nesting", "sheet"],
)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(home, make, words):
    (home / "log").write_bytes(make())
    caps = (
        "import resource as r, sys; r.setrlimit(r.RLIMIT_DATA, (2**30,) * 2); "
        "r.setrlimit(r.RLIMIT_CPU, (30, 30))"
    )
    command = [
        sys.executable,
        "-c",
        f"{caps}; from abcore.app.cli import main; sys.exit(main())",
        "analyze",
        home / "log",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert words in done.stderr
    assert "Traceback" not in done.stderr
