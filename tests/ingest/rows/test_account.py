"""Every row is accounted for."""

import pandas as pd

import abcore
from tests.support.logs import WEEK
from tests.support.results import assert_same_looks, codes


def test_every_row_is_accounted_for_with_its_line(home, cli, clean):
    lines = WEEK.to_csv(index=False).splitlines()
    extras = {
        "blank": "",
        "repeated_header": lines[0],
        "wrong_fields": "x1,A,2026-03-10 10:00:00,1,5",
        "bad_quote": 'x2,"A,2026-03-10 10:00:00,1',
        "no_user": ",A,2026-03-10 10:00:00,1",
        "bad_time": "x3,A,soon,1",
        "bad_value": "x4,A,2026-03-10 10:00:00,inf",
        "tiny_arm": "x5,Bb,2026-03-10 10:00:00,1",
        "excluded_arm": "x6,staff,2026-03-10 10:00:00,1",
        "after_end": "x7,A,2026-04-10 10:00:00,1",
        "before_start": "x8,A,2026-01-10 10:00:00,1",
        "duplicate": lines[1],
        "multiple_arms": "x9,A,2026-03-10 10:00:00,1\nx9,B,2026-03-10 10:00:00,1",
    }
    path = home / "log.csv"
    path.write_text(
        "\n".join(["My export", *lines[:300], *extras.values(), *lines[300:], "Total,,,1234"])
    )
    plan = {
        "start": "2026-03-09",
        "end": "2026-03-16",
        "exclude_arm": "staff",
        "drop_duplicates": True,
    }
    result = abcore.analyze(path, **plan)
    assert_same_looks(result, clean)
    places = {
        each["code"]: each["first_lines"][0]["line"]
        for each in result.to_dict()["rows"]["left_out"]
    }
    assert places == {"title": 1, "footer": len(lines) + 16} | {
        code: line for line, code in enumerate(extras, 302)
    }
    assert {"bad_rows", "tiny_arm", "multiple_arms"} <= codes(result)

    assert cli("analyze", path, "--left-out", home / "out.csv")[0] == 0
    listed = pd.read_csv(home / "out.csv").set_index("line")
    assert listed.row[307] == extras["bad_time"]
    assert listed.reason[307] == "a missing or unreadable time"
