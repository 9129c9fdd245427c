"""What the survey knows of each user: labels from any table, and arms in other experiments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from abcore.analysis.diagnostics.examining import (
    FEWEST,
    Examination,
    follows_the_arm,
    once,
)
from abcore.core.arrays import Floats, Ints
from abcore.ingest.columns.pooling import experiment_columns
from abcore.ingest.sources.workspace import Reason
from abcore.ingest.survey import BLANK, Column, SurveyedTable

_MOST_LABELS = 40


@dataclass(frozen=True, kw_only=True)
class Attribute:
    """Something that each surveyed user has one label of."""

    name: str
    labels: Sequence[str]
    label: Ints
    """This is each user's label, as an index into `labels`; BLANK for one who is passed over."""
    column: Column | None = None
    """This is the column that it is, unless it was worked out."""
    is_known_at_entry: bool = False
    is_of_everyone: bool = True
    """A table of events knows nothing of the users who have none."""
    has_blanks: bool = False
    """Whether the last label stands for an empty cell."""


def _attribute(examination: Examination, table: SurveyedTable, column: Column) -> Attribute | None:
    users = examination.survey.users
    if not column.holds_labels or not table.is_constant(column.codes, users):
        return None
    code, is_of_everyone = (
        table.by_user(column.codes, users),
        table.layout.assigns or table.is_known_at_entry,
    )
    counts = np.bincount(code[code != BLANK], minlength=column.size)
    kept = [
        each for each in np.argsort(-counts, kind="stable")[:_MOST_LABELS] if counts[each] >= FEWEST
    ]
    has_blanks = is_of_everyone and (code == BLANK).sum() >= FEWEST
    kept += [BLANK] if has_blanks else []
    if len(kept) < 2 or table.holds_dates(column):
        return None
    place = np.full(column.size + 1, BLANK)
    place[kept] = np.arange(len(kept))
    return Attribute(
        name=column.name,
        labels=[column.label(each) for each in kept],
        label=place[code],
        column=column,
        is_known_at_entry=table.is_known_at_entry,
        is_of_everyone=is_of_everyone,
        has_blanks=bool(has_blanks),
    )


def other_experiments(examination: Examination) -> Iterator[Attribute]:
    """Each other experiment of the same table is an attribute, whose labels are its arms."""
    table, users = (
        examination.survey.of(examination.survey.layout.assigning),
        examination.survey.users,
    )
    if not table:
        return
    named = experiment_columns([each.name for each in table.columns])[:1]
    is_other = (
        (table.reason == Reason.FILTERED) & (table.user != BLANK) & (table.arm.codes != BLANK)
    )
    for column in (each for each in table.columns if each.name in named):
        own = column.codes[table.is_members]
        for code in np.setdiff1d(column.codes[is_other], [*np.unique(own), BLANK])[:_MOST_LABELS]:
            rows = np.flatnonzero(is_other & (column.codes == code))
            arms, arm = np.unique(table.arm.codes[rows], return_inverse=True)
            label = np.full(users, BLANK)
            label[table.user[rows]] = arm
            if len(arms) > 1 and (label != BLANK).sum() >= FEWEST:
                labels = [table.arm.label(each) for each in arms]
                yield Attribute(
                    name=column.label(code), labels=labels, label=label, is_of_everyone=False
                )


@once
def attributes_of(examination: Examination) -> list[Attribute]:
    """List the users' attributes in every table, but for those that only repeat the arm."""
    tables = sorted(examination.survey.tables, key=lambda each: not each.is_known_at_entry)
    by_name: dict[str, Attribute] = {}
    for table in tables:
        for column in (each for each in table.columns if each.name not in by_name):
            if attribute := _attribute(examination, table, column):
                by_name[column.name] = attribute
    every = [*by_name.values(), *other_experiments(examination)]
    return [each for each in every if not follows_the_arm(users_by_label(examination, each).sum(1))]


def users_by_label(examination: Examination, attribute: Attribute) -> Floats:
    """Count the surveyed users in an array shaped (arms, days of entry, labels)."""
    has = attribute.label != BLANK
    shape = (len(examination.arms), examination.entry_day.max() + 1, len(attribute.labels))
    places = (examination.arm[has], examination.entry_day[has], attribute.label[has])
    slot = np.ravel_multi_index(places, shape)
    return np.bincount(slot, minlength=np.prod(shape)).reshape(shape).astype(float)


def totals_of(examination: Examination) -> Floats:
    """Give each surveyed user's total of the primary outcome."""
    events = examination.survey.events
    return np.bincount(events.user, np.nan_to_num(examination.values), len(events.arm)).astype(
        float
    )
