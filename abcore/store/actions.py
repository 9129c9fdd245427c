"""What a team does with a saved experiment. Each action writes all of its change, or none."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any

from abcore.analysis.measured import Measured, measure
from abcore.analysis.study import SIMULATED, pinned
from abcore.arrays import Progress, no_progress
from abcore.errors import InputError, quoted
from abcore.figures import counted
from abcore.ingest.files import File, Scratch
from abcore.ingest.read import read
from abcore.ingest.reading import Reading
from abcore.options import Amount, Options
from abcore.store import succession
from abcore.store.experiment import Entry, Experiment, Follow, plan_difference
from abcore.store.repository import Store, checked_name, described
from abcore.store.sources import Data

MAX_TEXT = 2000
# These come and go with the clock, or merely repeat a change that has its own entry.
_NOT_HEALTH = ("provisional", "partial_period", "late_rows", "plan_changed", "verdict_withdrawn", "early_verdict")


def now() -> datetime:
    return datetime.now(UTC)


def commit(
    store: Store, experiment: Experiment, entries: Sequence[Entry] = (), sources: Sequence[File] = ()
) -> Experiment:
    """Write the experiment, adding its verdict and health to the history if they are not what was last recorded."""
    verdict, warnings = (
        experiment.verdict,
        {n.code: n.message for n in experiment.warnings if n.code not in _NOT_HEALTH},
    )
    state = {
        "outcome": verdict.outcome,
        "arm": verdict.arm,
        "still_supported": verdict.still_supported,
        "health": sorted(warnings),
    }
    last = next(reversed(experiment.entries("state")), None)
    if not last or any(last.detail[name] != value for name, value in state.items()):
        known = last.detail["health"] if last else []
        said = [str(verdict), *(f"Warning: {message}" for code, message in warnings.items() if code not in known)]
        said += [f"Cleared: the warning '{code.replace('_', ' ')}'." for code in known if code not in warnings]
        entries = [*entries, Entry(now(), "state", state | {"headline": verdict.headline, "text": " ".join(said)})]
    return store.write(experiment, entries=entries, sources=sources, announce=last is not None)


def _text(text: str, what: str) -> str:
    if len(text) > MAX_TEXT:
        raise InputError(f"The {what} is over {MAX_TEXT:,} characters. Shorten it.")
    return text.strip().encode(errors="replace").decode()


def explicit(measured: Measured, control: str | None) -> Measured:
    """With nothing left to guess, and each percentile cap replaced by the number that it came to."""
    options = measured.options
    caps = [Amount(cap) if cap else each.cap for each, cap in zip(options.measurements, measured.caps, strict=True)]
    metrics = tuple(replace(each, cap=cap) for each, cap in zip(options.metrics, caps[1:], strict=True))
    return replace(measured, options=replace(options, control=control, cap=caps[0], metrics=metrics), guessed={})


def data_entry(action: str, measured: Measured, late: str | None = None) -> Entry:
    said = f"{action}: {counted(measured.account.used, 'row')} used, {counted(measured.timeline.count, 'look')}."
    return Entry(now(), "data", {"text": f"{said} Note that {late}" if late else said, "late": late})


def save(
    store: Store,
    name: str,
    measured: Measured,
    options: Options,
    data: Data,
    *,
    hypothesis: str = "",
    follow: Follow | None = None,
    first_options: Options | None = None,
    taken_at: datetime | None = None,
) -> Experiment:
    """`first_options` is the plan under which the data were first seen, if it has changed since."""
    name, moment = checked_name(name), now()
    measured = explicit(replace(measured, options=options, notes=(*measured.notes, *data.notes)), options.control)
    if measured.timeline.unit == "once":
        measured = succession.as_upload(measured, 1)
    files = tuple(described(file, role) for file, role in data.roles)
    experiment = Experiment(
        name, _text(hypothesis, "hypothesis"), measured, files, moment, moment, taken_at or moment, follow
    )
    entries = [data_entry("Saved", measured)]
    if first_options and (changed := plan_difference(first_options, options)):
        entries.append(Entry(moment, "plan", {"text": changed}))
    return commit(store, experiment, entries, [file for file, _ in data.roles])


def stored_data(store: Store, experiment: Experiment) -> Data:
    if not experiment.files:
        raise InputError(
            f"{quoted(experiment.name)} holds only its sums, and this needs its rows. Analyse "
            "them again where they are."
        )
    scratch = Scratch()
    pairs = list(zip(store.copy_out(experiment, scratch), experiment.files, strict=True))
    events, assignments = (
        [file for file, stored in pairs if stored.role == role] for role in ("events", "assignments")
    )
    return Data(events, assignments, keeps=scratch)


def reread(data: Data, options: Options, progress: Progress = no_progress) -> Reading:
    return read(data.opened(options.sheet), pinned(options), progress)


def measure_again(experiment: Experiment, data: Data, options: Options, progress: Progress) -> Measured:
    measured = measure(reread(data, options, progress), progress=progress)
    kept = [SIMULATED] if SIMULATED in experiment.measured.notes else []
    return explicit(replace(measured, notes=(*kept, *measured.notes, *data.notes)), options.control)


def change_plan(
    store: Store, experiment: Experiment, changes: Mapping[str, Any], progress: Progress = no_progress
) -> Experiment:
    before = experiment.measured
    options = before.options.changed(**changes)
    if options == before.options:
        return experiment
    measured = replace(before, options=options)
    if options.part("columns", "reading", "metric") != before.options.part("columns", "reading", "metric"):
        measured = measure_again(experiment, stored_data(store, experiment), options, progress)
        if measured.timeline.unit == "once":
            measured = succession.as_upload(measured, before.timeline.count if before.timeline.unit == "upload" else 1)
    changed = replace(experiment, measured=measured)
    changed = replace(changed, measured=explicit(measured, changed.analysis.options.control))
    difference = plan_difference(before.options, replace(changed.measured.options, cap=options.cap))
    if (
        difference
        and measured.looks is not before.looks
        and before.timeline.unit == "upload"
        and before.timeline.count > 1
    ):
        difference += ", which empties the looks of earlier uploads, since only the latest file is kept"
    return commit(store, changed, [Entry(now(), "plan", {"text": difference})]) if difference else experiment


def record_decision(store: Store, experiment: Experiment, text: str, day: date | None = None) -> Experiment:
    text, day = _text(text, "decision"), day or now().date()
    if not text:
        raise InputError("Say what the team decided.")
    detail = {
        "text": f"{text} (decided {day.day} {day:%B %Y})",
        "day": day.isoformat(),
        "headline": experiment.verdict.headline,
    }
    return commit(store, experiment, [Entry(now(), "decision", detail)])


def set_archived(store: Store, experiment: Experiment, archived: bool) -> Experiment:
    return commit(store, replace(experiment, archived=archived))
