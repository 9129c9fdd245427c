"""Dataclasses whose fields are options: declared once, then parsed, written out, and shown as
flags and forms."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from enum import Enum, IntEnum, StrEnum, auto
from typing import Any, Self, cast

from abcore.config.conditions import Sql
from abcore.config.notation import Cap, Duration, Fixed, FunnelSteps, SplitChange
from abcore.config.values import Amount, Parser, as_list, one_of, one_or_more
from abcore.core.messages import InputError, refusal, say, suggestion


class Stage(IntEnum):
    """The pipeline's stages, in order. An option names the first that a change to it redoes."""

    OPEN = 1
    READ = 2
    AGGREGATE = 3
    EVALUATE = 4


class LateChange(Enum):
    """What it means for the guarantee if an option is changed after results have been seen."""

    HARMLESS = auto()
    """The option says how the experiment was run, or adds something that decides nothing."""
    SUSPECT = auto()
    """The new value could have been chosen to suit the result."""
    SUSPECT_ONCE_STATED = auto()
    """Stating the option for the first time is harmless, and any later change is suspect."""


@dataclass(frozen=True, kw_only=True)
class Option:
    """One setting, with all that is needed to make its flag, keyword, file key and form field."""

    parse: Parser
    title: str
    """A form labels the field with this."""
    help: str
    default: Any
    metavar: str
    choices: tuple[str, ...]
    repeats: bool
    key: str | None
    """Flags and files call the option by this name, where it is not the field's."""
    in_files_only: bool
    """Such an option has no flag, keyword or form field."""


@dataclass(frozen=True, kw_only=True)
class PlanOption(Option):
    """An option of an experiment's plan, which also says what a change to it entails."""

    stage: Stage
    late: LateChange


def option(
    parse: Parser | tuple[str, ...],
    title: str,
    help: str,
    *,
    default: Any = None,
    metavar: str = "",
    repeats: bool = False,
    key: str | None = None,
    in_files_only: bool = False,
) -> Any:
    """A field that a user may set. `parse` is a parser, or the allowed words."""
    choices: tuple[str, ...] = ()
    if isinstance(parse, tuple):
        choices, parse = parse, one_of(*parse)
    declared = Option(
        parse=parse,
        title=title,
        help=help,
        default=default,
        metavar=metavar or "|".join(choices),
        choices=choices,
        repeats=repeats,
        key=key,
        in_files_only=in_files_only,
    )
    return field(default=default, metadata={"option": declared})


def plan_option(
    parse: Parser | tuple[str, ...],
    title: str,
    help: str,
    *,
    stage: Stage,
    late: LateChange,
    **more: Any,
) -> Any:
    """Declare a field of a plan. It takes the keywords of `option` too.

    Args:
        stage: The first stage of the pipeline that must run again when the option changes.
        late: Whether a change after seeing results puts the verdict in doubt.
    """
    plain = option(parse, title, help, **more).metadata["option"]
    declared = PlanOption(**vars(plain), stage=stage, late=late)
    return field(default=declared.default, metadata={"option": declared})


def known_settings(given: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """The settings under their options' names. None means left out."""
    settings = {}
    for key, value in given.items():
        name = str(key).replace("-", "_")
        if name not in options:
            raise refusal("no_such_setting", name=key, suggestion=suggestion(name, options))
        if value is not None:
            settings[name] = value
    return settings


@dataclass(frozen=True, kw_only=True)
class Declared:
    """A record whose fields are all options, and which can parse and write them."""

    @classmethod
    def options(cls) -> dict[str, Option]:
        """Give the options under the names that flags, keywords and files use."""
        return {key: cls.__dataclass_fields__[name].metadata["option"] for key, name in cls._keys()}

    @classmethod
    def _keys(cls) -> list[tuple[str, str]]:
        return [(each.metadata["option"].key or each.name, each.name) for each in fields(cls)]

    @classmethod
    def parse(cls, given: Mapping[str, Any], called: Callable[[str], str] | None = None) -> Self:
        """Check every value. `called` says where a setting stands in a file, for messages."""
        options = cls.options()
        settings = known_settings(given, options)
        values = {
            name: parsed(name, options[name], each, called) for name, each in settings.items()
        }
        for name, declared in options.items():
            if declared.default is MISSING and name not in values:
                setting = called(name) if called else say("option", option=name)
                raise refusal("missing_setting", option=name, setting=setting, help=declared.help)
        return cls(**{field: values[key] for key, field in cls._keys() if key in values})

    def settings(self) -> dict[str, Any]:
        """Give every option's value under its name."""
        return {key: getattr(self, name) for key, name in self._keys()}

    def to_dict(self) -> dict[str, Any]:
        """The values that differ from their defaults, as JSON and TOML hold them."""
        options = self.options()
        return {
            name: _plain(value, options[name])
            for name, value in self.settings().items()
            if value != options[name].default
        }


@dataclass(frozen=True, kw_only=True)
class PlanPart(Declared):
    """A record whose fields are all declared with `plan_option`."""

    @classmethod
    def plan_options(cls) -> dict[str, PlanOption]:
        return cast(dict[str, PlanOption], cls.options())

    def fields_up_to(self, stage: Stage) -> dict[str, Any]:
        """Give the fields on which this stage or an earlier one depends."""
        own = (each for each in fields(self) if each.metadata["option"].stage <= stage)
        return {each.name: getattr(self, each.name) for each in own}


def parsed(
    name: str, declared: Option, value: Any, called: Callable[[str], str] | None = None
) -> Any:
    """Check one option's value, and refuse it with a message that says what is wanted."""
    try:
        return declared.parse(value)
    except InputError:
        raise
    except ValueError as wanted:
        setting = called(name) if called else say("option", option=name)
        as_typed = _as_typed(value)
        facts = {"setting": setting, "wanted": str(wanted), "given": as_typed}
        raise InputError(say("bad_setting", option=name, **facts)) from None


def _as_typed(value: Any) -> str:
    """Write a wrong value as a flag would take it, and never in Python's notation."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_as_typed(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        pairs = map(as_list, value)
        return ", ".join("=".join(map(_as_typed, each)) for each in pairs)
    return str(value)


def _plain(value: Any, declared: Option) -> Any:
    """Write a value as JSON and TOML hold it. A single name is written without a list."""
    if isinstance(value, Declared | Fixed):
        return value.to_dict()
    if isinstance(value, tuple):
        is_one_name = declared.parse is one_or_more and len(value) == 1
        return value[0] if is_one_name else [_plain(each, declared) for each in value]
    if isinstance(value, Amount | Cap | SplitChange | Duration | FunnelSteps | Sql | StrEnum):
        return str(value)
    return value
