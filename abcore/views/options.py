"""Options and plans in the words of a form, for pages, the report and the history."""

from collections.abc import Mapping, Sequence
from typing import Any

import tomli_w

from abcore.analysis.judged import Analysis
from abcore.base.figures import counted, level, split_of
from abcore.plans.check import CheckRequest
from abcore.plans.declare import Stage
from abcore.plans.plan import OPTIONS, Plan
from abcore.plans.planning import PlanRequest
from abcore.plans.values import written
from abcore.views.rows import Row

HORIZON_QUESTION = "How long was this planned to run?"
_DECLARED = PlanRequest.options() | CheckRequest.options() | OPTIONS
_TITLES = {name: option.title for name, option in _DECLARED.items()} | {"horizon": HORIZON_QUESTION}
_SHOWN_FIRST = ("user", "arm", "time")


def as_title(option: str, value: str = "") -> str:
    """An option as a page labels it."""
    title = _TITLES.get(option) or option.replace("_", " ").capitalize()
    return f"“{title}” set to {value}" if value else f"“{title}”"


def plan_toml(plan: Plan) -> str:
    return tomli_w.dumps(plan.document())


def plan_difference(before: Plan, after: Plan) -> str:
    """What changed, in words; empty if nothing did."""
    old, new = before.to_dict(), after.to_dict()
    return ", ".join(
        f"{declared.title.lower()} from {_shown(old, name)} to {_shown(new, name)}"
        for name, declared in OPTIONS.items()
        if old.get(name) != new.get(name)
    )


def _shown(settings: dict[str, Any], name: str) -> str:
    value = settings.get(name, OPTIONS[name].default)
    if value in (None, ()):
        return "not set"
    if name == "split_from":
        return "; ".join(value)
    return "=".join(value) if name == "event" else written(value)


def offered_split(settings: Mapping[str, Any]) -> str:
    """A split with its changes, for a person to confirm."""
    design = Plan.parse(settings).design

    def shares(weights: Sequence[tuple[str, float]]) -> str:
        total = sum(weight for _, weight in weights)
        return split_of(weight / total for _, weight in weights)

    stages = [shares(design.split)]
    stages += [f"{shares(each.weights)} from {each.moment}" for each in design.split_from]
    return f"{' / '.join(arm for arm, _ in design.split)}: {', then '.join(stages)}"


def plan_rows(analysis: Analysis) -> list[Row]:
    """The columns first."""
    decision, settings = analysis.plan.decision, analysis.plan.to_dict()
    shown = {name: _shown(settings, name) for name in settings}
    shown |= {"method": decision.method, "alpha": level(decision.alpha)}
    if not analysis.settings.is_single_look:
        shown["horizon"] = counted(analysis.settings.horizon, analysis.timeline.noun)
        if not decision.horizon:
            shown["horizon"] += " (default)"
    for name in shown.keys() & analysis.measured.guessed.keys():
        shown[name] += " (guessed)"
    names = sorted(
        shown, key=lambda name: (OPTIONS[name].stage > Stage.READ, name not in _SHOWN_FIRST)
    )
    return [{"Setting": OPTIONS[name].title, "Value": shown[name]} for name in names]
