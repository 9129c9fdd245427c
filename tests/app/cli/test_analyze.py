"""The command's output, and a cause and a remedy for every kind of bad input."""

import gzip
import json
import subprocess
import sys

import pytest

import abcore
from tests.support.logs import SHOP

TEXT = SHOP.read_bytes()
HEADER = b"user_id,variant,timestamp,revenue\n"


def test_json_and_python_agree_and_hold_the_documented_fields(cli):
    status, out, _ = cli("analyze", SHOP, "--horizon", "14", "--json")
    found = json.loads(out)
    assert status == 0
    assert found == json.loads(json.dumps(abcore.analyze(SHOP, horizon=14).to_dict()))
    assert {
        "schema",
        "method",
        "metric",
        "alpha",
        "horizon",
        "guarantee",
        "verdict",
        "comparisons",
        "notes",
    } <= found.keys()
    assert {"action": "stop", "outcome": "ship", "arm": "variant", "look": 8}.items() <= found[
        "verdict"
    ].items()
    first = found["comparisons"][0]["looks"][0]
    assert first.keys() == set(
        (
            "look period n_control n_arm mean_control mean_arm estimate low high lift lift_low "
            "lift_high provisional closed_reason users_control users_arm within_entry_periods "
            "observed_control observed_arm adjusted standard_error"
        ).split()
    )
    assert first["low"] is None
    assert first["period"] == "2026-03-05"


def test_text_has_the_verdict_and_the_guesses_and_warnings_go_to_stderr(cli):
    status, out, errors = cli("analyze", SHOP, "--split", "control=9,variant=1")
    assert status == 0
    assert out.startswith("Stop: check the data")
    assert "--value revenue" in out
    assert "Warning: Users are split" in errors
    assert "Warning" not in out


def test_a_negative_range_is_a_value(cli):
    assert cli("analyze", SHOP, "--range", "-5,100000", "--method", "iid")[0] == 0


def test_help_imports_nothing_heavy():
    code = """
import contextlib, sys
from abcore.app.cli import main
with contextlib.suppress(SystemExit):
    main(["analyze", "--help"])
heavy = "numpy pandas scipy duckdb pyarrow plotly streamlit jinja2 httpx".split()
print([name for name in heavy if name in sys.modules])
"""
    out = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert "--sigma-user" in out
    assert out.endswith("[]\n")


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        (b"", [], "is empty. Export it again"),
        (HEADER, [], "no complete row of data"),
        (TEXT.split(b"\n", 1)[1], [], "no header row. Add a first line"),
        (b"value\n1\n2\n", [], "only one column"),
        (TEXT, ["--value", "revenu"], "Did you mean 'revenue'?"),
        (TEXT.replace(b",control,", b",variant,"), [], "only one variant, 'variant'"),
        (
            TEXT.replace(b",0.0", b",lots"),
            [],
            "a value that is not a number in 'revenue', first on line 3 of 'log.csv'",
        ),
        (TEXT.replace(b",0.0", b",lots", 500), [], "--skip-bad-rows"),
        (
            TEXT,
            ["--alpha", "2"],
            "--alpha must be a number between 0 and 1, such as 0.05 or 5%, not '2'",
        ),
        (TEXT, ["--alpha", "1e-12"], "--alpha must be a number above 1e-09, not '1e-12'"),
        (TEXT, ["--method", "static"], "Fix a cohort with --cohort"),
        (TEXT, ["--control", "contrl"], "Did you mean 'control'?"),
        (TEXT, ["--arm", "user_id", "--user", "none"], "over 200 different labels"),
        (TEXT, ["--event", "revenue=click"], "which no row has in 'revenue'"),
        (TEXT, ["--where", "revenue=77777"], "which no row has"),
        (TEXT, ["--split", "control=1,varaint=1"], "Did you mean 'variant'?"),
        (TEXT, ["--timezone", "Mars/Olympus"], "a time zone's name"),
        (TEXT, ["--start", "2027-01-01"], "before --start"),
        (TEXT, ["--margin", "lots"], "such as 0.5 or 2%"),
        (TEXT, ["--cohort", "40"], "only 12 periods"),
        (TEXT, ["--report", "/nowhere/at/all.html"], "Cannot write"),
        (TEXT.replace(b"control", b"blue"), [], "Which variant is the control? Say with --control"),
        (
            TEXT + b"9999,control,1970-01-01 00:00:00,0\n",
            [],
            "stray date: 1 row far from the rest. Mend that, or use --start 2026-03-05",
        ),
        (
            HEADER
            + b"".join(
                b"%d,%c,2026-%02d-01 10:00:00,5\n" % (i, 65 + i % 2, i) for i in range(1, 12)
            ),
            ["--every", "hour"],
            "--every day",
        ),
        (
            b"arm,value\n" + b"".join(b"arm%d,%d\n" % (i % 51, i) for i in range(1100)),
            ["--arm", "arm"],
            "the limit is 50",
        ),
        (
            HEADER + b"1.23457E+18,A,2026-03-01,5\n1.23457E+18,B,2026-03-01,5\n",
            [],
            "Export the ids as text",
        ),
        (
            b"variant,value,value\nA,1,2\nB,3,4\n",
            ["--value", "value"],
            "Two columns are called 'value'",
        ),
        ("variant,value\nA,$1\nB,€3\n".encode(), [], "mixes currencies"),
        (b"\x89PNG\r\n\x1a\n" + bytes(200), [], "is an image"),
        (b"<!DOCTYPE html><html>Sign in</html>", [], "is a web page"),
        (bytes(range(256)) * 9, [], "is not text"),
        (gzip.compress(TEXT)[:3000], [], "damaged or cut short. Download it again"),
        (b"PK\x03\x04" + bytes(99), [], "damaged or cut short"),
        (b"PAR1\x15\x04" + bytes(99), [], "may be damaged"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause_and_remedy(cli, home, content, flags, words):
    (home / "log.csv").write_bytes(content)
    status, out, errors = cli("analyze", home / "log.csv", *flags)
    assert status == 2
    assert out == ""
    assert words in errors


def test_an_input_is_never_overwritten(cli, home):
    (home / "log.csv").write_bytes(TEXT)
    assert cli("analyze", home / "log.csv", "--report", home / "log.csv")[0] == 2
    assert (home / "log.csv").read_bytes() == TEXT
