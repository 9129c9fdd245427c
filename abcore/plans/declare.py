"""Dataclasses whose fields are options: declared once, then parsed, written out, and shown as
flags and forms."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from enum import IntEnum
from typing import Any, Self

from abcore.messages import InputError, refusal, say, suggestion
from abcore.plans.caps import Cap
from abcore.plans.fixing import Fixed
from abcore.plans.funnels import Steps
from abcore.plans.lengths import Duration
from abcore.plans.schedule import Change
from abcore.plans.values import Amount, Parser, one_of


class Stage(IntEnum):
    """The pipeline's stages, in order. An option names the first that a change to it redoes."""

    OPEN = 1
    READ = 2
    MEASURE = 3
    JUDGE = 4


@dataclass(frozen=True, kw_only=True)
class Option:
    parse: Parser
    title: str
    """What a form calls it."""
    help: str
    default: Any
    metavar: str
    choices: tuple[str, ...]
    repeats: bool
    stage: Stage
    key: str | None
    """Its name in flags and files, where that is not the field's."""
    in_files_only: bool
    """It has no flag, keyword or field."""


def option(
    parse: Parser | tuple[str, ...],
    title: str,
    help: str,
    *,
    default: Any = None,
    metavar: str = "",
    repeats: bool = False,
    stage: Stage = Stage.JUDGE,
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
        stage=stage,
        key=key,
        in_files_only=in_files_only,
    )
    return field(default=default, metadata={"option": declared})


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
    """A record of options."""

    @classmethod
    def options(cls) -> dict[str, Option]:
        """By the names that flags, keywords and files use."""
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
        """Every option's value."""
        return {key: getattr(self, name) for key, name in self._keys()}

    def fields_up_to(self, stage: Stage) -> dict[str, Any]:
        """The fields that the stages up to this one depend on."""
        options = self.options()
        names = [name for key, name in self._keys() if options[key].stage <= stage]
        return {name: getattr(self, name) for name in names}

    def to_dict(self) -> dict[str, Any]:
        """The values that differ from their defaults, as JSON and TOML hold them."""
        options = self.options()
        return {
            name: _plain(value)
            for name, value in self.settings().items()
            if value != options[name].default
        }


def parsed(
    name: str, declared: Option, value: Any, called: Callable[[str], str] | None = None
) -> Any:
    """One option's checked value."""
    try:
        return declared.parse(value)
    except InputError:
        raise
    except ValueError as wanted:
        setting = called(name) if called else say("option", option=name)
        facts = {"setting": setting, "wanted": str(wanted), "given": str(value)}
        raise InputError(say("bad_setting", option=name, **facts)) from None


def _plain(value: Any) -> Any:
    if isinstance(value, Declared | Fixed):
        return value.to_dict()
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    if isinstance(value, Amount | Cap | Change | Duration | Steps):
        return str(value)
    return value
