"""The table of sources."""

from pkgutil import resolve_name

from abcore.messages import refusal
from abcore.sources.source import Source

SOURCES = (
    "abcore.sources.spark:SparkSource",
    "abcore.sources.frames:FrameSource",
    "abcore.sources.frames:ArrowSource",
    "abcore.sources.files.source:FileSource",
)
"""The first that accepts what the user gave reads it. Files come last: they take any path."""


def source_of(given: object) -> Source:
    for where in SOURCES:
        kind: type[Source] = resolve_name(where)
        if source := kind.accepting(given):
            return source
    raise refusal("unknown_source", kind=type(given).__name__)
