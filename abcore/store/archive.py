"""An experiment's sums as an .npz archive. Nothing is pickled, so an imported file runs no code.

A metric's arrays are named after its place in the plan, and its steps and segments lie under it.
A field whose arrays are absent is None.
"""

import io
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from itertools import count, takewhile
from typing import Any

import numpy as np

from abcore.shares.arrivals import Arrivals
from abcore.sums import moments, products
from abcore.sums.looks import Looks, Strata
from abcore.sums.moments import VALUE, Moments
from abcore.sums.products import Products
from abcore.sums.ranks import BY_LOOK, Ranks

_PLAIN_ARRAYS = ("entered", "returning", "within", "limits", "extremes", "plain_looks")
_VARIANTS = ("reweighted", "without_repeats")
Arrays = Mapping[str, Any]
_LOADING = threading.Lock()
"""NumPy parses an array's header with `ast`, which some Pythons cannot run in two threads."""


def packed(every: Sequence[Looks], arrivals: Arrivals | None) -> bytes:
    arrays = _named("arrivals", asdict(arrivals) if arrivals else {})
    for index, looks in enumerate(every):
        arrays |= _named(str(index), _arrays_of(looks))
    out = io.BytesIO()
    np.savez_compressed(out, allow_pickle=False, **arrays)
    return out.getvalue()


def _arrays_of(looks: Looks) -> dict[str, Any]:
    own = {name: getattr(looks, name) for name in _PLAIN_ARRAYS} | _parts(looks)
    own["names"] = np.array(looks.moments.names)
    if looks.strata:
        own |= _named("strata", _parts(looks.strata) | {"may_join": looks.strata.may_join})
    if looks.ranks:
        own |= _named("ranks", looks.ranks.arrays())
    for name in _VARIANTS:
        if variant := getattr(looks, name):
            own |= _named(name, _arrays_of(variant))
    if looks.segments:
        own["segments"] = np.array(list(looks.segments))
    for name, parts in (("steps", looks.steps), ("segments", looks.segments.values())):
        for index, part in enumerate(parts):
            own |= _named(f"{name}.{index}", _arrays_of(part))
    return own


def _parts(sums: Looks | Strata) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for name in ("moments", "by_age", "products"):
        if part := getattr(sums, name):
            arrays |= _named(name, part.arrays())
    return arrays


def _named(prefix: str, arrays: Arrays) -> dict[str, Any]:
    return {f"{prefix}.{name}": array for name, array in arrays.items() if array is not None}


def loaded(content: bytes) -> Arrays:
    with _LOADING, np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)


def unpacked(arrays: Arrays, metrics: int) -> tuple[list[Looks], Arrivals | None]:
    every = [_looks_from(arrays, str(index)) for index in range(metrics)]
    if "arrivals.starts" not in arrays:
        return every, None
    return every, Arrivals(**_under(arrays, "arrivals", [each.name for each in fields(Arrivals)]))


def _looks_from(arrays: Arrays, prefix: str) -> Looks:
    def has(part: str) -> bool:
        return f"{prefix}.{part}" in arrays

    def under(part: str) -> Looks:
        return _looks_from(arrays, f"{prefix}.{part}")

    names = tuple(map(str, arrays[f"{prefix}.names"]))
    own: dict[str, Any] = {name: arrays.get(f"{prefix}.{name}") for name in _PLAIN_ARRAYS}
    if has("strata.moments.users"):
        may_join = arrays.get(f"{prefix}.strata.may_join")
        own["strata"] = Strata(**_parts_from(arrays, f"{prefix}.strata", names), may_join=may_join)
    if has("ranks.ladder"):
        own["ranks"] = _ranks_from(arrays, f"{prefix}.ranks")
    own |= {name: under(name) for name in _VARIANTS if has(f"{name}.entered")}
    steps = takewhile(lambda step: has(f"steps.{step}.entered"), count())
    segments = enumerate(arrays.get(f"{prefix}.segments", ()))
    return Looks(
        **own,
        **_parts_from(arrays, prefix, names),
        steps=tuple(under(f"steps.{step}") for step in steps),
        segments={(str(by), str(name)): under(f"segments.{at}") for at, (by, name) in segments},
    )


def _ranks_from(arrays: Arrays, prefix: str) -> Ranks:
    return Ranks(
        share=float(arrays[f"{prefix}.share"]),
        of_clusters=bool(arrays[f"{prefix}.of_clusters"]),
        percentiles=arrays.get(f"{prefix}.percentiles"),
        **_under(arrays, prefix, BY_LOOK),
    )


def _parts_from(arrays: Arrays, prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
    parts: dict[str, Any] = {
        "moments": Moments(names=names, **_under(arrays, f"{prefix}.moments", moments.ARRAYS))
    }
    if f"{prefix}.by_age.users" in arrays:
        by_age = _under(arrays, f"{prefix}.by_age", moments.ARRAYS)
        parts["by_age"] = Moments(names=(VALUE,), **by_age)
    if f"{prefix}.products.users" in arrays:
        parts["products"] = Products(**_under(arrays, f"{prefix}.products", products.ARRAYS))
    return parts


def _under(arrays: Arrays, prefix: str, names: Sequence[str]) -> dict[str, Any]:
    return {name: arrays[f"{prefix}.{name}"] for name in names}
