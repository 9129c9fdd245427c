"""Who is left out by a condition, and what links between ids brought: the keys, and the notes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from abcore.config.conditions import Condition
from abcore.config.metric import Quantity, Timing
from abcore.core.arrays import Ints, Keys
from abcore.core.formatting import quoted
from abcore.core.limits import MAX_LINKS_OF_AN_ID
from abcore.core.messages import Note, note, refusal
from abcore.ingest.columns.layout import Layout
from abcore.ingest.rows.links import Links
from abcore.ingest.rows.scan import Scanner
from abcore.ingest.rows.tally import Tally
from abcore.ingest.sources.table import TRIMMED_COLUMN
from abcore.metrics.scope import exclusion_of
from abcore.stats.traffic import failing_look


def by_arm(counts: Sequence[int] | Ints, arms: Sequence[str]) -> str:
    return ", ".join(f"{n:,} in {quoted(arm)}" for arm, n in zip(arms, counts, strict=True))


@dataclass(frozen=True)
class Exclusions:
    layout: Layout
    keys: dict[Condition, Keys]
    """Each condition has the ids of the users who meet it, under either of their ids."""

    @staticmethod
    def of(layout: Layout, scanner: Scanner, links: Links | None) -> "Exclusions":
        found = {each: scanner.keys_excluded_by(bit) for bit, each in enumerate(layout.exclusions)}
        if links:
            found = {each: links.with_linked(keys) for each, keys in found.items()}
        return Exclusions(layout, found)

    def _meeting_any(self, conditions: Sequence[Condition]) -> Keys:
        return np.concatenate([np.zeros(0, np.uint64), *(self.keys[each] for each in conditions)])

    @property
    def of_experiment(self) -> Keys:
        """The primary metric's conditions, and the tables' own, hold for every metric."""
        plan = self.layout.plan
        own = [each for table in plan.tables for each in table.exclude_users]
        return self._meeting_any([*plan.primary.exclude_users, *own])

    @property
    def of_metrics(self) -> dict[int, tuple[Quantity, Keys]]:
        return {
            place: (trait, self._meeting_any(metric.exclude_users))
            for place, metric in enumerate(self.layout.plan.metrics)
            if (trait := exclusion_of(metric))
        }

    def notes(self, tally: Tally, arms: Sequence[str]) -> Iterator[Note]:
        """Count the users who are left out by arm, since what users do can depend on the arm."""
        is_an_export = any(each.table.named(TRIMMED_COLUMN) for each in self.layout.tables)
        for condition, keys in self.keys.items():
            if not len(keys) and not is_an_export:
                yield note("excluded_users.nobody", written=condition)
        for place, metric in enumerate(self.layout.plan.metrics):
            counts = np.array([tally.excluded[place, arm] for arm in range(len(arms))])
            if not counts.any():
                continue
            everyone = tally.users + (0 if place else counts)
            is_uneven = len(arms) > 1 and failing_look(
                counts[:, None] * 1.0, everyone / everyone.sum()
            )
            yield note(
                "excluded_users.uneven" if is_uneven else "excluded_users",
                level="warning" if is_uneven else "info",
                users=counts.sum(),
                scope=metric.called if place else "the experiment",
                counts=by_arm(counts, arms),
            )


def link_notes(
    layout: Layout, links: Links, tally: Tally, arms: Sequence[str], wanted: Collection[Quantity]
) -> Iterator[Note]:
    """Say what the links did. Those that were asked for and reach nobody are refused."""
    assert layout.ids
    if not links.reach_a_user and (layout.identities or not layout.ids.is_trackers_own):
        raise refusal("links_nothing", option="alias", columns=layout.ids.names)
    for number in tally.chosen_by_link:
        raise refusal("chosen_by_login", option="where", table=layout.tables[number].table.key)
    if tally.linked_rows:
        facts = {
            "rows": tally.linked_rows,
            "users": tally.linked_users,
            "columns": layout.ids.names,
        }
        yield note("linked_ids", level="info", option="alias", **facts)
    if links.sharing_users.any():
        counts = by_arm(links.sharing_users, arms)
        yield note("shared_links", level="info", users=links.sharing_users.sum(), counts=counts)
    if links.crowded_ids:
        yield note("crowded_ids", count=links.crowded_ids, limit=MAX_LINKS_OF_AN_ID)
    if tally.known_later and any(each.timing is not Timing.OUTCOME for each in wanted):
        yield note("linked_later", level="info", users=tally.known_later)
