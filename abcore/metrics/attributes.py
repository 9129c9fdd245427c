"""What is known of users at entry, as segments and as covariates."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from abcore.config.metric import PRE_EXPERIMENT, PRE_EXPOSURE, Metric, Quantity, Timing
from abcore.core.arrays import Floats, Ints
from abcore.core.limits import MAX_COVARIATE_VALUES
from abcore.core.messages import Sentence, refusal
from abcore.metrics.events import EventLog, Events
from abcore.metrics.ordering import Ordering
from abcore.stats.estimators import COVARIATE, HISTORY, NO_COVARIATE
from abcore.stats.moments import VALUE
from abcore.stats.quantiles import Items

NOT_SET = "(not set)"
_QUARTILES = np.array([0.25, 0.5, 0.75, 1.0])


def grouping_by(column: str) -> Quantity:
    return Quantity((column,), timing=Timing.AT_ENTRY, is_grouping=True)


@dataclass(frozen=True, kw_only=True)
class Breakdown:
    column: str
    names: tuple[str, ...]
    """The last segment holds the users who have no value."""
    cuts: tuple[float, ...] | None = None
    """For a column of numbers, these are the highest values of each segment but the top one."""

    @staticmethod
    def of(column: str, log: EventLog) -> "Breakdown":
        labels = log.labels.get(grouping_by(column))
        if labels is not None:
            return Breakdown(column=column, names=(*labels, NOT_SET))
        ordering = Ordering.of(log.shards.derive(partial(_items, column)), groups=1, looks=1)
        *quartiles, highest = ordering.at(_QUARTILES[None, None])[0, 0].tolist()
        cuts = tuple(sorted({each for each in quartiles if each < highest}))
        return Breakdown(column=column, names=(*_ranges(cuts), NOT_SET), cuts=cuts)

    def segment_of(self, events: Events) -> Ints:
        """Give each user's segment, as an index into `names`."""
        values = events.traits[grouping_by(self.column)]
        segment = values if self.cuts is None else np.searchsorted(self.cuts, values)
        return np.where(np.isnan(values), len(self.names) - 1, segment).astype(np.intp)

    @property
    def segments(self) -> list[tuple[str, str]]:
        """These are the segments' keys, each of a column and a name."""
        return [(self.column, name) for name in self.names]


def _items(column: str, events: Events) -> Items:
    values = events.traits[grouping_by(column)]
    user = np.flatnonzero(~np.isnan(values))
    nowhere = np.zeros(len(values), np.int16)
    return Items.of(value=values[user], user=user, since=nowhere[user], looks=1, group=nowhere)


def _ranges(cuts: tuple[float, ...]) -> list[str]:
    if not cuts:
        return ["any value"]
    ends = [f"{cut:,.12g}" for cut in cuts]
    between = [f"over {low}, up to {high}" for low, high in pairwise(ends)]
    return [f"up to {ends[0]}", *between, f"over {ends[-1]}"]


_TOO_MANY = Sentence(
    "too_many_covariates",
    "{@covariate} comes to {count} values, with one for each label, and the most is {limit}. "
    "Leave out the column with the most labels.",
)


@dataclass(frozen=True, kw_only=True)
class Covariate:
    quantity: Quantity
    labels: tuple[str, ...] | None
    """These are the column's labels. A column of numbers has none."""
    suffix: str
    """What tells its values' names from those of the metric's other covariates."""

    @property
    def names(self) -> list[str]:
        own = COVARIATE + self.suffix
        known = [own] if self.labels is None else [f"{own}={label}" for label in self.labels]
        return [*known, NO_COVARIATE + self.suffix]

    def values(self, events: Events) -> Iterator[tuple[str, Floats]]:
        """Give each named value for every user.

        A missing one is 0 beside an indicator, so that no user is dropped.
        """
        trait = events.traits[self.quantity]
        known = [np.nan_to_num(trait)]
        if self.labels is not None:
            known = [(trait == code).astype(float) for code in range(len(self.labels))]
        return zip(self.names, [*known, np.isnan(trait).astype(float)], strict=True)


def covariate_quantities(metric: Metric, outcome: Quantity) -> dict[str, Quantity]:
    """Give what each covariate but history asks of the data, under the plan's name for it."""
    return {
        name: replace(outcome, timing=Timing.BEFORE_ENTRY)
        if name == PRE_EXPOSURE
        else Quantity((name,), timing=Timing.AT_ENTRY)
        for name in metric.covariates
        if name != PRE_EXPERIMENT
    }


def covariates_of(
    metric: Metric, outcome: Quantity, labels: Mapping[Quantity, tuple[str, ...]]
) -> tuple[Covariate, ...]:
    wanted = covariate_quantities(metric, outcome)
    found = tuple(
        Covariate(
            quantity=quantity,
            labels=labels.get(quantity),
            suffix=f" {name}" if len(wanted) > 1 else "",
        )
        for name, quantity in wanted.items()
    )
    count = sum(len(each.names) for each in found)
    if count > MAX_COVARIATE_VALUES:
        raise refusal(_TOO_MANY, count=count, limit=MAX_COVARIATE_VALUES)
    return found


@dataclass(frozen=True, kw_only=True)
class History:
    """A metric's own values from before the experiment began, as covariates."""

    inputs: Mapping[str, Quantity]
    """These are what the kind takes from each row."""
    shaped: Callable[[Mapping[str, Floats], Floats], Mapping[str, Floats]]
    """The kind turns users' totals of those, and their numbers of rows, into its covariates."""

    @property
    def totals(self) -> dict[str, Quantity]:
        return {name: replace(each, timing=Timing.HISTORY) for name, each in self.inputs.items()}

    @property
    def rows(self) -> Quantity:
        return replace(self.inputs[VALUE], timing=Timing.HISTORY_ROWS)

    @property
    def names(self) -> list[str]:
        nobody = np.empty(0)
        return [HISTORY + name for name in self.shaped(dict.fromkeys(self.inputs, nobody), nobody)]

    def values(self, events: Events) -> Iterator[tuple[str, Floats]]:
        """Give each named value for every user. A user who was not seen then has a history of 0."""
        totals = {name: events.traits[quantity] for name, quantity in self.totals.items()}
        shaped = self.shaped(totals, events.traits[self.rows])
        return zip(self.names, shaped.values(), strict=True)
