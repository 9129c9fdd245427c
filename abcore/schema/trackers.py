"""The one table of trackers: how each one's export is known, and where it is not what it seems.

Names are in the form of `key`. The names that trackers share with everyone are in `vocabulary`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from abcore.parsing.labels import fold_label
from abcore.parsing.words import key, says_control
from abcore.schema.vocabulary import EVENT_ID, ranked
from abcore.sources.table import Table


@dataclass(frozen=True, kw_only=True)
class Tracker:
    name: str
    signs: tuple[str, ...] = ()
    """An export has all the columns of one of these."""
    user: tuple[str, ...] = ()
    """Preferred to any other id."""
    event_id: tuple[str, ...] = ("insert_id",)
    """An event that was sent again has the same one."""
    held_back: tuple[str, ...] = ()
    """Where it is true, the row is outside the experiment."""
    in_utc: tuple[str, ...] = ()
    """These columns of times are in UTC without saying so."""
    flag_off: tuple[str, ...] = ()
    """In the arm's column, these labels mark a user whom the flag did not reach."""


TRACKERS = (
    Tracker(
        name="PostHog",
        signs=("feature_flag_response", "distinct_id person_id"),
        user=("person_id",),
        event_id=("uuid", "insert_id"),
        flag_off=("false",),
    ),
    Tracker(
        name="Amplitude",
        signs=(
            "amplitude_id",
            "experiment_flag_key",
            "server_upload_time",
            "event_time event_type event_properties",
        ),
        in_utc=("event_time", "client_event_time", "server_received_time", "server_upload_time"),
        flag_off=("off",),
    ),
    Tracker(name="Mixpanel", signs=("mp_processing_time_ms", "mp_lib", "distinct_id insert_id")),
    Tracker(
        name="Optimizely",
        signs=("is_holdback", "visitor_id process_timestamp"),
        event_id=("uuid",),
        held_back=("is_holdback",),
        in_utc=("timestamp", "process_timestamp"),
    ),
    Tracker(name="GA4", signs=("user_pseudo_id",), user=("user_pseudo_id",)),
    Tracker(
        name="Segment",
        signs=("anonymous_id received_at", "anonymous_id message_id"),
        event_id=("message_id",),
        in_utc=("timestamp", "received_at", "sent_at"),
    ),
)
NO_TRACKER = Tracker(name="")
_SWITCHES = {"false": "true", "off": "on"}
_IN_SEVERAL_ARMS = "$multiple"


def tracker_of(table: Table) -> Tracker:
    names = {key(piece) for column in table.columns for piece in column.split(".")}
    for tracker in TRACKERS:
        if any(names >= set(sign.split()) for sign in tracker.signs):
            return tracker
    return NO_TRACKER


def telling_columns(table: Table) -> list[str]:
    """List the columns by which the table's tracker is known."""
    signs = " ".join(tracker_of(table).signs).split()
    return [name for name in table.columns if any(key(each) in signs for each in name.split("."))]


def column_of(table: Table, names: Sequence[str]) -> str | None:
    """The table's column for one of a tracker's fields."""
    return next(iter(ranked(table.columns, list(names))), None)


def event_id_column(table: Table, user: Sequence[str]) -> str | None:
    """The column in which an event that was sent twice has the same id.

    Outside a tracker's export the name is not enough, since `event_id` may number the kinds of
    event, or the concerts on sale. An event's own id seldom comes twice, and never for two users.
    """
    if known := column_of(table, tracker_of(table).event_id):
        return known
    users = table.sampled_users(user)
    for column in ranked(table.columns, EVENT_ID) if user else ():
        pairs = {pair for pair in zip(table.sample(column), users, strict=True) if pair[0]}
        ids = len({id for id, _ in pairs})
        if ids > len(table.present(column)) / 4 and len(pairs) <= 1.001 * ids:
            return column
    return None


def is_no_arm(label: str, labels: Sequence[str], tracker: Tracker) -> bool:
    """Whether a label means "outside the experiment". Of a plain switch, "off" is the control."""
    own, every = fold_label(label), set(map(fold_label, labels)) - {_IN_SEVERAL_ARMS}
    if own not in _SWITCHES or _SWITCHES[own] in every or len(every) < 3:
        return own == _IN_SEVERAL_ARMS
    has_a_control = any(map(says_control, every))
    if own == "off":  # It may well be an arm that has the feature switched off.
        return has_a_control and own in tracker.flag_off
    return has_a_control or own in tracker.flag_off
