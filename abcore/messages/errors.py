"""The one error that bad input raises."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches

from abcore.base.figures import quoted
from abcore.messages.message import Message, Sentence, say


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy.

    Args:
        message: What is wrong, and how to mend it.
        option: The option that settles the matter, where one does.
        choices: That option's sensible values.
        question: What the dashboard asks the user, instead of refusing.
        implies: Other options that any answer sets too.

    Example:
        >>> import abcore
        >>> try:
        ...     abcore.analyze("tests/data/shop.csv", control="contrl")
        ... except abcore.InputError as error:
        ...     print(error.option, error.choices)
        control ('control', 'variant')
    """

    may_pass = False
    """Whether the same input may well be accepted a moment later."""

    table = ""
    """The plan's table whose option would settle it, if it is not the plan's own."""

    def __init__(
        self,
        message: Message,
        *,
        option: str | None = None,
        choices: Iterable[str] = (),
        question: Message | None = None,
        implies: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(str(message.revealed()))
        self.said = message
        self.option = option or message.option
        self.choices = tuple(choices)
        self.question = question
        self.implies = dict(implies or {})

    def __reduce__(self) -> tuple[object, ...]:
        """An error is pickled on its way back from a Spark executor."""
        return type(self), (self.said,), vars(self)


EXPLAINED = (InputError, MemoryError, OSError)
"""Failures that are no fault of the code, and get a message instead of a traceback."""


def explanation(error: Exception) -> Message:
    """What to tell the user of one of the `EXPLAINED` failures."""
    if isinstance(error, InputError):
        return error.said
    if isinstance(error, OSError):
        return say("file_failed", reason=error.strerror or "no reason given")
    return say("out_of_memory")


def refusal(
    key: str | Sentence,
    /,
    *,
    option: str | None = None,
    choices: Iterable[str] = (),
    **facts: object,
) -> InputError:
    """The error with this key and these facts."""
    return InputError(say(key, option=option, **facts), choices=choices)


def question(key: str, /, *, option: str, choices: Iterable[str], **facts: object) -> InputError:
    """An ambiguity that one option settles. The sentence under `key` is the question."""
    asked = say(key, option=option, **facts)
    choices = tuple(choices)
    frame = say("question.with_choices" if choices else "question")
    said = say(Sentence(asked.code, frame.sentence), option=option, asked=asked, offered=choices)
    return InputError(said, choices=choices, question=asked)


@contextmanager
def about_table(name: str, *, is_first: bool = False) -> Iterator[None]:
    """Make any error that is raised within say which table it is about, unless `name` is empty.

    The first table's user and time can be given as flags too, so its messages name the flags.
    """
    try:
        yield
    except InputError as error:
        if not name or error.table or error.may_pass:
            raise
        named = InputError(
            replace(_naming_table(error.said, name), table="" if is_first else name),
            option=error.option,
            choices=error.choices,
            question=error.question and _naming_table(error.question, name),
            implies=error.implies,
        )
        named.table = name
        raise named from None


def _naming_table(said: Message, name: str) -> Message:
    if name in said.facts.values() or quoted(name) in said.facts.values():
        return said
    framed = say("of_table", option=said.option, table=name, said=said)
    return replace(framed, code=said.code, facts={**said.facts, **framed.facts})


def suggestion(name: str, known: Iterable[str]) -> Message:
    """What follows "there is no such name"."""
    known = list(known)
    if close := get_close_matches(name, known, n=1):
        return say("suggestion.close", close=close[0], known=known)
    return say("suggestion", known=known)
