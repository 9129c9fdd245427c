"""An experiment's sums as an .npz archive. Nothing is pickled, so an imported file runs no code.

Format 2 adds the arrays of products, strata and arrivals. Where they are absent, as in format 1,
those fields are None.
"""

import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from abcore.shares.arrivals import Arrivals
from abcore.sums import moments, products
from abcore.sums.looks import Looks, Strata
from abcore.sums.moments import VALUE, Moments
from abcore.sums.products import Products

_PLAIN_ARRAYS = ("entered", "returning", "within", "limits", "extremes")
Arrays = Mapping[str, Any]


def packed(every: Sequence[Looks], arrivals: Arrivals | None) -> bytes:
    arrays = _named("arrivals", asdict(arrivals) if arrivals else {})
    for index, looks in enumerate(every):
        own = {name: getattr(looks, name) for name in _PLAIN_ARRAYS} | _parts(looks)
        if looks.strata:
            own |= _named("strata", _parts(looks.strata))
        arrays |= _named(str(index), own)
    out = io.BytesIO()
    np.savez_compressed(out, allow_pickle=False, **arrays)
    return out.getvalue()


def _parts(sums: Looks | Strata) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for name in ("moments", "by_age", "products"):
        if part := getattr(sums, name):
            arrays |= _named(name, part.arrays())
    return arrays


def _named(prefix: str, arrays: Arrays) -> dict[str, Any]:
    return {f"{prefix}.{name}": array for name, array in arrays.items() if array is not None}


def unpacked(
    content: bytes, names: Sequence[tuple[str, ...]]
) -> tuple[list[Looks], Arrivals | None]:
    """`names` are those of each metric's values."""
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        arrays = dict(archive)
    every = []
    for index, own_names in enumerate(names):
        own: dict[str, Any] = {name: arrays.get(f"{index}.{name}") for name in _PLAIN_ARRAYS}
        if f"{index}.strata.moments.users" in arrays:
            own["strata"] = Strata(**_parts_from(arrays, f"{index}.strata", own_names))
        every.append(Looks(**own, **_parts_from(arrays, str(index), own_names)))
    if "arrivals.starts" not in arrays:
        return every, None
    return every, Arrivals(**_under(arrays, "arrivals", [each.name for each in fields(Arrivals)]))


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
