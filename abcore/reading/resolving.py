"""From all the shards' rows to events, once it is known what to do with users of several arms."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from abcore.rows.shards import Rows, Shards
from abcore.shares.changes import SEEN, has_changed
from abcore.users.events import Events
from abcore.users.resolve import EntryRules, resolve, resolve_if_plain
from abcore.users.tally import Tally


def resolved(
    shards: Shards[Rows], rules: EntryRules, asked: str | None, report: Callable[[float], None]
) -> tuple[Shards[Events], Tally]:
    """`asked` is the plan's choice for users of several arms: drop them, or keep their first.

    The default depends on the whole log, so a shard that has such users waits for a second pass.
    """
    total = Tally.empty(len(rules.arms.names))
    partly, tallies = shards.consume(partial(resolve_if_plain, rules))
    for done, tally in enumerate(tallies, 1):
        total.merge(tally)
        report(done / len(shards))
    if not total.has_waiting_rows:
        return partly, total  # type: ignore[return-value]  # No shard is still rows.

    total.first_arms_changed = has_changed(total.first_entries.alone(rules.unit), SEEN)
    keeps_first = asked == "first" if asked else total.first_arms_changed
    events, tallies = partly.consume(partial(_rest, replace(rules, keeps_first_arm=keeps_first)))
    for tally in tallies:
        total.merge(tally)
    return events, total


def _rest(rules: EntryRules, shard: Events | Rows) -> tuple[Events, Tally]:
    if isinstance(shard, Events):
        return shard, Tally.empty(len(rules.arms.names))
    return resolve(rules, shard)
