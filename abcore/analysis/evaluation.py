"""From sums and a plan to bands, notes, doubts and a decision. This is quick, and needs no rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from abcore import bounds
from abcore.analysis.aggregates import Aggregates
from abcore.analysis.assignment import Assignment
from abcore.analysis.checks import (
    Check,
    Doubt,
    Severity,
    as_ruled,
    doubts_among,
    require_known_checks,
    those_that_apply,
)
from abcore.analysis.metric_results import Evaluator, MetricResult, Pair, pairs_of
from abcore.config.metric import MEASURE
from abcore.config.plan import ResolvedPlan
from abcore.core.formatting import finite
from abcore.core.messages import Note, refusal
from abcore.core.timeline import Timeline
from abcore.core.work import SharedMemo
from abcore.ingest.columns.arms import control_arm
from abcore.stats.bands import Band
from abcore.stats.fading import Fading, fading_effects
from abcore.stats.forecasts import Outlook, outlook
from abcore.stats.method import Method, Settings
from abcore.stats.p_values import p_values
from abcore.stats.prior import FLAT
from abcore.stats.registry import METHODS, applicable
from abcore.stats.stopping import Cause, Decision, Outcome, decide, measured
from abcore.stats.traffic import Arrivals

HealthCheck = Check["Analysis"]
UNLIKELY = 0.01
_MOST_DRAWN = 150
_MOST_OTHERS = 8
_URGENCY = {"alert": 0, "warning": 1, "info": 2}


@dataclass(frozen=True, kw_only=True, eq=False)
class Analysis:
    aggregates: Aggregates
    control: int
    assignment: Assignment
    metrics: tuple[MetricResult, ...]
    now: datetime
    """Periods that had not ended by then decide nothing."""
    checks: Sequence[HealthCheck]
    remarks: tuple[Note, ...] = ()
    """What a saved experiment's record adds."""
    drawn: SharedMemo = field(default_factory=lambda: SharedMemo(_MOST_DRAWN), init=False)
    """Pages keep here what they have drawn of it, for its other viewers."""
    _others: SharedMemo = field(default_factory=lambda: SharedMemo(_MOST_OTHERS), init=False)
    """These are the same sums at other looks, and under other methods."""

    @property
    def plan(self) -> ResolvedPlan:
        """This is the plan in force, with nothing left to guess."""
        return self.aggregates.plan

    @property
    def arms(self) -> tuple[str, ...]:
        return self.aggregates.arms

    @property
    def timeline(self) -> Timeline:
        return self.aggregates.timeline

    @property
    def primary(self) -> MetricResult:
        return self.metrics[0]

    @property
    def goal(self) -> str:
        return self.plan.primary.goal

    @property
    def guardrails(self) -> list[MetricResult]:
        return [each for each in self.metrics if each.metric.is_guardrail]

    @cached_property
    def pairs(self) -> list[Pair]:
        return pairs_of(self.primary)

    @property
    def method(self) -> Method:
        return self.primary.evaluator.method

    @property
    def settings(self) -> Settings:
        return self.primary.evaluator.settings

    @cached_property
    def ended(self) -> int:
        """This is the number of looks whose periods have ended."""
        return self.timeline.ended(self.now)

    @property
    def current(self) -> int:
        """The look whose figures are today's: the last whose period has ended, if any has."""
        return self.ended or self.timeline.count

    @cached_property
    def _of_rows(self) -> list[Note]:
        """These are the notes on the rows that matter under the plan, with its overrulings."""
        by_code = {check.code: check for check in self.checks}
        notes = those_that_apply(self.aggregates.notes, self.plan, self.checks)
        return [as_ruled(each, by_code.get(each.code), self.plan) for each in notes]

    @cached_property
    def _failed_stops(self) -> dict[str, HealthCheck]:
        failed = {note.code for note in self._of_rows if note.level == "alert"}
        stopping = (check for check in self.checks if check.severity is Severity.STOP)
        return {check.code: check for check in stopping if check.code in failed}

    @cached_property
    def superseded(self) -> set[str]:
        """These checks' notes would mislead while one of the stops stands."""
        return {code for check in self._failed_stops.values() for code in check.supersedes}

    @property
    def stops(self) -> list[str]:
        """These are the codes of the faults in the rows for which no comparison can be trusted."""
        return [code for code in self._failed_stops if code not in self.superseded]

    @cached_property
    def decision(self) -> Decision:
        assignment = self.assignment
        if self.stops:
            return Decision(
                outcome=Outcome.CHECK_DATA,
                look=self.current,
                still_supported=True,
                cause=Cause.FAILED_CHECK,
            )
        if assignment.is_stated and assignment.mismatch:
            look = assignment.mismatch.look
            return Decision(
                outcome=Outcome.CHECK_DATA,
                look=look,
                still_supported=True,
                cause=Cause.SAMPLE_RATIO,
            )
        if since := assignment.unfair_from:
            return Decision(
                outcome=Outcome.CHECK_DATA,
                look=since,
                still_supported=True,
                cause=Cause.SPLIT_CHANGED,
            )
        last_planned = 1 if self.settings.is_single_look else self.plan.inference.horizon
        if self.goal == MEASURE:
            return measured(ended=self.ended, last_planned=last_planned)
        return decide(
            list(self.primary.bands),
            self.primary.standing,
            [each.standing for each in self.guardrails],
            self.primary.evaluator.earliest,
            ended=self.ended,
            last_planned=last_planned,
            gives_up_at=int(self.primary.gives_up_at(self.ended)),
            lasting=[each.lasting_standing for each in (self.primary, *self.guardrails)],
        )

    def shown_look(self, evaluated: MetricResult) -> int:
        """Today's; or for a method that has one band, that band's look once it has passed."""
        if evaluated.evaluator.method.only_at_horizon:
            return min(self.current, self.settings.horizon)
        return self.current

    @cached_property
    def p_values(self) -> list[dict[int, float]]:
        """Each metric has today's always-valid p-value of each arm, or NaN where it has none."""
        return [self.p_values_of(each.bands, self.shown_look(each)) for each in self.metrics]

    def p_values_of(self, bands: Mapping[int, Band], look: int) -> dict[int, float]:
        found = p_values(list(bands.values()), look, self.plan.inference.alpha) if bands else ()
        return dict(zip(bands, map(float, found), strict=True))

    @cached_property
    def fading(self) -> dict[int, Fading]:
        """These are the arms whose effect on the primary metric fades after users' first week."""
        return fading_effects(self.primary.statistics, self.control, self.current)

    @property
    def is_provisional(self) -> bool:
        """Whether the verdict was first reached in a period that the file does not cover whole."""
        return self.decision.look == self.timeline.count and self.timeline.ends_early

    @property
    def is_finite_sample(self) -> bool:
        bands = self.primary.bands.values()
        return all(band.width.is_finite_sample for band in bands) and not self.guardrails

    @property
    def guarantee(self) -> str:
        return "finite-sample" if self.is_finite_sample else "approximate"

    @property
    def error(self) -> float:
        """Alpha, or the error that is proved when the paper's delta was given instead."""
        if not (self.settings.delta and self.method.statement):
            return self.plan.inference.alpha
        each = float(bounds.proved_error(self.method.statement, self.settings.delta))
        return min(each * len(self.primary.bands), 1)

    @property
    def leading_arm(self) -> int:
        """The arm that the verdict is about, or else the one with the best estimate."""
        if self.decision.arm is not None:
            return self.decision.arm
        gains = np.nan_to_num(self.primary.standing.gain[:, self.current - 1], nan=-np.inf)
        return list(self.primary.bands)[int(gains.argmax())]

    @property
    def ending(self) -> str:
        """This is the outcome in plain words, with the arm if there is one to ship."""
        outcome = self.decision.outcome.replace("_", " ")
        return outcome if self.decision.arm is None else f"{outcome} {self.arms[self.decision.arm]}"

    def broken_guardrails(self, look: int, arm: int | None = None) -> list[MetricResult]:
        """List the guardrails that an arm breaks at a look, or that any arm does."""
        place = slice(None) if arm is None else self.primary.place(arm)
        return [each for each in self.guardrails if each.standing.broken[place, look - 1].any()]

    @cached_property
    def outlook(self) -> Outlook | None:
        """A last period that is cut short would understate the traffic, so it is passed over."""
        if (
            self.decision.outcome != Outcome.CONTINUE
            or not self.ended
            or self.primary.kind.is_ranked
            or self.goal == MEASURE
        ):
            return None
        cut_short = int(self.timeline.ends_early and self.ended == self.timeline.count > 2)
        inference = self.plan.inference
        found = outlook(
            self.primary.bands[self.leading_arm].contrast,
            self.method,
            self.settings,
            self.plan.primary,
            now=self.ended - cut_short,
            recent=self.timeline.looks_in_a_week,
            first=max(inference.min_looks, self.primary.evaluator.earliest.ship, self.ended + 1),
            last=inference.horizon,
        )
        looks = found.looks and max(found.looks - cut_short, 1)
        return replace(found, looks=looks, chance=self.chance)

    @cached_property
    def chance(self) -> float | None:
        """This is the chance of a winner by the planned end.

        It is None unless the test is running.
        """
        if self.decision.outcome != Outcome.CONTINUE or not self.ended:
            return None
        return finite(self.primary.chance_at(self.ended))

    @property
    def is_unlikely_to_win(self) -> bool:
        """This invites giving up, so the flat prior that giving up goes by must say so too."""
        is_due = self.ended >= self.primary.evaluator.first_to_give_up
        if not is_due or self.chance is None or self.chance >= UNLIKELY:
            return False
        return bool(self.primary.chance_at(self.ended, FLAT) < UNLIKELY)

    @cached_property
    def notes_by_check(self) -> dict[str, list[Note]]:
        """Each check's code has its notes.

        Where the record has a warning, it takes the place of a check's notes of the same code.
        """
        on_record = {note.code for note in self.remarks if note.is_warning}
        notes = {}
        for check in self.checks:
            found = check.find(self) if check.find else ()
            notes[check.code] = [note for note in self.remarks if note.code == check.code]
            notes[check.code] += [note for note in found if note.code not in on_record]
            notes[check.code] += [note for note in self._of_rows if note.code == check.code]
        return notes | {code: [] for code in self.superseded}

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """All the notes that apply, with the most urgent first."""
        of_checks = (note for own in self.notes_by_check.values() for note in own)
        notes = [*self.remarks, *(note for note in of_checks if note not in self.remarks)]
        notes += [note for note in self._of_rows if note.code not in self.notes_by_check]
        return tuple(sorted(notes, key=lambda note: _URGENCY[note.level]))

    @cached_property
    def doubts(self) -> dict[str, Doubt]:
        """The doubts on the verdict by their codes, with the most urgent first."""
        return doubts_among(self.notes, self, self.checks)

    def has_note(self, code: str) -> bool:
        return any(note.code == code for note in self.notes)

    def under(self, method: Method) -> "Analysis":
        """Evaluate the same sums by another method."""
        if method == self.method:
            return self
        plan = self.plan.with_inference(method=method.name, delta=None)
        if plan.inference.has_one_sigma and not method.takes_one_sigma:
            plan = plan.with_inference(sigma_user=None, sigma_noise=None)
        if not method.uses_horizon:
            plan = plan.with_inference(futility=None)
        if plan.design.stratify == "entry" and not method.allows_ramps:
            plan = plan.with_design(stratify="auto")
        return self._evaluated_again(method.name, lambda: replace(self.aggregates, plan=plan))

    def under_each_method(self) -> list["Analysis"]:
        """Evaluate the same sums under each method that applies to these data."""
        methods = applicable(self.primary.population, self.settings)
        if self.plan.design.cluster_column:
            methods = [each for each in methods if not each.statement]
        return [self.under(each) for each in methods]

    def at(self, look: int) -> "Analysis":
        """What a visitor would have seen at an earlier look."""
        if look >= self.timeline.count:
            return self
        return self._evaluated_again(look, lambda: self.aggregates.head(look))

    def _evaluated_again(self, key: str | int, sums: Callable[[], Aggregates]) -> "Analysis":
        def work() -> Analysis:
            return replace(evaluate(sums(), self.now, self.checks), remarks=self.remarks)

        return self._others.get(key, work)


def evaluate(aggregates: Aggregates, now: datetime, checks: Sequence[HealthCheck]) -> Analysis:
    require_known_checks(aggregates.plan, checks)
    aggregates = _with_length_in_looks(_with_control(aggregates))
    plan, arms = aggregates.plan, aggregates.arms
    control = arms.index(str(plan.design.control))
    if aggregates.timeline.is_single_look and plan.inference.min_looks > 1:
        raise refusal("held_back_for_good")
    assignment = _assignment(aggregates, control)
    metrics = []
    for metric, statistics in zip(plan.metrics, aggregates.statistics, strict=True):
        evaluator = Evaluator.of(metric, plan, aggregates.timeline, len(arms))
        evaluator.check(statistics)
        compared = replace(statistics, is_stratified=assignment.is_stratified)
        metrics.append(evaluator.evaluate(compared, control))
    return Analysis(
        aggregates=aggregates,
        control=control,
        assignment=assignment,
        metrics=tuple(metrics),
        now=now,
        checks=checks,
    )


def _assignment(aggregates: Aggregates, control: int) -> Assignment:
    """A plan whose schedule or strata do not fit the data is refused."""
    design, statistics, timeline = (
        aggregates.plan.design_in_force,
        aggregates.statistics[0],
        aggregates.timeline,
    )
    method = METHODS[aggregates.plan.inference.method]
    if design.stratify == "entry" and not method.allows_ramps:
        raise refusal("strata_need_joint", method=method.name)
    if design.stratify == "entry" and not statistics.can_stratify:
        raise refusal("strata_unknown")
    return Assignment.of(
        design=design.among(aggregates.arms, aggregates.arms[control]),
        arms=aggregates.arms,
        control=control,
        timeline=timeline,
        arrivals=aggregates.arrivals or Arrivals.of_totals(statistics.entered, timeline),
        entered=statistics.entered,
        can_stratify=method.allows_ramps and statistics.can_stratify,
    )


def _with_length_in_looks(aggregates: Aggregates) -> Aggregates:
    """A length that was fixed in advance is in days, whatever the periods turn out to be."""
    inference = aggregates.plan.inference
    if not inference.fixed or inference.horizon != dict(inference.fixed.settings).get("horizon"):
        return aggregates
    horizon = inference.fixed.in_looks(aggregates.timeline.looks_in_a_week).get("horizon")
    return replace(aggregates, plan=aggregates.plan.with_inference(horizon=horizon))


def _with_control(aggregates: Aggregates) -> Aggregates:
    """Spelt as the data spell it."""
    asked = aggregates.plan.design.control
    label = control_arm(aggregates.arms, asked)
    guessed = aggregates.guessed if asked else aggregates.guessed | {"control": label}
    return replace(aggregates, plan=aggregates.plan.with_design(control=label), guessed=guessed)
