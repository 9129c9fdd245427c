"""Checks on who is behind a figure: a denominator that the arm changed, and users without rows."""

from collections.abc import Iterator
from functools import partial, reduce
from operator import add

import numpy as np

from abcore.analysis.checks import Doubt, Severity
from abcore.analysis.diagnostics.examining import Examination, RowCheck, entry_days, found
from abcore.config.metric import Quantity
from abcore.core.arrays import Floats, divide
from abcore.core.formatting import finite, number, percent
from abcore.core.messages import Note, Sentence
from abcore.ingest.columns.wording import is_a_measure
from abcore.metrics.events import Events
from abcore.metrics.registry import inputs_of
from abcore.metrics.scope import Scope
from abcore.stats import balance
from abcore.stats.moments import DENOMINATOR, VALUE

_ERROR = 0.01
_CHANGED = Sentence(
    "changed_denominator",
    "One variant has more in the denominator: per user it is {levels}. The variants' figures are "
    "then of different mixes, as when more small buyers lower the mean order while revenue rises.",
)


def _changed_denominator(examination: Examination) -> Iterator[Note]:
    metric, log, arms = examination.metric, examination.log, len(examination.arms)
    inputs = inputs_of(metric)
    scope = Scope.of(metric, examination.plan, log)
    counts_users = not (DENOMINATOR in inputs or examination.kind.is_ranked)
    work = partial(
        _denominators,
        scope,
        inputs.get(DENOMINATOR),
        inputs[VALUE],
        arms,
        counts_users=counts_users,
    )
    imbalances, sums = zip(*log.shards.map(work), strict=True)
    if np.abs(reduce(add, imbalances).z).max() <= balance.critical_z(_ERROR, arms - 1):
        return
    total, users = np.sum(sums, axis=0)
    of_the_kind = ("denominator", "denominator_table", "quantile", "quantile_of")
    changes = {"metric": "total"} | {name: "" for name in of_the_kind if getattr(metric, name)}
    has_a_total = not is_a_measure(metric, examination.plan)
    mends = examination.mend("Compare the total per user", **changes) if has_a_total else []
    yield found(_CHANGED, mends, levels=examination.by_arm(map(number, divide(total, users, 0))))


def _denominators(
    scope: Scope,
    denominator: Quantity | None,
    value: Quantity,
    arms: int,
    events: Events,
    *,
    counts_users: bool,
) -> tuple[balance.Imbalance, Floats]:
    """Compare users' denominators, or else their numbers of values, or whether they have any.

    Each arm's total and its number of users are given too.
    """
    placed = scope.placed(events)
    by_row = (
        np.nan_to_num(events.values[denominator])
        if denominator
        else ~np.isnan(events.values[value])
    )
    by_user = np.bincount(events.user, by_row * placed.counts, len(events.arm))
    by_user = np.minimum(by_user, 1) if counts_users else by_user
    users = np.flatnonzero(placed.entry < scope.looks)
    sums = np.stack([np.bincount(events.arm[users], each, arms) for each in (by_user[users], None)])
    _, first, unit = np.unique(events.unit[users], return_index=True, return_inverse=True)
    by_unit = divide(np.bincount(unit, by_user[users]), np.bincount(unit), 0)
    day = entry_days(events, scope.timeline)[users[first]]
    return balance.of_values(by_unit, events.arm[users[first]], day, arms), sums.astype(float)


def _has_a_denominator(examination: Examination) -> bool:
    """A kind that leaves out the users who have no value divides by the others."""
    kind, is_of_rows = examination.kind, examination.metric.quantile_of == "rows"
    # One who never acts counts as the whole wait, so a time to an event leaves out nobody.
    counts_everyone = kind.blank_is_zero or kind.is_ranked or kind.sooner_is_better
    return is_of_rows or DENOMINATOR in kind.value_names or not counts_everyone


CHANGED_DENOMINATOR = RowCheck(
    _CHANGED.code,
    title="The variant does not change the denominator",
    doubt=Doubt("The variant changed the denominator", "the changed denominator does not matter"),
    suits=_has_a_denominator,
    examine=_changed_denominator,
)

_ABSENT = Sentence(
    "uneven_absence",
    "Of the assigned users, {shares} have no row at all. That alone makes a lift of {lift} for "
    "{arm:quoted}, of {whole} in all. If these rows should be there for everyone, one variant "
    "loses them.",
)


def _uneven_absence(examination: Examination) -> Iterator[Note]:
    analysis, events, arms = examination.as_it_is, examination.survey.events, len(examination.arms)
    table = examination.outcomes
    assert analysis and table
    present = np.unique(table.user[table.is_members])
    z = np.abs(examination.imbalance_of(present).z)
    if z.max() <= balance.critical_z(_ERROR, arms - 1):
        return
    rates = divide(
        np.bincount(events.arm[present], None, arms), np.bincount(events.arm, None, arms), 0
    )
    arm = max(analysis.primary.bands, key=lambda each: z[each])
    whole = finite(analysis.primary.bands[arm].lift[-1])
    if rates[analysis.control] and whole is not None:
        yield found(
            _ABSENT,
            level="info",
            shares=examination.by_arm(map(percent, 1 - rates)),
            arm=examination.arms[arm],
            lift=percent(rates[arm] / rates[analysis.control] - 1, signed=True),
            whole=percent(whole, signed=True),
        )


def _may_be_absent(examination: Examination) -> bool:
    """For a rate, whether a user has a row is the very thing that is compared."""
    layout = examination.survey.layout
    is_apart = not (layout.events.assigns or layout.ids or examination.log.is_clustered)
    kind = examination.kind
    return (
        is_apart
        and kind.adds_up
        and not kind.is_rate
        and bool(examination.as_it_is and examination.outcomes)
    )


UNEVEN_ABSENCE = RowCheck(
    _ABSENT.code,
    title="As many users of each variant have no row at all",
    severity=Severity.FINDING,
    suits=_may_be_absent,
    examine=_uneven_absence,
)
