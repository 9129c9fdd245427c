"""What exports call their columns and labels. Earlier names are preferred; a new one is one more word here."""

import re
from collections.abc import Iterable

USER = """user_pseudo_id user_id userid distinct_id visitor_id client_id customer_id anonymous_id amplitude_id
device_id uid user visitor customer subject subject_id participant participant_id patient patient_id player_id person_id
member_id account_id cookie_id unit_id user_uuid user_key user_hash customer_uuid visitor_uuid uuid id""".split()
ARM = """variant variant_name variation variation_name feature_flag_response experiment_variant test_variant arm
test_group experiment_group ab_group treatment_group treatment trt treat
treated is_treatment is_treated variation_id variant_id group condition
bucket assignment version variante gruppe groupe promotion segment cohort""".split()
EXPOSURE_TIME = """exposure_time exposed_at first_exposure first_exposure_time exposure_timestamp exposure_date
assigned_at assignment_time assignment_timestamp assignment_date enrolled_at timestamp time date_time datetime
date""".split()
TIME = """timestamp event_timestamp event_time time date_time datetime ts occurred_at created_at event_date date datum
received_at dt time_since_start day week period visit look hour month wave""".split()
VALUE = """revenue value converted conversion outcome amount spend sales price purchase_revenue event_value order_value
purchase purchased clicked success response score umsatz metric y""".split()
WEAK_VALUE = ["price", "score", "response", "metric", "clicked", "success"]
"""These are the outcome only when no other column could be."""
TOTALS = ("total", "totals", "grand total", "subtotal", "overall")
EVENT = ["event", "event_name", "event_type", "action", "process_step", "step"]
EXPERIMENT = [
    "experiment",
    "experiment_id",
    "experiment_name",
    "experiment_key",
    "feature_flag",
    "flag_key",
    "test_name",
    "test_id",
]
ROW_NUMBER = ["rownames", "index", "row", "unnamed_0", "column_1"]
EXPOSURE_EVENT = re.compile(r"view|impression|expos|assign|experiment|enrol|feature_flag|visit|start")
CONTROL = """control ctrl controls control_group placebo baseline original holdout kontrolle contrôle a group_a
variant_a variation_a arm_a 0 variation_0 false off old default tau none""".split()

SUMMARY = {
    "users": "users count n visitors trials sample_size exposures sessions clicks pageviews impressions",
    "successes": ("conversions successes converted enrollments enrolments signups purchases payments orders clicks"),
    "mean": "mean average avg",
    "variance": "variance var",
    "sd": "sd std stddev stdev std_dev standard_deviation",
}
SUMMARY_ARMS = {"c": "control", "t": "treatment"}


def key(name: str) -> str:
    """A name in the form of the lists above: "User ID" and "userId" are both user_id."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def ranked(columns: Iterable[str], names: list[str]) -> list[str]:
    """The columns with one of these names, best first. A nested field counts by its last part."""

    def rank(column: str) -> tuple[int, int] | None:
        whole, last = key(column), key(column.rsplit(".", 1)[-1])
        if whole in names:
            return names.index(whole), 0
        return (names.index(last), 1) if last in names and last not in ("id", "version", "value") else None

    ranks = {column: found for column in columns if (found := rank(column))}
    return sorted(ranks, key=ranks.__getitem__)
