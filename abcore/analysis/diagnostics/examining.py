"""Checks that look at the rows themselves, and try each mend before they offer it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, wraps
from typing import TypeVar

import numpy as np

from abcore.analysis import trials
from abcore.analysis.aggregates import Aggregates
from abcore.analysis.aggregating import aggregate
from abcore.analysis.checks import Check, Severity
from abcore.analysis.evaluation import Analysis
from abcore.analysis.trials import mend_to, result_of
from abcore.config.metric import Metric
from abcore.config.options import Stage
from abcore.config.plan import OPTIONS, ResolvedPlan, mending
from abcore.core.arrays import Bools, Floats, Ints, divide
from abcore.core.formatting import quoted
from abcore.core.messages import InputError, Level, Mend, Note, Sentence, say
from abcore.core.timeline import DAY, SECOND, Timeline
from abcore.core.work import Memo
from abcore.ingest.reading import Reading
from abcore.ingest.survey import NEARLY_ALL, Survey, SurveyedTable
from abcore.metrics.events import EventLog, Events
from abcore.metrics.kind import MetricKind
from abcore.metrics.registry import inputs_of, kind_of, quantities_of
from abcore.stats import balance
from abcore.stats.moments import VALUE

T = TypeVar("T")
STOP_ERROR = 0.001
"""Chance alone fails a check that stops the verdict at most so often, over all of its columns."""
FEWEST = 20
"""No sign is read from fewer users or rows than this."""


@dataclass(frozen=True)
class Examination:
    """What a check on the rows has to go by."""

    reading: Reading
    log: EventLog
    survey: Survey
    sums: Aggregates
    cache: Memo = field(default_factory=Memo)

    @property
    def plan(self) -> ResolvedPlan:
        return self.sums.plan

    @property
    def metric(self) -> Metric:
        return self.plan.primary

    @property
    def kind(self) -> MetricKind:
        return kind_of(self.metric)

    @property
    def arms(self) -> tuple[str, ...]:
        return self.log.arms

    @property
    def arm(self) -> Ints:
        """This is each surveyed user's arm."""
        return self.survey.events.arm

    @cached_property
    def entry_day(self) -> Ints:
        """Surveyed users are compared within these, so that a ramp is no imbalance."""
        return entry_days(self.survey.events, self.log.timeline)

    @property
    def values(self) -> Floats:
        """This is the primary outcome on each of the surveyed events, or NaN."""
        return self.survey.events.values[inputs_of(self.metric)[VALUE]]

    @property
    def outcomes(self) -> SurveyedTable | None:
        return self.survey.of(self.survey.layout.events)

    @cached_property
    def is_counted(self) -> Bools:
        """This marks the rows of `outcomes` that add something to the primary metric."""
        table = self.outcomes
        assert table
        entry = np.append(self.survey.events.entry, 0)[table.user]
        if table.layout.table.key in self.log.date_only:
            entry = entry - DAY + 1
        is_after = (table.time >= entry) | (not table.layout.time)
        return np.asarray(table.is_members & is_after & (np.nan_to_num(table.value) != 0))

    @property
    def amount(self) -> str | None:
        """This is the primary metric's value, if it is one number a row and not a yes or a no."""
        metric = self.metric
        if len(metric.value) != 1 or metric.counts_values or metric.funnel:
            return None
        return None if inputs_of(metric)[VALUE] in self.log.binary else metric.value[0]

    @cached_property
    def as_it_is(self) -> Analysis | None:
        """This is the result if the data are taken at their word."""
        return trials.of_sums(self.sums)

    def tried(self, changes: Mapping[str, str]) -> Analysis | None:
        """Analyse all the rows under a changed plan. It gives None if that plan is refused."""
        asked = self.reading.plan
        try:
            plan = asked.changed(**mending(asked.to_dict(), changes))
            is_later = all(OPTIONS[name].stage > Stage.READ for name in changes)
            if is_later and quantities_of(plan) == quantities_of(asked.restated()):
                again = replace(self.reading, plan=asked.under(plan, after=Stage.READ))
                return trials.of_sums(aggregate(again))
        except InputError:
            return None
        return trials.of_tables(self.reading.tables, plan)

    def mend(self, label: str, **changes: str) -> list[Mend]:
        """Give a mend with its result, or none if it does not work."""
        return mend_to(self.tried(changes), label, **changes)

    def as_they_are(self, label: str, code: str) -> Mend:
        """Give the answer that changes nothing."""
        result = result_of(self.as_it_is) if self.as_it_is else ""
        return Mend(label=label, changes={"accept": code}, result=result)

    def imbalance_of(self, users: Ints) -> balance.Imbalance:
        """Tell how unevenly some of the surveyed users fall on the arms."""
        is_among = np.zeros(self.survey.users)
        is_among[users] = 1
        return balance.of_values(is_among, self.arm, self.entry_day, len(self.arms))

    def by_arm(self, figures: Iterable[str]) -> str:
        return ", ".join(
            f"{each} in {quoted(arm)}" for each, arm in zip(figures, self.arms, strict=True)
        )


def once(work: Callable[[Examination], T]) -> Callable[[Examination], T]:
    """Keep what several checks work out alike, for the length of an examination."""

    @wraps(work)
    def remembered(examination: Examination) -> T:
        return examination.cache.get(work, None, partial(work, examination))

    return remembered


def entry_days(events: Events, looks: Timeline) -> Ints:
    """Number each user's day or period of entry, from 0."""
    length = DAY if looks.is_dated else SECOND
    first = looks.start_ticks(1)
    return np.asarray((np.maximum(events.randomised_at, first) - first) // length)


def follows_the_arm(counts: Floats) -> bool:
    """Whether labels tell some arm from the rest, as the page that was shown does.

    The counts are shaped (arms, labels).
    """
    shares = divide(counts, counts.sum(0), 0)[:, counts.sum(0) > 0]
    is_clear = (shares >= NEARLY_ALL) | (shares <= 1 - NEARLY_ALL)
    return bool((is_clear.all(1) & (np.ptp(shares, axis=1) > 0.5)).any())


def found(
    sentence: Sentence, mends: Iterable[Mend] = (), *, level: Level = "alert", **facts: object
) -> Note:
    return Note.of(say(sentence, option=None, **facts), level, mends)


@dataclass(frozen=True, kw_only=True)
class RowCheck(Check[Analysis]):
    """A check whose notes are made while the rows are at hand, and then kept with the sums."""

    examine: Callable[[Examination], Iterable[Note]]
    suits: Callable[[Examination], object] = lambda examination: True
    """The check is not applicable unless this holds."""

    @property
    def may_be_overruled(self) -> bool:
        return self.severity is not Severity.FINDING

    def was_run(self, checked: Analysis) -> bool:
        return self.code in checked.aggregates.examined


def examined(reading: Reading, sums: Aggregates, checks: Sequence[RowCheck]) -> Aggregates:
    """Add to the sums what the checks find. Summaries have no rows to examine."""
    log, survey = reading.data, reading.survey
    if not (isinstance(log, EventLog) and survey and survey.users >= FEWEST):
        return sums
    examination = Examination(reading, log, survey, sums)
    notes, codes = list[Note](), list[str]()
    for check in checks:
        # Where the data are broken, a finding would only be the fault again.
        is_moot = check.severity is Severity.FINDING and any(
            each.level == "alert" for each in notes
        )
        if not is_moot and check.suits(examination):
            notes += check.examine(examination)
            codes.append(check.code)
    return replace(sums, notes=(*sums.notes, *notes), examined=tuple(codes))
