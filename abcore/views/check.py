"""The check on one's own data, in words, rows and charts."""

from typing import Any

import numpy as np
import scipy

from abcore.figures import counted, level, percent
from abcore.simulation.outcomes import UNDECIDED, Endings
from abcore.simulation.resplit import Checked
from abcore.views import markup, style, text
from abcore.views.payload import SCHEMA
from abcore.views.tables import Row

_BEYOND_CHANCE = 0.025


def _tests(checked: Checked) -> dict[str, Endings]:
    return {
        "This plan": checked.plan,
        "A z-test at every look": checked.z_tests,
        "The same, with rows as users": checked.rows_as_users,
    }


def _median_look(checked: Checked) -> int | None:
    """The look by which half of all the lifted runs had decided."""
    shares = checked.lifted.decided_by(np.arange(1, checked.timeline.count + 1))
    return int((shares >= 0.5).argmax()) + 1 if shares[-1] >= 0.5 else None


def is_within_alpha(checked: Checked) -> bool:
    """Unless there are more false winners than an error of alpha would give by chance."""
    winners = int((checked.plan.winner != UNDECIDED).sum())
    return bool(scipy.special.bdtrc(winners - 1, checked.request.runs, checked.options.alpha) > _BEYOND_CHANCE)


def check_words(checked: Checked) -> tuple[str, str, str]:
    """Headline, reason and tone."""
    rate, alpha, timeline = checked.plan.winner_rate, checked.options.alpha, checked.timeline
    split = "/".join(f"{100 * share:.0f}" for share in checked.shares)
    sample = f", sampled from {checked.all_users:,}," if checked.users < checked.all_users else ""
    said = (
        f"{counted(checked.users, 'user')}{sample} were split {split} at random {checked.request.runs:,} times, and "
        f"{counted(timeline.count, 'look')} replayed each time. A z-test at every look named a false winner in "
        f"{percent(checked.z_tests.winner_rate)} of them."
    )
    if not is_within_alpha(checked):
        return (
            f"False winners: {percent(rate)}, above the {level(alpha)} allowed",
            f"{said} Try the default method, or a cap.",
            "bad",
        )
    standing = "within" if rate <= alpha else "within chance of"
    return (
        f"False winners: {percent(rate)}, {standing} the {level(alpha)} allowed",
        said,
        "good" if rate <= alpha else "neutral",
    )


def power_words(checked: Checked) -> tuple[str, str]:
    median, noun = _median_look(checked), checked.timeline.noun
    when = (
        f"Half of the splits had decided by {noun} {median}."
        if median
        else f"Most splits were still undecided after {counted(checked.timeline.count, noun)}."
    )
    sample = (
        " The whole log, being larger than this sample, has more power." if checked.users < checked.all_users else ""
    )
    return (
        f"A {checked.request.lift} improvement is found {percent(checked.lifted.winner_rate)} of the time",
        when + sample,
    )


def _error(rate: float, runs: int) -> float:
    return float((rate * (1 - rate) / runs) ** 0.5)


def check_rows(checked: Checked) -> list[Row]:
    rates = {name: endings.winner_rate for name, endings in _tests(checked).items()}
    return [
        {"Test": name, "False winners": percent(rate), "Standard error": percent(_error(rate, checked.request.runs))}
        for name, rate in rates.items()
    ]


def check_text(checked: Checked) -> str:
    headline, reason, _ = check_words(checked)
    return text.blocks(
        [
            f"{headline}\n{text.paragraph(reason)}",
            text.table(check_rows(checked)),
            text.paragraph(". ".join(power_words(checked))),
        ]
    )


def check_html(checked: Checked) -> str:
    return markup.banner(*check_words(checked), ". ".join(power_words(checked)), small=True) + markup.table(
        check_rows(checked)
    )


def check_payload(checked: Checked) -> dict[str, Any]:
    looks, runs = np.arange(1, checked.timeline.count + 1), checked.request.runs

    def record(endings: Endings) -> dict[str, Any]:
        return {
            "rate": endings.winner_rate,
            "se": _error(endings.winner_rate, runs),
            "by_look": endings.decided_by(looks).tolist(),
        }

    about = {
        "schema": SCHEMA,
        "runs": runs,
        "seed": checked.request.seed,
        "alpha": checked.options.alpha,
        "split": checked.shares.tolist(),
    }
    return about | {
        "users": checked.users,
        "all_users": checked.all_users,
        "within_alpha": is_within_alpha(checked),
        "false_winners": dict(
            zip(("plan", "z_test", "rows_as_users"), map(record, _tests(checked).values()), strict=True)
        ),
        "power": {"lift": checked.request.lift.size, "median_look": _median_look(checked), **record(checked.lifted)},
    }


def _curves(checked: Checked, curves: dict[str, Endings], title: str, mark: float, label: str) -> Any:
    chart, looks = style.figure("", title, 340), np.arange(1, checked.timeline.count + 1)
    for index, (name, endings) in enumerate(curves.items()):
        line = {"color": style.colour(index), "width": 2 if index else 3.5}
        chart.add_scatter(
            x=looks,
            y=endings.decided_by(looks),
            name=name,
            line=line,
            mode="lines" if len(looks) > 1 else "markers",
            hoverinfo="y+name",
        )
    chart.add_hline(
        y=mark,
        line={"color": style.GREY, "dash": "dot"},
        annotation_text=label,
        annotation_position="top right" if len(curves) > 1 else "top left",
    )
    style.look_axis(chart, checked.timeline, len(looks))
    return chart.update_yaxes(tickformat=".0%", rangemode="tozero").update_layout(showlegend=True)


def false_winners_chart(checked: Checked) -> Any:
    return _curves(checked, _tests(checked), "Splits with a false winner", checked.options.alpha, "alpha")


def found_chart(checked: Checked) -> Any:
    chart = _curves(
        checked,
        {f"This plan, with a {checked.request.lift} improvement": checked.lifted},
        "Splits that found it",
        0.8,
        "80%",
    )
    return chart.update_yaxes(range=[0, 1.03])
