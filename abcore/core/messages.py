"""Errors and notes, as data: a code, its facts, and the option that mends it.

The code that finds a fault names it and gives the facts; `sentences/` has the words. A sentence
never spells an option. It says `{@start}`, and each surface words that its own way: `--start` on
the command line, “Start” in a page.
"""

import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cache, partial
from numbers import Integral, Real
from pathlib import Path
from string import Formatter
from typing import Any, Literal

from abcore.core import formatting
from abcore.core.formatting import quoted

# A message, and how its sentence is filled in.
#
# A sentence holds these kinds of field:
#
#     {file}            a fact, as it is; a fact may be another message
#     {file:quoted}     a fact in one of the `_FORMS`
#     {rows:#row}       a count with its noun
#     {@start}          an option, in the surface's own words; `{@}` is the message's own option
#     {@metric:mean}    an option with a value
#     [[: {row}]]       a private clause, which quotes a row, an id or SQL
#
# A private clause is left out of a message's words, so that they can be forwarded. Only the owner's
# own screen shows a message `revealed`.

OptionWording = Callable[[str, str], str]
"""Given an option's name and a value, which may be empty, says them as one surface does."""

_FORMS: dict[str, Callable[[Any], str]] = {
    "": str,
    ",": "{:,.0f}".format,
    "g": "{:g}".format,
    "number": formatting.number,
    "percent": formatting.percent,
    "level": formatting.level,
    "quoted": formatting.quoted,
    "excerpt": partial(formatting.quoted, most=100),
    "sql": lambda text: f"“{formatting.quoted(text, 100)[1:-1]}”",
    "long": partial(formatting.quoted, most=300),
    "listing": formatting.listing,
    "choices": partial(formatting.listing, most=25),
}

OPPOSITES = {"lower_is_better": "higher_is_better", "drop_duplicates": "keep_duplicates"}
"""The options that may be true, false or left open, with the flag that says false."""
_LAST_STOP = re.compile(r"(.*)[.?] ", re.DOTALL)
_LAST_PAUSE = re.compile(r"(.*)(?:[:;]|, so) ", re.DOTALL)
_PRIVATE = re.compile(r"\[\[(.*?)\]\]")


def as_flag(option: str, value: str = "") -> str:
    """An option as the command line has it. Python's keywords have the same names."""
    if option in OPPOSITES:
        return as_flag(OPPOSITES[option]) if value == "no" else f"--{option.replace('_', '-')}"
    if option == "accept_source":
        return "'abcore update NAME --yes'"
    if option == "full":
        return "'abcore update NAME --full'"
    if "." in option:  # A key of a spec, which has no flags.
        return as_key(option.removeprefix("strategy.").removeprefix("spec."), value)
    return f"--{option.replace('_', '-')} {value}".strip()


def as_key(option: str, value: str = "") -> str:
    """An option as a TOML file has it."""
    return f'{option} = "{value}"' if value else option


@dataclass(frozen=True)
class Sentence:
    """The words for a code, where a module keeps its own, as a health check does."""

    code: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Message:
    code: str
    sentence: str
    facts: "dict[str, str | int | float | tuple[str, ...] | Message]" = field(default_factory=dict)
    option: str | None = None
    """This is the option that mends what the message is about."""
    table: str = ""
    """The plan's table that it is about, whose user and time are keys of that table."""

    def worded(self, word_option: OptionWording = as_flag) -> str:
        if self.table:
            word_option = partial(_of_table, self.table, word_option)
        sentence = _PRIVATE.sub("", self.sentence)
        return _Filler(self, word_option).vformat(sentence, (), self.facts).strip()

    def revealed(self) -> "Message":
        """Give the message with its private clauses as part of its words."""
        facts = self._each_fact(Message.revealed)
        return replace(self, sentence=_PRIVATE.sub(r"\1", self.sentence), facts=facts)

    def redacted(self) -> "Message":
        """Give the message without its private clauses or their facts, for a copy that leaves this
        machine.
        """
        sentence, private = _PRIVATE.sub("", self.sentence), _PRIVATE.findall(self.sentence)
        hidden = set(re.findall(r"\{(\w+)", "".join(private)))
        facts = {k: v for k, v in self._each_fact(Message.redacted).items() if k not in hidden}
        return replace(self, sentence=sentence, facts=facts)

    def without_remedy(self) -> "Message":
        """Give what the message says before it names an option, for a reader who sets nothing."""
        finding, option, _ = _PRIVATE.sub("", self.sentence).partition("{@")
        if option and (cut := _LAST_STOP.match(finding) or _LAST_PAUSE.match(finding)):
            finding = f"{cut[1]}."
        elif option:
            finding = ""
        return replace(self, sentence=finding, facts=self._each_fact(Message.without_remedy))

    def _each_fact(self, change: "Callable[[Message], Message]") -> dict[str, Any]:
        facts = self.facts.items()
        return {name: change(each) if isinstance(each, Message) else each for name, each in facts}

    def __str__(self) -> str:
        return self.worded()


def _of_table(table: str, word_option: OptionWording, option: str, value: str) -> str:
    return word_option(f"tables.{table}.{option}" if option in ("user", "time") else option, value)


@dataclass(frozen=True)
class _Option:
    name: str


class _Filler(Formatter):
    """Facts are found by name alone, so that an imported sentence can reach nothing else."""

    def __init__(self, message: Message, word_option: OptionWording) -> None:
        self._message = message
        self._word_option = word_option

    def get_field(self, name: str, args: Sequence[Any], facts: Mapping[str, Any]) -> Any:
        if name.startswith("@"):
            return _Option(name[1:] or str(self._message.option)), name
        return facts[name], name

    def format_field(self, value: Any, form: str) -> str:
        if isinstance(value, _Option):
            return self._word_option(value.name, form)
        if isinstance(value, Message):
            return value.worded(self._word_option)
        if form.startswith("#"):
            return formatting.counted(value, form[1:])
        return _FORMS[form](value)


@cache
def catalogue() -> dict[str, str]:
    """Load every sentence by its key: a code, or "code.variant" where a code has several."""
    sentences: dict[str, str] = {}
    for path in sorted(Path(__file__).with_name("sentences").glob("*.toml")):
        sentences |= tomllib.loads(path.read_text(encoding="utf-8"))
    return sentences


def say(key: str | Sentence, /, *, option: str | None = None, **facts: object) -> Message:
    """Make a message.

    Unless `option` is given, the first option in the sentence is what mends it.
    """
    if isinstance(key, str):
        key = Sentence(key.partition(".")[0], catalogue()[key])
    if option is None and (first := re.search(r"\{@([\w.]+)", key.text)):
        option = first[1]
    plain = {name: _plain(fact) for name, fact in facts.items()}
    return Message(code=key.code, sentence=key.text, facts=plain, option=option)


def _plain(fact: object) -> str | int | float | tuple[str, ...] | Message:
    """Facts are kept in forms that JSON can hold."""
    if isinstance(fact, str | Message):
        return fact
    if isinstance(fact, Integral):
        return int(fact)
    if isinstance(fact, Real):
        return float(fact)
    if isinstance(fact, Iterable):
        return tuple(map(str, fact))
    return str(fact)


def _for_a_shell(text: str) -> str:
    """SQL has single quotes of its own, and is easier to read within double ones."""
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)


@dataclass(frozen=True, kw_only=True)
class Mend:
    """A change of plan that answers a question, or takes away what is broken."""

    label: str
    """Its button says this, as in "Count each order once"."""
    changes: dict[str, str]
    """These are the settings as they would be typed. An empty one is to be left out."""
    result: str = ""
    """This tells what the primary metric then comes to."""

    @property
    def flags(self) -> str:
        return " ".join(
            as_flag(name, _for_a_shell(text)) for name, text in self.changes.items() if text
        )

    def __str__(self) -> str:
        dropped = " or ".join(as_flag(name) for name, text in self.changes.items() if not text)
        how = f"with {self.flags}" + (f" and without {dropped}" if dropped else "")
        return f"{self.label}, {how}" + (f": {self.result}." if self.result else ".")


# The one error that bad input raises.


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy.

    Args:
        message: What is wrong, and how to mend it.
        option: The option that settles the matter, where one does.
        choices: That option's sensible values.
        question: What the dashboard asks the user, instead of refusing.
        implies: Other options that any answer sets too.
        mends: The question's answers, where each is a change of plan with a result of its own.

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
        mends: Iterable[Mend] = (),
    ) -> None:
        super().__init__(str(message.revealed()))
        self.said = message
        self.option = option or message.option
        self.choices = tuple(choices)
        self.question = question
        self.implies = dict(implies or {})
        self.mends = tuple(mends)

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


def choice_of(asked: Message, mends: Sequence[Mend]) -> InputError:
    """A question whose answers are these changes of plan."""
    answers = "".join(f"\n  {each}" for each in mends)
    said = say(Sentence(asked.code, "{asked}{answers}"), asked=asked, answers=answers)
    return InputError(said, question=asked, mends=mends)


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
            mends=error.mends,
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


# Remarks that travel with a result.

Level = Literal["info", "warning", "alert"]


@dataclass(frozen=True)
class Note:
    """A remark on a result.

    Attributes:
        code: Stable, and meant for programs.
        message: The sentence, with options written as flags.
        level: Warnings and alerts stand beside the verdict; info is in the details.
    """

    code: str
    message: str
    level: Level
    said: Message = field(compare=False, repr=False)
    asks: InputError | None = field(default=None, compare=False, repr=False)
    mends: tuple[Mend, ...] = field(default=(), compare=False, repr=False)

    @staticmethod
    def of(said: Message, level: Level, mends: Iterable[Mend] = ()) -> "Note":
        return Note(said.code, said.worded(), level, said, mends=tuple(mends))

    @property
    def is_warning(self) -> bool:
        """Whether it stands beside the verdict, as alerts do too."""
        return self.level != "info"


def note(
    key: str | Sentence,
    /,
    *,
    level: Level = "warning",
    option: str | None = None,
    **facts: object,
) -> Note:
    """The note with this key and these facts."""
    return Note.of(say(key, option=option, **facts), level)
