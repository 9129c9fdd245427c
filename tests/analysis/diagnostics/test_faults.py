"""Each fault is found by its shape, and its own mend gives the right figure."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.analysis.diagnostics.registry import CHECKS, OF_THE_SURVEY
from abcore.core.messages import as_flag
from abcore.experiments import saved
from abcore.experiments.replanning import change_plan
from abcore.experiments.store.repository import Store
from abcore.ingest.rows import sampling
from tests.support import faults
from tests.support.faults import DAY, HEALTHY, QUESTIONS, START, STOPS, Data, shop
from tests.support.logs import HOSTILE, written
from tests.support.results import facts, refused
from tests.support.tables import observed

NEW = {check.code for check in OF_THE_SURVEY}


def each_of(cases):
    return pytest.mark.parametrize(("code", "make"), cases, ids=[f.__name__ for _, f in cases])


def analysed(data, **more):
    return abcore.analyze(data.events, assignments=data.assignments, **data.settings | more)


def arguments(data, home):
    given = [written(data.events, home / "events.csv")]
    if data.assignments is not None:
        given += ["--assignments", written(data.assignments, home / "assignments.csv")]
    for name, value in data.settings.items():
        given += [as_flag(name)] if value is True else [as_flag(name), value]
    return given


def printed(cli, *given):
    status, out, errors = cli(*given, "--json")
    assert status == 0, errors
    return json.loads(out)


def statuses(result):
    found = result if isinstance(result, dict) else result.to_dict()
    return {each["code"]: each for each in found["checks"]}


def failed(result):
    return {code for code, each in statuses(result).items() if each["status"] == "failed"} & NEW


def assert_mended(result, data):
    last = result["comparisons"][0]["looks"][-1]
    assert (last["observed_control"], last["observed_arm"]) == pytest.approx(data.right, rel=1e-9)
    assert failed(result) <= {"changed_denominator"}


@pytest.fixture(params=["named", "unnamed"])
def naming(request):
    return Data.unnamed if request.param == "unnamed" else lambda data: data


@each_of(QUESTIONS)
def test_a_question_is_asked_and_its_answer_gives_the_right_figure(cli, home, naming, code, make):
    data = naming(make(shop()))
    given = arguments(data, home)
    error = cli.refusal("analyze", *given)
    assert error.said.code == code, error
    assert all(mend.result and mend.flags in str(error) for mend in error.mends)
    flags = shlex.split(error.mends[data.answer].flags)
    assert_mended(printed(cli, "analyze", *given, *flags), data)


@each_of(QUESTIONS[:-1])
def test_the_last_answer_takes_the_rows_as_they_are(code, make):
    data = make(shop())
    with refused(code) as caught:
        analysed(data)
    assert caught.value.mends[-1].changes == {"accept": code}
    result = analysed(data, accept=code)
    assert statuses(result)[code]["status"] == "overruled"
    assert code not in result.verdict.doubts


@each_of(STOPS)
def test_a_broken_experiment_is_stopped_and_its_mend_works(cli, home, naming, code, make):
    data = naming(make(shop(lift=0.3)))
    given = arguments(data, home)
    result = printed(cli, "analyze", *given)
    assert (result["verdict"]["outcome"], failed(result)) == ("check_data", {code})
    check = statuses(result)[code]
    assert (check["level"], bool(check["mends"])) == ("stop", bool(data.right))
    for mend in check["mends"]:
        assert mend["flags"] in cli("analyze", *given)[2]
        assert_mended(printed(cli, "analyze", *given, *shlex.split(mend["flags"])), data)


def test_a_stop_names_the_label_and_the_day():
    found = facts(analysed(faults.lost_exposures(shop(users=9000))), "uneven_segment")
    assert (found["column"], found["label"]) == ("platform", "android")
    assert found["since"] == " since 7 March 2026"
    assert found["share"] == pytest.approx(0.1 / 1.1, abs=0.03)
    when = facts(analysed(faults.outage(shop())), "outage")["when"]
    assert when == "from 8 March 2026 to 9 March 2026"


def test_confirming_the_split_does_not_clear_its_cause():
    result = analysed(faults.rolled_out(shop(lift=0.5)), split="control=2,treatment=3")
    assert (result.verdict.outcome, failed(result)) == ("check_data", {"uneven_segment"})


def test_a_switchback_is_not_called_a_ramp():
    users = shop().one_row_each
    is_on = (users.timestamp - START) // DAY % 4 < 2
    result = analysed(Data(users.assign(variant=np.where(is_on, "treatment", "control"))))
    assert result.verdict.doubts == ["switchback"]


def test_a_changed_denominator_is_a_doubt_with_the_total_beside_it(cli, home):
    data = faults.small_orders(shop())
    given = arguments(data, home)
    result = printed(cli, "analyze", *given)
    assert result["verdict"]["headline"].startswith("Keep control, if the changed denominator")
    (mend,) = statuses(result)["changed_denominator"]["mends"]
    assert_mended(printed(cli, "analyze", *given[:3], *shlex.split(mend["flags"])), data)

    by_value = [*given[:3], "--value", "revenue"]
    as_ratio = printed(cli, "analyze", *by_value, "--denominator", "revenue=*")
    (mend,) = statuses(as_ratio)["changed_denominator"]["mends"]
    assert_mended(printed(cli, "analyze", *by_value, *shlex.split(mend["flags"])), data)


def test_a_stop_is_overruled_on_the_record(cli, shown, home):
    given = arguments(faults.bots(shop()), home)
    assert cli("save", "Shop", *given)[0] == 0
    stopped = shown()
    assert stopped["verdict"]["outcome"] == "check_data"
    assert statuses(stopped)["uneven_segment"]["mends"][0]["flags"] == "--exclude-users is_bot=True"

    reason = f"They are load tests, {HOSTILE}"
    result = analysed(faults.bots(shop()), accept=f"uneven_segment:{reason}")
    check = statuses(result)["uneven_segment"]
    assert (check["status"], check["reason"]) == ("overruled", reason)
    assert result.verdict.outcome != "check_data"
    assert "They are load tests" in result.to_html()
    assert HOSTILE not in result.to_html()
    with refused("no_such_check", close="outage"):
        analysed(faults.bots(shop()), accept="outtage")


def test_a_running_experiment_goes_on_under_a_doubt(cli, shown, home):
    own = shop()
    data = faults.running_total(own)
    early = written(data.until(START + DAY / 4).events, home / "early.csv")
    assert cli("save", "Shop", early)[0] == 0
    assert cli("update", "Shop", written(data.events, home / "all.csv"))[0] == 0
    assert "running_total" in shown()["verdict"]["doubts"]


def test_naming_the_kind_answers_the_question_for_good(cli, shown, home):
    given = arguments(faults.running_total(shop()), home)
    assert cli("save", "Shop", *given, "--metric", "total")[0] == 0
    assert "running_total" not in shown()["verdict"]["doubts"]


@pytest.mark.parametrize("make", HEALTHY)
@pytest.mark.parametrize("lift", [0, 0.4])
def test_a_healthy_look_alike_passes(make, lift, naming):
    if naming is Data.unnamed and make is faults.order_value:
        make = faults.orders_beside_attributes
    assert not failed(analysed(naming(make(days=28, lift=lift))))


def test_lists_that_are_uploaded_arm_by_arm_are_no_switchback():
    users = shop().one_row_each
    at = users.timestamp.dt.floor("D") + pd.to_timedelta(
        users.index % 240 + 300 * (users.variant == "control"), "s"
    )
    assert statuses(analysed(Data(users.assign(timestamp=at))))["switchback"]["status"] == "passed"


def test_a_paused_arm_has_no_outage():
    own = shop(users=9000, share=lambda day: np.where((day > 5) & (day < 9), 0, 0.5))
    assert statuses(analysed(Data(own.one_row_each)))["outage"]["status"] == "passed"


def test_a_hint_in_the_sample_is_confirmed_on_all_rows(monkeypatch):
    own = shop(users=24_000)
    users = own.one_row_each
    kept = users[~((users.platform == "ios") & own.is_treated(users) & own.some(users, 0.35))]
    monkeypatch.setattr(sampling, "_MOST_ROWS", 4000)
    found = facts(analysed(Data(kept)), "uneven_segment")
    assert found["share"] == pytest.approx(
        (kept.variant[kept.platform == "ios"] == "treatment").mean()
    )


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_sample_of_whole_users_finds_the_fault(monkeypatch, has_ids):
    monkeypatch.setattr(sampling, "_MOST_ROWS", 4000)
    data = faults.other_unit(shop(users=12_000))
    settings = {} if has_ids else {"user": "none", "time": "none"}
    events = data.events if has_ids else data.events.drop(columns="user_id")
    assert facts(analysed(Data(events, settings=settings)), "other_unit")["times"] == 100


def test_a_cluster_is_found_in_a_table_that_is_in_another_order():
    own = shop(users=60_000)
    account = own.rng.integers(0, 20_000, 60_000)
    users = own.assignments.assign(variant=np.where(account % 2, "treatment", "control"))
    orders = own.sales.merge(own.assignments[["user_id"]].assign(c1=account))
    with refused("which_cluster", column="c1"):
        analysed(Data(orders.sample(frac=1, random_state=0), users))


def test_the_id_of_a_panel_is_offered_as_the_user():
    panel = shop(users=300).one_row_each[["variant", "revenue"]].rename(columns={"revenue": "y"})
    panel = pd.concat([panel.assign(c1=panel.index, y=panel.y + week) for week in range(3)])
    with refused("which_user") as caught:
        analysed(Data(panel))
    assert caught.value.choices[0] == "c1"


def test_too_many_numbered_periods_are_read_as_one_look(cli, home):
    users = shop().one_row_each.drop(columns="timestamp")
    path = written(users.assign(day=users.index), home / "log.csv")
    assert "--time none" in str(cli.refusal("analyze", path))
    assert observed(abcore.analyze(path, time="none")) == pytest.approx(shop().levels())


def test_an_effect_that_differs_by_a_label_is_a_finding():
    own = shop(users=12_000)
    users = own.one_row_each
    more = np.where(own.is_treated(users) & (users.platform == "ios"), 2, 1)
    result = analysed(Data(users.assign(revenue=users.revenue * more)))
    assert facts(result, "segments_differ")["high"] == "ios"
    check = statuses(result)["segments_differ"]
    assert (check["status"], check["mends"][0]["flags"]) == ("noted", "--by platform")
    assert (
        statuses(analysed(Data(shop(users=12_000, lift=0.5).one_row_each)))["segments_differ"][
            "status"
        ]
        == "passed"
    )


def test_an_effect_that_differs_by_the_stage_of_a_ramp_is_a_finding():
    own = shop(users=20_000, share=lambda day: np.where(day < 7, 0.2, 0.5))
    users = own.one_row_each
    more = np.where(own.is_treated(users) & (users.timestamp >= START + 7 * DAY), 2, 1)
    found = facts(analysed(Data(users.assign(revenue=users.revenue * more))), "segments_differ")
    assert (found["column"], found["high"]) == ("stage of the ramp", "from 9 March 2026")


def test_another_experiment_of_the_table_is_an_attribute():
    own = shop(users=16_000)
    other = own.assignments[own.some(own.users, 0.6)]
    other = other.assign(variant=own.rng.choice(["blue", "red"], len(other)), experiment="colour")
    is_both = own.is_treated(own.sales) & own.sales.user_id.isin(
        other.user_id[other.variant == "red"]
    )
    sales = own.sales.assign(revenue=own.sales.revenue * np.where(is_both, 2, 1))
    exposures = pd.concat([own.assignments.assign(experiment="checkout"), other])
    result = analysed(Data(sales, exposures, {"where": "experiment=checkout"}))
    found = facts(result, "segments_differ")
    assert (found["column"], found["low"], found["high"]) == ("colour", "blue", "red")
    assert facts(result, "overlap")["shares"] == f"{len(other) / 16_000:.1%} in 'colour'"


def test_users_without_rows_explain_a_part_of_the_lift():
    own = shop(users=9000, lift=0.5)
    has_row = own.users.user_id.isin(own.orders.user_id).groupby(own.users.variant).mean()
    found = facts(analysed(Data(own.sales, own.assignments)), "uneven_absence")
    assert found["lift"] == f"{has_row.treatment / has_row.control - 1:+.1%}"


def test_every_check_is_listed_once_on_every_surface(cli, home):
    given = arguments(Data(shop().log), home)
    listed = printed(cli, "analyze", *given)["checks"]
    assert sorted(each["code"] for each in listed) == sorted({check.code for check in CHECKS})
    assert all(check.title for check in CHECKS)
    found = statuses({"checks": listed})
    assert (found["outage"]["status"], found["no_cluster"]["status"]) == (
        "passed",
        "not_applicable",
    )
    text = cli("analyze", *given, "--report", home / "report.html")[1]
    assert all(each["code"] in text for each in listed)
    assert "No variant has a day without outcomes" in (home / "report.html").read_text()


def test_the_page_that_was_shown_is_no_kind_of_row():
    own = shop(users=9000, lift=0.4)
    log = own.log[["user_id", "variant", "timestamp", "revenue"]]
    page = np.where(own.is_treated(log) ^ own.some(log, 0.01), "new", "old")
    assert not failed(analysed(Data(log.assign(page=page))))


def test_a_treatment_without_any_outcome_is_stopped_and_such_a_control_is_not():
    own = shop()
    is_treated = own.is_treated(own.sales)
    assert failed(analysed(Data(own.sales[~is_treated], own.assignments))) == {"outage"}
    assert not failed(analysed(Data(own.sales[is_treated], own.assignments)))


def test_a_stop_outlasts_an_export_that_lacks_its_column(cli, shown, home):
    assert cli("save", "Shop", *arguments(faults.rolled_out(shop()), home))[0] == 0
    assert cli("export", "Shop", home / "shop.abcore")[0] == 0
    assert cli("import", home / "shop.abcore", "--name", "Copy")[0] == 0
    copy = change_plan(Store(), saved.load(Store(), "Copy"), {"cap": "100"})
    assert copy.analysis.stops == ["uneven_segment"]


def test_a_clock_that_puts_every_outcome_before_exposure_is_named():
    own = shop()
    wait = own.sales.timestamp - own.sales.merge(own.assignments, how="left").exposed_at
    own.orders = own.orders[wait < DAY / 24]
    data = faults.shifted_clock(own)
    with refused("all_before_exposure", rows=len(own.orders)):
        analysed(data)
    assert observed(analysed(data, timezone="Etc/GMT+5")) == pytest.approx(data.right)
    with refused("blank_column"):
        analysed(Data(data.events.assign(revenue=np.nan), data.assignments), value="revenue")


@pytest.mark.parametrize(("spend", "is_stopped"), [(0, True), (1, False)])
def test_a_slight_excess_in_one_arm_stops_only_if_its_users_are_odd(spend, is_stopped):
    own = shop(users=4400)
    users = own.one_row_each.groupby("variant").head(2000).assign(flag=False)
    more = users.sample(160, random_state=0).assign(variant="control", flag=True)
    more = more.assign(user_id="x" + more.user_id, revenue=more.revenue * spend)
    assert bool(failed(analysed(Data(pd.concat([users, more]))))) == is_stopped


def test_outcomes_that_were_exported_from_a_later_day_are_a_doubt_and_slow_ones_are_not():
    own = shop()
    data = Data(own.sales[own.sales.timestamp >= START + 8 * DAY], own.assignments)
    result = analysed(data)
    assert failed(result) == {"late_table"}
    (mend,) = statuses(result)["late_table"]["mends"]
    mended = analysed(data, **mend["settings"])
    assert observed(mended) == pytest.approx(own.levels(own.users.exposed_at >= START + 9 * DAY))
    renewals = own.sales.assign(timestamp=own.sales.timestamp + 7 * DAY)
    assert statuses(analysed(Data(renewals, own.assignments)))["late_table"]["status"] == "passed"
