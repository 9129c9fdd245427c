"""One person's two ids: links bring outcomes to the exposed id, and never merge two of those."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.ingest.rows import dealing
from tests.support.logs import shop_log, written
from tests.support.results import (
    assert_same_looks,
    codes,
    facts,
    is_within,
    left_out,
    looks_of,
    refused,
)
from tests.support.tables import observed, totals

LOG = shop_log(users=600)[["user_id", "variant", "timestamp", "revenue"]]
CLEAN = abcore.analyze(LOG)
NUMBER = LOG.user_id.str[1:].astype(int)
ROW = LOG.groupby("user_id").cumcount()
LOGS_IN = (NUMBER % 3 > 0) & (ROW > 0)


def with_two_ids(anonymous="cookie", login="member", *, drops_cookie=True, numbered=False):
    """Some users log in at their second row. Later rows may have the login's id alone."""
    cookies = NUMBER.astype(str) if numbered else "c" + NUMBER.astype(str)
    members = ((NUMBER + 1) % 600).astype(str) if numbered else "m" + NUMBER.astype(str)
    ids = {
        anonymous: cookies.mask(LOGS_IN & (ROW > 1) & drops_cookie),
        login: members.where(LOGS_IN),
    }
    return LOG.drop(columns="user_id").assign(**ids)


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("ids", [("cookie", "member"), ("member", "cookie")])
def test_a_row_with_either_id_counts_for_the_exposed_one(ids, numbered, home):
    log = written(with_two_ids(numbered=numbered), home / "log.csv")
    result = abcore.analyze(log, user=ids[0], alias=ids[1])
    assert_same_looks(result, CLEAN)
    assert left_out(result) == {}
    assert result.to_dict()["plan"]["user"] == ["cookie"]
    assert facts(result, "linked_ids")["rows"] == (LOGS_IN & (ROW > 1)).sum()


def test_a_login_links_although_a_filter_leaves_out_its_row(cli, home):
    log = with_two_ids().assign(event=np.where(ROW == 1, "login", "visit"))
    told = ["--user", "cookie", "--alias", "member", "--where", "event=visit"]
    result = abcore.analyze(log, user="cookie", alias="member", where="event=visit")
    assert_same_looks(result, abcore.analyze(LOG[ROW != 1]))
    assert cli("save", "Shop", written(log, home / "log.csv"), *told)[0] == 0
    assert cli("export", "Shop", home / "shop.abcore")[0] == 0


def test_a_choice_of_days_does_not_undo_earlier_identities():
    tables = company()
    tables["identities"] = tables["identities"].assign(timestamp=pd.Timestamp("2026-01-01"))
    result = abcore.analyze(tables, where="timestamp >= '2026-03-01'")
    assert observed(result) == pytest.approx(totals(LOG, OF_MEMBERS))


def test_links_reach_across_shards(monkeypatch):
    monkeypatch.setattr(dealing, "ROWS_IN_A_SHARD", 200)
    assert_same_looks(abcore.analyze(with_two_ids(), user="cookie", alias="member"), CLEAN)


@pytest.mark.parametrize(
    ("anonymous", "more"),
    [
        ("anonymousId", {}),
        ("user_pseudo_id", {}),
        ("device_id", {"server_upload_time": "2026-04-01"}),
    ],
)
def test_a_trackers_own_ids_are_linked_unasked(anonymous, more):
    log = with_two_ids(anonymous, "user_id").assign(**more)
    assert_same_looks(abcore.analyze(log), CLEAN)
    nobody_logs_in = log.assign(**{anonymous: LOG.user_id, "user_id": None})
    assert_same_looks(abcore.analyze(nobody_logs_in), CLEAN)


def test_a_device_beside_a_user_is_not_linked_unasked_and_none_declines():
    assert "alias" not in abcore.analyze(LOG.assign(device_id=NUMBER // 2)).to_dict()["plan"]
    log = with_two_ids("anonymous_id", "user_id", drops_cookie=False)
    assert abcore.analyze(log, alias="none").to_dict()["plan"]["alias"] == "none"


@pytest.mark.parametrize("skips", [False, True])
def test_rows_with_only_the_other_id_are_never_skipped(skips):
    log = with_two_ids("visitor_id", "customer_id", drops_cookie=False)
    with refused("bad_rows", other="visitor_id") as caught:
        abcore.analyze(log, user="customer_id", skip_bad_rows=skips)
    assert caught.value.option == "alias"
    assert_same_looks(abcore.analyze(log, user="customer_id", alias="visitor_id"), CLEAN)


def company(numbered=False):
    log = with_two_ids("anonymous_id", "user_id", numbered=numbered, drops_cookie=False)
    member = log.groupby("anonymous_id").user_id.transform("first")
    return {
        "exposures": log[ROW == 0][["anonymous_id", "variant", "timestamp"]],
        "identities": log.dropna()[["anonymous_id", "user_id"]].drop_duplicates(),
        "orders": log.assign(user_id=member)[member.notna()][["user_id", "timestamp", "revenue"]],
    }


OF_MEMBERS = LOG.revenue[LOGS_IN.groupby(LOG.user_id).transform("any")]


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("name", ["user_id", "customer_id"])
def test_a_table_of_identities_links_two_others(name, numbered):
    tables = company(numbered)
    tables["orders"] = tables["orders"].rename(columns={"user_id": name})
    result = abcore.analyze(tables)
    assert observed(result) == pytest.approx(totals(LOG, OF_MEMBERS))
    assert_same_looks(abcore.analyze(tables, plan=result.to_dict()["plan"]), result)


def test_assignments_that_have_both_ids_link_them():
    tables = company()
    exposures = tables["exposures"].merge(tables["identities"], how="left")
    result = abcore.analyze(tables["orders"], assignments=exposures)
    assert observed(result) == pytest.approx(totals(LOG, OF_MEMBERS))
    again = abcore.analyze(tables["orders"], assignments=exposures, plan=result.to_dict()["plan"])
    assert_same_looks(again, result)


def test_a_login_on_two_exposed_devices_merges_neither_and_goes_to_the_earlier():
    tables = company()
    linked = tables["exposures"].merge(tables["identities"]).head(40)
    second = linked.assign(
        anonymous_id="second " + linked.anonymous_id, variant="B", timestamp=LOG.timestamp.max()
    )
    for name in ("exposures", "identities"):
        tables[name] = pd.concat([second[tables[name].columns], tables[name]])
    result = abcore.analyze(tables)
    a, b = LOG.groupby("variant").user_id.nunique()
    assert (looks_of(result)[-1]["n_control"], looks_of(result)[-1]["n_arm"]) == (a, b + 40)
    expected = totals(LOG, OF_MEMBERS)
    assert observed(result) == pytest.approx([expected[0], expected[1] * b / (b + 40)])
    assert facts(result, "shared_links")["counts"] == "0 in 'A', 40 in 'B'"


def test_another_persons_login_on_a_shared_device_is_not_brought_in():
    log = LOG.assign(device_id="d" + NUMBER.astype(str))
    others = log.assign(user_id="other " + log.user_id, variant=None, revenue=500.0)
    assert_same_looks(
        abcore.analyze(pd.concat([log, others]), user="user_id", alias="device_id"), CLEAN
    )


def test_a_placeholder_for_guests_links_nobody():
    log = with_two_ids(drops_cookie=False).fillna({"member": "guest"})
    strangers = log.head(300).assign(
        cookie=lambda own: "x" + own.cookie, member="guest", variant=None, revenue=500.0
    )
    result = abcore.analyze(pd.concat([log, strangers]), user="cookie", alias="member")
    assert_same_looks(result, CLEAN)
    assert facts(result, "crowded_ids")["count"] == 1


def test_ids_that_link_to_nothing_are_refused():
    tables = company()
    unlike = tables["identities"].assign(anonymous_id=lambda own: "x" + own.anonymous_id)
    with refused("links_nothing"):
        abcore.analyze(tables | {"identities": unlike})
    with refused("ids_never_match", table="orders"):
        abcore.analyze(
            tables | {"orders": tables["orders"].assign(user_id=lambda own: "x" + own.user_id)}
        )
    with refused("links_nothing"):
        abcore.analyze(LOG.assign(member=None), alias="member")
    with refused("no_such_column", column="membr", close="member"):
        abcore.analyze(with_two_ids(), user="cookie", alias="membr")


def test_what_only_a_later_login_tells_is_not_known_at_entry():
    tables = company()
    customers = tables["identities"][["user_id"]].assign(
        tier=lambda own: np.where(own.index % 2, "gold", "plain")
    )
    late = abcore.analyze(tables | {"customers": customers}, by="tier")
    assert {each["segment"] for each in late.to_dict()["segments"] if each["n_arm"]} == {
        "(not set)"
    }
    assert "linked_later" in codes(late)
    with refused("chosen_by_login"):
        abcore.analyze(tables | {"customers": customers}, where="tier=gold")
    known = tables["identities"].assign(linked_at=pd.Timestamp("2026-01-01"))
    early = abcore.analyze(tables | {"customers": customers, "identities": known}, by="tier")
    assert {each["segment"] for each in early.to_dict()["segments"]} == {
        "gold",
        "plain",
        "(not set)",
    }
    assert len(looks_of(early)) == len(looks_of(CLEAN))


def world(rng, lift, users=1000, days=10):
    """People buy whether or not they log in, and bought before the test too, under their login.

    The arm makes them twice as likely to log in. From then on their orders have only that id.
    """
    arm, entry = rng.integers(2, size=users), rng.uniform(0, days, users)
    appetite = rng.gamma(2, 0.5, users)
    login = np.where(
        rng.random(users) < 0.35 * (1 + arm), entry + rng.exponential(1, users), np.inf
    )
    buyer = np.repeat(np.arange(users), rng.poisson(0.4 * (days + 14) * appetite))
    day = rng.uniform(-14, days, len(buyer))
    is_member = (day < 0) | (day >= login[buyer])
    gain = 1 + lift * arm[buyer] * (day >= entry[buyer])

    def named(prefix, numbers):
        return pd.Series(numbers).astype(str).radd(prefix)

    def moments(numbers):
        return pd.Timestamp("2026-03-02") + pd.to_timedelta(np.round(numbers * 86_400), "s")

    known = np.flatnonzero(login < days)
    exposures = {
        "anonymous_id": named("c", range(users)),
        "variant": np.array(["A", "B"])[arm],
        "timestamp": moments(entry),
    }
    identities = {
        "anonymous_id": named("c", known),
        "user_id": named("m", known),
        "logged_in_at": moments(login[known]),
    }
    orders = {
        "anonymous_id": named("c", buyer).mask(is_member),
        "user_id": named("m", buyer).where(is_member),
        "timestamp": moments(day),
        "revenue": rng.lognormal(3, 0.5, len(buyer)) * gain,
    }
    columns = {"exposures": exposures, "identities": identities, "orders": orders}
    return {name: pd.DataFrame(own) for name, own in columns.items()}


def outcomes(runs, lift=0.0, arrange=lambda tables: tables):
    rng = np.random.default_rng(0)
    verdicts = (abcore.analyze(arrange(world(rng, lift)), horizon=10).verdict for _ in range(runs))
    return pd.Series([each.outcome for each in verdicts])


@pytest.mark.slow
def test_false_winners_stay_within_alpha_when_the_arm_changes_who_logs_in():
    runs = 200
    false = outcomes(runs).isin(["ship", "keep_control"]).mean()
    print(f"False winners with linked ids: {false:.1%}")
    assert is_within(false, runs)
    assert (outcomes(20, lift=0.6) == "ship").mean() >= 0.8


@pytest.mark.slow
def test_history_that_came_through_a_later_login_would_name_false_winners():
    def backdated(tables):
        return tables | {
            "identities": tables["identities"].assign(logged_in_at=pd.Timestamp("2026-01-01"))
        }

    assert outcomes(30, arrange=backdated).isin(["ship", "keep_control"]).mean() > 0.3
