"""An experiment as the columns of its row: format 2.

Sums are an archive of arrays, and the rest is JSON. Messages are kept as sentences, and beside
those as data. A row of format 1 is migrated as it is read, and rewritten at its next change.
"""

import json
import re
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import starmap, zip_longest
from typing import Any

import msgspec

from abcore.analysis.measured import Measured
from abcore.base.timeline import Timeline
from abcore.messages import Message, Note
from abcore.messages.notes import Level
from abcore.metrics.kinds import kind_of
from abcore.plans.caps import Limits
from abcore.plans.metric import Metric
from abcore.plans.plan import OPTIONS, Plan
from abcore.plans.values import NO_COLUMN
from abcore.rows.account import Account
from abcore.store import archive
from abcore.store.record import Record

METHOD_OF_FORMAT_1 = "spending"
"""Format 1 left out the method when it was the default, which this then was."""


@dataclass(frozen=True, kw_only=True)
class _NoteText:
    code: str
    message: str
    level: Level


@dataclass(frozen=True, kw_only=True)
class _About:
    """The column `measured`."""

    options: dict[str, Any]
    arms: tuple[str, ...]
    timeline: Timeline
    looks: list[dict[str, Any]]
    segments: list[str] = field(default_factory=list)
    """In format 1, the primary metric's, whose sums follow those of the metrics."""
    caps: tuple[float | None, ...]
    account: Account
    notes: list[_NoteText]
    messages: list[Message] = field(default_factory=list)
    """The notes as data."""
    stale: Message | None = None
    low_caps: tuple[float | None, ...] = ()
    furthest_users: dict[str, Message] = field(default_factory=dict)
    is_attached: bool = True
    owner: str = ""
    tags: tuple[str, ...] = ()


def encode(record: Record, measured: Measured) -> dict[str, Any]:
    """The history has a table of its own."""
    about = _About(
        options=measured.plan.to_dict() | {"method": measured.plan.decision.method},
        arms=measured.arms,
        timeline=measured.timeline,
        looks=[
            {"metric": each.kind, "has_covariate": bool(each.covariate)}
            for each in measured.plan.metrics
        ],
        caps=tuple(each.high for each in measured.caps),
        low_caps=tuple(each.low for each in measured.caps),
        furthest_users=measured.furthest_users,
        account=measured.account,
        notes=[_NoteText(code=n.code, message=n.message, level=n.level) for n in measured.notes],
        messages=[note.said for note in measured.notes],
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
        "stale": record.stale and record.stale.worded().encode(errors="replace").decode(),
        "files": _json(record.files),
        "measured": _json(about),
        "sums": archive.packed(measured.looks, measured.arrivals),
    }


def decode(row: dict[str, Any], history: Sequence[sqlite3.Row]) -> tuple[Record, Measured]:
    about = msgspec.convert(json.loads(row["measured"]), _About)
    columns = row | {
        "archived": bool(row["archived"]),
        "is_attached": about.is_attached,
        "owner": about.owner,
        "tags": about.tags,
        "follow": row["follow"] and json.loads(row["follow"]),
        "stale": row["stale"] and (about.stale or _from_sentence(row["stale"], "bad_input")),
        "files": json.loads(row["files"]),
        "history": [dict(each) | {"detail": json.loads(each["detail"])} for each in history],
    }
    plan = Plan.parse({"method": METHOD_OF_FORMAT_1} | about.options)
    if plan.primary.value == (NO_COLUMN,):  # Parsing adds it to a kind that counts any row.
        plan = plan.with_primary(value=())
    names = [
        kind_of(metric).stored_names(metric, is_clustered=bool(plan.design.cluster_column))
        for metric in _metrics_of(plan, len(about.segments))
    ]
    every, arrivals = archive.unpacked(row["sums"], names)
    looks, by_segment = every[: len(plan.metrics)], every[len(plan.metrics) :]
    if about.segments:
        keys = [(str(plan.design.by), name) for name in about.segments]
        looks[0] = looks[0].with_segments(dict(zip(keys, by_segment, strict=True)))
    messages = about.messages or [_from_sentence(each.message, each.code) for each in about.notes]
    notes = [Note.of(said, text.level) for said, text in zip(messages, about.notes, strict=True)]
    measured = Measured(
        plan=plan,
        arms=about.arms,
        timeline=about.timeline,
        looks=tuple(looks),
        arrivals=arrivals,
        caps=tuple(starmap(Limits, zip_longest(about.low_caps, about.caps))),
        furthest_users=about.furthest_users,
        account=about.account,
        guessed={},
        notes=tuple(notes),
    )
    return msgspec.convert(columns, Record), measured


def _json(value: object) -> str:
    """The standard library writes it, since a file's name may be no valid Unicode."""
    return json.dumps(msgspec.to_builtins(value))


def _from_sentence(text: str, code: str) -> Message:
    """A store that version 1.0 wrote has only sentences, with options written as flags."""

    def as_field(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"{{@{name}}}" if name in (*OPTIONS, "assignments") else flag[0]

    escaped = text.replace("{", "{{").replace("}", "}}")
    return Message(code=code, sentence=re.sub(r"(?<![\w'])--([a-z-]+)", as_field, escaped))


def _metrics_of(plan: Plan, segments: int) -> list[Metric]:
    """In the order of the archive: the plan's, and then the primary one for each segment."""
    return [*plan.metrics, *[plan.primary] * segments]
