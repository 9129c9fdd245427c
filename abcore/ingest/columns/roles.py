"""Which files are one table, and what part each table plays, by their columns and contents."""

import re
from collections.abc import Mapping, Sequence

from abcore.config.tables import Role
from abcore.ingest.cells import fold, mentions
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.arms import likely_arm
from abcore.ingest.columns.sample import MOST_COLUMNS_TRIED, holds_dates
from abcore.ingest.columns.tables import likely_role
from abcore.ingest.sources.table import ORIGINS, Table

_MOST_OF_A_LINK = 3
"""A table of identities has two ids, and perhaps a time."""


def columns_in(table: Table) -> frozenset[str]:
    return frozenset(fold(column) for column in table.columns if column not in ORIGINS)


def shared_words(names: Sequence[str]) -> list[str]:
    """List the words that all the names have. A numbered one, as in "week1", is a last resort."""
    first, *others = (re.findall(r"[^\W\d_]{2,}", name.casefold()) for name in names)
    shared = [word for word in first if all(word in each for each in others)]
    plain = [word for word in shared if not re.search(rf"{word}\d", names[0].casefold())]
    return plain or shared


def are_one_table(one: tuple[str, Table], other: tuple[str, Table]) -> bool:
    """Whether two named tables are parts of one, as two weeks of orders are.

    Clicks and views may have the same columns, so the names must not speak against it.
    """
    names, columns = [one[0], other[0]], [columns_in(one[1]), columns_in(other[1])]
    if shared_words(names):
        return columns[0] <= columns[1] or columns[1] <= columns[0]
    return columns[0] == columns[1] and not all(shared_words([name]) for name in names)


def likely_roles(tables: Mapping[str, Table | None], *, has_events: bool) -> dict[str, Role]:
    """Give each table's role. One that could not be opened goes by its name alone.

    Unless there are events already, at least one of the tables is taken to hold them.
    """
    roles = {name: _role_of(name, table) for name, table in tables.items()}
    if roles and not has_events and Role.EVENTS not in roles.values():
        order = [Role.ATTRIBUTES, Role.ASSIGNMENTS, Role.IDENTITIES]
        likeliest = sorted(roles, key=lambda name: order.index(roles[name]))
        roles[likeliest[0]] = Role.EVENTS
    return roles


def _role_of(name: str, table: Table | None) -> Role:
    named = Role(likely_role(name))
    if not table or named in (Role.ASSIGNMENTS, Role.IDENTITIES):
        return named
    if words.ranked(table.columns, [*words.VALUE, *words.EVENT]) and named is Role.EVENTS:
        return named
    if likely_arm(table):
        return Role.ASSIGNMENTS
    ids = words.ranked(table.columns, words.USER)
    dates = [each for each in table.columns[:MOST_COLUMNS_TRIED] if holds_dates(table, each)]
    is_a_link = len(ids) == 2 and len(columns_in(table)) == len(ids + dates) <= _MOST_OF_A_LINK
    if is_a_link and any(mentions(each, words.ANONYMOUS) for each in ids):
        return Role.IDENTITIES
    users = table.sampled_users(ids[:1])
    has_one_row_each = bool(users) and len(set(users)) == len(users)
    is_undated = all(map(words.may_date_a_trait, dates))
    says_more = len(columns_in(table)) > len(ids + dates)
    return Role.ATTRIBUTES if has_one_row_each and is_undated and says_more else named
