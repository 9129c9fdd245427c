"""What a team does with an experiment, from saving it to deciding.

Each action writes all of its change, or none.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import zip_longest
from typing import Any

from abcore.analysis.aggregates import Aggregates
from abcore.config.notation import NO_LIMITS, Cap
from abcore.config.values import Match
from abcore.core import timeline
from abcore.core.formatting import counted, listing, quoted, spoken_day
from abcore.core.messages import InputError, Message, refusal
from abcore.core.work import Progress
from abcore.experiments import merging
from abcore.experiments.experiment import Experiment
from abcore.experiments.launching import joined_to_planned
from abcore.experiments.record import (
    MAX_TAGS,
    MAX_TEXT,
    About,
    DataChange,
    DescriptionChange,
    Entry,
    TeamDecision,
    checked_text,
)
from abcore.experiments.saved import commit, load
from abcore.experiments.store.chunks import described
from abcore.experiments.store.repository import Store
from abcore.ingest.cells import natural_order, without_missing
from abcore.ingest.columns.arms import find_arm
from abcore.ingest.columns.conditions import Filters
from abcore.ingest.columns.names import conditions_in
from abcore.stats.stopping import Outcome

_SAYS_SHIPPED = re.compile(r"(we )?(ship|shipped|launched|rolled out)\b", re.IGNORECASE)


def save(
    store: Store, draft: Experiment, about: About, *, changes: Sequence[Entry] = ()
) -> Experiment:
    """`changes` tell how the plan has changed since a result was first seen.

    If an experiment of that name is waiting for its first data, these join it.
    """
    now, files = timeline.now(), draft.pipeline.files(draft.analysis.plan)
    aggregates = with_fixed_caps(draft.analysis.aggregates)
    if aggregates.timeline.is_single_look:
        aggregates = merging.as_upload(aggregates, 1)
    described_as = about.checked().described()
    if waiting := store.planned_as(about.name):
        aggregates = replace(aggregates, plan=joined_to_planned(aggregates.plan, waiting))
        described_as = {key: described_as[key] or own for key, own in waiting.described().items()}
    experiment = draft.with_sums(aggregates).with_record(
        **described_as, files=described(files), history=(), created_at=now, updated_at=now
    )
    entries: list[Entry] = [
        DescriptionChange(at=now, text=f"It was called {quoted(name)} before.", was=name)
        for name in (waiting.was if waiting else ())
    ]
    entries.append(data_entry(f"Saved from {listing(aggregates.account.files)}", aggregates))
    return commit(store, experiment, [*entries, *changes], files, joins_plan=bool(waiting))


def with_fixed_caps(aggregates: Aggregates) -> Aggregates:
    """Each percentile cap becomes the number that it came to, so that new data cannot move it."""
    metrics = tuple(
        metric if cap == NO_LIMITS else replace(metric, cap=Cap.at(cap))
        for metric, cap in zip(aggregates.plan.metrics, aggregates.caps, strict=True)
    )
    asked = tuple(
        str(metric.cap) if metric.cap and metric.cap.has_percentile else earlier
        for metric, earlier in zip_longest(aggregates.plan.metrics, aggregates.asked_caps)
    )
    return replace(aggregates, plan=replace(aggregates.plan, metrics=metrics), asked_caps=asked)


def data_entry(action: str, aggregates: Aggregates, late: Message | None = None) -> DataChange:
    rows, looks = (
        counted(aggregates.account.used, "row"),
        counted(aggregates.timeline.count, "period"),
    )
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
        raise refusal("empty_decision", option="words")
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
    if experiment.decision and replace(experiment.decision, at=now, by="") == decision:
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
    if waiting := store.planned_as(name):
        about = replace(waiting, **changes).checked()
        was = waiting.was if about.name == waiting.name else (*waiting.was, waiting.name)
        store.write_planned(replace(waiting, **about.described(), was=was), in_place_of=name)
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


# One experiment for each label of a column, so that a back catalogue is saved at once.

MAX_EXPERIMENTS = 1000
Outcomes = dict[str, Experiment | InputError]
"""Each label has its experiment, or the error that stopped it."""


def read_each(whole: Experiment, column: str, progress: Progress) -> Outcomes:
    """A question that most of them raise is the file's, and is raised once for all."""
    drafts = _drafts(whole, column, progress)
    outcomes: Outcomes = {}
    for done, (label, draft) in enumerate(drafts.items()):
        progress(done / len(drafts), f"Reading {done + 1:,} of {len(drafts):,}")
        outcomes[label] = _read(draft)
    if counts := _counts_of_file(outcomes):
        for label, outcome in outcomes.items():
            if isinstance(outcome, InputError) and outcome.option == "counts":
                draft = drafts[label]
                outcomes[label] = _read(replace(draft, plan=draft.plan.with_data(counts=counts)))
    whole.pipeline.release()
    asking = [each for each in outcomes.values() if isinstance(each, InputError) and each.question]
    for error in asking:
        if sum(each.question == error.question for each in asking) > len(outcomes) / 2:
            raise error
    return outcomes


def _read(draft: Experiment) -> Experiment | InputError:
    try:
        return draft.analysed()
    except InputError as error:
        if error.may_pass:
            raise
        return error


def _counts_of_file(outcomes: Outcomes) -> str | None:
    """Summaries count alike throughout a file, so the experiments that show how speak for all."""
    seen = {each.plan.data.counts for each in outcomes.values() if isinstance(each, Experiment)}
    return seen.pop() if len(seen) == 1 else None


def _drafts(whole: Experiment, column: str, progress: Progress) -> dict[str, Experiment]:
    """They share the opened files."""
    tables = whole.tables(progress)
    table = next((each for each in reversed(tables) if each.named(column)), tables[0])
    column = table.find(column, "each")
    where = conditions_in(tables, whole.plan.data.where, "where")
    among = Filters.on(table, whole.plan.with_data(where=where)).passes
    labels = without_missing(table.labels(column, MAX_EXPERIMENTS + 1, among))
    if not 0 < len(labels) <= MAX_EXPERIMENTS:
        raise refusal("each_count", column=column, limit=MAX_EXPERIMENTS)
    others = [
        each for each in where if not isinstance(each, Match) or table.named(each.column) != column
    ]
    return {
        label: replace(whole, plan=whole.plan.with_data(where=(*others, Match(column, label))))
        for label in sorted(labels, key=natural_order)
    }
