"""The public functions. Their keywords match the command line's flags."""

from abcore.api.analyzing import analyze
from abcore.api.checking import check
from abcore.api.planning import plan, simulate
from abcore.api.results import Result
from abcore.api.saving import save

__all__ = ["Result", "analyze", "check", "plan", "save", "simulate"]
