"""What exports call their columns and labels, and the habits of each tracker."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

from abcore.ingest.cells import MISSING_IDS, fold_label, key, mentions, run_together, says_control
from abcore.ingest.sources.table import Table

# A list holds whole names, of which earlier ones are preferred. A tuple holds words to look for.


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


USER = """user_pseudo_id user_id userid distinct_id visitor_id client_id customer_id anonymous_id
amplitude_id device_id uid user visitor customer subject subject_id participant participant_id
patient patient_id player_id person_id member_id account_id cookie_id unit_id user_uuid user_key
user_hash customer_uuid visitor_uuid uuid id""".split()
ANONYMOUS = _words("anonymous anon visitor device cookie client pseudo browser guest")
"""An id named after one of these is a browser's or a device's, and comes before any login."""
SITE = "center centre site clinic store market".split()
"""Each of these may number its own users from 1."""
VISIT = _words("session event order transaction visit")
"""An id named after one of these is no user's."""
ARM = """variant variant_name variation variation_name feature_flag_response experiment_variant
test_variant arm test_group experiment_group ab_group treatment_group treatment trt treat treated
is_treatment is_treated variation_id variant_id group condition bucket assignment version variante
gruppe groupe promotion segment cohort""".split()
CLEAR_ARM = ARM[: ARM.index("group")]
"""These need no control among their labels to be sure."""
WEAK_ARM = "segment cohort version".split()
"""These give way to a column that has a control among its labels."""
IN_AN_ARMS_NAME = _words("""
    group grp arm variant variation treatment treat trt bucket cell branch ab abtest split
    experiment exp test condition recipe""")
TRAIT = _words("""
    country region city state continent market zip gender sex age income education device
    browser os platform language locale channel source medium currency plan tier size category
    status weekday product blood""")
"""A user has one of these too, but they are no arms."""
CONTROL = """control ctrl controls control_group placebo baseline original holdout kontrolle
contrôle a group_a variant_a variation_a arm_a 0 variation_0 false off old default tau
none""".split()

EXPOSURE_TIME = """exposure_time exposed_at first_exposure first_exposure_time exposure_timestamp
exposure_date assigned_at assignment_time assignment_timestamp assignment_date
enrolled_at""".split()
AFTER_ENTRY = _words("last latest end expire expiry update export load sync extract snapshot")
OF_AN_OUTCOME = _words("purchase order paid payment convert conversion churn cancel")
PLAIN_TIME = "timestamp time date_time datetime date".split()
EXPOSING = _words("expos assign enrol enter entry")
_DATES_A_TRAIT = _words("""
    birth birthday dob signup register registration last end since updated expire expiry""")
MOMENT = """timestamp event_timestamp event_time time date_time datetime ts occurred_at created_at
event_date date datum received_at dt time_since_start""".split()
TIME = [*MOMENT, *"day week period visit look hour month wave".split()]

VALUE = """revenue value converted conversion outcome amount spend sales price purchase_revenue
event_value_in_usd event_value order_value purchase purchased clicked success response score umsatz
metric y""".split()
WEAK_VALUE = "price score response metric clicked success".split()
"""These are the outcome only when no other column could be."""
TAKINGS = _words("revenue sales amount spend spent")
BESIDE_THE_OUTCOME = _words("""
    pre prior previous prev past before baseline history historical discount tax shipping""")
MAY_BE_MONEY = (*TAKINGS, *_words("value price total gmv cost paid payment profit refund umsatz"))
ALWAYS_POSITIVE = _words("""
    ttfb lcp loadtime nps csat bmi duration latency time second sec ms minute min hour speed
    score rating length depth weight height temperature age size pressure""")
COUNTED = _words("count n num click view session order quantity qty item visit like point event")
RETENTION = _words("retention retained")
EVENT = "event event_name event_type action process_step step".split()
EVENT_ID = """event_id eventid event_uuid event_guid event_key insert_id hit_id dedup_id
idempotency_key""".split()
EXPOSURE_EVENT = _words("view impression expos assign experiment enrol flag visit start")
ENROLLED = "in_experiment experiment_iteration_id".split()
"""A flag gives its default to users outside the experiment too. One of these then tells them."""
EXPERIMENT = """experiment experiment_id experiment_name experiment_key feature_flag flag_key
experiment_flag_key test_name test_id""".split()

GAIN = _words("""
    revenue sale sold spend spent amount profit income gmv earning booking book umsatz purchase
    purchaser buy buyer bought order pay paid payment checkout cart convert converter conversion
    signup register registration subscribe subscriber subscription enrol enroll install activate
    activation upgrade renew renewal donate donation success complete completion confirm click ctr
    visit view session active engage engagement retention retain rating nps csat satisfaction""")
"""A rise in one of these is good, unless another word of the name turns it around."""
BESIDE_A_GAIN = _words("""
    add sign up gross daily weekly monthly first unique new item basket thousand through level
    cum cumulative""")
HARM = _words("""
    churner latencies loadtime decline reject churn refund error latency crash bounce
    unsubscribe unsub cancel fail complaint fraud chargeback timeout uninstall abandon
    abandonment defect death died mortality attrition dropout optout suspend spam lag delay
    ttfb lcp cost lost loss dispute downgrade incident outage bug deactivate deactivation
    relapse seizure readmission""")
SLOW = _words("load loading wait response render startup delivery handling resolution")
UNITS_OF_TIME = _words("time ms millis milliseconds second sec s minute min hour day duration")
DENIALS = _words("no not non never without")
NEGATIONS = (*DENIALS, *_words("false free avoided prevented saved recovered resolved reduction"))
SUBTRACTING = _words("net after minus less excl excluding until to")
"""A harm after one of these is what is taken off or put off, as in "days to churn"."""
NEUTRAL = (
    *UNITS_OF_TIME,
    *_words("""
        yes true y to net is has had was did any n num number count total sum mean avg median
        p rate pct percent share amount value revenue usd eur gbp flag d week month per of in metric
        by at date user customer subscription order payment page app api request server event
        session cart checkout"""),
)
"""A name that holds a harm is still a harm if its other words are among these."""
ROW_NUMBER = "rownames index row unnamed_0 column_1".split()

SUMMARY = {
    "users": """users count n visitors trials sample_size exposures sessions clicks pageviews
        impressions""".split(),
    "successes": """conversions successes converted purchasers converters buyers enrollments
        enrolments signups purchases payments orders clicks""".split(),
    "mean": "mean average avg".split(),
    "variance": "variance var".split(),
    "sd": "sd std stddev stdev std_dev standard_deviation".split(),
}
SUMMARY_ARMS = {"c": "control", "t": "treatment"}


def may_date_a_trait(column: str) -> bool:
    """Whether a column's name suggests a date about the user, and not the row's own moment."""
    return mentions(column, _DATES_A_TRAIT) or "sign_up" in key(column)


def ranked(columns: Iterable[str], names: list[str]) -> list[str]:
    """The columns with one of these names, best first. A nested field counts by its last part."""
    ranks, names = {}, [name.replace("_", "") for name in names]
    for column in columns:
        whole, last = run_together(column), run_together(column.rsplit(".", 1)[-1])
        if whole in names:
            ranks[column] = (names.index(whole), 0)
        elif last in names and last not in ("id", "version", "value"):
            ranks[column] = (names.index(last), 1)
    return sorted(ranks, key=ranks.__getitem__)


# The one table of trackers: how each one's export is known, and where it is not what it seems.
#
# Names are in the form of `key`. The names that trackers share with everyone are above.


@dataclass(frozen=True, kw_only=True)
class Tracker:
    name: str
    schema: str = ""
    """The tracker's makers describe its export here."""
    signs: tuple[str, ...] = ()
    """An export has all the columns of one of these."""
    user: tuple[str, ...] = ()
    """Preferred to any other id."""
    anonymous: tuple[str, ...] = ("anonymous_id",)
    """A visitor has this id from the first row on, and a `user_id` beside it after a login."""
    login: tuple[str, ...] = ("user_id",)
    """The first of these that is filled wherever the anonymous id is not is the other id."""
    experiment: tuple[str, ...] = ()
    """This column names the experiment, under a name that could mean anything."""
    lifetime: tuple[str, ...] = ()
    """The fields under these are a user's totals so far, and no event's own outcome."""
    may_lack_ids: bool = False
    """Whether a row without any id is usual, and no fault."""
    event_id: tuple[str, ...] = ("insert_id",)
    """An event that was sent again has the same one."""
    held_back: tuple[str, ...] = ()
    """Where it is true, the row is outside the experiment."""
    in_utc: tuple[str, ...] = ()
    """These columns of times are in UTC without saying so."""
    flag_off: tuple[str, ...] = ()
    """In the arm's column, these labels mark a user whom the flag did not reach."""
    never_an_arm: tuple[str, ...] = ()
    """These labels do so whatever the others are."""


TRACKERS = (
    Tracker(
        name="PostHog",
        schema="https://posthog.com/docs/experiments/exposures",
        signs=("feature_flag_response", "distinct_id person_id"),
        user=("person_id",),
        event_id=("uuid", "insert_id"),
        flag_off=("false",),
    ),
    Tracker(
        name="Amplitude",
        schema="https://www.docs.developers.amplitude.com/analytics/apis/export-api/",
        signs=(
            "amplitude_id",
            "experiment_flag_key",
            "server_upload_time",
            "event_time event_type event_properties",
        ),
        anonymous=("device_id",),
        in_utc=("event_time", "client_event_time", "server_received_time", "server_upload_time"),
        flag_off=("off",),
    ),
    Tracker(
        name="Mixpanel",
        schema="https://docs.mixpanel.com/docs/tracking-methods/identifying-users",
        signs=("mp_processing_time_ms", "mp_lib", "distinct_id insert_id"),
        anonymous=("device_id",),
        login=("user_id", "distinct_id"),
    ),
    Tracker(
        name="Optimizely",
        schema=(
            "https://docs.developers.optimizely.com/optimizely-data/docs/"
            "enriched-events-data-specification"
        ),
        signs=("is_holdback", "visitor_id process_timestamp"),
        event_id=("uuid",),
        held_back=("is_holdback",),
        in_utc=("timestamp", "process_timestamp"),
    ),
    Tracker(
        name="GA4",
        schema="https://support.google.com/analytics/answer/7029846",
        lifetime=("user_ltv",),
        may_lack_ids=True,
        signs=("user_pseudo_id",),
        user=("user_pseudo_id",),
        anonymous=("user_pseudo_id",),
    ),
    Tracker(
        name="Segment",
        schema="https://www.twilio.com/docs/segment/connections/spec/common",
        signs=("anonymous_id received_at", "anonymous_id message_id"),
        event_id=("message_id",),
        in_utc=("timestamp", "received_at", "sent_at"),
    ),
    Tracker(
        name="Statsig",
        schema="https://docs.statsig.com/console-api/daily-reports/",
        signs=("experiment_group first_exposure_utc", "experiment_group unit_id unit_type"),
        user=("unit_id",),
        experiment=("name",),
        in_utc=("first_exposure_utc",),
    ),
    Tracker(
        name="Unleash",
        schema="https://docs.getunleash.io/reference/impression-data",
        signs=("feature_name event_type enabled", "feature_name variant enabled"),
        experiment=("feature_name",),
        never_an_arm=("disabled",),
    ),
    Tracker(
        name="LaunchDarkly",
        schema="https://launchdarkly.com/docs/integrations/data-export/schema-reference",
        signs=("creation_date kind key variation", "flag_key context_key"),
        user=("context_key", "user_key"),
        experiment=("key",),
    ),
)
NO_TRACKER = Tracker(name="")
_SWITCHES = {"false": "true", "off": "on"}
_IN_SEVERAL_ARMS = "$multiple"


def tracker_of(table: Table) -> Tracker:
    return tracker_with(table.columns)


def tracker_with(columns: Iterable[str]) -> Tracker:
    names = {run_together(piece) for column in columns for piece in column.split(".")}
    for tracker in TRACKERS:
        if any(names >= set(sign.replace("_", "").split()) for sign in tracker.signs):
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
    if own in tracker.never_an_arm:
        return True
    if own not in _SWITCHES or _SWITCHES[own] in every or len(every) < 3:
        return own == _IN_SEVERAL_ARMS
    has_a_control = any(map(says_control, every))
    if own == "off":  # It may well be an arm that has the feature switched off.
        return has_a_control and own in tracker.flag_off
    return has_a_control or own in tracker.flag_off


def trackers_ids(table: Table) -> tuple[str, str] | None:
    """Give the columns of a visitor's id and of the id after a login, if the table has both."""
    tracker = tracker_of(table)
    anonymous, logins = (
        column_of(table, tracker.anonymous),
        ranked(table.columns, list(tracker.login)),
    )
    if not (anonymous and logins):
        return None
    is_lacking = [each in MISSING_IDS for each in table.sample(anonymous)]

    def gaps(login: str) -> int:
        return sum(each in MISSING_IDS for each in compress(table.sample(login), is_lacking))

    is_own = bool(ranked(logins[:1], [tracker.login[0]]))
    return (anonymous, min(logins, key=gaps)) if is_own else None
