"""Sums and a plan, to bands, notes and a decision. This is quick, and never goes back to the file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from abcore import bounds
from abcore.analysis.measured import Measured
from abcore.arrays import Floats
from abcore.errors import InputError, listing, quoted
from abcore.figures import number, percent
from abcore.inference import health
from abcore.inference.adjustment import adjustment_notes
from abcore.inference.bands import Band, bands_of
from abcore.inference.decision import Decision, decide
from abcore.inference.methods import METHODS, Method
from abcore.inference.rules import Standing, standing
from abcore.inference.sample_ratio import failing_look
from abcore.inference.settings import Settings, settings_for
from abcore.ingest.guess import control_arm, find_arm
from abcore.looks.sums import Looks
from abcore.notes import Note
from abcore.options import Options
from abcore.planning.outlook import Outlook, outlook
from abcore.timeline import Timeline

_URGENCY = {"alert": 0, "warning": 1, "info": 2}


@dataclass(frozen=True)
class Scored:
    """One metric's bands, by arm. `name` is None for the primary one."""

    name: str | None
    role: str
    options: Options
    looks: Looks
    bands: dict[int, Band]

    @cached_property
    def standing(self) -> Standing:
        return standing(self.bands, self.options)


@dataclass(frozen=True)
class Analysis:
    measured: Measured
    options: Options
    guessed: dict[str, str]
    control: int
    settings: Settings
    shares: Floats
    """The planned split, by arm."""
    now: datetime
    metrics: tuple[Scored, ...]

    @property
    def primary(self) -> Scored:
        return self.metrics[0]

    @property
    def guardrails(self) -> list[Scored]:
        return [each for each in self.metrics if each.role == "guardrail"]

    @property
    def arms(self) -> tuple[str, ...]:
        return self.measured.arms

    @property
    def timeline(self) -> Timeline:
        return self.measured.timeline

    @property
    def method(self) -> Method:
        return METHODS[self.options.method]

    @cached_property
    def ended(self) -> int:
        return self.timeline.ended(self.now)

    @property
    def current(self) -> int:
        """The look whose figures are today's: the last whose period has ended, if any has."""
        return self.ended or self.timeline.count

    @cached_property
    def split_failed(self) -> int | None:
        return failing_look(self.primary.looks.entered, self.shares)

    @cached_property
    def decision(self) -> Decision:
        return decide(
            self.primary.bands,
            [each.standing for each in self.guardrails],
            self.options,
            horizon=self.settings.horizon,
            ended=self.ended,
            last_planned=1 if self.settings.is_single_look else self.options.horizon,
            split_failed=self.split_failed if self.options.split else None,
        )

    @property
    def is_provisional(self) -> bool:
        """Whether the verdict was first reached in a period that the file does not cover whole."""
        return self.decision.look == self.timeline.count and self.timeline.ends_early

    @property
    def guarantee(self) -> str:
        is_exact = all(band.width.is_finite_sample for band in self.primary.bands.values()) and not self.guardrails
        return "finite-sample" if is_exact else "approximate"

    @property
    def error(self) -> float:
        """Alpha, or the error that is proved when the paper's delta was given instead."""
        if not (self.settings.delta and self.method.statement):
            return self.options.alpha
        return min(float(bounds.proved_error(self.method.statement, self.settings.delta)) * (len(self.arms) - 1), 1)

    @property
    def leading_arm(self) -> int:
        """The arm that the verdict is about, or else the one with the best estimate."""
        if self.decision.arm is not None:
            return self.decision.arm
        gains = np.nan_to_num(self.primary.standing.gain[:, self.current - 1], nan=-np.inf)
        return list(self.primary.bands)[int(gains.argmax())]

    @cached_property
    def outlook(self) -> Outlook | None:
        band = self.primary.bands[self.leading_arm]
        if self.decision.outcome != "continue" or not self.ended:
            return None
        recent = self.timeline.looks_in_a_week if self.timeline.is_dated else 7
        whole = self.ended - (self.timeline.ends_early and self.ended == self.timeline.count > 2)
        found = outlook(band, whole, self.method, self.settings, self.options.margin, recent=recent)
        return replace(found, looks=max(found.looks - (self.ended - whole), 1)) if found.looks else found

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return tuple(sorted((*self._health(), *self.measured.notes), key=lambda note: _URGENCY[note.level]))

    def _health(self) -> Iterator[Note]:
        looks, bands, options = self.primary.looks, self.primary.bands, self.options
        if self.split_failed:
            when = None if failing_look(looks.entered[:, -1:], self.shares) else self.timeline.when(self.split_failed)
            entered = looks.entered[:, self.split_failed - 1 if when else -1]
            yield health.sample_ratio_note(entered, self.shares, self.arms, when, is_stated=bool(options.split))
        yield from health.timing_notes(
            self.timeline, self.ended, looks, bands, self.decision, options, self.settings.horizon
        )
        yield from health.assumption_notes(looks, bands, options, self.settings)
        yield from health.outlier_notes(looks, bands, self.control, self.decision, self.arms)
        for each in self.metrics:
            yield from adjustment_notes(
                each.looks, self.control, each.bands, quoted(each.name) if each.name else "the metric"
            )
        if self.settings.delta:
            said = (
                f"With delta {number(self.settings.delta)}, as given, the proved error is "
                f"{percent(self.error)}. Alpha is not used."
            )
            yield Note("proved_error", said, "warning" if self.error > options.alpha else "info")
        if self.decision.outcome == "ship" and self.decision.arm is not None:
            place = list(bands).index(self.decision.arm)
            for each in self.guardrails:
                if each.standing.broken[place, self.decision.look : self.ended].any():
                    said = (
                        f"The guardrail {quoted(each.name)} has broken since the decision to "
                        "ship. Consider rolling back."
                    )
                    yield Note("guardrail_broken", said, "alert")

    def under(self, method: Method) -> "Analysis":
        """The same sums judged by another method."""
        options = replace(self.options, method=method.name, delta=self.options.delta if method is self.method else None)
        if method.name != "iid" and (options.sigma_user is None) != (options.sigma_noise is None):
            options = replace(options, sigma_user=None, sigma_noise=None)
        return self if method is self.method else judge(self.measured, options, self.now)

    def at(self, look: int) -> "Analysis":
        """What a visitor would have seen at an earlier look."""
        return self if look >= self.timeline.count else judge(self.measured.head(look), self.options, self.now)


def planned_shares(options: Options, arms: tuple[str, ...]) -> Floats:
    weights = {find_arm(arms, label, "split"): weight for label, weight in options.split}
    if options.split and (missing := [arm for arm in arms if arm not in weights]):
        raise InputError(f"--split leaves out {listing(missing)}. Give every arm its weight.", option="split")
    shares = np.array([weights.get(arm, 1.0) for arm in arms])
    normalised: Floats = shares / shares.sum()
    return normalised


def check_range(looks: Looks, options: Options) -> None:
    if options.range and looks.limits is not None:
        low, high = looks.limits
        if low < options.range[0] or high > options.range[1]:
            raise InputError(
                f"Users' values in a period run from {number(low)} to {number(high)}, outside "
                "--range. Widen it, or use --cap.",
                option="range",
            )
    if options.range and looks.metric == "ratio":
        raise InputError("A range of values does not bound a ratio. Leave out --range.", option="range")


def judge(measured: Measured, options: Options | None = None, now: datetime | None = None) -> Analysis:
    """`options` may differ from the measured ones in the plan alone."""
    options = options or measured.options
    label = control_arm(measured.arms, options.control)
    guessed = measured.guessed | ({} if options.control else {"control": label})
    options, control = replace(options, control=label), measured.arms.index(label)
    if measured.timeline.unit == "once" and options.min_looks > 1:
        raise InputError(
            "A file without time has one look, so --min-looks would hold its verdict back for good. Leave it out."
        )
    check_range(measured.looks[0], options)
    scored = []
    plans = [
        (None, "primary", options),
        *((each.name, each.role, options.for_metric(each)) for each in options.metrics),
    ]
    for (name, role, own), looks in zip(plans, measured.looks, strict=True):
        settings = settings_for(own, measured.timeline, len(measured.arms) - 1)
        METHODS[own.method].require(looks, settings)
        scored.append(Scored(name, role, own, looks, bands_of(looks, control, METHODS[own.method], settings)))
    settings = settings_for(options, measured.timeline, len(measured.arms) - 1)
    shares = planned_shares(options, measured.arms)
    return Analysis(measured, options, guessed, control, settings, shares, now or datetime.now(UTC), tuple(scored))
