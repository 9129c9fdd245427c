"""Trackers' exports, with their nested fields."""

import json

import pandas as pd
import pytest

import abcore
from abcore import InputError
from tests.support.logs import WEEK
from tests.support.results import assert_same_looks, left_out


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
    with pytest.raises(InputError, match=r"several experiments.*--where") as question:
        abcore.analyze(path)
    result = abcore.analyze(
        path, where=next(choice for choice in question.value.choices if choice.endswith("checkout"))
    )
    assert_same_looks(result, clean)
    assert left_out(result) == {"filtered": 300}
