"""A plan in the words of a form, and the sentence that says how the data were read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import tomli_w

from abcore.analysis.evaluation import Analysis
from abcore.config.choices import DEFAULT_METHOD
from abcore.config.conditions import condition
from abcore.config.metric import PRE_EXPERIMENT, PRE_EXPOSURE, Metric
from abcore.config.options import Stage
from abcore.config.parts import DataPlan
from abcore.config.plan import OPTIONS, AnyPlan, Plan, ResolvedPlan
from abcore.config.requests import AATestRequest, PowerRequest
from abcore.config.spec import Spec, Strategy, World
from abcore.config.tables import Role, TablePlan, written_tables
from abcore.config.values import NO_COLUMN, written
from abcore.core.formatting import counted, level, listing, quoted, split_of, uncapitalised
from abcore.core.limits import MAX_EXPRESSION_LENGTH
from abcore.ingest.cells import ANY
from abcore.ingest.columns.tables import tables_in_use
from abcore.metrics.registry import KINDS
from abcore.report.definitions import condition_in_words
from abcore.report.naming import Row, method_name, metric_name
from abcore.stats.registry import METHODS

# Options and plans in the words of a form, for pages, the report and the history.

HORIZON_QUESTION = "How long was this planned to run?"
KIND_OF_METRIC = "Kind of metric"
_SHOWN_FIRST = ("user", "arm", "time")
_DECLARED = Metric.options() | PowerRequest.options() | AATestRequest.options() | OPTIONS
_DECLARED |= {f"world.{name}": option for name, option in World.options().items()}
_DECLARED |= {f"strategy.{name}": option for name, option in Strategy.options().items()}
_DECLARED |= {f"spec.{name}": option for name, option in Spec.options().items()}
_TITLES = {name: option.title for name, option in _DECLARED.items()} | {
    "horizon": HORIZON_QUESTION,
    "metric": KIND_OF_METRIC,
    "attach": "Allow them, and read them now",
    "full": "Read everything again",
    "all_data": "With every row and column",
    "accept_source": "Accept the source as it is",
}
_LABELS: dict[str, Mapping[str, str]] = {
    "method": {name: method_name(method) for name, method in METHODS.items()}
    | {DEFAULT_METHOD: f"{METHODS[DEFAULT_METHOD].title} (default)"},
    "metric": {name: kind.title for name, kind in KINDS.items()},
    "population": {
        "iid": "Users observed once",
        "growing": "Users arrive and stay",
        "static": "A fixed cohort",
    },
    "goal": {
        "better": "Find a better variant",
        "no-worse": "Show that it is no worse",
        "measure": "Only measure the effect",
    },
    "quantile_of": {"users": "Users' totals", "rows": "Single rows"},
    "outcome": {"gaussian": "Normal", "bernoulli": "Yes or no", "revenue": "Like revenue"},
    "policy": {
        "split": "Fixed split",
        "etc": "Explore, then commit (ETC)",
        "ucb": "Upper confidence bound (UCB)",
    },
    "stratify": {"auto": "Wherever possible", "entry": "In every period", "none": "Never"},
    "two_arm_users": {"drop": "Leave them out", "first": "Keep in the first variant"},
    "date_order": {"dmy": "Day first", "mdy": "Month first"},
    "decimal": {".": "Point (1,234.5)", ",": "Comma (1.234,5)"},
    "counts": {"cumulative": "Everyone so far", "by-period": "One period"},
    "role": {
        "guardrail": "Guardrail",
        "info": "For information",
        "events": "Events: what users did",
        "assignments": "Assignments to variants",
        "attributes": "Attributes of users",
        "identities": "Identities: two ids of a person",
    },
    "lower_is_better": {"yes": "Yes: lower is better", "no": "No: higher is better"},
    "drop_duplicates": {"yes": "Yes: count each row once", "no": "No: each is a real event"},
    "sheet": {ANY: "* All of them"},
    "currency": {ANY: "* All are in one"},
    "covariate": {
        PRE_EXPERIMENT: "Its history before the experiment",
        PRE_EXPOSURE: "The metric before exposure",
        NO_COLUMN: "None: not even history",
    },
    "alias": {NO_COLUMN: "None: link no ids"},
    "user": {NO_COLUMN: "None: a row each"},
    "arm": {NO_COLUMN: "None: only check a plan"},
    "time": {NO_COLUMN: "None: analyse once"},
    "value": {NO_COLUMN: "None: count rows"},
    "cluster": {NO_COLUMN: "None: users one by one"},
    "exposure_time": {NO_COLUMN: "None: from the start"},
}
_HOLD_MATCHES = ("event", "trigger", "where", "denominator", "value")


def label_of(name: str) -> Callable[[str], str]:
    """Give the function by which a page shows an option's values."""

    def shown(value: str) -> str:
        if "=" in value and name in _HOLD_MATCHES and len(value) <= MAX_EXPRESSION_LENGTH:
            return condition_in_words(condition(value))
        return _LABELS.get(name.rpartition(".")[2], {}).get(value, value)

    return shown


def as_title(option: str, value: str = "") -> str:
    """An option as a page labels it."""
    if option.startswith("tables."):
        option = option.rpartition(".")[2]
    title = _TITLES.get(option) or option.replace("_", " ").capitalize()
    if (option, value) == ("lower_is_better", "no"):
        return "“Higher is better”"
    if (option, value) == ("drop_duplicates", "no"):
        return "“The repeats are real events”"
    if option == "metric" and (kind := KINDS.get(value)):
        is_alone = sum(each.family == kind.family for each in KINDS.values()) == 1
        return f"“{title}” set to “{kind.family}”" + ("" if is_alone else f" and “{kind.title}”")
    return f"“{title}” set to “{label_of(option)(value)}”" if value else f"“{title}”"


def plan_sentence(plan: AnyPlan) -> str:
    """The settings that decide a verdict."""
    inference, settings = plan.inference, plan.to_dict()
    periods = plan.data.every or "look"
    said = [
        method_name(METHODS[inference.method]),
        f"alpha {level(inference.alpha)}",
        counted(inference.horizon, periods) if inference.horizon else "no length stated",
    ]
    told = (
        "fixed",
        "tables",
        "method",
        "alpha",
        "horizon",
        "user",
        "arm",
        "time",
        "every",
        "exposure_time",
    )
    for name in (name for name in settings if name not in told):
        said.append(f"{uncapitalised(OPTIONS[name].title)}: {_shown(settings, name)}")
    return f"The plan being checked: {'; '.join(said)}."


def plan_toml(plan: ResolvedPlan) -> str:
    return tomli_w.dumps(plan.document())


def plan_difference(before: AnyPlan, after: AnyPlan) -> str:
    """What changed, in words; empty if nothing did."""
    old, new = before.to_dict(), after.to_dict()
    said = _changes(
        old, new, [name for name in OPTIONS if name not in ("metrics", "tables", "fixed")]
    )
    was, now = ({each["name"]: each for each in own.get("metrics", ())} for own in (old, new))
    said += [f"the metric {quoted(name)} removed" for name in was if name not in now]
    said += [f"the metric {quoted(name)} added" for name in now if name not in was]
    for name in (name for name in was if name in now):
        changes = _changes(
            was[name], now[name], [each for each in Metric.options() if each != "name"]
        )
        said += [f"{change} for {quoted(name)}" for change in changes]
    said += _table_changes(before, after)
    if not said and list(was) != list(now):
        said.append("the order of the metrics")
    return ", ".join(said)


def _table_changes(before: AnyPlan, after: AnyPlan) -> list[str]:
    was, now = (written_tables(each.without_folders().tables) for each in (before, after))
    said = [f"the table {quoted(name)} removed" for name in was if name not in now]
    said += [f"the table {quoted(name)} added" for name in now if name not in was]
    for name in (name for name in was if name in now):
        for key, option in TablePlan.options().items():
            old, new = (
                written(own[name].get(key, option.default or "not set")) for own in (was, now)
            )
            if old != new:
                values = "" if key == "query" else f" from {old} to {new}"
                said.append(f"{uncapitalised(option.title)} of {quoted(name)}{values}")
    return said


def _changes(old: dict[str, Any], new: dict[str, Any], names: Sequence[str]) -> list[str]:
    return [
        f"{uncapitalised(_DECLARED[name].title)} from {_shown(old, name)} to {_shown(new, name)}"
        for name in names
        if old.get(name) != new.get(name)
    ]


def _shown(settings: dict[str, Any], name: str) -> str:
    value = settings.get(name, _DECLARED[name].default)
    if value in (None, ()):
        return "not set"
    if name in ("futility", "typical_lift", "control_share", "quantile"):
        return level(value)
    if name == "split_from":
        return "; ".join(value)
    is_a_match = name in ("event", "trigger", "filter") and isinstance(value, list)
    return "=".join(value) if is_a_match else written(value)


def offered_split(settings: Mapping[str, Any]) -> str:
    """A split with its changes, for a person to confirm."""
    design = Plan.parse(settings).design

    def shares(weights: Sequence[tuple[str, float]]) -> str:
        total = sum(weight for _, weight in weights)
        return split_of(weight / total for _, weight in weights)

    phases = [shares(design.split)]
    phases += [f"{shares(each.weights)} from {each.moment}" for each in design.split_from]
    return f"{' / '.join(arm for arm, _ in design.split)}: {', then '.join(phases)}"


def plan_rows(analysis: Analysis, *, with_queries: bool = False) -> list[Row]:
    """Give the plan as rows of a table, with the columns first."""
    inference, settings = analysis.plan.inference, analysis.plan.to_dict()
    shown = {name: _shown(settings, name) for name in settings if name not in ("fixed", "tables")}
    shown |= {"method": inference.method, "alpha": level(inference.alpha)}
    if not analysis.settings.is_single_look:
        shown["horizon"] = counted(analysis.settings.horizon, analysis.timeline.noun)
        if not inference.horizon:
            shown["horizon"] += " (default)"
    for name in shown.keys() & analysis.aggregates.guessed.keys():
        shown[name] += " (guessed)"
    names = sorted(
        shown, key=lambda name: (OPTIONS[name].stage > Stage.READ, name not in _SHOWN_FIRST)
    )
    plan = analysis.plan if with_queries else analysis.plan.without_queries()
    tables = written_tables(plan.without_folders().tables)
    rows = [
        {"Setting": f"Table {quoted(name)}", "Value": _table(own)} for name, own in tables.items()
    ]
    return rows + [{"Setting": OPTIONS[name].title, "Value": shown[name]} for name in names]


def source_in_words(settings: Mapping[str, Any], uploads: Sequence[str] = ()) -> str:
    """Say where a table's rows come from, without any folder."""
    place = settings.get("connection") or PurePath(settings.get("file") or "").name
    what = settings.get("query") or settings.get("table")
    return (
        ": ".join(filter(None, [place, what]))
        or f"from {listing(uploads, 3) if uploads else 'an upload'}"
    )


def source_rows(plan: AnyPlan) -> list[Row]:
    return [{"Table": each.name, "Source": source_in_words(each.to_dict())} for each in plan.tables]


def _table(settings: Mapping[str, Any]) -> str:
    details = [f"{key} {written(value)}" for key, value in settings.items() if key != "role"]
    return "; ".join([settings.get("role", "events"), *details])


# How the data were read, in one sentence that a person can check at a glance.


def reading_sentence(analysis: Analysis) -> str:
    design = analysis.plan.design
    clauses = _of_tables(analysis.plan) if analysis.aggregates.account.tables else _of_log(analysis)
    if design.cluster_column:
        clauses.append(f"each {quoted(design.cluster_column)} was randomised whole")
    better = "lower" if analysis.plan.primary.lower_is_better else "higher"
    clauses.append(f"we compare {metric_name(analysis)}, and {better} is better")
    return "; ".join(clauses) + "."


def _of_tables(plan: ResolvedPlan) -> list[str]:
    tables = [each for each in tables_in_use(plan) if each.user]
    by_id = {own.user: [each.name for each in tables if each.user == own.user] for own in tables}
    ids = ", and ".join(f"{listing(user)} in {listing(names)}" for user, names in by_id.items())
    clauses = [f"Users are {ids}"]
    for each in (each for each in tables if each.arm):
        clauses.append(f"variants are {quoted(each.arm)} in {quoted(each.name)}")
        entry = each.time if each.role == Role.ASSIGNMENTS else each.exposure_time
        if entry not in (None, NO_COLUMN):
            clauses.append(f"users enter at {quoted(entry)}")
    linking = [each.name for each in tables if each.alias not in (None, NO_COLUMN, *each.user)]
    if linking:
        clauses.append(f"two ids of one person are linked by {listing(linking)}")
    return clauses


def _of_log(analysis: Analysis) -> list[str]:
    data = analysis.plan.data
    for only in tables_in_use(analysis.plan) if analysis.plan.tables and not data.summary else ():
        data = replace(
            data, user=only.user, arm=only.arm, alias=only.alias, exposure_time=only.exposure_time
        )
    clauses = [f"Each row is {_a_row(analysis, data)}"]
    if data.user and data.user != (NO_COLUMN,):
        clauses.append(f"users are {listing(data.user)}")
    if data.alias not in (None, NO_COLUMN):
        clauses.append(f"{quoted(data.alias)} is their second id")
    if data.arm:
        clauses.append(f"variants are {quoted(data.arm)}")
    if data.exposure_time not in (None, NO_COLUMN):
        clauses.append(f"users enter at {quoted(data.exposure_time)}")
    return clauses


def _a_row(analysis: Analysis, data: DataPlan) -> str:
    primary = analysis.plan.primary
    if data.summary:
        return "a summary of " + (
            "all users so far" if data.counts == "cumulative" else "one period"
        )
    if len(primary.value) > 1:
        return "a user, with a column for each period"
    if data.user == (NO_COLUMN,):
        return "a user"
    has_one_row_each = (
        analysis.aggregates.account.used == analysis.primary.statistics.entered[:, -1].sum()
    )
    return "a user" if has_one_row_each and not data.exposure_time else "an event"
