"""Clean events: what reading a file gives, and what the per-look sums are built from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from abcore.arrays import Floats, Ints
from abcore.options import Measurement
from abcore.timeline import Timeline

U = TypeVar("U")
T_co = TypeVar("T_co", covariant=True)


def value_key(measurement: Measurement) -> str:
    return repr(("value", measurement.value, measurement.event))


def denominator_key(measurement: Measurement) -> str:
    return repr(("denominator", measurement.denominator, measurement.event))


def covariate_key(measurement: Measurement) -> str:
    return repr(("covariate", measurement.covariate, measurement.value, measurement.event))


@dataclass(frozen=True)
class Events:
    """All the rows of some users. Periods are numbered as `Timeline.first` is; NaN is a value not recorded."""

    arm: Ints
    """A user's arm, as an index into the labels. Users are numbered from 0."""
    entry: Ints
    """A user's first period. One before the timeline means in from look 1."""
    user: Ints
    """A row's user."""
    period: Ints
    values: Mapping[str, Floats]
    covariates: Mapping[str, Floats] = field(default_factory=dict)
    segment: Ints | None = None


class Shards(Protocol[T_co]):
    """Data cut into parts that hold whole users, wherever they are kept."""

    def __len__(self) -> int: ...

    def map(self, function: Callable[[T_co], U]) -> Iterator[U]:
        """A small result from each part, in a fixed order."""


@dataclass(frozen=True)
class EventLog:
    shards: Shards[Events]
    arms: tuple[str, ...]
    timeline: Timeline
    segments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Summaries:
    """Counts, means and variances (n - 1) of all users so far, by arm and look."""

    users: Floats
    mean: Floats
    variance: Floats
    arms: tuple[str, ...]
    timeline: Timeline
