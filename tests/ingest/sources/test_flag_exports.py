"""Simulated exports of flag services and trackers, in the shapes that their makers describe."""

import json

import numpy as np
import pandas as pd
import pytest

import abcore
from tests.support.faults import DAY, shop
from tests.support.results import left_out, refused
from tests.support.tables import observed

SHOP, OTHER = shop(users=900), shop(1, users=700)
USERS = SHOP.assignments
OTHERS = OTHER.assignments.assign(user_id="x" + OTHER.users.user_id)
BOTH = pd.concat([USERS.assign(test="checkout"), OTHERS.assign(test="search")])


def as_lines(records, path):
    path.write_text("\n".join(json.dumps(each, default=str) for each in records))
    return path


def statsig(rows):
    names = {"user_id": "unit_id", "variant": "experiment_group", "test": "name"}
    return rows.rename(columns=names | {"exposed_at": "first_exposure_utc"}).assign(
        unit_type="user_id"
    )


def unleash(rows):
    outside = OTHERS.assign(user_id="y" + OTHERS.user_id, variant="disabled", test="checkout")
    rows = pd.concat([rows, outside]).rename(columns={"test": "featureName"})
    return rows.assign(eventType="getVariant", enabled=rows.variant != "disabled")


def launchdarkly(rows):
    """Each user was also given the default on the day before entering."""
    early = rows.assign(
        variant="control", exposed_at=rows.exposed_at - DAY, experiment_iteration_id=None
    )
    rows = pd.concat([early, rows.assign(experiment_iteration_id="i1")])
    return rows.rename(
        columns={"user_id": "context_key", "variant": "variation_name", "test": "flag_key"}
    )


def launchdarkly_events(rows):
    rows = launchdarkly(rows)
    return rows.assign(inExperiment=rows.pop("experiment_iteration_id").notna())


def under_any_name(rows):
    own = np.where(rows.test == "search", "ranked", "one_page")
    return rows.assign(variant=rows.variant.where(rows.variant == "control", own)).rename(
        columns={"test": "c1"}
    )


@pytest.mark.parametrize(
    ("export", "column"),
    [
        (statsig, "name"),
        (unleash, "featureName"),
        (launchdarkly, "flag_key"),
        (launchdarkly_events, "flag_key"),
        (under_any_name, "c1"),
    ],
)
@pytest.mark.parametrize("spelt", [str, str.upper])
def test_experiments_are_not_pooled_and_users_outside_one_are_in_no_arm(export, column, spelt):
    exposures, column = export(BOTH).rename(columns=spelt), spelt(column)
    with refused("which_experiment", column=column):
        abcore.analyze(SHOP.sales, assignments=exposures)
    result = abcore.analyze(SHOP.sales, assignments=exposures, where=f"{column}=checkout")
    assert (observed(result), result.verdict.doubts) == (pytest.approx(SHOP.levels()), [])


def test_a_name_or_a_flag_that_is_something_else_is_left_alone():
    named = USERS.assign(name=SHOP.users.country, in_experiment=USERS.variant == "treatment")
    assert observed(abcore.analyze(SHOP.sales, assignments=named)) == pytest.approx(SHOP.levels())
    is_late = (
        (USERS.variant == "treatment") & (SHOP.users.platform == "web") & (USERS.index % 2 == 0)
    )
    third = USERS.assign(
        platform=SHOP.users.platform, variant=USERS.variant.mask(is_late, "web only")
    )
    assert len(abcore.analyze(SHOP.sales, assignments=third).to_dict()["comparisons"]) == 2


@pytest.mark.parametrize("is_sent_by_a_server", [False, True])
def test_mixpanel_changes_its_id_at_a_login(home, is_sent_by_a_server):
    def record(event, number, time, **properties):
        return {
            "event": event,
            "properties": {"time": int(time.timestamp()), "$insert_id": f"{event}{number}"}
            | properties,
        }

    def ids(user, *, is_known):
        known = {"distinct_id": user, "$user_id": user} if is_known else {}
        return {"distinct_id": f"$device:d{user}", "$device_id": f"d{user}"} | known

    records = [
        record(
            "$experiment_started",
            at,
            row.exposed_at,
            variant=row.variant,
            **ids(row.user_id, is_known=at % 4 == 0),
        )
        for at, row in enumerate(USERS.itertuples())
    ]
    for at, row in enumerate(SHOP.sales.itertuples()):
        own = ids(row.user_id, is_known=True)
        records.append(record("Login", at, row.timestamp, **own))
        own = {"distinct_id": row.user_id} if is_sent_by_a_server else own
        records.append(record("Purchase", at, row.timestamp, revenue=row.revenue, **own))
    records.sort(key=lambda each: each["properties"]["time"])
    result = abcore.analyze(as_lines(records, home / "mixpanel.jsonl"))
    assert observed(result) == pytest.approx(SHOP.levels())


def test_a_firebase_export_is_not_steered_to_lifetime_revenue_and_may_lack_ids(home):
    log = SHOP.log
    declined = log[:90].assign(user_id=None)
    so_far = log.groupby("user_id").revenue.cumsum().tolist() + [0] * len(declined)
    records = [
        {
            "event_timestamp": row.timestamp.value // 1000,
            "event_name": "in_app_purchase" if row.revenue else "session_start",
            "event_value_in_usd": row.revenue or None,
            "user_pseudo_id": row.user_id if isinstance(row.user_id, str) else None,
            "user_ltv": {"revenue": total, "currency": "USD"},
            "user_properties": [
                {
                    "key": "firebase_exp_7",
                    "value": {"string_value": str(int(row.variant != "control"))},
                }
            ],
        }
        for row, total in zip(pd.concat([log, declined]).itertuples(), so_far, strict=True)
    ]
    result = abcore.analyze(as_lines(records, home / "firebase.jsonl"))
    assert observed(result) == pytest.approx(SHOP.levels())
    assert left_out(result) == {"not_tracked": len(declined)}
