"""What exports call their columns and labels. Earlier names are preferred."""

import re
from collections.abc import Iterable

USER = """user_pseudo_id user_id userid distinct_id visitor_id client_id customer_id anonymous_id
amplitude_id device_id uid user visitor customer subject subject_id participant participant_id
patient patient_id player_id person_id member_id account_id cookie_id unit_id user_uuid user_key
user_hash customer_uuid visitor_uuid uuid id""".split()
SITE = "center centre site clinic store market".split()
"""Each of these may number its own users from 1."""
CLUSTER = frozenset(
    """account org organisation organization company team workspace tenant household family shop
    store merchant school class classroom clinic hospital practice village cluster""".split()
)
"""Words in the names of things that are randomised with all their users."""

ARM = """variant variant_name variation variation_name feature_flag_response experiment_variant
test_variant arm test_group experiment_group ab_group treatment_group treatment trt treat treated
is_treatment is_treated variation_id variant_id group condition bucket assignment version variante
gruppe groupe promotion segment cohort""".split()
WEAK_ARM = "segment cohort version".split()
"""These give way to a column that has a control among its labels."""
CONTROL = """control ctrl controls control_group placebo baseline original holdout kontrolle
contrôle a group_a variant_a variation_a arm_a 0 variation_0 false off old default tau
none""".split()
TOTALS = ("total", "totals", "grand total", "subtotal", "overall")

EXPOSURE_TIME = """exposure_time exposed_at first_exposure first_exposure_time exposure_timestamp
exposure_date assigned_at assignment_time assignment_timestamp assignment_date enrolled_at
timestamp time date_time datetime date""".split()
MOMENT = """timestamp event_timestamp event_time time date_time datetime ts occurred_at created_at
event_date date datum received_at dt time_since_start""".split()
TIME = [*MOMENT, *"day week period visit look hour month wave".split()]

VALUE = """revenue value converted conversion outcome amount spend sales price purchase_revenue
event_value order_value purchase purchased clicked success response score umsatz metric y""".split()
WEAK_VALUE = "price score response metric clicked success".split()
"""These are the outcome only when no other column could be."""
EVENT = "event event_name event_type action process_step step".split()
EXPOSURE_EVENT = re.compile(
    r"view|impression|expos|assign|experiment|enrol|feature_flag|visit|start"
)
EXPERIMENT = """experiment experiment_id experiment_name experiment_key feature_flag flag_key
test_name test_id""".split()
ROW_NUMBER = "rownames index row unnamed_0 column_1".split()

SUMMARY = {
    "users": """users count n visitors trials sample_size exposures sessions clicks pageviews
        impressions""".split(),
    "successes": """conversions successes converted enrollments enrolments signups purchases
        payments orders clicks""".split(),
    "mean": "mean average avg".split(),
    "variance": "variance var".split(),
    "sd": "sd std stddev stdev std_dev standard_deviation".split(),
}
SUMMARY_ARMS = {"c": "control", "t": "treatment"}


def key(name: str) -> str:
    """A name in the form of the lists above: "User ID" and "userId" are both user_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def ranked(columns: Iterable[str], names: list[str]) -> list[str]:
    """The columns with one of these names, best first. A nested field counts by its last part."""
    ranks = {}
    for column in columns:
        whole, last = key(column), key(column.rsplit(".", 1)[-1])
        if whole in names:
            ranks[column] = (names.index(whole), 0)
        elif last in names and last not in ("id", "version", "value"):
            ranks[column] = (names.index(last), 1)
    return sorted(ranks, key=ranks.__getitem__)
