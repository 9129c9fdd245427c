"""An A/A test on one's own data, in words and rows."""

from typing import Any

from abcore.config.metric import BETTER
from abcore.core.formatting import counted, level, percent
from abcore.report import text
from abcore.report.data import SCHEMA
from abcore.report.naming import Row, Words
from abcore.simulation.aa_test import AATest
from abcore.simulation.outcomes import Endings


def named_tests(checked: AATest) -> dict[str, Endings]:
    return {
        "This plan": checked.trials.plan,
        "A z-test in every period": checked.trials.z_tests,
        "The same, with rows as users": checked.trials.rows_as_users,
    }


def aa_test_words(checked: AATest) -> Words:
    """Headline, reason and tone."""
    rate, allowed = checked.trials.plan.winner_rate, f"the {level(checked.alpha)} allowed"
    users = counted(checked.users, "user")
    if checked.users < checked.all_users:
        users += f", sampled from {checked.all_users:,},"
    how = "/".join(f"{100 * share:.0f}" for share in checked.shares) + " at random"
    if checked.by_entry_period:
        how = "at random, in each exposure period's own shares,"
    if checked.cluster:
        how = f"by {checked.cluster}, {how}"
    reason = (
        f"{users} were split {how} {checked.request.runs:,} times, and "
        f"{counted(checked.timeline.count, 'period')} replayed each time. A z-test in every "
        f"period named a false winner in {percent(checked.trials.z_tests.winner_rate)} of them."
    )
    if checked.goal != BETTER:
        reason += (
            " This checks the plan's confidence interval against zero, as if it sought a better "
            "variant. For the power of its own goal, use the planner."
        )
    found = f"False winners: {percent(rate)}"
    if checked.timeline.count > checked.horizon:
        at_end = percent(checked.at_planned_end(checked.trials.plan))
        found = f"False winners: {at_end} by the planned end and {percent(rate)} in all"
    if not checked.is_within_alpha:
        remedy = "Try the default method, or a cap."
        if checked.by_entry_period and not checked.is_stratified:
            remedy = (
                "The shares changed: compare within exposure periods, as the default plan does."
            )
        return f"{found}, above {allowed}", f"{reason} {remedy}", "bad"
    if rate > checked.alpha:
        return f"{found}, within chance of {allowed}", reason, "neutral"
    return f"{found}, within {allowed}", reason, "good"


def power_words(checked: AATest) -> tuple[str, str]:
    """Headline and reason."""
    noun, count, lifted = checked.timeline.noun, checked.timeline.count, checked.trials.lifted
    found = percent(checked.at_planned_end(lifted))
    headline = f"A {checked.request.lift} improvement is found {found} of the time"
    if checked.timeline.is_single_look:
        return headline, "The log has no time, so it is analysed once."
    headline += f" by {noun} {checked.planned_end}"
    reason = "That is the planned end."
    if count > checked.horizon:
        reason += f" Run on to {noun} {count}, it would be {percent(lifted.winner_rate)}."
    elif count < checked.horizon:
        reason = f"The log ends there, before the {counted(checked.horizon, noun)} planned."
    if checked.median_look:
        reason += f" Half of the splits had decided by {noun} {checked.median_look}."
    if checked.users < checked.all_users:
        reason += " The whole log, being larger than this sample, has more power."
    return headline, reason


def aa_test_rows(checked: AATest) -> list[Row]:
    noun, count = checked.timeline.noun, checked.timeline.count
    rows = []
    for name, endings in named_tests(checked).items():
        row, title = {"Test": name}, "False winners"
        if count > checked.horizon:
            row[f"{title} by {noun} {checked.horizon}"] = percent(checked.at_planned_end(endings))
            title = f"By {noun} {count}"
        row[title] = percent(endings.winner_rate)
        rows.append(row | {"Standard error": percent(endings.winner_rate_error)})
    return rows


def aa_test_text(checked: AATest) -> str:
    headline, reason, _ = aa_test_words(checked)
    return text.blocks(
        f"{headline}\n{text.paragraph(reason)}",
        text.table(aa_test_rows(checked)),
        text.paragraph(". ".join(power_words(checked))),
    )


def aa_test_payload(checked: AATest) -> dict[str, Any]:
    def figures(endings: Endings) -> dict[str, Any]:
        return {
            "rate": endings.winner_rate,
            "se": endings.winner_rate_error,
            "rate_at_horizon": checked.at_planned_end(endings),
            "by_look": checked.by_look(endings).tolist(),
        }

    request, trials = checked.request, checked.trials
    return {
        "schema": SCHEMA,
        "runs": request.runs,
        "seed": request.seed,
        "alpha": checked.alpha,
        "horizon": checked.horizon,
        "split": checked.shares.tolist(),
        "by_entry_period": checked.by_entry_period,
        "cluster": checked.cluster,
        "users": checked.users,
        "all_users": checked.all_users,
        "within_alpha": checked.is_within_alpha,
        "false_winners": {
            "plan": figures(trials.plan),
            "z_test": figures(trials.z_tests),
            "rows_as_users": figures(trials.rows_as_users),
        },
        "power": {
            "lift": request.lift.size,
            "median_look": checked.median_look,
            **figures(trials.lifted),
        },
    }
