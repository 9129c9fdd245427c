"""An experiment as the columns of its row. Sums are an archive of arrays, and the rest is JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from abcore.analysis.measured import Measured
from abcore.base.timeline import Timeline
from abcore.messages import Message, Note
from abcore.messages.notes import Level
from abcore.plans.caps import Limits
from abcore.plans.plan import ResolvedPlan
from abcore.rows.account import Account
from abcore.store import archive
from abcore.store.history import ENTRY_TYPES, Entry
from abcore.store.record import Record
from abcore.store.schema import VERSION


@dataclass(frozen=True, kw_only=True)
class _StoredNote:
    said: Message
    level: Level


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


def encode(record: Record, measured: Measured) -> dict[str, Any]:
    """The history has a table of its own."""
    about = _About(
        options=measured.plan.to_dict() | {"method": measured.plan.decision.method},
        arms=measured.arms,
        timeline=measured.timeline,
        caps=measured.caps,
        asked_caps=measured.asked_caps,
        account=measured.account,
        rows_by_period=measured.rows_by_period,
        notes=[_StoredNote(said=note.said, level=note.level) for note in measured.notes],
        furthest_users=measured.furthest_users,
        is_outdated=measured.is_outdated,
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
        "sums": archive.packed(measured.looks, measured.arrivals),
    }


def decode(
    row: Mapping[str, Any],
    measured: Mapping[str, Any],
    arrays: archive.Arrays,
    history: Sequence[Mapping[str, Any]],
) -> tuple[Record, Measured]:
    """`measured` and `arrays` are the row's JSON and its sums, loaded."""
    about = msgspec.convert(measured, _About, str_keys=True)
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
    looks, arrivals = archive.unpacked(arrays, len(plan.metrics))
    if any(each.entered.shape != (len(about.arms), about.timeline.count) for each in looks):
        raise ValueError("The sums are not those of these arms and looks.")
    record = replace(msgspec.convert(columns, Record), history=tuple(map(_entry, history)))
    return record, Measured(
        plan=plan,
        arms=about.arms,
        timeline=about.timeline,
        looks=tuple(looks),
        arrivals=arrivals,
        caps=about.caps,
        asked_caps=about.asked_caps,
        furthest_users=about.furthest_users,
        account=about.account,
        rows_by_period=about.rows_by_period,
        is_outdated=about.is_outdated,
        guessed={},
        notes=tuple(Note.of(each.said, each.level) for each in about.notes),
    )


def entry_detail(entry: Entry) -> str:
    """Give the column `detail`, which holds all of an entry but its time and its kind."""
    return _json({name: value for name, value in vars(entry).items() if name != "at"})


def _entry(row: Mapping[str, Any]) -> Entry:
    return msgspec.convert(json.loads(row["detail"]) | {"at": row["at"]}, ENTRY_TYPES[row["kind"]])


def _json(value: object) -> str:
    """The standard library writes it, since a file's name may be no valid Unicode."""
    return json.dumps(msgspec.to_builtins(value))
