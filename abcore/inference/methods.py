"""The table of methods. A new method is a function in `widths` and a row here."""

from collections.abc import Callable
from dataclasses import dataclass

from abcore.errors import InputError
from abcore.inference import widths
from abcore.inference.pair import Pair
from abcore.inference.settings import Settings
from abcore.looks.sums import Looks

_PLAIN_PANEL = "without a window or a covariate, on users' own rows rather than summaries"


def _no_obstacle(looks: Looks, settings: Settings) -> str | None:
    return None


def _needs_cohort(looks: Looks, settings: Settings) -> str | None:
    if not looks.is_fixed_cohort:
        return (
            "needs a fixed cohort, with everyone in from the first look, and here users keep arriving. "
            "Freeze a cohort with --cohort, or use --method spending"
        )
    if looks.within is None:
        return (
            f"needs the per-period or total metric, or the mean of one value a user in every period, {_PLAIN_PANEL}. "
            "Change --metric, or use --method spending"
        )
    return None


def _needs_per_period(looks: Looks, settings: Settings) -> str | None:
    if looks.metric != "per-period" or looks.within is None:
        return f"needs the per-period metric, {_PLAIN_PANEL}. Use --metric per-period, or --method spending"
    if settings.sigmas and not settings.sigmas[1]:
        return "has an infinite band without noise. Give a --sigma-noise above 0, or use --method iid"
    return None


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    source: str
    width: Callable[[Pair, Settings], widths.Width]
    obstacle: Callable[[Looks, Settings], str | None] = _no_obstacle
    """Why the data break the method's assumptions, with the remedy."""
    statement: str | None = None
    """For the paper's methods, the name under which `bounds.calibrate` knows it."""

    def require(self, looks: Looks, settings: Settings) -> None:
        if obstacle := self.obstacle(looks, settings):
            raise InputError(f"The method '{self.name}' ({self.source}) {obstacle}.", option="method")
        if settings.delta and not self.statement:
            raise InputError(f"--delta is a constant of the paper's methods, not of '{self.name}'. Use --alpha.")


METHODS = {
    method.name: method
    for method in (
        Method("spending", "Error spending", "Hunter-Worsley bound", widths.spending),
        Method("mixture", "Normal mixture", "Robbins", widths.mixture),
        Method("iid", "Independent users", "Corollary 10", widths.iid, statement="corollary10"),
        Method(
            "growing", "Growing population", "Proposition 11", widths.growing, _needs_per_period, "proposition11-arms"
        ),
        Method("static", "Fixed cohort", "Theorem 20", widths.static, _needs_cohort, "theorem20"),
        Method(
            "static-fixed",
            "Fixed cohort, one look",
            "Proposition 19",
            widths.static_fixed,
            _needs_cohort,
            "proposition19",
        ),
    )
}


def applicable(looks: Looks, settings: Settings) -> list[Method]:
    return [method for method in METHODS.values() if not method.obstacle(looks, settings)]


def paper_methods(looks: Looks, settings: Settings) -> list[Method]:
    """The paper's own test for this design."""
    usable = {method.name for method in applicable(looks, settings)}
    names = ["static", "static-fixed"] if "static" in usable else ["growing" if "growing" in usable else "iid"]
    return [METHODS[name] for name in names]
