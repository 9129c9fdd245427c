"""Sums and a plan, to bands, notes and a decision. This is quick, and needs no rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from abcore import bounds
from abcore.analysis.assignment import Assignment
from abcore.analysis.check import Check, Doubt, doubts_among, those_that_apply
from abcore.analysis.measured import Measured
from abcore.analysis.pairs import Pair, pairs_of
from abcore.analysis.scoring import Scored, Scorer
from abcore.base.figures import finite
from abcore.base.timeline import Timeline
from abcore.inference.decision import Cause, Decision, Outcome, decide
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.messages import Note, refusal
from abcore.methods.table import METHODS, applicable
from abcore.planning.outlook import Outlook, outlook
from abcore.plans.plan import ResolvedPlan
from abcore.schema.arms import control_arm
from abcore.shares.arrivals import Arrivals

HealthCheck = Check["Analysis"]
UNLIKELY = 0.01
_URGENCY = {"alert": 0, "warning": 1, "info": 2}


@dataclass(frozen=True, kw_only=True)
class Analysis:
    measured: Measured
    control: int
    assignment: Assignment
    metrics: tuple[Scored, ...]
    now: datetime
    """Periods that had not ended by then decide nothing."""
    checks: Sequence[HealthCheck]
    remarks: tuple[Note, ...] = ()
    """What a saved experiment's record adds."""

    @property
    def plan(self) -> ResolvedPlan:
        """This is the plan in force, with nothing left to guess."""
        return self.measured.plan

    @property
    def arms(self) -> tuple[str, ...]:
        return self.measured.arms

    @property
    def timeline(self) -> Timeline:
        return self.measured.timeline

    @property
    def primary(self) -> Scored:
        return self.metrics[0]

    @property
    def guardrails(self) -> list[Scored]:
        return [each for each in self.metrics if each.metric.is_guardrail]

    @cached_property
    def pairs(self) -> list[Pair]:
        return pairs_of(self.primary)

    @property
    def method(self) -> Method:
        return self.primary.scorer.method

    @property
    def settings(self) -> Settings:
        return self.primary.scorer.settings

    @cached_property
    def ended(self) -> int:
        """This is the number of looks whose periods have ended."""
        return self.timeline.ended(self.now)

    @property
    def current(self) -> int:
        """The look whose figures are today's: the last whose period has ended, if any has."""
        return self.ended or self.timeline.count

    @cached_property
    def decision(self) -> Decision:
        assignment = self.assignment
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
        return decide(
            list(self.primary.bands),
            self.primary.standing,
            [each.standing for each in self.guardrails],
            self.primary.scorer.earliest,
            ended=self.ended,
            last_planned=1 if self.settings.is_single_look else self.plan.decision.horizon,
            gives_up_at=int(self.primary.gives_up_at(self.ended)),
        )

    def shown_look(self, scored: Scored) -> int:
        """Today's; or for a method that has one band, that band's look once it has passed."""
        if scored.scorer.method.only_at_horizon:
            return min(self.current, self.settings.horizon)
        return self.current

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
            return self.plan.decision.alpha
        each = float(bounds.proved_error(self.method.statement, self.settings.delta))
        return min(each * len(self.primary.bands), 1)

    @property
    def leading_arm(self) -> int:
        """The arm that the verdict is about, or else the one with the best estimate."""
        if self.decision.arm is not None:
            return self.decision.arm
        gains = np.nan_to_num(self.primary.standing.gain[:, self.current - 1], nan=-np.inf)
        return list(self.primary.bands)[int(gains.argmax())]

    @cached_property
    def outlook(self) -> Outlook | None:
        """A last period that is cut short would understate the traffic, so it is passed over."""
        if (
            self.decision.outcome != Outcome.CONTINUE
            or not self.ended
            or self.primary.kind.is_ranked
        ):
            return None
        cut_short = int(self.timeline.ends_early and self.ended == self.timeline.count > 2)
        decision = self.plan.decision
        found = outlook(
            self.primary.bands[self.leading_arm].contrast,
            self.method,
            self.settings,
            self.plan.primary,
            now=self.ended - cut_short,
            recent=self.timeline.looks_in_a_week,
            first=max(decision.min_looks, self.ended + 1),
            last=decision.horizon,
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
        is_due = self.ended >= self.primary.scorer.first_to_give_up
        return is_due and self.chance is not None and self.chance < UNLIKELY

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """All the notes that apply, with the most urgent first.

        Where the record has a warning, it takes the place of a check's notes of the same code.
        """
        found = [note for check in self.checks if check.find for note in check.find(self)]
        on_record = {note.code for note in self.remarks if note.is_warning}
        notes = [
            *self.remarks,
            *(note for note in found if note.code not in on_record),
            *those_that_apply(self.measured.notes, self.plan, self.checks),
        ]
        return tuple(sorted(notes, key=lambda note: _URGENCY[note.level]))

    @cached_property
    def doubts(self) -> dict[str, Doubt]:
        """The doubts on the verdict by their codes, with the most urgent first."""
        return doubts_among(self.notes, self, self.checks)

    def has_note(self, code: str) -> bool:
        return any(note.code == code for note in self.notes)

    def under(self, method: Method) -> "Analysis":
        """The same sums judged by another method."""
        if method == self.method:
            return self
        plan = self.plan.with_decision(method=method.name, delta=None)
        if plan.decision.has_one_sigma and not method.takes_one_sigma:
            plan = plan.with_decision(sigma_user=None, sigma_noise=None)
        if not method.uses_horizon:
            plan = plan.with_decision(futility=None)
        if plan.design.stratify == "entry" and not method.allows_changed_shares:
            plan = plan.with_design(stratify="auto")
        return self._judged_again(replace(self.measured, plan=plan))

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
        return self._judged_again(self.measured.head(look))

    def _judged_again(self, measured: Measured) -> "Analysis":
        return replace(judge(measured, self.now, self.checks), remarks=self.remarks)


def judge(measured: Measured, now: datetime, checks: Sequence[HealthCheck]) -> Analysis:
    measured = _with_length_in_looks(_with_control(measured))
    plan, arms = measured.plan, measured.arms
    control = arms.index(str(plan.design.control))
    if measured.timeline.is_single_look and plan.decision.min_looks > 1:
        raise refusal("held_back_for_good")
    assignment = _assignment(measured, control)
    metrics = []
    for metric, looks in zip(plan.metrics, measured.looks, strict=True):
        scorer = Scorer.of(metric, plan, measured.timeline, len(arms))
        scorer.check(looks)
        compared = replace(looks, is_stratified=assignment.is_stratified)
        metrics.append(scorer.score(compared, control))
    return Analysis(
        measured=measured,
        control=control,
        assignment=assignment,
        metrics=tuple(metrics),
        now=now,
        checks=checks,
    )


def _assignment(measured: Measured, control: int) -> Assignment:
    """A plan whose schedule or strata do not fit the data is refused."""
    design, looks, timeline = measured.plan.design, measured.looks[0], measured.timeline
    method = METHODS[measured.plan.decision.method]
    if design.stratify == "entry" and not method.allows_changed_shares:
        raise refusal("strata_need_joint", method=method.name)
    if design.stratify == "entry" and not looks.can_stratify:
        raise refusal("strata_unknown")
    return Assignment.of(
        design=design.among(measured.arms, measured.arms[control]),
        arms=measured.arms,
        control=control,
        timeline=timeline,
        arrivals=measured.arrivals or Arrivals.of_totals(looks.entered, timeline),
        entered=looks.entered,
        can_stratify=method.allows_changed_shares and looks.can_stratify,
    )


def _with_length_in_looks(measured: Measured) -> Measured:
    """A length that was fixed in advance is in days, whatever the periods turn out to be."""
    decision = measured.plan.decision
    if not decision.fixed or decision.horizon != dict(decision.fixed.settings).get("horizon"):
        return measured
    horizon = decision.fixed.in_looks(measured.timeline.looks_in_a_week).get("horizon")
    return replace(measured, plan=measured.plan.with_decision(horizon=horizon))


def _with_control(measured: Measured) -> Measured:
    """Spelt as the data spell it."""
    asked = measured.plan.design.control
    label = control_arm(measured.arms, asked)
    guessed = measured.guessed if asked else measured.guessed | {"control": label}
    return replace(measured, plan=measured.plan.with_design(control=label), guessed=guessed)
