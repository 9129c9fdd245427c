"""A plan, worked out into the numbers that a method uses."""

from dataclasses import dataclass

from abcore.errors import InputError
from abcore.options import Options
from abcore.timeline import Timeline


@dataclass(frozen=True)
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


def settings_for(options: Options, timeline: Timeline, comparisons: int) -> Settings:
    is_single_look = timeline.unit == "once"
    horizon = 1 if is_single_look else options.horizon or timeline.default_horizon
    user, noise = options.sigma_user, options.sigma_noise
    sigmas, sigma_once = None, None
    if user is not None or noise is not None:
        if (user is None or noise is None) and options.method != "iid":
            raise InputError(
                "Give both --sigma-user and --sigma-noise (either may be 0), or neither, to estimate them."
            )
        sigmas = (user or 0.0, noise or 0.0)
        sigma_once = (sigmas[0] ** 2 + sigmas[1] ** 2) ** 0.5
        if not sigma_once:
            raise InputError("--sigma-user and --sigma-noise cannot both be 0. Leave them out to estimate them.")
    elif options.range:
        sigma_once = (options.range[1] - options.range[0]) / 2
        sigmas = (sigma_once, sigma_once)
    return Settings(options.alpha / comparisons, horizon, is_single_look, sigmas, sigma_once, options.delta)
