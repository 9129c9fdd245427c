"""One experiment gives one result, whatever holds it."""

import gzip
import zipfile

import pandas as pd
import pytest

import abcore
from abcore import InputError
from tests.support.logs import WEEK, written
from tests.support.results import assert_same_looks, left_out


def test_containers(home, clean):
    text = WEEK.to_csv(index=False)
    (home / "log.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(home / "log.zip", "w") as archive:
        archive.writestr("data/log.csv", text)
        archive.writestr("__MACOSX/._log.csv", b"\0\5")
        archive.writestr("README.txt", "About this export")
    WEEK.to_parquet(home / "log.parquet")
    WEEK.assign(
        timestamp=WEEK.timestamp.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ).to_parquet(home / "zoned.parquet")
    WEEK.to_json(home / "log.jsonl", orient="records", lines=True, date_format="iso")
    WEEK.to_json(home / "log.json", orient="records", indent=2, date_format="iso")
    WEEK.to_excel(home / "log.xlsx", index=False, startrow=2, startcol=1)
    for path in sorted(home.iterdir()):
        assert_same_looks(abcore.analyze(path), clean)


def test_odd_paths_read_the_file_that_was_named(home, clean):
    folder = home / "variant=Z"
    folder.mkdir()
    written(WEEK.head(50), folder / "g1.csv")
    for name in ("g[1].csv", "it's; DROP TABLE x.csv", "plain.csv.gz"):
        assert_same_looks(abcore.analyze(written(WEEK, folder / name)), clean)


def test_daily_files_are_stacked_whatever_their_dialects(home, clean):
    for day, rows in WEEK.groupby(WEEK.timestamp.dt.day):
        form = {"sep": ";", "decimal": ","} if day % 2 else {}
        rows.iloc[:, :: 1 if day % 3 else -1].to_csv(
            home / f"{day}.csv", index=False, date_format="%d/%m/%Y %H:%M:%S", **form
        )
    assert_same_looks(abcore.analyze(home), clean)


def test_one_file_an_arm(home):
    paths = [
        written(WEEK[WEEK.variant == arm].drop(columns="variant"), home / f"test_{name}.csv")
        for arm, name in (("A", "control"), ("B", "new"))
    ]
    assert_same_looks(
        abcore.analyze(paths), abcore.analyze(WEEK.replace({"A": "control", "B": "new"}))
    )


def test_a_workbook_with_several_sheets_or_error_cells(home, clean):
    with pd.ExcelWriter(path := home / "book.xlsx") as book:
        WEEK.head(30).to_excel(book, sheet_name="Pilot", index=False)
        pd.concat([WEEK, WEEK.tail(1).assign(revenue="#DIV/0!")]).to_excel(
            book, sheet_name="Main", index=False
        )
    with pytest.raises(InputError, match="--sheet: 'Pilot', 'Main'"):
        abcore.analyze(path)
    result = abcore.analyze(path, sheet="main")
    assert_same_looks(result, clean)
    assert left_out(result) == {"bad_value": 1}
