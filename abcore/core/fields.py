"""Merging what two people have changed in the same record, field by field."""

from typing import Any, NamedTuple


class Merged(NamedTuple):
    value: Any
    has_clash: bool
    """Whether both changed some field, in different ways. The value then has one's own change."""


def merged(before: Any, own: Any, theirs: Any) -> Merged:
    """Merge two later versions of a JSON value. The items of a list go by their names, if any.

    >>> merged({"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 1, "b": 3})
    Merged(value={'a': 2, 'b': 3}, has_clash=False)
    """
    if own == before:
        return Merged(theirs, has_clash=False)
    if theirs in (before, own):
        return Merged(own, has_clash=False)
    versions = (before, own, theirs)
    if all(isinstance(each, dict) for each in (before or {}, own, theirs)):
        return _by_field(before or {}, own, theirs)
    if all(map(_has_names, versions)):
        by_name = _by_field(*({item["name"]: item for item in each or ()} for each in versions))
        return Merged([each for each in by_name.value.values() if each], by_name.has_clash)
    return Merged(own, has_clash=True)


def _by_field(before: dict[str, Any], own: dict[str, Any], theirs: dict[str, Any]) -> Merged:
    fields = {
        name: merged(before.get(name), own.get(name), theirs.get(name)) for name in theirs | own
    }
    removed = before.keys() - (own.keys() & theirs.keys())
    value = {
        name: each.value
        for name, each in fields.items()
        if not (each.value is None and name in removed)
    }
    return Merged(value, any(each.has_clash for each in fields.values()))


def _has_names(items: Any) -> bool:
    if not isinstance(items, list):
        return items is None
    names = {each.get("name") if isinstance(each, dict) else None for each in items}
    return len(names - {None}) == len(items)
