"""Simulated files with the traits of real exports, and what each must give.

The figures were worked out apart from abcore.
"""

import json
import shlex

import pytest

from tests.support.logs import SHOP

SMALL = (150, 150, 3.9, 3.9133333333333336)
FIGURES = {
    "flag_false_arm.csv.gz": (500, 500, 9.1124, 8.07196),
    "person_id.csv.gz": (620, 580, 8.065532258064517, 11.974034482758622),
    "join_dt_activity.csv.gz --assignments join_dt_groups.csv.gz": (
        1163,
        1237,
        8.002209802235598,
        7.632101859337106,
    ),
    "insert_id.csv.gz --drop-duplicates": (578, 622, 8.759065743944637, 7.617170418006431),
    "date_outcome.csv.gz": (614, 586, 0.22312703583061888, 0.29180887372013653),
    "date_outcome.csv.gz --value purchase_date": (614, 586, 0.22312703583061888),
    "date_outcome.csv.gz --time visit_date --event purchase_date=*": (614, 586, 0.2231270358),
    "sheet_per_arm.xlsx": (195, 205),
    "sheet_per_arm.xlsx --sheet 'Control Group' --sheet 'Test Group' --arm '(sheet name)'": (195,),
    "same_name/old/log.csv same_name/new/log.csv --arm '(file name)' --control old": (195, 205),
    "ga4_total.csv.gz --counts by-period": (7000, 7000, 0.1, 0.11),
    "oui.csv.gz --value Conversions --event Conversions=oui": (601,),
    "neg_cap.csv.gz --cap -100,100": (616, 584, 6.5922240259740255, 6.988647260273972),
    "zero_weight.csv.gz --split control=50,test=50,old=0": (603,),
    "exp_group.csv.gz --control 1": (609,),
    "folder": SMALL,
    "not_set.csv.gz --where experiment=cart": SMALL,
    "center_visits.csv.gz --assignments centers.csv.gz": SMALL,
    "suspended.csv.gz --value minutes": SMALL,
    "no_refund_yet.csv.gz --plan no_refund_yet.toml": SMALL,
}
VERDICTS = {
    "future_winner.csv.gz --horizon 28": ("continue", "20 April 2026"),
    "flag_false_arm.csv.gz": ("continue", "'false' is read as no variant"),
    "multiple_label.csv.gz": ("continue", "'$multiple' is read as no variant"),
    "churned.csv.gz": ("keep_control", "lower is better"),
    "no_refund_yet.csv.gz --plan no_refund_yet.toml": ("continue", "no row has 'refund'"),
    "rounded_3_events.csv.gz --assignments rounded_3_assignments.csv.gz": ("continue", "rounded"),
}
QUESTIONS = {
    "two_tests.csv.gz": "--where: 'ab_test=",
    "two_flags.jsonl.gz": "Flag Key",
    "currency_col.csv.gz": "--currency: ",
    "suspended.csv.gz": "--value: 'minutes', 'suspended'",
    "oui.csv.gz --value Conversions": "--event: 'Conversions=non', 'Conversions=oui'",
}


@pytest.fixture
def analyze(cli, monkeypatch):
    monkeypatch.chdir(SHOP.with_name("ordinary"))
    return lambda command: cli("analyze", *shlex.split(command), "--json")


@pytest.mark.parametrize("command", FIGURES)
def test_the_last_look_has_the_right_figures(analyze, command):
    status, out, errors = analyze(command)
    assert status == 0, errors
    (comparison,) = json.loads(out)["comparisons"]
    last, expected = comparison["looks"][-1], FIGURES[command]
    found = [last[name] for name in ("n_control", "n_arm", "observed_control", "observed_arm")]
    assert found[: len(expected)] == pytest.approx(expected)


@pytest.mark.parametrize("command", VERDICTS)
def test_the_verdict_is_right_and_says_why(analyze, command):
    outcome, words = VERDICTS[command]
    out = analyze(command)[1]
    assert json.loads(out)["verdict"]["outcome"] == outcome
    assert words in out


@pytest.mark.parametrize("command", QUESTIONS)
def test_what_could_mean_two_things_is_asked(analyze, command):
    status, _, errors = analyze(command)
    assert status == 2
    assert QUESTIONS[command] in errors
