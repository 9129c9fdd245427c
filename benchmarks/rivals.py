"""What abcore's speed is measured against.

Each runs as a whole process: `python -m benchmarks.rivals NAME FILE`.
"""

import sys


def parse_only(path: str) -> None:
    """DuckDB parsing and casting every column, and nothing more."""
    import duckdb

    columns = "{'user_id': 'VARCHAR', 'variant': 'VARCHAR', "
    columns += "'timestamp': 'TIMESTAMP', 'revenue': 'DOUBLE'}"
    source = f"read_csv('{path}', header=true, auto_detect=false, columns={columns})"
    print(
        duckdb.execute(
            f"SELECT count(user_id), count(variant), max(timestamp), sum(revenue) FROM {source}"
        ).fetchall()
    )


def regroup(path: str) -> None:
    """Each look's totals by user and moments by arm in pandas, as gbstats and tea-tasting need."""
    import pandas as pd

    log = pd.read_csv(path, parse_dates=["timestamp"])
    day = log["timestamp"].dt.normalize()
    for look in sorted(day.unique()):
        totals = log[day <= look].groupby(["variant", "user_id"], sort=False)["revenue"].sum()
        moments = totals.groupby("variant").agg(["count", "mean", "var"])
    print(moments)


def one_look(path: str) -> None:
    """What an analyst would write: Polars totals by user, and tea-tasting tests the last look."""
    import polars as pl
    import tea_tasting as tt

    users = pl.scan_csv(path).group_by("user_id", "variant").agg(pl.col("revenue").sum())
    print(tt.Experiment(revenue=tt.Mean("revenue")).analyze(users.collect()))


if __name__ == "__main__":
    {"parse": parse_only, "regroup": regroup, "one-look": one_look}[sys.argv[1]](sys.argv[2])
