"""Trackers' exports, with their nested fields."""

import json

import pandas as pd
import pytest

import abcore
from tests.support.logs import WEEK
from tests.support.results import assert_same_looks, left_out, looks_of, refused


def tracker_rows():
    """Only exposures carry the arm and the experiment, and a second experiment shares the log."""
    for row in WEEK.drop_duplicates("user_id").itertuples():
        yield (
            row.user_id,
            row.timestamp,
            "exposure",
            {"experiment": "checkout", "variant": row.variant},
        )
        yield (
            row.user_id,
            row.timestamp,
            "exposure",
            {"experiment": "banner", "variant": "AB"[row.Index % 2]},
        )
    for row in WEEK[WEEK.revenue > 0].itertuples():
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
    return {
        "user_id": user,
        "event_time": str(time),
        "event_type": event,
        "event_properties": json.dumps(fields),
    }


def posthog(user, time, event, fields):
    names = {"experiment": "$feature_flag", "variant": "$feature_flag_response"}
    return {
        "distinct_id": user,
        "timestamp": f"{time:%Y-%m-%dT%H:%M:%S}Z",
        "event": event,
        **{names.get(k, k): v for k, v in fields.items()},
    }


@pytest.mark.parametrize(
    ("form", "suffix"),
    [(ga4, "jsonl"), (ga4, "parquet"), (mixpanel, "jsonl"), (amplitude, "csv"), (posthog, "csv")],
)
def test_trackers_exports_need_one_answer(home, clean, form, suffix):
    records, path = [form(*row) for row in tracker_rows()], home / f"export.{suffix}"
    if suffix == "jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    else:
        getattr(pd.DataFrame(records), f"to_{suffix}")(path, index=False)
    with refused("which_experiment") as question:
        abcore.analyze(path)
    result = abcore.analyze(
        path, where=next(choice for choice in question.value.choices if choice.endswith("checkout"))
    )
    assert_same_looks(result, clean)
    assert left_out(result) == {"filtered": 300}


def with_outsiders(**columns):
    """The week's log, and as many users again who are outside the experiment."""
    outsiders = WEEK.assign(user_id="x" + WEEK.user_id, revenue=WEEK.revenue * 5, **columns)
    return pd.concat([WEEK, outsiders], ignore_index=True)


def test_posthog_counts_persons_and_false_is_no_arm(clean):
    log = with_outsiders(variant=False).astype({"variant": str})
    names = {"user_id": "person_id", "variant": "properties.$feature_flag_response"}
    result = abcore.analyze(log.rename(columns=names).assign(distinct_id=log.index))
    assert_same_looks(result, clean)
    assert left_out(result) == {"no_arm": len(WEEK)}


@pytest.mark.parametrize(("off", "on"), [("false", "true"), ("off", "on")])
def test_of_a_plain_switch_off_is_the_control(off, on):
    log = WEEK.replace({"A": off, "B": on}).rename(columns={"variant": "$feature_flag_response"})
    assert abcore.analyze(log).to_dict()["guessed"]["control"] == off


@pytest.mark.parametrize(("user", "comparisons"), [("amplitude_id", 1), ("user_id", 2)])
def test_off_beside_a_control_is_no_arm_in_amplitude_alone(user, comparisons):
    log = with_outsiders(variant="off").replace({"A": "control"}).rename(columns={"user_id": user})
    assert len(abcore.analyze(log).to_dict()["comparisons"]) == comparisons


def test_amplitudes_times_are_in_utc():
    log = WEEK.rename(columns={"timestamp": "event_time", "user_id": "amplitude_id"})
    zoned = WEEK.assign(timestamp=WEEK.timestamp.dt.tz_localize("UTC"))
    expected = abcore.analyze(zoned, timezone="Asia/Tokyo")
    assert_same_looks(abcore.analyze(log, timezone="Asia/Tokyo"), expected)
    assert_same_looks(
        abcore.analyze(log.astype({"event_time": str}), timezone="Asia/Tokyo"), expected
    )
    assert len(looks_of(expected)) != len(looks_of(abcore.analyze(WEEK, timezone="Asia/Tokyo")))


@pytest.mark.parametrize("true", [True, "TRUE", 1])
def test_optimizelys_holdback_is_outside_the_experiment(clean, true):
    result = abcore.analyze(with_outsiders(is_holdback=true).astype({"is_holdback": str}))
    assert_same_looks(result, clean)
    assert left_out(result) == {"held_back": len(WEEK)}


@pytest.mark.parametrize(
    ("event_id", "further"),
    [("$insert_id", {}), ("messageId", {"anonymousId": ""})],
    ids=["Mixpanel", "Segment"],
)
def test_resent_events_share_an_id(clean, event_id, further):
    sent = WEEK.assign(**{event_id: WEEK.index}, **further)
    later = sent[::7].assign(timestamp=sent.timestamp[::7] + pd.Timedelta(hours=9))
    log = pd.concat([later, sent])
    assert any("sent twice" in note.message for note in abcore.analyze(log).notes)
    assert_same_looks(abcore.analyze(log, drop_duplicates=True), clean)


@pytest.mark.parametrize("blank", ["(not set)", "(none)", "None", "nan", "N/A"])
def test_any_word_for_blank_passes_the_filter(clean, blank):
    exposures = WEEK.drop_duplicates("user_id").assign(revenue=0, experiment="cart")
    others = exposures.assign(user_id="x" + exposures.user_id, experiment="banner")
    outcomes = with_outsiders().assign(variant=blank, experiment=blank)
    log = pd.concat([exposures, others, outcomes])
    assert_same_looks(abcore.analyze(log, where="experiment=cart"), clean)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_field_first_seen_late_can_be_named_and_guessed(home, clean, suffix):
    early = ga4("someone", WEEK.timestamp.min(), "page_view", {"page": "home", "ms": 1.0})
    rows = [each for each in tracker_rows() if each[3].get("experiment") != "banner"]
    log, path = pd.DataFrame([early] * 6000 + [ga4(*row) for row in rows]), home / f"ga4.{suffix}"
    if suffix == "csv":
        log["event_params"] = log.event_params.map(json.dumps)
    getattr(log, f"to_{suffix}")(path, index=False)
    assert_same_looks(abcore.analyze(path, value="event_params.revenue"), clean)
    assert_same_looks(abcore.analyze(path), clean)
