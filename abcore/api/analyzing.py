"""`abcore.analyze`."""

from collections.abc import Mapping, Sequence
from typing import Any

from abcore.api.keywords import Moment, Names, Pairs, keywords
from abcore.api.results import Result
from abcore.experiments.experiment import Experiment
from abcore.experiments.gathering import gathered
from abcore.plans.documents import Document, merged_settings
from abcore.plans.plan import Plan


def analyze(
    data: object = None,
    *,
    assignments: object = None,
    plan: Document | None = None,
    user: Names | None = None,
    arm: str | None = None,
    time: str | None = None,
    exposure_time: str | None = None,
    summary: Pairs | None = None,
    counts: str | None = None,
    every: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: Names | None = None,
    encoding: str | None = None,
    start: Moment | None = None,
    end: Moment | None = None,
    exclude_arm: Names | None = None,
    where: Pairs | None = None,
    currency: str | None = None,
    skip_bad_rows: bool | None = None,
    drop_duplicates: bool | None = None,
    table: str | None = None,
    value: Names | None = None,
    event: Pairs | None = None,
    denominator: str | None = None,
    denominator_table: str | None = None,
    funnel: str | Mapping[str, Names] | None = None,
    trigger: Pairs | None = None,
    trigger_table: str | None = None,
    covariate: Names | None = None,
    metric: str | None = None,
    cap: float | str | tuple[float | str, float | str] | None = None,
    quantile: float | str | None = None,
    quantile_of: str | None = None,
    delay: int | str | None = None,
    window: int | str | None = None,
    complete_windows: bool | None = None,
    margin: float | str | None = None,
    lower_is_better: bool | None = None,
    metric_name: str | None = None,
    by: Names | None = None,
    cohort: int | None = None,
    control: str | int | None = None,
    split: Pairs | None = None,
    control_share: float | str | None = None,
    split_from: Names | Mapping[Any, Pairs] | None = None,
    stratify: str | None = None,
    two_arm_users: str | None = None,
    cluster: str | None = None,
    all_users_listed: bool | None = None,
    method: str | None = None,
    alpha: float | None = None,
    horizon: int | None = None,
    min_looks: int | None = None,
    futility: float | str | None = None,
    typical_lift: float | str | None = None,
    sigma_user: float | None = None,
    sigma_noise: float | None = None,
    range: tuple[float, float] | str | None = None,
    delta: float | None = None,
    metrics: Sequence[Mapping[str, Any]] | None = None,
    tables: Mapping[str, Mapping[str, Any]] | None = None,
    **unknown: Any,
) -> Result:
    """Bands at every look, and a verdict: stop or continue.

    Whatever is left out is guessed, and the result says what was.

    Args:
        data: A file, a folder or a list of files; a pandas, Polars or Spark DataFrame or an Arrow
            table; or a mapping of tables' names to any of those. It is left out where the plan's
            tables say where they are.
        assignments: Who is in which arm, where that is a second table, in the same forms.
        plan: A plan file's path, or its contents as a mapping. Keywords override it.
        user: The user's id; 'none' when each row is a user.
        arm: The arm's label.
        time: A date, a time or a period number; 'none' for a single look.
        exposure_time: In the assignments, when a user entered; or 'none'.
        summary: For summaries by look, the columns of users, mean and variance (or sd), or of users
            and successes. Written "ROLE=COL,...", or as a mapping.
        counts: Whether a summary row covers all time so far, or one period. One of "cumulative",
            "by-period".
        every: The time between looks (default: day). One of "hour", "day", "week".
        timezone: Where periods start and end. Default: UTC.
        date_order: How to read a date such as 03/04/2026. One of "dmy", "mdy".
        decimal: How to read a number such as 1,234. One of ".", ",".
        sheet: The sheet of a workbook. Several, or "*" for all, are stacked.
        encoding: The encoding of text files, if it is not found unasked.
        start: Leave out rows before this date, time or period.
        end: Leave out rows after this date, time or period.
        exclude_arm: Leave out the rows of an arm.
        where: Keep only matching rows. Written "COL=LABEL", or as a mapping.
        currency: Count only the amounts in this currency; "*" if all are in one already.
        skip_bad_rows: Go on even when over 1% of rows cannot be read.
        drop_duplicates: True keeps one of each identical row, and False keeps them all. Left out,
            they are kept, and refused if they change the verdict.
        table: Of several tables, the one that is measured.
        value: The outcome. Several columns are a wide panel, one a period.
        event: Count only matching rows as outcomes. Written "COL=LABEL", or as a mapping.
            The label "*" matches any filled cell.
        denominator: Compare a ratio of totals: a column, or COL=LABEL to count rows.
        denominator_table: The table of a ratio's denominator, if it is another. Without a
            `denominator`, its rows are counted.
        funnel: Count the users who pass these steps in order. Written "COL=A,B,C", or as a mapping
            of the column to its steps.
        trigger: Users enter at their first matching row, and the rest are left out. Written as
            `event` is.
        trigger_table: The table of the trigger, if it is another.
        covariate: Reduce variance with one or more columns of numbers or labels known at entry, or
            with 'pre-exposure' rows.
        metric: What each user's rows become. One of "total", "per-period", "conversion", "mean",
            "ratio", "funnel", "retention", "quantile".
        cap: Cap a user's value in a period at a number, or at a percentile of the non-zero values.
            A pair, such as (-100, 500), limits both sides.
        quantile: Compare the lowest value with this share at or below it, such as 0.95.
        quantile_of: What is ranked: users' totals ("users", the default), or single "rows".
        delay: Leave out a user's first N periods, or a time such as "7d". The window starts after.
        window: Count only a user's first N periods, or a time from the moment of entry, such as
            "24h" or "7d".
        complete_windows: Count a user only once the window has ended.
        margin: The smallest difference that matters: a lift (2%) or an absolute amount (0.5).
        lower_is_better: A fall in the metric is good. Left out, it is taken from a name that says
            so, and is otherwise a doubt on the verdict.
        metric_name: What the scorecard calls the metric.
        by: Break the result down by one or more user attributes, as they stood at entry.
        cohort: Keep the users who entered in the first K periods, timed by their own age.
        control: The arm that the others are compared with.
        split: The planned shares of users; a mismatch blocks the verdict. Written "A=9,B=1", or as
            a mapping.
        control_share: The planned split without the arms' names: the other arms share the rest
            evenly.
        split_from: For a ramp: the shares of new users from a date, time or period on. Written
            "2026-03-07:A=3,B=1", as a list of those, or as a mapping of dates to splits.
        stratify: Compare users only with those who entered in the same period: wherever possible,
            joining periods with few users ("auto", the default); in every period ("entry"); or
            never ("none").
        two_arm_users: For users seen in several arms, "first" (the default) or "drop".
        cluster: The account, shop or school that was randomised, if not the user; or 'none'.
        all_users_listed: The log holds all assigned users, although each starts with a positive
            outcome.
        method: How the band is built. One of "joint", "spending", "mixture", "iid", "growing",
            "static", "static-fixed". Default: joint.
        alpha: The chance of a false verdict, over all looks and arms. Default: 0.05.
        horizon: How many looks were planned (default: 28 days).
        min_looks: Hold back a verdict until this look. Default: 1.
        futility: Stop as inconclusive once the chance of a winner by the planned end is under this,
            such as "1%", from a quarter of the plan on.
        typical_lift: How far true lifts usually lie from zero, such as "3%". It sets the expected
            lift, and never decides.
        sigma_user: For the paper's methods: the spread of users' own means.
        sigma_noise: For the paper's methods: a user's spread between periods.
        range: For the paper's methods: limits of a user's value in a period.
        delta: Run one of the paper's methods with this constant.
        metrics: Guardrails and informational metrics. Each is a mapping with a name, a role
            ("guardrail" or "info"), and any of the keywords from `table` to `lower_is_better`.
        tables: By name, each table's role, source and columns. docs/tables.md lists the keys.
        **unknown: Any other keyword is refused, with the nearest known one.

    Raises:
        InputError: The data or a setting cannot be used. Its message says how to mend that.

    Example:
        >>> import abcore
        >>> result = abcore.analyze("tests/data/shop.csv", value="revenue", horizon=28)
        >>> result.verdict.headline
        'Stop: ship variant'
    """
    settings = merged_settings(plan, keywords(locals(), but=["data", "assignments", "plan"]))
    asked, inputs = gathered(Plan.parse(settings), data, assignments)
    experiment = Experiment.draft("Experiment", inputs, asked)
    analysis = experiment.analysis
    experiment.pipeline.release()
    return Result(analysis)
