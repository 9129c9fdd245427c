"""Dataclasses whose fields are user options: declared once, then parsed, written out, and shown as flags and forms."""

import json
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from abcore.errors import InputError, quoted, suggestion
from abcore.options.values import Amount, Parser, one_of

MAX_DOCUMENT_BYTES = 200_000


@dataclass(frozen=True)
class Declaration:
    parse: Parser
    title: str
    help: str
    metavar: str
    choices: tuple[str, ...]
    repeats: bool
    group: str


def option(
    parse: Parser | tuple[str, ...],
    title: str,
    help: str,
    *,
    default: Any = None,
    metavar: str = "",
    repeats: bool = False,
    group: str = "",
) -> Any:
    """A field. `parse` is a parser, or the allowed words."""
    choices = parse if isinstance(parse, tuple) else ()
    parser = one_of(*parse) if isinstance(parse, tuple) else parse
    declaration = Declaration(parser, title, help, metavar or "|".join(choices), choices, repeats, group)
    return field(default=default, metadata={"option": declaration})


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Declared:
    @classmethod
    def declarations(cls) -> dict[str, Declaration]:
        return {each.name: each.metadata["option"] for each in fields(cls)}

    @classmethod
    def parse(cls, given: Mapping[str, Any], called: Callable[[str], str] = flag_of) -> Self:
        """Check every value. None means left out; `called` gives a field's name in messages."""
        declared, values = cls.declarations(), {}
        for key, value in given.items():
            name = str(key).replace("-", "_")
            if name not in declared:
                raise InputError(f"There is no setting {quoted(key)}. {suggestion(name, declared)}")
            if value is None:
                continue
            try:
                values[name] = declared[name].parse(value)
            except InputError:
                raise
            except ValueError as wanted:
                raise InputError(f"{called(name)} must be {wanted}, not {quoted(value)}.", option=name) from None
        for each in fields(cls):
            if each.default is MISSING and each.name not in values:
                raise InputError(f"{called(each.name)} is missing. Give it: {declared[each.name].help}")
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        """The values that differ from their defaults, as JSON or TOML can hold them and `parse` reads them."""
        return {f.name: _plain(getattr(self, f.name)) for f in fields(self) if getattr(self, f.name) != f.default}

    def changed(self, **changes: Any) -> Self:
        return self.parse({**self.to_dict(), **changes})


def _plain(value: Any) -> Any:
    if isinstance(value, Declared):
        return value.to_dict()
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return str(value) if isinstance(value, Amount) else value


def parse_document(content: bytes, name: str) -> dict[str, Any]:
    """A plan or a spec, in TOML or JSON."""
    if len(content) > MAX_DOCUMENT_BYTES:
        raise InputError(f"{quoted(name)} is over 200 kB, too large for a plan or a spec. Is it the right file?")
    try:
        written = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        written = written.replace("\r\n", "\n").replace("\r", "\n")
        document: dict[str, Any] = json.loads(written) if written.lstrip().startswith("{") else tomllib.loads(written)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{quoted(name)} is not TOML or JSON in UTF-8: {error}. Mend it and try again.") from None
    return document


def read_document(path: str | Path) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            return parse_document(file.read(MAX_DOCUMENT_BYTES + 1), Path(path).name)
    except OSError as error:
        raise InputError(f"Cannot open {quoted(path, 200)}: {error.strerror}. Check the path.") from None
