"""An experiment as the columns of its row. The sums are an .npz archive, and the rest is JSON."""

import io
import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import count, takewhile
from typing import Any

import msgspec
import numpy as np

from abcore.analysis.aggregates import Aggregates
from abcore.config.notation import Limits
from abcore.config.plan import ResolvedPlan
from abcore.core.messages import Level, Mend, Message, Note
from abcore.core.timeline import Timeline
from abcore.experiments.record import ENTRY_TYPES, Entry, Record
from abcore.experiments.store.schema import VERSION
from abcore.ingest.rows.account import Account
from abcore.stats import moments, products
from abcore.stats.moments import VALUE, Moments
from abcore.stats.products import Products
from abcore.stats.quantiles import BY_LOOK, Ranks
from abcore.stats.sufficient import VARIANTS, Statistics, Strata
from abcore.stats.traffic import Arrivals

# An experiment's sums as an .npz archive. Nothing is pickled, so an imported file runs no code.
#
# A metric's arrays are named after its place in the plan, and its steps and segments lie under it.
# A field whose arrays are absent is None.

_PLAIN_ARRAYS = ("entered", "returning", "within", "total", "limits", "extremes", "plain_looks")
Arrays = Mapping[str, Any]
_LOADING = threading.Lock()
"""NumPy parses an array's header with `ast`, which some Pythons cannot run in two threads."""


def packed(every: Sequence[Statistics], arrivals: Arrivals | None) -> bytes:
    arrays = _named("arrivals", asdict(arrivals) if arrivals else {})
    for index, statistics in enumerate(every):
        arrays |= _named(str(index), _arrays_of(statistics))
    out = io.BytesIO()
    np.savez_compressed(out, allow_pickle=False, **arrays)
    return out.getvalue()


def _arrays_of(statistics: Statistics) -> dict[str, Any]:
    own = {name: getattr(statistics, name) for name in _PLAIN_ARRAYS} | _parts(statistics)
    own["names"] = np.array(statistics.moments.names)
    if statistics.strata:
        own |= _named(
            "strata", _parts(statistics.strata) | {"may_join": statistics.strata.may_join}
        )
    if statistics.ranks:
        own |= _named("ranks", statistics.ranks.arrays())
    for name in VARIANTS:
        if variant := getattr(statistics, name):
            own |= _named(name, _arrays_of(variant))
    if statistics.segments:
        own["segments"] = np.array(list(statistics.segments))
    if statistics.correlations:
        own["correlations"] = np.array(list(statistics.correlations))
        own |= {
            f"correlations.{at}": each for at, each in enumerate(statistics.correlations.values())
        }
    for name, parts in (("steps", statistics.steps), ("segments", statistics.segments.values())):
        for index, part in enumerate(parts):
            own |= _named(f"{name}.{index}", _arrays_of(part))
    return own


def _parts(sums: Statistics | Strata) -> dict[str, Any]:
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


def unpacked(arrays: Arrays, metrics: int) -> tuple[list[Statistics], Arrivals | None]:
    every = [_looks_from(arrays, str(index)) for index in range(metrics)]
    if "arrivals.starts" not in arrays:
        return every, None
    return every, Arrivals(**_under(arrays, "arrivals", [each.name for each in fields(Arrivals)]))


def _looks_from(arrays: Arrays, prefix: str) -> Statistics:
    def has(part: str) -> bool:
        return f"{prefix}.{part}" in arrays

    def under(part: str) -> Statistics:
        return _looks_from(arrays, f"{prefix}.{part}")

    names = tuple(map(str, arrays[f"{prefix}.names"]))
    own: dict[str, Any] = {name: arrays.get(f"{prefix}.{name}") for name in _PLAIN_ARRAYS}
    if has("strata.moments.users"):
        may_join = arrays.get(f"{prefix}.strata.may_join")
        own["strata"] = Strata(**_parts_from(arrays, f"{prefix}.strata", names), may_join=may_join)
    if has("ranks.ladder"):
        own["ranks"] = _ranks_from(arrays, f"{prefix}.ranks")
    own |= {name: under(name) for name in VARIANTS if has(f"{name}.entered")}
    steps = takewhile(lambda step: has(f"steps.{step}.entered"), count())
    segments = enumerate(arrays.get(f"{prefix}.segments", ()))
    columns = enumerate(arrays.get(f"{prefix}.correlations", ()))
    own["correlations"] = {str(by): arrays[f"{prefix}.correlations.{at}"] for at, by in columns}
    return Statistics(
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


# The row's other columns, which are JSON.


@dataclass(frozen=True, kw_only=True)
class _StoredNote:
    said: Message
    level: Level
    mends: tuple[Mend, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _About:
    """What the column `measured` holds as JSON."""

    format: int = VERSION
    options: dict[str, Any]
    arms: tuple[str, ...]
    timeline: Timeline
    caps: tuple[Limits, ...]
    asked_caps: tuple[str | None, ...]
    account: Account
    rows_by_period: dict[str, dict[int, int]] = field(default_factory=dict)
    notes: list[_StoredNote]
    furthest_users: dict[str, Message]
    is_outdated: bool
    stale: Message | None
    is_attached: bool = True
    owner: str = ""
    tags: tuple[str, ...] = ()
    examined: tuple[str, ...] = ()


def encode(record: Record, aggregates: Aggregates) -> dict[str, Any]:
    """The history has a table of its own."""
    about = _About(
        options=aggregates.plan.to_dict() | {"method": aggregates.plan.inference.method},
        arms=aggregates.arms,
        timeline=aggregates.timeline,
        caps=aggregates.caps,
        asked_caps=aggregates.asked_caps,
        account=aggregates.account,
        rows_by_period=aggregates.rows_by_period,
        notes=[
            _StoredNote(said=each.said, level=each.level, mends=each.mends)
            for each in aggregates.notes
        ],
        examined=aggregates.examined,
        furthest_users=aggregates.furthest_users,
        is_outdated=aggregates.is_outdated,
        stale=record.stale,
        is_attached=record.is_attached,
        owner=record.owner,
        tags=record.tags,
    )
    return {
        "name": record.name,
        "hypothesis": record.hypothesis,
        "archived": record.archived,
        "created_at": record.created_at.isoformat(),
        "updated_at": record.updated_at.isoformat(),
        "checked_at": record.checked_at.isoformat(),
        "follow": record.follow and _json(record.follow),
        "stale": record.stale and record.stale.code,
        "files": _json(record.files),
        "measured": _json(about),
        "sums": packed(aggregates.statistics, aggregates.arrivals),
    }


def decode(
    row: Mapping[str, Any],
    aggregates: Mapping[str, Any],
    arrays: Arrays,
    history: Sequence[Mapping[str, Any]],
) -> tuple[Record, Aggregates]:
    """`aggregates` and `arrays` are the row's JSON and its sums, loaded."""
    about = msgspec.convert(aggregates, _About, str_keys=True)
    columns = dict(row) | {
        "archived": bool(row["archived"]),
        "is_attached": about.is_attached,
        "owner": about.owner,
        "tags": about.tags,
        "follow": row["follow"] and json.loads(row["follow"]),
        "stale": about.stale,
        "files": json.loads(row["files"]),
    }
    plan = ResolvedPlan.parse(about.options)
    statistics, arrivals = unpacked(arrays, len(plan.metrics))
    if any(each.entered.shape != (len(about.arms), about.timeline.count) for each in statistics):
        raise ValueError("The sums are not those of these variants and periods.")
    record = replace(msgspec.convert(columns, Record), history=tuple(map(_entry, history)))
    return record, Aggregates(
        plan=plan,
        arms=about.arms,
        timeline=about.timeline,
        statistics=tuple(statistics),
        arrivals=arrivals,
        caps=about.caps,
        asked_caps=about.asked_caps,
        furthest_users=about.furthest_users,
        account=about.account,
        rows_by_period=about.rows_by_period,
        is_outdated=about.is_outdated,
        guessed={},
        notes=tuple(Note.of(each.said, each.level, each.mends) for each in about.notes),
        examined=about.examined,
    )


def entry_detail(entry: Entry) -> str:
    """Give the column `detail`, which holds all of an entry but its time and its kind."""
    return _json({name: value for name, value in vars(entry).items() if name != "at"})


def _entry(row: Mapping[str, Any]) -> Entry:
    return msgspec.convert(json.loads(row["detail"]) | {"at": row["at"]}, ENTRY_TYPES[row["kind"]])


def _json(value: object) -> str:
    """The standard library writes it, since a file's name may be no valid Unicode."""
    return json.dumps(msgspec.to_builtins(value))
