"""Signs that a table holds several experiments, which must not be pooled."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from abcore.config.values import Match
from abcore.core.formatting import quoted, split_of
from abcore.core.messages import Note, note, question
from abcore.ingest.cells import fold, is_blank, key, mentions, without_missing, words_in
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.sample import MOST_COLUMNS_TRIED, free_columns, labels_in, says_the_same
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table

_SUBJECT = "experiment|expt|exp|test|flag"
_QUALIFIER = "ab|split|feature|id|name|key|title|slug|code|number|num|no|nr|label|ref"
_AN_EXPERIMENT = re.compile(f"({_QUALIFIER})*({_SUBJECT})({_SUBJECT}|{_QUALIFIER})*")
_MOST_EXPERIMENTS = 500
_MOST_GROUPS = 20
_FEWEST_USERS = 100
_SMALLEST_ARM = 0.04
_BEYOND_CHANCE = 6


def experiment_columns(columns: Sequence[str]) -> list[str]:
    """List the columns whose names say that they name an experiment, the likeliest first."""
    named = words.ranked(columns, words.EXPERIMENT)
    return named + [each for each in columns if each not in named and _names_an_experiment(each)]


def _names_an_experiment(column: str) -> bool:
    joined = "".join(words_in(column))
    return joined != "flag" and bool(_AN_EXPERIMENT.fullmatch(joined))


def require_one_experiment(
    table: Table, arm: str | None, taken: Collection[str], passes: Callable[[Part], str]
) -> None:
    """`passes` gives the SQL of the plan's filters."""
    columns = experiment_columns(table.columns)
    if any(column in taken and column != arm for column in columns):
        return  # The plan has chosen.

    def is_exposure(part: Part) -> str:
        if table.is_in_spark:  # Its sample has one row of each label, which may be any row.
            return "true"
        has_arm = f"NOT {is_blank(part.cell(arm))}" if arm and table.named(arm) else "true"
        return f"{passes(part)} AND {has_arm}"

    for column in (each for each in columns if each != arm):
        labels = without_missing(table.labels(column, _MOST_EXPERIMENTS, is_exposure))
        if len(labels) > 1 and not _means_something_else(table, column, arm):
            choices = [str(Match(column, label)) for label in labels]
            raise question("which_experiment", option="where", choices=choices, column=column)


def _means_something_else(table: Table, column: str, arm: str | None) -> bool:
    """Whether a column named as briefly as "test" holds the arm again, a score, or a yes or no."""
    if words.ranked([column], words.EXPERIMENT):
        return False
    is_yes_or_no = labels_in(table, column) <= {"0", "1", "true", "false", "yes", "no"}
    if is_yes_or_no or (key(column) in ("test", "exp") and is_numeric(table, column)):
        return True
    is_one_label = len(set(table.present(column))) < 2
    return bool(arm and not is_one_label and says_the_same(table, column, arm))


def unlike_splits(
    table: Table, user: Sequence[str], arm: str, taken: Collection[str | None]
) -> Iterator[Note]:
    """Chance splits every kind of user alike. A group with its own split was a test apart."""
    arms = table.sample(arm)
    users = table.sampled_users(user) or range(len(arms))
    for column in free_columns(table, taken)[:MOST_COLUMNS_TRIED]:
        cells = table.sample(column)
        if not 1 < len(set(cells)) <= _MOST_GROUPS or words.ranked([column], words.EVENT):
            continue
        seen = {each for each in zip(users, cells, arms, strict=True) if all(each[1:])}
        if len(seen) > 1.1 * len({each[0] for each in seen}):
            continue  # It changes within users.
        by_group: dict[str, Counter[str]] = defaultdict(Counter)
        for _, group, label in seen:
            by_group[group][fold(label)] += 1
        if (splits := _two_that_differ(by_group)) and not _is_a_measure(table, column):
            yield note("unlike_splits", column=column, splits=splits)
            return


def _is_a_measure(table: Table, column: str) -> bool:
    """An outcome differs between the arms if the test works, and a date does under a ramp."""
    has_digits_first = any(text[0].isdigit() for text in table.present(column))
    return (
        has_digits_first or is_numeric(table, column) or mentions(column, words.TIME + words.VALUE)
    )


def _two_that_differ(by_group: dict[str, Counter[str]]) -> str | None:
    arms = sorted({arm for counts in by_group.values() for arm in counts})
    groups = [name for name, counts in by_group.items() if counts.total() >= _FEWEST_USERS]
    if len(groups) < 2 or len(arms) < 2:
        return None
    counts = np.array([[by_group[name][arm] for arm in arms] for name in groups])
    users = counts.sum(1)
    shares = counts / users[:, None]
    if (np.sort(shares)[:, -2] < _SMALLEST_ARM).any():
        return None  # It follows from the arm, as the page that was shown does.
    arm = np.ptp(shares, axis=0).argmax()
    ends = [int(shares[:, arm].argmin()), int(shares[:, arm].argmax())]
    pooled = counts[ends, arm].sum() / users[ends].sum()
    error = np.sqrt(pooled * (1 - pooled) * (1 / users[ends]).sum())
    if np.ptp(shares[ends, arm]) <= _BEYOND_CHANCE * error:
        return None
    return " and ".join(f"{split_of(shares[end])} in {quoted(groups[end])}" for end in sorted(ends))
