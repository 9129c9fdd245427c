"""`Measured` as JSON and an .npz archive: format 1. Nothing is pickled, so an imported file runs no code."""

import io
import json
from dataclasses import asdict
from typing import Any

import numpy as np

from abcore.analysis.measured import Measured
from abcore.ingest.account import Account, LeftOut
from abcore.looks.moments import Moments
from abcore.looks.sums import Looks
from abcore.notes import Note
from abcore.options import Options
from abcore.timeline import Timeline

_ARRAYS = ("entered", "returning", "within", "limits", "extremes")
_MOMENTS = ("moments", "by_age")
_SUMS = ("users", "nonzero", "mean", "squares", "cross", "carried")


def encode(measured: Measured) -> tuple[str, bytes]:
    every = [*measured.looks, *measured.segments.values()]
    arrays: dict[str, Any] = {}
    for index, looks in enumerate(every):
        arrays |= {f"{index}.{name}": array for name in _ARRAYS if (array := getattr(looks, name)) is not None}
        for part in _MOMENTS:
            if moments := getattr(looks, part):
                arrays |= {f"{index}.{part}.{name}": getattr(moments, name) for name in _SUMS}
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    about = {
        "options": measured.options.to_dict(),
        "arms": measured.arms,
        "timeline": asdict(measured.timeline),
        "looks": [{"metric": looks.metric, "has_covariate": looks.has_covariate} for looks in every],
        "segments": list(measured.segments),
        "caps": measured.caps,
        "account": asdict(measured.account),
        "notes": [asdict(note) for note in measured.notes],
    }
    return json.dumps(about), packed.getvalue()


def decode(text: str, packed: bytes) -> Measured:
    about = json.loads(text)
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        arrays = dict(archive)
    every = []
    for index, plain in enumerate(about["looks"]):
        parts: dict[str, Any] = {name: arrays.get(f"{index}.{name}") for name in _ARRAYS}
        for part in _MOMENTS:
            if f"{index}.{part}.users" in arrays:
                parts[part] = Moments(*(arrays[f"{index}.{part}.{name}"] for name in _SUMS))
        every.append(Looks(**plain, **parts))
    metrics, account = len(about["caps"]), about["account"]
    left_out = (
        LeftOut(e["code"], e["reason"], e["rows"], tuple(map(tuple, e["first_lines"]))) for e in account["left_out"]
    )
    return Measured(
        Options.parse(about["options"]),
        tuple(about["arms"]),
        Timeline(**about["timeline"]),
        tuple(every[:metrics]),
        tuple(about["caps"]),
        dict(zip(about["segments"], every[metrics:], strict=True)),
        Account(tuple(account["files"]), account["used"], tuple(left_out)),
        {},
        tuple(Note(**note) for note in about["notes"]),
    )
