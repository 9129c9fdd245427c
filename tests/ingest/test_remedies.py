"""A message names the cause, and gives a remedy that works."""

import io
import sys

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore import InputError
from abcore.app.cli import main
from tests.support.logs import SHOP, WEEK, one_row_each, scripted, shop_log, written
from tests.support.results import assert_refusal, codes, facts, left_out, looks_of, message

LOG = shop_log()
USERS = LOG.drop_duplicates("user_id")[["user_id", "variant", "revenue"]]


def refusal(data, **plan):
    with pytest.raises(InputError) as error:
        abcore.analyze(data, **plan)
    return error.value


def test_the_column_at_fault_is_named():
    mixed = LOG.assign(history=LOG.history.astype(str).where(LOG.index % 20 > 0, "new"))
    assert_refusal(
        refusal(mixed, value="revenue", covariate="country,history"), "bad_rows", column="history"
    )
    assert_refusal(
        refusal(LOG, value="revenue", denominator="country"), "labels_for_numbers", column="country"
    )
    typed = LOG.assign(orders=LOG.orders.astype(str).where(LOG.index % 20 > 0, "?"))
    said = str(refusal(typed, value="revenue", denominator="orders"))
    assert "not a number in 'orders'" in said
    assert "--skip-bad-rows" in said


@pytest.mark.parametrize(("yes", "no"), [("ja", "nein"), ("sí", "no")])
def test_words_for_yes_and_no_are_never_skipped(yes, no):
    users = USERS.assign(revenue=np.where(USERS.revenue > 20, yes, no))
    said = str(refusal(users))
    assert f"'revenue={yes}'" in said
    assert "--skip-bad-rows" not in said
    rate = (USERS[USERS.variant == "B"].revenue > 20).mean()
    result = abcore.analyze(users, value="revenue", event=f"revenue={yes}")
    assert looks_of(result)[-1]["mean_arm"] == pytest.approx(rate)


def test_without_ids_equal_rows_are_users_who_are_alike():
    result = abcore.analyze(one_row_each([0, 1] * 50, [0, 1] * 50))
    assert "--drop-duplicates" not in message(result, "duplicate_rows")


@pytest.mark.parametrize(
    ("columns", "is_offered"),
    [
        (["retention_1", "retention_7"], False),
        (["active_1", "active_7", "active_30"], False),
        (["week1", "week2"], True),
        (["bdi.2m", "bdi.4m", "bdi.6m"], True),
    ],
)
def test_only_evenly_spaced_columns_are_offered_as_a_panel(columns, is_offered):
    users = USERS.drop(columns="revenue").assign(**dict.fromkeys(columns, USERS.revenue))
    assert (",".join(columns) in str(refusal(users))) == is_offered


@pytest.mark.parametrize("amount", [1e6, -1e6])
def test_the_dominant_user_is_named_also_once_saved(cli, shown, home, monkeypatch, amount):
    monkeypatch.setattr("abcore.ingest.rows.dealing.ROWS_IN_A_SHARD", 300)
    log = LOG.assign(revenue=LOG.revenue.mask(LOG.user_id == "u77", amount))
    cli("save", "Shop", written(log, home / "log.csv"), "--value", "revenue")
    said = shown()["codes"]["dominant_user"]
    assert said.startswith("One user in")
    assert "'u77'" in cli("show", "Shop")[2]
    assert ("LOW,HIGH" in said) == (amount < 0)


def test_without_ids_the_dominant_users_line_is_named(home):
    users = one_row_each(np.arange(200.0), np.r_[np.arange(9.0), 1e6, np.arange(190.0)])
    result = abcore.analyze(written(users, home / "users.csv"))
    assert facts(result, "dominant_user").items() >= {"line": 211, "file": "users.csv"}.items()


@pytest.mark.parametrize("cap", ["-20,30", (-20, 30), "-20", "5%,95%"])
def test_a_cap_has_a_low_side(cli, shown, cap):
    values = np.random.default_rng(0).normal(0, 40, 400)
    low, high = np.sort(values)[[20, 379]] if "%" in str(cap) else (-20, 30)
    high = None if cap == "-20" else high
    result = abcore.analyze(one_row_each(values[:200], values[200:]), cap=cap)
    assert looks_of(result)[-1]["mean_arm"] == pytest.approx(values[200:].clip(low, high).mean())
    abcore.save("Shop", result)
    assert (shown()["cap_low"], shown()["cap"]) == (low, high)


def test_a_cap_may_have_a_thousands_mark():
    result = abcore.analyze(one_row_each([1.0, 2.0, 9000.0], [1.0, 2.0, 3.0]), cap="1,500")
    assert looks_of(result)[-1]["mean_control"] == pytest.approx(1503 / 3)


@pytest.mark.parametrize("cap", ["1,50", "99%,1%", "-5,-1", "a,b", "-1,2,3"])
def test_a_cap_that_would_move_idle_users_or_is_a_slip_is_refused(cap):
    assert_refusal(refusal(WEEK, cap=cap), "bad_setting")


@pytest.mark.parametrize(
    "flags",
    [
        ["--value", "revenue", "--value", "orders"],
        ["--assignments", "a.csv", "--assignments", "b.csv"],
        ["--lower-is-better", "--higher-is-better"],
    ],
)
def test_a_repeated_option_is_never_dropped(cli, capsys, flags):
    with pytest.raises(SystemExit, match="2"):
        cli("analyze", SHOP, *flags)
    assert "were both given" in capsys.readouterr().err


def test_an_option_may_be_repeated_with_the_same_value(cli):
    assert cli("analyze", SHOP, "--horizon", "14", "--horizon", "14")[0] == 0


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_minus_signs_survive_an_old_console(monkeypatch, encoding):
    console = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", console)
    main(["analyze", str(SHOP), "--control", "variant"])
    printed = console.buffer.getvalue().decode(encoding)
    assert "the effect is -" in printed
    assert "?" not in printed


@pytest.mark.parametrize(
    ("name", "is_doubted"),
    [("duration", False), ("watch_minutes", False), ("revenue", True), ("y", True)],
)
def test_a_measure_that_is_always_positive_is_no_sign_of_missing_users(name, is_doubted):
    log = WEEK.assign(revenue=WEEK.revenue + 1).rename(columns={"revenue": name})
    assert ("buyers_only" in codes(abcore.analyze(log, value=name))) == is_doubted


def test_a_slight_dip_in_a_cumulative_count_may_be_skipped():
    summaries = scripted([0.01] * 8, growth=100)
    is_dip = (summaries.period == 5) & (summaries.arm == "B")
    dipped = summaries.assign(count=summaries["count"].mask(is_dip, 10_350))
    assert "--skip-bad-rows" in str(refusal(dipped, counts="cumulative"))
    result = abcore.analyze(dipped, counts="cumulative", skip_bad_rows=True)
    assert left_out(result) == {"falling_count": 2}
    assert [look["n_control"] for look in looks_of(result)][3:6] == [10_400, 10_400, 10_600]
    halved = summaries.assign(count=summaries["count"].mask(is_dip, 5000))
    assert "--skip-bad-rows" not in str(refusal(halved, counts="cumulative", skip_bad_rows=True))


@pytest.mark.parametrize(
    ("data", "plan", "sentence"),
    [
        (
            WEEK,
            {},
            "Each row is an event; users are 'user_id'; variants are 'variant'; we compare revenue "
            "per user, and higher is better.",
        ),
        (USERS, {"lower_is_better": True}, "Each row is a user; users are"),
        (USERS, {"lower_is_better": True}, "and lower is better."),
        (scripted([0, 0]), {"counts": "cumulative"}, "Each row is a summary of all users so far"),
    ],
)
def test_the_reading_is_one_sentence(data, plan, sentence):
    result = abcore.analyze(data, **plan)
    assert sentence in result.to_dict()["reading"]
    assert sentence in " ".join(str(result).split())


def test_a_filled_date_alone_is_the_outcome():
    bought = pd.Series("2026-03-05", USERS.index).where(USERS.revenue > 0)
    result = abcore.analyze(USERS.drop(columns="revenue").assign(purchase_date=bought))
    rate = (USERS[USERS.variant == "B"].revenue > 0).mean()
    assert looks_of(result)[-1]["mean_arm"] == pytest.approx(rate)
