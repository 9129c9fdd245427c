"""Signs that a table holds several experiments, which must not be pooled."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import combinations

from abcore.config.values import Match
from abcore.core.messages import question
from abcore.ingest.cells import fold, is_blank, key, run_together, without_missing, words_in
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.sample import (
    MOST_COLUMNS_TRIED,
    free_columns,
    holds_dates,
    labels_in,
    says_the_same,
)
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import ORIGINS, Table

_SUBJECT = "experiment|expt|exp|test|flag"
_QUALIFIER = "ab|split|feature|id|name|key|title|slug|code|number|num|no|nr|label|ref"
_AN_EXPERIMENT = re.compile(f"({_QUALIFIER})*({_SUBJECT})({_SUBJECT}|{_QUALIFIER})*")
_MOST_EXPERIMENTS = 500
_FEWEST_ROWS = 20


def experiment_columns(columns: Sequence[str]) -> list[str]:
    """List the columns whose names say that they name an experiment, the likeliest first."""
    own = set(map(run_together, words.tracker_with(columns).experiment))
    named = words.ranked(columns, words.EXPERIMENT) or [
        each for each in columns if run_together(each) in own
    ]
    return named + [each for each in columns if each not in named and _names_an_experiment(each)]


def _names_an_experiment(column: str) -> bool:
    joined = "".join(words_in(column))
    return joined != "flag" and bool(_AN_EXPERIMENT.fullmatch(joined))


def require_one_experiment(
    table: Table, arm: str | None, taken: Collection[str], passes: Callable[[Part], str]
) -> None:
    """`passes` gives the SQL of the plan's filters."""
    columns = experiment_columns(table.columns)
    if any(
        column in taken and column != arm and not words.ranked([column], words.ENROLLED)
        for column in columns
    ):
        return  # The plan has chosen.

    def is_exposure(part: Part) -> str:
        if table.is_in_spark:  # Its sample has one row of each label, which may be any row.
            return "true"
        has_arm = f"NOT {is_blank(part.cell(arm))}" if arm and table.named(arm) else "true"
        return f"{passes(part)} AND {has_arm}"

    if arm and table.named(arm) and not (columns or table.is_in_spark):
        columns = [
            each
            for each in free_columns(table, [*taken, *ORIGINS])[:MOST_COLUMNS_TRIED]
            if _has_arms_of_its_own(table, each, arm)
        ]
    for column in (each for each in columns if each != arm):
        labels = without_missing(table.labels(column, _MOST_EXPERIMENTS, is_exposure))
        if len(labels) > 1 and not _means_something_else(table, column, arm):
            choices = [str(Match(column, label)) for label in labels]
            raise question("which_experiment", option="where", choices=choices, column=column)


def _has_arms_of_its_own(table: Table, column: str, arm: str) -> bool:
    """Whether two labels each have several arms, and each has one that the other lacks."""
    pairs = zip(table.sample(column), table.sample(arm), strict=True)
    rows = Counter((fold(label), fold(own)) for label, own in pairs if label and own)
    seen, common = defaultdict(set), defaultdict(set)
    for (label, own), count in rows.items():
        seen[label].add(own)
        if count >= _FEWEST_ROWS:
            common[label].add(own)
    tests = [label for label, arms in common.items() if len(arms) > 1]
    return any(
        common[one] - seen[other] and common[other] - seen[one]
        for one, other in combinations(tests, 2)
    ) and not holds_dates(table, column)


def _means_something_else(table: Table, column: str, arm: str | None) -> bool:
    """Whether a column named as briefly as "test" holds the arm again, a score, or a yes or no."""
    if words.ranked([column], words.EXPERIMENT):
        return False
    is_yes_or_no = labels_in(table, column) <= {"0", "1", "true", "false", "yes", "no"}
    if is_yes_or_no or (key(column) in ("test", "exp") and is_numeric(table, column)):
        return True
    is_one_label = len(set(table.present(column))) < 2
    return bool(arm and not is_one_label and says_the_same(table, column, arm))
