"""One experiment for each label of a column, so that a back catalogue is saved at once."""

from dataclasses import replace
from functools import partial

from abcore.base.progress import Progress
from abcore.experiments.experiment import Experiment
from abcore.messages import InputError, refusal
from abcore.parsing.labels import natural_order, without_missing
from abcore.plans.values import Match
from abcore.schema.matching import filters_on, passes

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
    among = partial(passes, where=filters_on(table, whole.plan))
    labels = without_missing(table.labels(column, MAX_EXPERIMENTS + 1, among))
    if not 0 < len(labels) <= MAX_EXPERIMENTS:
        raise refusal("each_count", column=column, limit=MAX_EXPERIMENTS)
    others = [each for each in whole.plan.data.where if table.named(each.column) != column]
    return {
        label: replace(whole, plan=whole.plan.with_data(where=(*others, Match(column, label))))
        for label in sorted(labels, key=natural_order)
    }
