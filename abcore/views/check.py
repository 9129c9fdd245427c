"""The check on one's own data, in words and rows."""

from typing import Any

from abcore.base.figures import counted, level, percent
from abcore.simulation.outcomes import Endings
from abcore.simulation.resplit import Checked
from abcore.views import text
from abcore.views.payload import SCHEMA
from abcore.views.rows import Row


def named_tests(checked: Checked) -> dict[str, Endings]:
    return {
        "This plan": checked.trials.plan,
        "A z-test at every look": checked.trials.z_tests,
        "The same, with rows as users": checked.trials.rows_as_users,
    }


def check_words(checked: Checked) -> tuple[str, str, str]:
    """Headline, reason and tone."""
    rate, allowed = checked.trials.plan.winner_rate, f"the {level(checked.alpha)} allowed"
    users = counted(checked.users, "user")
    if checked.users < checked.all_users:
        users += f", sampled from {checked.all_users:,},"
    how = "/".join(f"{100 * share:.0f}" for share in checked.shares) + " at random"
    if checked.by_entry_period:
        how = "at random, in each entry period's own shares,"
    if checked.cluster:
        how = f"by {checked.cluster}, {how}"
    reason = (
        f"{users} were split {how} {checked.request.runs:,} times, and "
        f"{counted(checked.timeline.count, 'look')} replayed each time. A z-test at every look "
        f"named a false winner in {percent(checked.trials.z_tests.winner_rate)} of them."
    )
    found = f"False winners: {percent(rate)}"
    if not checked.is_within_alpha:
        remedy = "Try the default method, or a cap."
        if checked.by_entry_period and not checked.is_stratified:
            remedy = "The shares changed: compare within entry periods, as the default plan does."
        return f"{found}, above {allowed}", f"{reason} {remedy}", "bad"
    if rate > checked.alpha:
        return f"{found}, within chance of {allowed}", reason, "neutral"
    return f"{found}, within {allowed}", reason, "good"


def power_words(checked: Checked) -> tuple[str, str]:
    """Headline and reason."""
    noun, found = checked.timeline.noun, percent(checked.trials.lifted.winner_rate)
    if checked.median_look:
        reason = f"Half of the splits had decided by {noun} {checked.median_look}."
    else:
        reason = f"Most splits were still undecided after {counted(checked.timeline.count, noun)}."
    if checked.users < checked.all_users:
        reason += " The whole log, being larger than this sample, has more power."
    return f"A {checked.request.lift} improvement is found {found} of the time", reason


def check_rows(checked: Checked) -> list[Row]:
    return [
        {
            "Test": name,
            "False winners": percent(endings.winner_rate),
            "Standard error": percent(endings.winner_rate_error),
        }
        for name, endings in named_tests(checked).items()
    ]


def check_text(checked: Checked) -> str:
    headline, reason, _ = check_words(checked)
    return text.blocks(
        f"{headline}\n{text.paragraph(reason)}",
        text.table(check_rows(checked)),
        text.paragraph(". ".join(power_words(checked))),
    )


def check_payload(checked: Checked) -> dict[str, Any]:
    def figures(endings: Endings) -> dict[str, Any]:
        by_look = checked.by_look(endings).tolist()
        return {"rate": endings.winner_rate, "se": endings.winner_rate_error, "by_look": by_look}

    request, trials = checked.request, checked.trials
    return {
        "schema": SCHEMA,
        "runs": request.runs,
        "seed": request.seed,
        "alpha": checked.alpha,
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
