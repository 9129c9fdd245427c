"""Checks on whether the arms' outcomes were recorded alike: lost rows, and another unit."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from abcore.analysis.checks import Doubt, Severity
from abcore.analysis.diagnostics.examining import FEWEST, STOP_ERROR, Examination, RowCheck, found
from abcore.core.arrays import Bools, Ints, divide
from abcore.core.formatting import counted, quoted
from abcore.core.messages import Mend, Note, Sentence
from abcore.ingest.cells import fold_label
from abcore.ingest.columns.conditions import as_identifier, has_any_of
from abcore.ingest.rows.account import reason_in_words
from abcore.ingest.sources.workspace import Reason
from abcore.ingest.survey import BLANK, Column
from abcore.stats import balance

_MOSTLY = 0.9

# Rows that cannot be used fall mostly on one arm.

_LOST = Sentence(
    "uneven_losses",
    "Rows that cannot be used fall unevenly on the variants, and could move the result by more "
    "than its standard error: about {counts} ({reason}). Mend those rows at their source.",
)
_LOSSES = (Reason.NO_USER, Reason.BAD_TIME, Reason.BAD_VALUE, Reason.UNDEFINED)
"""The plan did not ask for these."""


def _uneven_losses(examination: Examination) -> Iterator[Note]:
    table, analysis, arms = examination.outcomes, examination.as_it_is, len(examination.arms)
    assert table and analysis
    place = {fold_label(name): at for at, name in enumerate(examination.arms)}
    written = [
        place.get(fold_label(table.arm.label(code)), BLANK) for code in range(table.arm.size)
    ]
    arm = np.append(examination.arm, BLANK)[table.user]
    arm = np.where(arm == BLANK, np.array([*written, BLANK])[table.arm.codes], arm)
    sound = np.bincount(arm[(table.reason == 0) & (arm != BLANK)], minlength=arms)
    users = np.bincount(examination.arm, minlength=arms)
    losses = {reason: table.reason == reason for reason in _LOSSES}
    if examination.amount and examination.kind.blank_is_zero and not examination.metric.chosen_rows:
        # A blank is a row of another kind, unless some arm has hardly any.
        is_blank = (table.reason == 0) & np.isnan(table.value) & (arm != BLANK)
        blanks = divide(np.bincount(arm[is_blank], minlength=arms), sound, 0)
        if blanks.min() < (1 - _MOSTLY) * blanks.max():
            losses[Reason.BLANK_CELL] = is_blank
    for reason, is_lost in losses.items():
        rows = np.flatnonzero(is_lost & (arm != BLANK))
        draws = rows
        if reason != Reason.NO_USER:  # One user may have lost many rows.
            draws = rows[np.unique(table.person[rows], return_index=True)[1]]
        counts = np.bincount(arm[draws], minlength=arms)
        if not all(_is_uneven(counts, each, len(_LOSSES)) for each in (sound, users)):
            continue
        lost = np.bincount(arm[rows], minlength=arms)
        usual = np.abs(table.value[examination.is_counted]).sum() / max(
            examination.is_counted.sum(), 1
        )
        errors = [band.standard_error[-1] for band in analysis.primary.bands.values()]
        if np.ptp(divide(lost, users, 0)) * (
            1 if examination.kind.is_rate else usual
        ) > np.fmin.reduce(errors):
            told = examination.by_arm(
                counted(each * examination.survey.one_in, "row") for each in lost
            )
            yield found(_LOST, counts=told, reason=reason_in_words(reason))


def _is_uneven(counts: Ints, sizes: Ints, tests: int) -> bool:
    """Whether some arm has more of the counts than its size allows, by the binomial's tail."""
    chance = scipy.special.bdtrc(counts - 1, counts.sum(), sizes / max(sizes.sum(), 1))
    return bool(counts.sum()) and chance.min() < STOP_ERROR / (tests * len(counts) * balance.LOOKS)


UNEVEN_LOSSES = RowCheck(
    _LOST.code,
    title="Unreadable rows fall evenly on the variants",
    severity=Severity.STOP,
    doubt=Doubt(
        "One variant has lost more rows", "the rows that are left out would change nothing"
    ),
    suits=lambda examination: examination.outcomes and examination.as_it_is,
    examine=_uneven_losses,
)


# One arm's amounts are in cents.

_OTHER_UNIT = Sentence(
    "other_unit",
    "In {arm:quoted}, {share:percent} of the values of {amount:quoted} are about {times:,} times "
    "{size} than usual{where}, and in the other variants hardly any are. They seem to be in "
    "another unit, as cents are beside dollars.",
)
_FAR_OUT = 30


def _other_unit(examination: Examination) -> list[Note]:
    """Far smaller values are found as far larger ones are, among the reciprocals."""
    return list(_far_values(examination, 1)) or list(_far_values(examination, -1))


def _far_values(examination: Examination, exponent: int) -> Iterator[Note]:
    table, arms = examination.outcomes, len(examination.arms)
    assert table
    rows = np.flatnonzero(examination.is_counted)
    size, user = np.abs(table.value[rows]) ** exponent, table.user[rows]
    arm = examination.arm[user]
    by_arm = [size[arm == each] for each in range(arms)]
    if min(map(len, by_arm)) < FEWEST:
        return
    usual = min(float(np.median(each)) for each in by_arm)
    is_far = size > _FAR_OUT * usual
    far, acting = (
        np.bincount(examination.arm[np.unique(each)], None, arms) for each in (user[is_far], user)
    )
    rates = far / acting
    worst = int(rates.argmax())
    if not _is_uneven(far, acting, 1) or rates.min() > (1 - _MOSTLY) * rates[worst]:
        return
    is_between = (size > _FAR_OUT / 3 * usual) & ~is_far
    if is_between[arm == worst].sum() > is_far[arm == worst].sum():
        return  # A long tail has no gap before its largest values.
    own = rows[arm == worst]
    is_far, power = (
        is_far[arm == worst],
        np.log10(np.median(by_arm[worst][is_far[arm == worst]]) / usual),
    )
    times, place = 10 ** round(power), _where(table.columns, own, is_far)
    where = f", where {quoted(place[0])} is {quoted(place[1])}" if place else ""
    is_known = place or is_far.mean() >= _MOSTLY
    mends = _rescaling(examination, worst, place, times, exponent) if is_known else []
    yield found(
        _OTHER_UNIT,
        mends or examination.mend("Compare who has any, whatever the unit", metric="conversion"),
        arm=examination.arms[worst],
        share=is_far.mean(),
        amount=examination.amount,
        times=times,
        size="larger" if exponent > 0 else "smaller",
        where=where,
    )


def _where(columns: Sequence[Column], rows: Ints, is_far: Bools) -> tuple[str, str] | None:
    """Find the column and the label that go with the far values, and with few others."""
    for column in (each for each in columns if each.holds_labels):
        code = int(np.bincount(column.codes[rows[is_far]] + 1).argmax()) - 1
        has_label = column.codes[rows] == code
        is_telling = has_label[is_far].mean() >= _MOSTLY and is_far[has_label].mean() >= _MOSTLY
        if code != BLANK and is_telling and not has_label.all():
            return column.name, column.label(code)
    return None


def _rescaling(
    examination: Examination, arm: int, place: tuple[str, str] | None, times: int, exponent: int
) -> list[Mend]:
    """An expression sees one table only, so that must have the arm on every such row."""
    laid, amount = examination.survey.layout.events, str(examination.amount)
    table = examination.outcomes
    if not (
        table
        and laid.arm
        and laid.table.named(amount)
        and table.has_arm[examination.is_counted].all()
    ):
        return []
    tests = [has_any_of(laid.table, laid.arm, [examination.arms[arm]])]
    tests += [has_any_of(laid.table, place[0], [place[1]])] if place else []
    name = as_identifier(amount)
    sign, verb = ("/", "Divide") if exponent > 0 else ("*", "Multiply")
    value = f"{name} {sign} CASE WHEN {' AND '.join(tests)} THEN {times} ELSE 1 END"
    return examination.mend(f"{verb} those by {times:,}", value=value)


OTHER_UNIT = RowCheck(
    _OTHER_UNIT.code,
    title="The variants' amounts are in the same unit",
    severity=Severity.STOP,
    doubt=Doubt("One variant's amounts are in another unit", "those large amounts are real"),
    supersedes=("few_users",),
    suits=lambda examination: (
        examination.outcomes and examination.amount and not examination.kind.is_rate
    ),
    examine=_other_unit,
)
