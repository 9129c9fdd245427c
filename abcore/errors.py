"""The one error that bad input raises."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy.

    Where one option settles the matter, `option` names it and `choices` lists its sensible values, so that
    the dashboard can put `question` to the user instead of refusing. Any answer also sets the options in `implies`.
    """

    def __init__(
        self,
        message: str,
        *,
        option: str | None = None,
        choices: Iterable[str] = (),
        question: str = "",
        implies: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.option = option
        self.choices = tuple(choices)
        self.question = question
        self.implies = dict(implies or {})


EXPLAINED = (InputError, MemoryError, OSError)
"""Failures that are no fault of the code, and get a message instead of a traceback."""


def explanation(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Free some, or narrow the data with --where or --start."
    if isinstance(error, OSError):
        return (
            f"A file could not be read or written: {error.strerror or 'no reason given'}. Check "
            "permissions and free disk space."
        )
    return str(error)


def quoted(text: object, most: int = 60) -> str:
    """Users' text for a message: in quotes, on one line, and short."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text)[: most + 1])
    return f"'{shown[:most]}…'" if len(shown) > most else f"'{shown}'"


def listing(names: Iterable[object], most: int = 12) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(quoted(name) for name in names[:most]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no such name"."""
    known = list(known)
    close = get_close_matches(name, known, n=1)
    return (f"Did you mean {quoted(close[0])}? " if close else "") + f"Choose from {listing(known, 25)}."
