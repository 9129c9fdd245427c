"""One experiment in every shape gives one result, and every row is accounted for."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore import InputError
from tests.logs import assert_same_looks, codes, looks_of, shop_log, written

LOG = shop_log(users=300, days=8, start="2026-03-09")[["user_id", "variant", "timestamp", "revenue"]]


@pytest.fixture(scope="module")
def clean():
    return abcore.analyze(LOG)


def left_out(result):
    rows = result.to_dict()["rows"]
    assert rows["total"] == rows["used"] + sum(each["rows"] for each in rows["left_out"])
    return {each["code"]: each["rows"] for each in rows["left_out"]}


def test_containers(home, clean):
    text = LOG.to_csv(index=False)
    (home / "log.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(home / "log.zip", "w") as archive:
        archive.writestr("data/log.csv", text)
        archive.writestr("__MACOSX/._log.csv", b"\0\5")
        archive.writestr("README.txt", "About this export")
    LOG.to_parquet(home / "log.parquet")
    LOG.assign(timestamp=LOG.timestamp.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")).to_parquet(
        home / "zoned.parquet"
    )
    LOG.to_json(home / "log.jsonl", orient="records", lines=True, date_format="iso")
    LOG.to_json(home / "log.json", orient="records", indent=2, date_format="iso")
    LOG.to_excel(home / "log.xlsx", index=False, startrow=2, startcol=1)
    for path in sorted(home.iterdir()):
        assert_same_looks(abcore.analyze(path), clean)


def test_odd_paths_read_the_file_that_was_named(home, clean):
    folder = home / "variant=Z"
    folder.mkdir()
    written(LOG.head(50), folder / "g1.csv")
    for name in ("g[1].csv", "it's; DROP TABLE x.csv", "plain.csv.gz"):
        assert_same_looks(abcore.analyze(written(LOG, folder / name)), clean)


def test_daily_files_are_stacked_whatever_their_dialects(home, clean):
    for day, rows in LOG.groupby(LOG.timestamp.dt.day):
        form = {"sep": ";", "decimal": ","} if day % 2 else {}
        rows.iloc[:, :: 1 if day % 3 else -1].to_csv(
            home / f"{day}.csv", index=False, date_format="%d/%m/%Y %H:%M:%S", **form
        )
    assert_same_looks(abcore.analyze(home), clean)


def test_one_file_an_arm(home):
    paths = [
        written(LOG[LOG.variant == arm].drop(columns="variant"), home / f"test_{name}.csv")
        for arm, name in (("A", "control"), ("B", "new"))
    ]
    assert_same_looks(abcore.analyze(paths), abcore.analyze(LOG.replace({"A": "control", "B": "new"})))


def test_assignments_with_exposure_times(home, clean):
    assigned = (
        LOG.groupby(["user_id", "variant"], as_index=False).timestamp.min().rename(columns={"timestamp": "exposed_at"})
    )
    early = LOG.head(40).assign(timestamp=lambda rows: rows.timestamp - pd.Timedelta(days=9), revenue=500)
    events = pd.concat([early, LOG[LOG.revenue > 0], LOG.head(7).assign(user_id="stranger")]).drop(columns="variant")
    result = abcore.analyze(events, assignments=written(assigned, home / "assigned.csv"))
    assert_same_looks(result, clean)
    assert left_out(result) == {"before_exposure": 40, "no_arm": 7}

    dates_only = events.assign(timestamp=events.timestamp.dt.date)
    assert_same_looks(abcore.analyze(dates_only, assignments=assigned), clean)


def test_assignments_without_times_put_everyone_in_at_look_1():
    assigned = LOG[["user_id", "variant"]].drop_duplicates()
    rows = looks_of(abcore.analyze(LOG[LOG.revenue > 0].drop(columns="variant"), assignments=assigned))
    assert rows[0]["n_control"] + rows[0]["n_arm"] == 300
    assert rows[-1]["mean_arm"] == pytest.approx(LOG[LOG.variant == "B"].groupby("user_id").revenue.sum().mean())


def tracker_rows():
    """Exposures carry the arm and the experiment, purchases carry neither, and a second experiment shares the log."""
    for row in LOG.drop_duplicates("user_id").itertuples():
        yield row.user_id, row.timestamp, "exposure", {"experiment": "checkout", "variant": row.variant}
        yield row.user_id, row.timestamp, "exposure", {"experiment": "banner", "variant": "AB"[row.Index % 2]}
    for row in LOG[LOG.revenue > 0].itertuples():
        yield row.user_id, row.timestamp, "purchase", {"revenue": row.revenue}


def ga4(user, time, event, fields):
    params = [
        {
            "key": k,
            "value": {
                "string_value": v if isinstance(v, str) else None,
                "double_value": None if isinstance(v, str) else v,
            },
        }
        for k, v in fields.items()
    ]
    return {
        "event_date": f"{time:%Y%m%d}",
        "event_timestamp": time.value // 1000,
        "event_name": event,
        "event_params": params,
        "user_id": None,
        "user_pseudo_id": user,
    }


def mixpanel(user, time, event, fields):
    names = {"experiment": "Experiment name", "variant": "Variant name"}
    return {
        "event": event,
        "properties": {
            "time": time.value // 10**9,
            "distinct_id": user,
            **{names.get(k, k): v for k, v in fields.items()},
        },
    }


def amplitude(user, time, event, fields):
    return {"user_id": user, "event_time": str(time), "event_type": event, "event_properties": json.dumps(fields)}


def posthog(user, time, event, fields):
    names = {"experiment": "$feature_flag", "variant": "$feature_flag_response"}
    return {
        "distinct_id": user,
        "timestamp": f"{time:%Y-%m-%dT%H:%M:%S}Z",
        "event": event,
        **{names.get(k, k): v for k, v in fields.items()},
    }


@pytest.mark.parametrize(
    ("form", "suffix"), [(ga4, "jsonl"), (ga4, "parquet"), (mixpanel, "jsonl"), (amplitude, "csv"), (posthog, "csv")]
)
def test_trackers_exports_need_one_answer(home, clean, form, suffix):
    records, path = [form(*row) for row in tracker_rows()], home / f"export.{suffix}"
    if suffix == "jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    else:
        getattr(pd.DataFrame(records), f"to_{suffix}")(path, index=False)
    with pytest.raises(InputError, match=r"several experiments.*--where") as question:
        abcore.analyze(path)
    result = abcore.analyze(
        path, where=next(choice for choice in question.value.choices if choice.endswith("checkout"))
    )
    assert_same_looks(result, clean)
    assert left_out(result) == {"filtered": 300}


@pytest.mark.parametrize("blank", ["", "NULL", "NA"])
def test_the_arm_is_carried_from_exposure(clean, blank):
    assert_same_looks(abcore.analyze(LOG.assign(variant=LOG.variant.mask(LOG.duplicated("user_id"), blank))), clean)


def test_wide_and_long_panels_agree():
    values = np.random.default_rng(0).normal(size=(80, 3)).round(3)
    values[::7, 1:] = np.nan
    wide = pd.DataFrame(values, columns=["w1", "w2", "w3"]).assign(subject=range(80), arm=["placebo", "drug"] * 40)
    long = wide.melt(["subject", "arm"], var_name="week")
    with pytest.raises(InputError, match="'w1,w2,w3'"):
        abcore.analyze(wide)
    assert_same_looks(abcore.analyze(wide, value="w1,w2,w3", metric="mean"), abcore.analyze(long, metric="mean"))


def test_ids_stay_text_and_may_span_two_columns(home):
    ids = ["007", "7", "7.0", "1234567890123456789", "1234567890123456788"]
    frame = pd.DataFrame({"user_id": [*ids, "x"], "variant": ["None"] * 5 + ["NA"], "value": [1, 2, 3, 4, "NA", 6]})
    frame.to_excel(home / "ids.xlsx", index=False)
    for source in (written(frame, home / "ids.csv"), home / "ids.xlsx"):
        (row,) = looks_of(abcore.analyze(source, control="None"))
        assert (row["n_control"], row["mean_control"], row["n_arm"]) == (5, 2, 1)
    sites = pd.DataFrame(
        {
            "center": [1, 1, 2, 2] * 2,
            "id": [1, 2] * 4,
            "arm": list("ABBA") * 2,
            "visit": [1] * 4 + [2] * 4,
            "y": range(8),
        }
    )
    assert abcore.analyze(sites).to_dict()["plan"]["user"] == ["center", "id"]


def test_ids_that_differ_in_regular_ways_never_merge():
    ids = [
        f"0000000{a}0000000{b}0000000{c}"
        for a in range(10)
        for b in range(10)
        for c in "0123456789abcdefghijklmnopqrstuvwxyz"
    ]
    (row,) = looks_of(abcore.analyze(pd.DataFrame({"user_id": ids, "variant": ["A", "B"] * 1800, "value": 1.5})))
    assert (row["n_control"], row["n_arm"]) == (1800, 1800)


def test_every_row_is_accounted_for_with_its_line(home, cli, clean):
    lines = LOG.to_csv(index=False).splitlines()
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
        "multiple_arms": "x9,A,2026-03-10 10:00:00,1\nx9,B,2026-03-10 11:00:00,1",
    }
    path = home / "log.csv"
    path.write_text("\n".join(["My export", *lines[:300], *extras.values(), *lines[300:], "Total,,,1234"]))
    plan = {"start": "2026-03-09", "end": "2026-03-16", "exclude_arm": "staff", "drop_duplicates": True}
    result = abcore.analyze(path, **plan)
    assert_same_looks(result, clean)
    places = {each["code"]: each["first_lines"][0]["line"] for each in result.to_dict()["rows"]["left_out"]}
    assert places == {"title": 1, "footer": len(lines) + 16} | {code: line for line, code in enumerate(extras, 302)}
    assert {"bad_rows", "tiny_arm", "multiple_arms"} <= codes(result)

    assert cli("analyze", path, "--left-out", home / "out.csv")[0] == 0
    listed = pd.read_csv(home / "out.csv").set_index("line")
    assert (listed.row[307], listed.reason[307]) == (extras["bad_time"], "a missing or unreadable time")


def test_duplicates_are_counted_and_kept():
    doubled = pd.concat([LOG, LOG.head(9)])
    result = abcore.analyze(doubled)
    assert left_out(result) == {} and "9 rows repeat" in str(result)
    assert "duplicate_rows" not in codes(abcore.analyze(doubled.assign(order_id=range(len(doubled)))))


def test_labels_that_differ_by_case_or_spaces_are_one(clean):
    result = abcore.analyze(LOG.assign(variant=LOG.variant.mask(LOG.index % 5 == 0, " " + LOG.variant.str.lower())))
    assert_same_looks(result, clean)
    assert "merged_labels" in codes(result)


def test_hours_weeks_and_time_zones():
    hourly, weekly = abcore.analyze(LOG, every="hour"), abcore.analyze(LOG, every="week")
    assert (looks_of(hourly)[30]["period"], hourly.to_dict()["horizon"]) == ("2026-03-10T06:00", 672)
    assert [row["period"] for row in looks_of(weekly)] == ["2026-03-09", "2026-03-16"]
    local = LOG.timestamp.dt.tz_localize("UTC").dt.tz_convert("America/Los_Angeles")
    expected = abcore.analyze(LOG.assign(timestamp=local.dt.tz_localize(None)))
    for times in (
        local,
        local.astype(str),
        local.dt.strftime("%b %d, %Y %I:%M:%S %p %z"),
        LOG.timestamp.astype("int64"),
    ):
        assert_same_looks(abcore.analyze(LOG.assign(timestamp=times), timezone="America/Los_Angeles"), expected)


DAILY = pd.DataFrame(
    {
        "date": ["Mon, Dec 29", "Tue, Dec 30", "Wed, Dec 31", "Fri, Jan 2", "Sat, Jan 3"] * 2,
        "arm": ["control"] * 5 + ["new"] * 5,
        "visitors": [500, 400, 450, 300, 900, 510, 390, 460, 310, 800],
        "conversions": [50, 42, 47, 33, None, 61, 50, 55, 41, None],
    }
)


def test_daily_counts():
    result = abcore.analyze(DAILY)
    rows = looks_of(result)
    assert [row["period"][5:] for row in rows] == ["12-29", "12-30", "12-31", "01-01", "01-02"]
    assert pd.Timestamp(rows[0]["period"]).day_name() == "Monday"
    assert (rows[-1]["n_control"], rows[-1]["mean_control"], rows[3]["n_arm"]) == (
        1650,
        pytest.approx(172 / 1650),
        1360,
    )
    assert left_out(result) == {"blank_cell": 2} and "returning_users" in codes(result)


def test_summaries_in_every_layout_agree_with_the_users_own_rows():
    users = pd.DataFrame(
        {
            "arm": ["control", "new"] * 700,
            "day": np.arange(1400) // 200,
            "value": np.random.default_rng(0).normal(5, 2, 1400),
        }
    )
    expected = abcore.analyze(users, user="none", method="mixture")
    by_period = users.groupby(["day", "arm"]).value.agg(n="count", mean="mean", sd="std").reset_index()
    so_far = pd.concat(
        users[users.day <= day].groupby("arm").value.agg(count="count", mean="mean", variance="var").assign(day=day)
        for day in range(7)
    )
    side_by_side = so_far.reset_index().pivot(index="day", columns="arm")
    side_by_side.columns = [f"{role}_{arm}" for role, arm in side_by_side.columns]
    with pytest.raises(InputError, match="--counts"):
        abcore.analyze(by_period)
    assert_same_looks(abcore.analyze(by_period, counts="by-period", method="mixture"), expected)
    assert_same_looks(abcore.analyze(so_far, method="mixture"), expected)
    assert_same_looks(abcore.analyze(side_by_side, method="mixture"), expected)


def test_impossible_summaries_are_refused_by_row_in_the_chosen_series_only():
    rows = [
        {
            "metric_id": m,
            "time": t / 2,
            "count_c": 100 * t,
            "count_t": 100 * t,
            "mean_c": 1,
            "mean_t": 1.1,
            "variance_c": 1,
            "variance_t": 1,
        }
        for m in (1, 2, 3)
        for t in range(2, 14)
    ]
    frame = pd.DataFrame(rows)
    frame.loc[20, "count_t"], frame.loc[30, "variance_c"] = 5, -1
    result = abcore.analyze(frame, where="metric_id=1")
    assert [row["n_arm"] for row in looks_of(result)] == [300, 500, 700, 900, 1100, 1300]
    assert left_out(result) == {"filtered": 24, "superseded": 6}
    for where, words in (
        (None, "Which 'metric_id'"),
        ("metric_id=2", "Line 21 .* count that falls"),
        ("metric_id=3", "Line 31 .* negative variance"),
    ):
        with pytest.raises(InputError, match=words):
            abcore.analyze(frame, where=where)


def test_a_workbook_with_several_sheets_or_error_cells(home, clean):
    with pd.ExcelWriter(path := home / "book.xlsx") as book:
        LOG.head(30).to_excel(book, sheet_name="Pilot", index=False)
        pd.concat([LOG, LOG.tail(1).assign(revenue="#DIV/0!")]).to_excel(book, sheet_name="Main", index=False)
    with pytest.raises(InputError, match=r"'Pilot', 'Main'.*--sheet"):
        abcore.analyze(path)
    result = abcore.analyze(path, sheet="main")
    assert_same_looks(result, clean)
    assert left_out(result) == {"bad_value": 1}
