"""The public functions take the declared options as keywords, and show them in `help`."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from abcore.plans.declare import Option

F = TypeVar("F", bound=Callable[..., Any])


def taking(*groups: Mapping[str, Option]) -> Callable[[F], F]:
    """List options in the signature and the docstring of a function that has `**options`."""
    options = {
        name: each for group in groups for name, each in group.items() if not each.in_files_only
    }

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        named = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in options
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *named, rest])
        described = "\n".join(_described(name, each) for name, each in options.items())
        function.__doc__ = f"{inspect.getdoc(function)}\n\nOptions:\n{described}\n"
        return function

    return decorate


def _described(name: str, option: Option) -> str:
    said = f"{name}: {option.help}"
    if option.choices:
        said += f" One of {', '.join(map(repr, option.choices))}."
    elif option.metavar:
        said += f" Written {option.metavar}."
    return textwrap.fill(said, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
