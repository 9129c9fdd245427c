"""A file or a folder as a source."""

import os
import re
from dataclasses import dataclass
from pkgutil import resolve_name

from abcore.messages import refusal
from abcore.sources.files.archives import unpack
from abcore.sources.files.delimited import open_delimited
from abcore.sources.files.json_lines import open_json
from abcore.sources.files.listing import File, files_at
from abcore.sources.files.text import open_text
from abcore.sources.part import Part
from abcore.sources.source import Opening, Source
from abcore.sources.typed import parquet_part

_STARTS_AS_JSON = re.compile(r'\s*((//|#|```).*\s+){0,5}((\[\s*)?\{\s*["}]|\[\s*\])')


@dataclass(frozen=True)
class FileSource(Source):
    listed: tuple[File, ...]

    @classmethod
    def accepting(cls, given: object) -> Source | None:
        if isinstance(given, File):
            return cls((given,))
        if isinstance(given, str | os.PathLike):
            return cls(tuple(files_at(given)))
        return None

    def version(self) -> object:
        return [file.version() for file in self.listed]

    def snapshot(self) -> Source:
        return FileSource(tuple(file.copy() for file in self.listed))

    def files(self) -> list[File]:
        return list(self.listed)

    def open(self, opening: Opening) -> list[Part]:
        parts = []
        for file in self.listed:
            try:
                for member, found in list(unpack(file, opening.workspace.scratch)):
                    for part in resolve_name(found.reader)(member, opening):
                        part.keeps, part.origin = member, file
                        parts.append(part)
            except OSError as error:
                reason = error.strerror or error
                raise refusal("cannot_read", file=file.name, reason=reason) from None
        return parts


def open_parquet(file: File, opening: Opening) -> list[Part]:
    return [parquet_part(file.name, [file.path], opening.workspace)]


def open_text_file(file: File, opening: Opening) -> list[Part]:
    """Open delimited text or JSON, whichever the file starts as."""
    text = open_text(file, opening.encoding)
    reader = open_json if _STARTS_AS_JSON.match(text.head[:10_000]) else open_delimited
    part = reader(text, opening.workspace)
    if not opening.encoding and not text.is_unicode:
        part.encoding = text.encoding
    return [part]
