"""Guessing the arm, user and time columns, from their names and the first rows."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from abcore.messages import question
from abcore.parsing import missing, times
from abcore.parsing.labels import fold
from abcore.plans.limits import MAX_ARMS
from abcore.plans.values import NO_COLUMN, Match
from abcore.schema import vocabulary as words
from abcore.schema.arms import says_control
from abcore.schema.time_spelling import time_kind
from abcore.schema.vocabulary import key, ranked
from abcore.sources.table import FILE_COLUMN, Table

MOST_COLUMNS_TRIED = 60
_LOOKS_LIKE_A_DATE = re.compile(r"\d[-/.]\w+[-/.]\d|[A-Za-z]{3}.* \d|\d [A-Za-z]{3}")


def _free(table: Table, taken: Collection[str]) -> list[str]:
    return [column for column in table.columns if column not in taken]


def _labels(table: Table, column: str) -> set[str]:
    return {fold(text) for text in table.sample(column) if text}


def arm_column(table: Table, taken: Collection[str]) -> str:
    free = _free(table, taken)
    few = [column for column in free if len(_labels(table, column)) <= MAX_ARMS]
    named = ranked(few, words.ARM)
    with_control = [column for column in few if _has_a_control(_labels(table, column))]
    if len(named) > 1:
        named = [column for column in named if column in with_control] or named
    if named and not (with_control and key(named[0]) in words.WEAK_ARM):
        return named[0]
    if len(with_control) == 1:
        return with_control[0]
    varying = [column for column in few if len(_labels(table, column)) > 1]
    raise question("which_arm", option="arm", choices=with_control or varying or free)


def _has_a_control(labels: set[str]) -> bool:
    return 1 < len(labels) <= 10 and ("a" in labels or any(map(says_control, labels)))


def user_columns(table: Table, arm: str | None, taken: Collection[str]) -> tuple[str, ...]:
    """Empty when no column looks like an id."""
    free = _free(table, taken)
    rows = len(table.sample(table.columns[0]))
    arms = table.sample(arm) if arm else [""] * rows
    named = ranked(free, words.USER)
    named = [column for column in named if len(table.present(column)) >= 0.99 * rows] or named
    others = [column for column in free if column not in named and _is_id(table, column, arms)]
    if not named:
        names_a_visit = others and re.search(
            "session|event|order|transaction|visit_", key(others[0])
        )
        if len(others) > 1 or names_a_visit:
            raise question("which_user", option="user", choices=[*others, NO_COLUMN])
        return tuple(others)
    user = named[0]
    may_number_rows = key(user) in ("id", "uuid") and len(_labels(table, user)) == rows
    if may_number_rows:
        repeating = [each for each in (*named[1:], *others) if len(_labels(table, each)) < rows]
        if repeating:
            raise question("which_user", option="user", choices=[*repeating, user])
    site = _site_column(table, user, arms, free)
    return (site, user) if site else (user,)


def _is_id(table: Table, column: str, arms: Sequence[str]) -> bool:
    return (
        key(column).endswith(("_id", "_uuid", "_key", "_hash", "email"))
        and len(_labels(table, column)) > 2
        and _share_in_several_arms(table.sample(column), arms) < 0.05
    )


def _site_column(table: Table, user: str, arms: Sequence[str], free: Sequence[str]) -> str | None:
    """Where many ids are in several arms, the site that makes each of them one user."""
    ids = table.sample(user)
    if _share_in_several_arms(ids, arms) <= 0.1:
        return None
    for site in (column for column in free if key(column) in words.SITE):
        with_site = list(zip(table.sample(site), ids, strict=True))
        if not _share_in_several_arms(with_site, arms):
            return site
    return None


def _share_in_several_arms(ids: Sequence[object], arms: Sequence[str]) -> float:
    seen = defaultdict(set)
    for user, arm in zip(ids, arms, strict=True):
        if arm:
            seen[user].add(fold(arm))
    return sum(len(each) > 1 for each in seen.values()) / max(len(seen), 1)


def time_column(
    table: Table, user: Sequence[str], taken: Collection[str], *, is_summary: bool = False
) -> str | None:
    free = _free(table, [*taken, FILE_COLUMN])
    kinds = {column: time_kind(table, table.sample(column)) for column in ranked(free, words.TIME)}
    named = [column for column, kind in kinds.items() if kind not in (None, times.NUMBERED)]
    if named and key(named[0]) != "created_at":
        return named[0]
    unnamed = [column for column in free[:MOST_COLUMNS_TRIED] if holds_dates(table, column)]
    dated = list(dict.fromkeys(named + unnamed))
    numbered = [column for column, kind in kinds.items() if kind == times.NUMBERED]
    numbered = [column for column in numbered if is_summary or _is_period(table, column, user)]
    unreadable = [
        column for column, kind in kinds.items() if not kind and _has_digits(table, column)
    ]
    if dated:
        may_be_a_trait = re.search("birth|dob|sign_?up|regist|last", key(dated[0]))
        is_doubtful = bool(len(dated) > 1 or numbered or may_be_a_trait)
    else:
        is_doubtful = bool(unreadable and not numbered)
    if is_doubtful:
        choices = [*numbered, *dated, *unreadable, NO_COLUMN]
        raise question("which_time", option="time", choices=choices)
    return next(iter(dated + numbered), None)


def _is_period(table: Table, column: str, user: Sequence[str]) -> bool:
    """Small numbers under "time" or "visit" may be a duration. In a panel they are periods."""
    if key(column) in ("day", "week", "period", "look"):
        return True
    ids = list(zip(*map(table.sample, user), strict=True))
    is_panel = len(set(ids)) < len(ids)
    return is_panel and all(re.fullmatch(r"\D*\d+(\.0)?", text) for text in table.present(column))


def _has_digits(table: Table, column: str) -> bool:
    return bool(re.search(r"\d", "".join(table.present(column)[:20])))


def holds_dates(table: Table, column: str) -> bool:
    texts = table.present(column)
    if not texts or not re.search(r"\d", texts[0]):
        return False
    is_named = re.search("time|date|_at$|_ts$", key(column))
    if not is_named and not _LOOKS_LIKE_A_DATE.search(texts[0]):
        return False
    return time_kind(table, texts) not in (None, times.NUMBERED)


def require_one_experiment(table: Table, taken: Collection[str]) -> None:
    for column in ranked(_free(table, taken), words.EXPERIMENT)[:1]:
        labels = [label for label in table.labels(column, 500) if fold(label) not in missing.VALUES]
        if len(labels) > 1:
            choices = [str(Match(column, label)) for label in labels]
            raise question("which_experiment", option="where", choices=choices)
