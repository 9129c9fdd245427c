"""A plan, worked out into the numbers that a method uses."""

from dataclasses import dataclass

from abcore.base.timeline import Timeline
from abcore.messages import refusal
from abcore.plans.decision import DecisionPlan


@dataclass(frozen=True, kw_only=True)
class Settings:
    error: float
    """The two-sided error that one comparison may spend."""
    horizon: int
    is_single_look: bool = False
    sigmas: tuple[float, float] | None = None
    """Between and within users, where they are known rather than estimated."""
    sigma_once: float | None = None
    """The known spread of a user who is observed once."""
    delta: float | None = None


def settings_for(
    decision: DecisionPlan, timeline: Timeline, *, arms: int, takes_one_sigma: bool
) -> Settings:
    """Alpha is shared between the arms that are compared with the control."""
    if decision.has_one_sigma and not takes_one_sigma:
        raise refusal("one_sigma")
    sigmas, sigma_once = _known_spreads(decision)
    planned = decision.horizon or timeline.default_horizon
    return Settings(
        error=decision.alpha / (arms - 1),
        horizon=1 if timeline.is_single_look else planned,
        is_single_look=timeline.is_single_look,
        sigmas=sigmas,
        sigma_once=sigma_once,
        delta=decision.delta,
    )


def _known_spreads(decision: DecisionPlan) -> tuple[tuple[float, float] | None, float | None]:
    if decision.sigma_user is not None or decision.sigma_noise is not None:
        between, within = decision.sigma_user or 0.0, decision.sigma_noise or 0.0
        whole = (between**2 + within**2) ** 0.5
        if not whole:
            raise refusal("zero_sigmas")
        return (between, within), whole
    if decision.range:
        half_range = (decision.range[1] - decision.range[0]) / 2
        return (half_range, half_range), half_range
    return None, None
