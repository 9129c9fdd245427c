"""Plans and specs as files: TOML or JSON."""

import io
import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from abcore.base.encoding import encoding_of
from abcore.messages import refusal
from abcore.plans.library import assembled
from abcore.plans.metric import Metric
from abcore.plans.plan import as_primary

Document: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""A file's path, or its contents."""
_MAX_BYTES = 200_000


def parse_document(content: bytes, name: str) -> dict[str, Any]:
    """The settings in a file's bytes."""
    if len(content) > _MAX_BYTES:
        raise refusal("large_document", file=name)
    try:
        stream = io.TextIOWrapper(io.BytesIO(content), encoding_of(content) or "utf-8")
        text = stream.read().removeprefix("\ufeff")
        parse = json.loads if text.lstrip().startswith("{") else tomllib.loads
        document: dict[str, Any] = parse(text)
    except (ValueError, RecursionError) as error:
        raise refusal("bad_document", file=name, reason=error) from None
    return document


def read_document(document: Document) -> Mapping[str, Any]:
    """The settings in a file, or in a mapping that stands for one."""
    if isinstance(document, Mapping):
        return document
    path = Path(document)
    try:
        with path.open("rb") as file:
            return parse_document(file.read(_MAX_BYTES + 1), path.name)
    except OSError as error:
        raise refusal("cannot_open", path=path, reason=error.strerror) from None


def plan_settings(document: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten a plan's settings. Its primary metric may stand at the top or among `[[metrics]]`."""
    settings = {str(key).replace("-", "_"): value for key, value in document.items()}
    listed = settings.get("metrics")
    if not isinstance(listed, list):
        return settings
    primary = [m for m in listed if isinstance(m, Mapping) and m.get("role") == "primary"]
    if len(primary) > 1:
        raise refusal("several_primaries")
    for each in primary:
        own = {key: value for key, value in each.items() if key != "role" and value != ""}
        settings |= as_primary(Metric.parse(own, "{} of the primary metric".format).to_dict())
    return settings | {"metrics": [each for each in listed if each not in primary]}


def merged_settings(plan_file: Document | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """A plan file's settings, overridden by any that are given."""
    settings = {}
    if plan_file is not None:
        folder = Path() if isinstance(plan_file, Mapping) else Path(plan_file).parent
        settings = plan_settings(assembled(read_document(plan_file), folder, read_document))
    overrides = {name: value for name, value in given.items() if value is not None}
    return settings | plan_settings(assembled(overrides, Path(), read_document))
