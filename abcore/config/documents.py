"""Plans and specs as TOML or JSON files, with the libraries that they include."""

import io
import json
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from abcore.config import values as v
from abcore.config.metric import Metric
from abcore.config.plan import as_primary
from abcore.core.files import encoding_of
from abcore.core.messages import refusal, suggestion

Reader = Callable[[Path], Mapping[str, Any]]
_DEEPEST = 5


def assembled(
    document: Mapping[str, Any], folder: Path, read: Reader, depth: int = 0
) -> dict[str, Any]:
    """One document, laid over those that it includes, with every path made absolute."""
    own = dict(document)
    included, used = own.pop("include", []), own.pop("use", None)
    if included and depth >= _DEEPEST:
        raise refusal("deep_includes", limit=_DEEPEST)
    whole: dict[str, Any] = {}
    for name in _names("include", included):
        path = _within(folder, name)
        whole = _laid_over(whole, assembled(read(path), path.parent, read, depth + 1))
    if used is not None:
        whole["metrics"] = _chosen(whole.get("metrics", []), _names("use", used))
    return _laid_over(whole, _with_absolute_paths(own, folder))


def _names(key: str, given: Any) -> tuple[str, ...]:
    try:
        return v.texts(given)
    except ValueError:
        raise refusal("bad_names", key=key) from None


def _within(folder: Path, name: str) -> Path:
    try:
        return (folder / Path(name).expanduser()).absolute()
    except RuntimeError:  # There is no such user's home.
        raise refusal("no_such_file", path=name) from None


def _with_absolute_paths(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    def placed(table: Any) -> Any:
        file = table.get("file") if isinstance(table, Mapping) else None
        is_path = isinstance(file, Path) or (isinstance(file, str) and "://" not in file)
        return {**table, "file": str(_within(folder, str(file)))} if is_path else table

    tables = document.get("tables")
    if not isinstance(tables, Mapping):
        return document
    return document | {"tables": {name: placed(table) for name, table in tables.items()}}


def _chosen(metrics: Any, names: tuple[str, ...]) -> list[Any]:
    by_name = _by_name(metrics) or {}
    for name in (name for name in names if name not in by_name):
        raise refusal("no_such_metric", name=name, suggestion=suggestion(name, by_name))
    return [by_name[name] for name in names]


def _by_name(metrics: Any) -> dict[str, dict[str, Any]] | None:
    """Index metrics by name.

    It gives None unless each has its own, which parsing the plan will refuse.
    """
    if not isinstance(metrics, list) or not all(isinstance(each, Mapping) for each in metrics):
        return None
    found = {str(each.get("name", "")): dict(each) for each in metrics}
    return found if len(found) == len(metrics) else None


def _laid_over(library: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Tables and metrics of the same name are joined key by key. Any other setting is replaced."""
    whole = library | own
    under, over = library.get("tables"), own.get("tables")
    if isinstance(under, Mapping) and isinstance(over, Mapping):
        whole["tables"] = {
            name: _table_over(under.get(name), over.get(name)) for name in {**under, **over}
        }
    under, over = _by_name(library.get("metrics")), _by_name(own.get("metrics", []))
    if under and over is not None:
        roles = [each.get("role") for each in over.values()]
        if "primary" in roles or own.keys() & {"value", "event", "funnel"}:
            under = {name: _no_longer_primary(each) for name, each in under.items()}
        whole["metrics"] = [under.get(name, {}) | over.get(name, {}) for name in under | over]
    return whole


def _table_over(under: Any, over: Any) -> Any:
    """A query takes the place of a table, and a connection that of a file."""
    if not (isinstance(under, Mapping) and isinstance(over, Mapping)):
        return under if over is None else over
    rivals = {"table": "query", "query": "table", "file": "connection", "connection": "file"}
    return {key: value for key, value in under.items() if rivals.get(key) not in over} | dict(over)


def _no_longer_primary(metric: dict[str, Any]) -> dict[str, Any]:
    return metric | {"role": "info"} if metric.get("role") == "primary" else metric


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
        found = as_primary(Metric.parse(own, "{} of the primary metric".format).to_dict())
        if "exclude_users" in found and (for_all := settings.get("exclude_users")):
            found["exclude_users"] += (
                Metric.parse({"exclude_users": for_all}).to_dict().get("exclude_users", [])
            )
        settings |= found
    return settings | {"metrics": [each for each in listed if each not in primary]}


def merged_settings(plan_file: Document | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """A plan file's settings, overridden by any that are given."""
    settings = {}
    if plan_file is not None:
        folder = Path() if isinstance(plan_file, Mapping) else Path(plan_file).parent
        settings = plan_settings(assembled(read_document(plan_file), folder, read_document))
    overrides = {name: value for name, value in given.items() if value is not None}
    return settings | plan_settings(assembled(overrides, Path(), read_document))
