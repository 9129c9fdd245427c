"""From stores and exports of earlier formats to today's. No other module knows an old format.

Format 1 is abcore 1.0's, and format 2 is 1.1's. Reading changes no file: an old store is shown
through temporary tables, and each experiment is converted as it is read. The first write upgrades
the tables and the histories. An experiment's own row is rewritten at its next change.

Sums stay as their release made them, so estimates stand until the rows are next read.
"""

import json
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.assignment import Assignment
from abcore.config.plan import OPTIONS, Plan
from abcore.config.tables import ASSIGNMENTS, EVENTS
from abcore.core.arrays import Ints
from abcore.experiments.record import Advice, Record
from abcore.experiments.store import codec
from abcore.experiments.store.schema import TABLES, VERSION, table_names
from abcore.metrics.registry import kind_of
from abcore.stats import estimators
from abcore.stats.ramps import SEEN
from abcore.stats.sufficient import Statistics

Row = dict[str, Any]

TABLES_OF_EVERY_FORMAT = {"experiments", "chunks", "history"}
_METHOD_OF_FORMAT_1 = "spending"
"""Format 1 left out the method when it was the default."""
_PRIVATE_FACTS = {
    "bad_rows": (": {text:excerpt}",),
    "unlike_ids": ("{own:quoted}", "{theirs:quoted}"),
    "ids_never_match": (", such as {own:quoted},", ", whose ids are like {theirs:quoted}"),
    "tiny_arm": (" {label:quoted}",),
    "user_twice": (", such as {example:quoted}",),
    "rounded_ids": (" such as {example:quoted}",),
    "query_failed": (": {cause}",),
    "unreadable_file": (": {cause:long}",),
}
_QUOTED_ROW = re.compile(r"(first on line [\d,]+ of '.*?'): '.*?'(?=\.(?: They are| Mend the|$))")
_NAMED_USER = re.compile(r"The user '.*?'(?= in '.*?' holds )")

_DAY_DECIDED = re.compile(r" \(decided \d+ \w+ \d+\)$")


# The database


def show_as_current(connection: sqlite3.Connection) -> None:
    """Let an old store be read as one of today's, without writing to it."""
    own = "SELECT digest, content FROM main.chunks WHERE length(content)"
    if "contents" in table_names(connection):
        own += " UNION ALL SELECT digest, content FROM main.contents"
    connection.execute(f"CREATE TEMP VIEW contents AS {own}")
    for name in TABLES.keys() - table_names(connection) - {"contents"}:
        connection.execute(f"CREATE TEMP TABLE {name} ({TABLES[name]})")


def upgrade(connection: sqlite3.Connection) -> None:
    """Inside the transaction of an old store's first write."""
    for name in TABLES.keys() - table_names(connection):
        connection.execute(f"CREATE TABLE {name} ({TABLES[name]})")
    for statement in (  # Format 1 kept each experiment's bytes beside its digests.
        "INSERT OR IGNORE INTO contents SELECT digest, content FROM chunks WHERE length(content)",
        "ALTER TABLE chunks RENAME TO chunks_with_contents",
        f"CREATE TABLE chunks ({TABLES['chunks']})",
        "INSERT INTO chunks SELECT experiment, digest FROM chunks_with_contents",
        "DROP TABLE chunks_with_contents",
    ):
        connection.execute(statement)
    for id, aggregates in connection.execute("SELECT id, measured FROM experiments").fetchall():
        query = "SELECT id, kind, detail FROM history WHERE experiment = ? ORDER BY id"
        entries = [dict(each) for each in connection.execute(query, [id])]
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # It is damaged.
            upgraded = _history(entries, json.loads(aggregates)["options"])
            changes = [(each["detail"], each["id"]) for each in upgraded]
            connection.executemany("UPDATE history SET detail = ? WHERE id = ?", changes)


# One experiment


def decoded(row: Row, history: Sequence[Row], store_format: int) -> tuple[Record, Aggregates]:
    """An experiment of any format, from its row and its history's."""
    about, arrays = json.loads(row["measured"]), codec.loaded(row["sums"])
    if store_format < VERSION:
        history = _history(history, about["options"])
    if "format" in about:
        return codec.decode(row, about, arrays, history)
    options = {"method": _METHOD_OF_FORMAT_1} | about["options"]
    arrays = _sums(arrays, Plan.parse(options), about.get("segments", []))
    about = _about(about, options, row["stale"])
    record, aggregates = codec.decode(_by_table(row, options), about, arrays, history)
    return record, _with_switches(aggregates)


def _by_table(row: Row, options: Row) -> Row:
    """Formats 1 and 2 knew a log's files by their roles, and only other files by their tables."""
    files = [
        each | {"table": each.get("table") or each["role"]} for each in json.loads(row["files"])
    ]
    follow = row["follow"] and json.dumps(_follow(json.loads(row["follow"]), options))
    return row | {"files": json.dumps(files), "follow": follow}


def _follow(old: Row, options: Row) -> Row:
    paths = {EVENTS: old["paths"], ASSIGNMENTS: old["assignments"] and [old["assignments"]]}
    if tables := options.get("tables"):
        paths = {
            name: [own["file"]] for name, own in tables.items() if own.get("file") in old["paths"]
        }
    return old | {"paths": {name: own for name, own in paths.items() if own}}


def _about(old: Row, options: Row, stale: str | None) -> Row:
    """Format 1 kept notes as sentences alone, and format 2 as data beside them."""
    texts = old["notes"]
    messages = old.get("messages") or [_message(each["message"], each["code"]) for each in texts]
    caps = list(zip_longest(old.get("low_caps", ()), old["caps"]))
    why_stale = stale and (old.get("stale") or _message(stale, "bad_input"))
    return old | {
        "format": VERSION,
        "options": options,
        "timeline": old["timeline"] | {"grain": old["timeline"]["unit"]},
        "caps": caps,
        "asked_caps": list(_percentiles(caps, texts)),
        "notes": [
            {"said": _with_private_clauses(said), "level": text["level"]}
            for said, text in zip(messages, texts, strict=True)
        ],
        "stale": why_stale and _with_private_clauses(why_stale),
        "furthest_users": {
            arm: _with_private_clauses(who) for arm, who in old.get("furthest_users", {}).items()
        },
        "is_outdated": True,
    }


def _message(text: str, code: str) -> Row:
    """Make a message of a sentence whose options are written as flags."""

    def as_field(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"{{@{name}}}" if name in (*OPTIONS, "assignments") else flag[0]

    escaped = _without_rows_and_ids(text).replace("{", "{{").replace("}", "}}")
    return {"code": code, "sentence": re.sub(r"(?<![\w'])--([a-z-]+)", as_field, escaped)}


def _with_private_clauses(message: Row) -> Row:
    sentence = message["sentence"].replace("The user {id:quoted}", "One user[[, {id:quoted},]]")
    for clause in _PRIVATE_FACTS.get(message["code"], ()):
        sentence = sentence.replace(clause, f"[[{clause}]]")
    facts = {
        name: _with_private_clauses(fact) if isinstance(fact, dict) else fact
        for name, fact in message.get("facts", {}).items()
    }
    return message | {"sentence": sentence, "facts": facts}


def _without_rows_and_ids(text: str) -> str:
    return _NAMED_USER.sub("One user", _QUOTED_ROW.sub(r"\1", text))


def _percentiles(caps: Sequence[tuple[Any, Any]], notes: Sequence[Row]) -> Iterator[str | None]:
    """Only the notes said which percentile a cap was: one for each high side, then each low."""
    said = (each["message"] for each in notes if each["code"] == "capped")
    for low, high in caps:
        sides = []
        for number in (high, low):
            share = number is not None and re.search(r"([\d.]+%) of the non-zero", next(said, ""))
            sides.append(share[1] if share else "" if number is None else repr(number))
        cap = f"{sides[1]},{sides[0]}" if sides[1] else sides[0]
        yield cap if "%" in cap else None


def _sums(arrays: Mapping[str, Any], plan: Plan, segments: Sequence[str]) -> dict[str, Any]:
    """Format 1 did not name the values, and put the segments' sums after those of the metrics."""
    upgraded = dict(arrays)
    for place, metric in enumerate([*plan.metrics, *[plan.primary] * len(segments)]):
        names = kind_of(metric).value_names + (
            estimators.COVARIATE_VALUES if metric.covariates else ()
        )
        names += estimators.CLUSTER_VALUES if plan.design.cluster_column else ()
        upgraded.setdefault(f"{place}.names", np.array(names))
    kept: list[tuple[str, str]] = []
    for place, name in enumerate(segments, len(plan.metrics)):
        if upgraded[f"{place}.entered"].any():
            for key in [key for key in upgraded if key.startswith(f"{place}.")]:
                upgraded[f"0.segments.{len(kept)}.{key.partition('.')[2]}"] = upgraded.pop(key)
            kept.append((plan.design.breakdowns[0], name))
    return upgraded | ({"0.segments": np.array(kept)} if kept else {})


def _with_switches(aggregates: Aggregates) -> Aggregates:
    """Under `auto`, format 2 compared two arms plainly until their shares were seen to change."""
    design, statistics, arms = aggregates.plan.design, aggregates.statistics[0], aggregates.arms
    if design.stratify != "auto" or not (statistics.can_stratify and aggregates.arrivals):
        return aggregates
    plain_looks = np.full((len(arms), len(arms)), statistics.count)
    for control in range(len(arms)):
        assignment = Assignment.of(
            design=design.among(arms, str(design.control)),
            arms=arms,
            control=control,
            timeline=aggregates.timeline,
            arrivals=aggregates.arrivals,
            entered=statistics.entered,
            can_stratify=True,
        )
        for arm, look in assignment.changed_by(SEEN).items():
            plain_looks[control, arm] = look
    return replace(
        aggregates, statistics=tuple(_marked(each, plain_looks) for each in aggregates.statistics)
    )


def _marked(statistics: Statistics, plain_looks: Ints) -> Statistics:
    return replace(
        statistics,
        plain_looks=plain_looks,
        steps=tuple(_marked(each, plain_looks) for each in statistics.steps),
        segments={key: _marked(each, plain_looks) for key, each in statistics.segments.items()},
    )


def _history(entries: Sequence[Row], options: Row) -> list[Row]:
    """Earlier formats quoted rows, ids and SQL, and kept some facts only in their sentences."""
    details = [json.loads(each["detail"]) for each in entries]
    plans = [options, *(detail["was"] for detail in details if isinstance(detail.get("was"), dict))]
    tables = [own for plan in plans for own in (plan.get("tables") or {}).values()]
    queries = sorted({own["query"] for own in tables if own.get("query")}, key=len, reverse=True)
    advice = None
    for entry, detail in zip(entries, details, strict=True):
        detail["text"] = _without_rows_and_ids(detail["text"])
        for query in queries:
            detail["text"] = detail["text"].replace(query, "(not shown)")
        if entry["kind"] == "plan":
            detail.setdefault("was", None)
        elif entry["kind"] == "state":
            advice = [detail.get(name) for name in Advice._fields]
            is_provisional = detail["headline"].endswith("(provisional)")
            detail.update(advice=advice, provisional=is_provisional, doubts=detail.get("doubts"))
        elif entry["kind"] == "decision" and not detail.get("is_taken_back"):
            words = _DAY_DECIDED.sub("", detail["text"])
            detail.update(advice=advice, words=words, decided_on=detail.get("day"))
    return [each | {"detail": json.dumps(own)} for each, own in zip(entries, details, strict=True)]


# Drafts


def draft(stored: Row) -> Row:
    """Give a draft's record in today's form. Version 1.1 listed a log's files by their roles."""
    if EVENTS not in stored:
        return stored
    of_log = [each | {"table": name} for name in (EVENTS, ASSIGNMENTS) for each in stored[name]]
    follow = stored["follow"] and _follow(stored["follow"], {})
    return stored | {"tables": [*of_log, *stored["tables"]], "follow": follow}
