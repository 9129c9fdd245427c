"""Which column plays which part, from names and the first rows. A real ambiguity is a question, never a guess."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from abcore.errors import InputError, listing, quoted, suggestion
from abcore.ingest import vocabulary as words
from abcore.ingest.numbers import MISSING
from abcore.ingest.spelling import is_numeric, time_kind
from abcore.ingest.table import FILE_COLUMN, Table, fold
from abcore.ingest.vocabulary import key, ranked
from abcore.options.analysis import MAX_ARMS, NO_COLUMN
from abcore.options.declare import flag_of
from abcore.options.values import Pair

_MOST_COLUMNS_TRIED = 60


def ask(option: str, question: str, choices: Sequence[str]) -> InputError:
    offer = f": {listing(choices)}" if choices else ""
    return InputError(
        f"{question} Say with {flag_of(option)}{offer}.", option=option, choices=choices, question=question
    )


def present(table: Table, column: str) -> list[str]:
    return [text for text in table.sample(column) if fold(text) not in MISSING]


def _levels(table: Table, column: str) -> set[str]:
    return {fold(text) for text in table.sample(column) if text}


def arm_column(table: Table, taken: Sequence[str]) -> str:
    free = [column for column in table.columns if column not in taken]
    few = [column for column in free if len(_levels(table, column)) <= MAX_ARMS]
    named = ranked(few, words.ARM)
    controlled = [c for c in few if 1 < len(_levels(table, c)) <= 10 and any(map(_says_control, _levels(table, c)))]
    if len(named) > 1:
        named = [column for column in named if column in controlled] or named
    if named and not (controlled and key(named[0]) in ("segment", "cohort", "version")):
        return named[0]
    if len(controlled) == 1:
        return controlled[0]
    choices = controlled or [column for column in few if len(_levels(table, column)) > 1] or free
    raise ask("arm", "Which column says the arm (the variant) that a user is in?", choices)


def _says_control(label: str) -> bool:
    parts = set(key(label).split("_"))
    return label == "a" or bool({"control", "placebo", "ctrl", "holdout"} & parts and not {"not", "non"} & parts)


def control_arm(arms: Sequence[str], given: str | None) -> str:
    if given is not None:
        return find_arm(arms, given, "control")
    keys = {key(arm): arm for arm in arms if not arm.startswith("-")}
    worded = [arm for name, arm in keys.items() if name != "a" and _says_control(name)]
    # A is the control of A and B, but not of A(ctive) and P(lacebo).
    known = [keys[name] for name in words.CONTROL if name in keys and (name != "a" or "b" in keys)]
    if len(worded) == 1 or (known and not worded):
        return (worded or known)[0]
    raise ask("control", "Which arm is the control?", arms)


def find_arm(arms: Sequence[str], label: str, option: str) -> str:
    if found := next((arm for arm in arms if fold(arm) == fold(label)), None):
        return found
    message = f"{flag_of(option)} names {quoted(label)}, which is not an arm. {suggestion(label, arms)}"
    raise InputError(message, option=option, choices=arms if option == "control" else ())


def _share_in_several_arms(ids: Sequence[object], arms: Sequence[str]) -> float:
    seen = defaultdict(set)
    for user, arm in zip(ids, arms, strict=True):
        if arm:
            seen[user].add(fold(arm))
    return sum(len(each) > 1 for each in seen.values()) / max(len(seen), 1)


def user_columns(table: Table, arm: str | None, taken: Sequence[str]) -> tuple[str, ...]:
    """Empty when no column looks like an id."""
    free = [column for column in table.columns if column not in taken]
    rows = len(table.sample(table.columns[0]))
    named = ranked(free, words.USER)
    named = [column for column in named if len(present(table, column)) >= 0.99 * rows] or named
    arms = table.sample(arm) if arm else [""] * rows
    ids = [c for c in free if key(c).endswith(("_id", "_uuid", "_key", "_hash", "email")) and c not in named]
    ids = [c for c in ids if len(_levels(table, c)) > 2 and _share_in_several_arms(table.sample(c), arms) < 0.05]
    if named and key(named[0]) in ("id", "uuid") and len(_levels(table, named[0])) == rows:  # It may number the rows.
        repeating = [c for c in [*named[1:], *ids] if len(_levels(table, c)) < rows]
        if repeating:
            raise ask("user", "Which column identifies a user?", [*repeating, named[0]])
    if not named:
        if len(ids) > 1 or (ids and re.search("session|event|order|transaction|visit_", key(ids[0]))):
            raise ask("user", "Which column identifies a user?", [*ids, NO_COLUMN])
        return tuple(ids)
    user = named[0]
    if _share_in_several_arms(table.sample(user), arms) > 0.1:  # Perhaps each site numbers its users from 1.
        for other in (c for c in free if key(c) in ("center", "centre", "site", "clinic", "store", "market")):
            if not _share_in_several_arms(list(zip(table.sample(other), table.sample(user), strict=True)), arms):
                return other, user
    return (user,)


def time_column(table: Table, user: Sequence[str], taken: Sequence[str], *, is_summary: bool = False) -> str | None:
    free = [column for column in table.columns if column not in taken and column != FILE_COLUMN]
    ids = list(zip(*(table.sample(column) for column in user), strict=True))
    is_panel = len(set(ids)) < len(ids)

    def is_period(column: str) -> bool:
        """Small numbers under "time" or "visit" may be a duration or an outcome. They are periods in a panel."""
        is_whole = all(re.fullmatch(r"\D*\d+(\.0)?", text) for text in present(table, column))
        return is_summary or key(column) in ("day", "week", "period", "look") or (is_panel and is_whole)

    kinds = {column: time_kind(table, table.sample(column)) for column in ranked(free, words.TIME)}
    named = [column for column, kind in kinds.items() if kind and kind != "numbered periods"]
    if named and key(named[0]) != "created_at":
        return named[0]
    dated = list(
        dict.fromkeys(named + [column for column in free[:_MOST_COLUMNS_TRIED] if _holds_dates(table, column)])
    )
    numbered = [column for column, kind in kinds.items() if kind == "numbered periods" and is_period(column)]
    unreadable = [
        column for column, kind in kinds.items() if not kind and re.search(r"\d", "".join(present(table, column)[:20]))
    ]
    is_trait = dated and re.search("birth|dob|sign_?up|regist|last", key(dated[0]))
    if len(dated) > 1 or (dated and numbered) or is_trait or (unreadable and not dated + numbered):
        raise ask("time", "Which column says when each row happened?", [*numbered, *dated, *unreadable, NO_COLUMN])
    return next(iter(dated + numbered), None)


def _holds_dates(table: Table, column: str) -> bool:
    texts = present(table, column)
    if not texts or not re.search(r"\d", texts[0]):
        return False
    is_named = bool(re.search("time|date|_at$|_ts$", key(column)))
    if not is_named and not re.search(r"\d[-/.]\w+[-/.]\d|[A-Za-z]{3}.* \d|\d [A-Za-z]{3}", texts[0]):
        return False
    return time_kind(table, texts) not in (None, "numbered periods")


def outcome(table: Table, taken: Sequence[str]) -> tuple[tuple[str, ...], Pair | None]:
    """The value column, or else the event that counts; neither when rows are simply counted."""
    free = [c for c in table.columns if c not in taken and c != FILE_COLUMN and key(c) not in words.ROW_NUMBER]
    named = ranked(free, words.VALUE) or [c for c in free if re.search("revenue|sales|amount|spend", key(c))]
    if len(named) == 1 and key(named[0]) not in words.WEAK_VALUE:
        _require_one_event(table, named[0], ranked(free, words.EVENT)[:1])
        return (named[0],), None
    others = ranked(free, words.USER + words.TIME[: words.TIME.index("day")] + words.ARM + words.EXPERIMENT)
    free = [column for column in free if column not in others and not key(column).endswith("_id")]
    numeric = [column for column in free[:_MOST_COLUMNS_TRIED] if column in named or is_numeric(table, column)]
    events = [(column, label) for column in ranked(free, words.EVENT)[:1] for label in table.labels(column, 20)]
    outcomes = [event for event in events if not words.EXPOSURE_EVENT.search(key(event[1]))]
    if len(numeric) == 1 and not events:
        return (numeric[0],), None
    if not numeric and len(outcomes) == 1 < len(events):
        return (), outcomes[0]
    if numeric:
        choices = [*dict.fromkeys(named + numeric), *_panels(numeric), *(f"{c}={label}" for c, label in events)]
        raise ask("value", "Which column holds the outcome to compare?", choices)
    if len(events) > 1:
        raise ask("event", "Which event counts as the outcome?", [f"{column}={label}" for column, label in events])
    unread = [column for column in free if not _holds_dates(table, column)]
    if unread and not events:
        raise ask(
            "value", "Which column holds the outcome? Choose 'none' to count each user's rows.", [*unread, NO_COLUMN]
        )
    return (), None


def _require_one_event(table: Table, value: str, events: Sequence[str]) -> None:
    """A column called "value" may hold load times on one event and prices on another."""
    for column in events:
        cells = zip(table.sample(column), table.sample(value), strict=True)
        labels = sorted({fold(label) for label, text in cells if re.search("[1-9]", text)} - {""})
        if len(labels) > 1:
            question = f"Several events have values in {quoted(value)}. Which one counts?"
            raise InputError(
                f"{question} Name the column with --value, and unless all of them count, one "
                f"with --event: {listing(labels)}.",
                option="event",
                choices=[f"{column}={label}" for label in labels],
                question=question,
                implies={"value": value},
            )


def _panels(columns: Sequence[str]) -> list[str]:
    """Columns that differ only by a number, which may be one measure over time."""
    stems = Counter(re.sub(r"\d+", "#", column) for column in columns)
    return [
        ",".join(c for c in columns if re.sub(r"\d+", "#", c) == stem) for stem, count in stems.items() if count > 1
    ]


def require_one_experiment(table: Table, taken: Sequence[str]) -> None:
    for column in ranked([c for c in table.columns if c not in taken], words.EXPERIMENT)[:1]:
        labels = [label for label in table.labels(column, 500) if fold(label) not in MISSING]
        if len(labels) > 1:
            raise ask(
                "where", "The log holds several experiments. Which one?", [f"{column}={label}" for label in labels]
            )
