"""What is known of users at entry, as the numbers that a metric is adjusted for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from abcore.base.arrays import Floats
from abcore.messages import Sentence, refusal
from abcore.plans.limits import MAX_COVARIATE_VALUES
from abcore.plans.metric import PRE_EXPOSURE, Metric
from abcore.plans.quantity import Quantity, Timing
from abcore.sums.covariates import COVARIATE, NO_COVARIATE
from abcore.users.events import Events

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
    """Give what each covariate asks of the data, under the name that the plan has for it."""
    return {
        name: replace(outcome, timing=Timing.BEFORE_ENTRY)
        if name == PRE_EXPOSURE
        else Quantity((name,), timing=Timing.AT_ENTRY)
        for name in metric.covariates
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
