"""What a team does with an experiment. Each action writes all of its change, or none."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from itertools import zip_longest
from typing import Any

from abcore.analysis.measured import Measured
from abcore.base import timeline
from abcore.base.figures import counted, listing, quoted, spoken_day
from abcore.experiments import launching, succession
from abcore.experiments.experiment import Experiment
from abcore.experiments.plan_changes import plan_entry
from abcore.experiments.saved import commit, load
from abcore.inference.decision import Outcome
from abcore.messages import Message, refusal
from abcore.plans.caps import NO_LIMITS, Cap
from abcore.plans.plan import Plan
from abcore.schema.arms import find_arm
from abcore.store.chunks import described
from abcore.store.history import DataChange, DescriptionChange, Entry, TeamDecision
from abcore.store.record import MAX_TAGS, MAX_TEXT, About, checked_text
from abcore.store.repository import Store

_SAYS_SHIPPED = re.compile(r"(we )?(ship|shipped|launched|rolled out)\b", re.IGNORECASE)


def save(
    store: Store, draft: Experiment, about: About, *, first_plan: Plan | None = None
) -> Experiment:
    """`first_plan` is the one under which a result was first seen.

    If an experiment of that name is waiting for its first data, these join it.
    """
    now, files = timeline.now(), draft.pipeline.files(draft.analysis.plan)
    measured = with_fixed_caps(draft.analysis.measured)
    if measured.timeline.is_single_look:
        measured = succession.as_upload(measured, 1)
    described_as = about.checked().described()
    if waiting := store.waiting_as(about.name):
        measured = replace(measured, plan=launching.joined(measured.plan, waiting))
        described_as = {key: described_as[key] or own for key, own in waiting.described().items()}
    experiment = draft.with_sums(measured).with_record(
        **described_as, files=described(files), history=(), created_at=now, updated_at=now
    )
    entries: list[Entry] = [data_entry(f"Saved from {listing(measured.account.files)}", measured)]
    if first_plan and draft.analysis.plan.differs_from(first_plan):
        entries.append(plan_entry(first_plan, draft.analysis.plan))
    return commit(store, experiment, entries, files, joins_plan=bool(waiting))


def with_fixed_caps(measured: Measured) -> Measured:
    """Each percentile cap becomes the number that it came to, so that new data cannot move it."""
    metrics = tuple(
        metric if cap == NO_LIMITS else replace(metric, cap=Cap.at(cap))
        for metric, cap in zip(measured.plan.metrics, measured.caps, strict=True)
    )
    asked = tuple(
        str(metric.cap) if metric.cap and metric.cap.has_percentile else earlier
        for metric, earlier in zip_longest(measured.plan.metrics, measured.asked_caps)
    )
    return replace(measured, plan=replace(measured.plan, metrics=metrics), asked_caps=asked)


def data_entry(action: str, measured: Measured, late: Message | None = None) -> DataChange:
    rows, looks = counted(measured.account.used, "row"), counted(measured.timeline.count, "look")
    text = f"{action}: {rows} used, {looks}."
    if late:
        text += f" Note that {late}"
    return DataChange(at=timeline.now(), text=text, late=str(late) if late else None)


def record_decision(
    store: Store,
    experiment: Experiment,
    text: str,
    day: date | None = None,
    *,
    shipped: str | None = None,
) -> Experiment:
    """In place of any earlier one, which stays in the history. `shipped` is an arm."""
    now, text = timeline.now(), checked_text(text, "decision")
    if not text:
        raise refusal("empty_decision")
    day = day or now.date()
    decision = TeamDecision(
        at=now,
        text=f"{text} (decided {spoken_day(day)})",
        words=text,
        decided_on=day,
        advice=experiment.advice,
        doubts=tuple(experiment.verdict.doubts),
        shipped=shipped and find_arm(experiment.analysis.arms, shipped, "shipped"),
    )
    if experiment.decision and replace(experiment.decision, at=now) == decision:
        return experiment  # It was recorded twice, as by a double click.
    return commit(store, experiment, [decision])


def arm_said_shipped(experiment: Experiment, text: str) -> str | None:
    """The one arm that words such as "Shipped B" name; or for a bare "Shipped", the winner."""
    if not (start := _SAYS_SHIPPED.match(text.strip())):
        return None
    rest = text.strip()[start.end() :].strip(" .!").casefold()
    if rest in ("", "it") and experiment.verdict.outcome == Outcome.SHIP:
        return experiment.verdict.arm
    rest = re.sub(r" to (everyone|all|all users)$", "", rest)
    return next((arm for arm in experiment.analysis.arms if arm.casefold() == rest), None)


def take_back_decision(store: Store, experiment: Experiment) -> Experiment:
    if not experiment.decision:
        raise refusal("no_decision", name=experiment.name)
    text = f"Taken back: {experiment.decision.text}"
    return commit(
        store, experiment, [TeamDecision(at=timeline.now(), text=text, is_taken_back=True)]
    )


def describe(store: Store, name: str, changes: Mapping[str, Any]) -> str:
    """Change some of `About`'s fields, with or without data. Returns the name that it has now."""
    if waiting := store.waiting_as(name):
        about = replace(waiting, **changes).checked()
        store.write_waiting(replace(waiting, **about.described()), in_place_of=name)
        return about.name
    experiment = load(store, name)
    old, new = experiment.record.described(), replace(experiment.record, **changes).checked()
    said = [
        f"{key.capitalize()} from {_written(old[key])} to {_written(value)}."
        for key, value in new.described().items()
        if value != old[key]
    ]
    if said:
        entry = DescriptionChange(at=timeline.now(), text=" ".join(said), was=experiment.name)
        commit(store, experiment.with_record(**new.described()), [entry])
    return new.name


def _written(value: str | tuple[str, ...]) -> str:
    if not value:
        return "none"
    return quoted(value, MAX_TEXT) if isinstance(value, str) else listing(value, MAX_TAGS)


def set_archived(store: Store, experiment: Experiment, *, archived: bool) -> Experiment:
    return commit(store, experiment.with_record(archived=archived))
