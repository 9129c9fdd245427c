"""Watch A/B experiments while they run, with a verdict that stays valid however often you look.

The names in `__all__` are the public interface. They load on first use, so the command line starts
quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from abcore.core.messages import InputError

if TYPE_CHECKING:
    from abcore import bounds
    from abcore.api import Result, analyze, check, load, plan, save, simulate

__version__ = "2.0.0"
__all__ = ["InputError", "Result", "analyze", "bounds", "check", "load", "plan", "save", "simulate"]


def __getattr__(name: str) -> Any:
    if name == "bounds":
        return import_module("abcore.bounds")
    if name in __all__:
        return getattr(import_module("abcore.api"), name)
    raise AttributeError(f"module 'abcore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
