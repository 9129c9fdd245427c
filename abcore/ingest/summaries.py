"""Read summaries by look: count, mean and variance, or trials and successes."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from abcore.config.parts import DataPlan
from abcore.config.plan import Plan, ResolvedPlan
from abcore.config.values import NO_COLUMN, Match
from abcore.core.messages import note, question, refusal
from abcore.core.timeline import DAY, Timeline, period_of
from abcore.ingest.bad_rows import require_readable
from abcore.ingest.cells import mentions, natural_order
from abcore.ingest.columns import guessing
from abcore.ingest.columns.arms import arm_column
from abcore.ingest.columns.conditions import Filters, clauses_of
from abcore.ingest.columns.names import conditions_in, find_optional
from abcore.ingest.columns.pooling import require_one_experiment
from abcore.ingest.columns.spelling import TimeSpelling, time_spelling
from abcore.ingest.columns.summaries import IN_ROWS, SummaryColumns
from abcore.ingest.columns.vocabulary import CLEAR_ARM, ranked
from abcore.ingest.reading import Reading, dated_unit, require_arms, timeline_of, undated_unit
from abcore.ingest.rows.account import Ledger
from abcore.ingest.rows.projection import require_columns
from abcore.ingest.sources.table import Table
from abcore.ingest.sources.workspace import Reason
from abcore.ingest.summary_rows import (
    Series,
    Summary,
    at_shared_times,
    line_of,
    read_series,
    without_dips,
    without_outlying_dates,
    without_repeats,
)
from abcore.metrics.events import Summaries

_MAX_ROWS = 1_000_000
_NEED_USERS = (
    *("user", "event", "funnel", "trigger", "covariate"),
    *("by", "metrics", "drop_duplicates", "currency", "rates"),
    *("filter", "once_per", "exclude_users", "alias"),
)
_MOST_SERIES = 500
_STEPS_THAT_SETTLE = 5
_GROWTH_THAT_SETTLES = 3


def read_summaries(table: Table, columns: SummaryColumns, asked: Plan) -> Reading:
    if asked.design.cluster_column:
        raise refusal("needs_users", option="cluster")
    for option in _NEED_USERS:
        if option in asked.to_dict():
            raise refusal("needs_users", option=option)
    if table.rows > _MAX_ROWS:
        raise refusal("too_many_summaries", limit=_MAX_ROWS)
    where = conditions_in([table], asked.data.where, "where")
    filters = Filters(table, asked, tuple(clauses_of(where)))
    arm, time = _columns(table, columns, asked.data, filters)
    plan = asked.with_primary(value=(), denominator=None)
    plan = plan.with_data(arm=arm, time=time or NO_COLUMN, where=where, summary=columns.stated)

    require_columns(table, [*sorted(columns.all), *filter(None, [time, arm])])
    zone = plan.table(table.key).timezone
    spelling = time_spelling(table, time, plan.data, zone) if time else None
    series, ledger = read_series(filters, columns, plan.data, spelling)
    notes = require_readable(ledger, [table], plan)
    if not series:
        key = "no_summaries.filtered" if where else "no_summaries"
        raise refusal(key, filters=where, columns=sorted(columns.all))
    shares_control = bool(arm and columns.control_side)
    if shares_control:
        series = without_repeats(series, str(columns.control_side))
    arms = tuple(sorted(series, key=natural_order))
    require_arms(arms, arm, plan.data)
    others = [column for column in table.columns if column not in (*columns.all, arm, time)]
    _require_one_series(table, series, filters, [*others, str(arm)] if shares_control else others)
    if shares_control:
        series = at_shared_times(series, ledger, notes)

    counts = plan.data.counts or _guess_counts(series, columns)
    is_cumulative = counts == "cumulative"
    if is_cumulative and plan.data.start:
        raise refusal("start_of_cumulative")
    _require_possible(table, series)
    series = without_outlying_dates(
        series, _timeline(series, plan.data, spelling), plan.data, ledger, notes
    )
    if is_cumulative:
        series = without_dips(series, table, plan.data, ledger, notes, is_binary=columns.is_binary)
    timeline = _timeline(series, plan.data, spelling)
    so_far = {name: series[name] if is_cumulative else _accumulated(series[name]) for name in arms}
    users, mean, variance = np.stack([_by_look(each, timeline) for each in so_far.values()], axis=1)
    if is_cumulative:
        _enter_superseded(ledger, series, timeline)
    else:
        notes.append(note("returning_users"))
    plan = plan.with_data(counts=counts, every=timeline.grain if timeline.is_dated else None)
    summaries = Summaries(
        users=users,
        mean=mean,
        variance=variance,
        arms=arms,
        timeline=timeline,
        is_binary=columns.is_binary,
        took_denominator=bool(asked.primary.denominator),
    )
    return Reading(
        data=summaries,
        plan=ResolvedPlan.of(plan),
        guessed=_guesses(asked.data, plan.data),
        account=ledger.account([table], table.rows - sum(ledger.counts.values())),
        notes=tuple(notes),
        ledger=ledger,
        tables=[table],
    )


def _columns(
    table: Table, columns: SummaryColumns, data: DataPlan, filters: Filters
) -> tuple[str | None, str | None]:
    """Find the arm and the time."""
    taken = [*columns.all, *(each.column for each in filters.tests if isinstance(each, Match))]
    arm = None
    if IN_ROWS in columns.by_arm:
        arm = table.find(data.arm, "arm") if data.arm else arm_column(table, taken)
    elif columns.control_side:
        arm = _treatment_column(table, data, filters)
    taken += filter(None, [arm])
    if data.time:
        time = find_optional(table, data.time, "time")
    else:
        time = guessing.time_column(table, (), taken, is_summary=True)
    require_one_experiment(table, arm, [*taken, time or ""], filters.passes)
    return arm, time


def _treatment_column(table: Table, data: DataPlan, filters: Filters) -> str | None:
    """Find the column that tells several treatments apart, where each stands beside the control."""
    named = [table.find(data.arm, "arm")] if data.arm else ranked(table.columns, CLEAR_ARM)[:1]
    return next((each for each in named if len(table.labels(each, 2, filters.passes)) > 1), None)


def _guesses(asked: DataPlan, found: DataPlan) -> dict[str, str]:
    values = {
        "summary": ",".join(f"{role}={name}" for role, name in found.summary),
        "arm": found.arm,
        "time": found.time,
        "counts": found.counts,
        "every": found.every,
    }
    return {name: value for name, value in values.items() if value and not getattr(asked, name)}


def _require_one_series(
    table: Table, series: Series, filters: Filters, candidates: list[str]
) -> None:
    """Two summaries for one arm and time usually mean that another column tells series apart."""
    steps = (step for summaries in series.values() for step in pairwise(summaries))
    second = next((after for before, after in steps if before.ticks == after.ticks), None)
    if second is None:
        return
    for column in candidates:
        labels: set[str] = set()
        for part in table.parts:
            query = f"""SELECT DISTINCT trim({part.cell(column).text}) {part.sound_rows}
                AND {filters.passes(part)} LIMIT {_MOST_SERIES + 1}"""
            labels |= {label for (label,) in part.query(query) if label}
        if 1 < len(labels) <= _MOST_SERIES:
            choices = [str(Match(column, label)) for label in sorted(labels, key=natural_order)]
            raise question("which_series", option="where", choices=choices, column=column)
    raise refusal("second_summary", line=line_of(table, second))


def _guess_counts(series: Series, columns: SummaryColumns) -> str:
    steps = [b.users - a.users for summaries in series.values() for a, b in pairwise(summaries)]
    if not steps or any(mentions(name, ("cum", "cumulative", "cumul")) for name in columns.all):
        return "cumulative"
    if sum(step < 0 for step in steps) >= max(len(steps) / 4, 1):
        return "by-period"
    # Daily traffic can rise too, but seldom to several times what it was without a dip.
    growth = [each[-1].users >= _GROWTH_THAT_SETTLES * each[0].users for each in series.values()]
    rises = sum(step > 0 for step in steps)
    if all(growth) and rises >= max(0.8 * len(steps), _STEPS_THAT_SETTLE * len(series)):
        return "cumulative"
    raise question("which_counts", option="counts", choices=["cumulative", "by-period"])


def _timeline(series: Series, data: DataPlan, time: TimeSpelling | None) -> Timeline:
    ticks = sorted({each.ticks for summaries in series.values() for each in summaries})
    is_numbered = bool(time and time.is_numbered)
    is_date_only = not is_numbered and not any(tick % DAY for tick in ticks)
    if time and not is_numbered:
        step = math.gcd(*(after - before for before, after in pairwise(ticks)))
        is_weekly = is_date_only and len(ticks) > 2 and step % (7 * DAY) == 0
        grain = dated_unit(data, is_date_only=is_date_only, is_weekly=is_weekly)
    else:
        grain = undated_unit(data, is_numbered=is_numbered)
    periods = {period_of(tick, grain): 1 for tick in ticks}
    return timeline_of(periods, grain, data.timezone, last=ticks[-1], is_date_only=is_date_only)


def _require_possible(table: Table, series: Series) -> None:
    for summary in (each for summaries in series.values() for each in summaries):
        if summary.fault:
            raise refusal("impossible_summary", line=line_of(table, summary), fault=summary.fault)


def _accumulated(summaries: list[Summary]) -> list[Summary]:
    """Each summary then covers all users up to its time."""
    totals = []
    users = mean = squares = 0.0
    for each in summaries:
        weight = each.users / max(users + each.users, 1)
        squares += each.variance * max(each.users - 1, 0) + (each.mean - mean) ** 2 * users * weight
        mean += (each.mean - mean) * weight
        users += each.users
        totals.append(replace(each, users=users, mean=mean, variance=squares / max(users - 1, 1)))
    return totals


def _last_in_each_period(summaries: list[Summary], timeline: Timeline) -> dict[int, Summary]:
    return {period_of(each.ticks, timeline.grain): each for each in summaries}


def _by_look(summaries: list[Summary], timeline: Timeline) -> np.ndarray:
    """Users, mean and variance at each look. A gap carries the last summary forward."""
    figures = np.zeros((3, timeline.count))
    for period, each in _last_in_each_period(summaries, timeline).items():
        figures[:, period - timeline.first :] = [[each.users], [each.mean], [each.variance]]
    return figures


def _enter_superseded(ledger: Ledger, series: Series, timeline: Timeline) -> None:
    places = {each.place for summaries in series.values() for each in summaries}
    for summaries in series.values():
        places -= {each.place for each in _last_in_each_period(summaries, timeline).values()}
    ledger.enter(np.full(len(places), Reason.SUPERSEDED), np.array(sorted(places), np.int64))
