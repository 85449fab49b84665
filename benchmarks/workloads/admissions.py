"""The features of examples/admissions.py, on 20 copies of the real locations, at each of the 89 releases.

The peer lays out each vintage's last 60 weeks. Older ones weigh less than 1e-13 in the exponential mean.
"""

from functools import partial

import polars as pl

from benchmarks.row import JOBS, Data, Row
from benchmarks.tools import beside, on_decisions, scaled, training_frame
from examples import admissions

SOURCE = JOBS / "epidemics" / "admissions_history.parquet"
WEEKS, DECAY = 60, 0.6


def generate(folder, scale):
    real, location = pl.read_parquet(SOURCE), pl.col("location")
    states = real.filter(location != "US")
    copies = [states.with_columns(location + f"-{copy}") for copy in range(1, scaled(20, scale))]
    history = pl.concat([real, *copies]).sort("location", "observed_at", "released_at")
    history.write_parquet(folder / "history.parquet", compression="lz4")
    times = history.select(decided_at=pl.col("released_at").unique().sort().cast(pl.Datetime("us")))
    places = history.select(location.unique().sort()).filter(location != "US")
    times.join(places, how="cross").write_parquet(folder / "decisions.parquet")


def with_polars(folder, decisions):
    location, week, value, vintage = map(pl.col, ("location", "week", "value", "vintage"))
    history = pl.read_parquet(folder / "history.parquet").filter(location != "US")
    releases, places = history["released_at"].unique().sort(), pl.Enum(history["location"].unique())
    rows = history.select(
        location.cast(places),
        value,
        week=pl.col("observed_at").cast(pl.Int32) // 7,
        first=releases.search_sorted(history["released_at"]),
        too_old=releases.search_sorted(history["observed_at"].dt.offset_by(f"{WEEKS}w")),
    )
    is_revised = (location == location.shift(-1)) & (week == week.shift(-1))
    stop = pl.min_horizontal(pl.when(is_revised).then(pl.col("first").shift(-1)), "too_old")
    vintages = rows.select(location, week, value, vintage=pl.int_ranges("first", stop, dtype=pl.UInt32))
    vintages = vintages.explode("vintage").drop_nulls().lazy()

    weight = DECAY ** (week.max() - week)
    smoothed = vintages.with_columns(weight=weight).group_by("vintage", "location")
    smoothed = smoothed.agg(smoothed=(value * pl.col("weight")).sum() / pl.col("weight").sum())
    totals = vintages.group_by("vintage", "week").agg(total=value.sum(), states=pl.len())
    totals = totals.filter(pl.col("states") == pl.col("states").max())
    before = totals.select(vintage, week + 1, before="total")
    newest = totals.filter(week == week.max().over("vintage")).join(before, ["vintage", "week"], "left")
    shares = vintages.join(newest, ["vintage", "week"]).select(
        vintage,
        location,
        "total",
        share=value / pl.col("total"),
        rank=value.rank().over("vintage"),
        total_change=pl.col("total") - pl.col("before"),
    )
    asked = pl.from_pandas(decisions)
    asked = asked.select(
        location.cast(places), vintage=releases.search_sorted(asked["decided_at"].cast(pl.Date))
    ).lazy()
    for table in (shares, smoothed):
        asked = asked.join(table, ["vintage", "location"], "left", maintain_order="left")
    found = asked.collect()
    return beside(decisions, {name: found[name].to_numpy() for name in admissions.FEATURES})


ROWS = [
    Row(
        "admissions",
        "Admissions: share of the total, rank and exponential mean, for 1,040 locations in 89 vintages",
        Data(
            "admissions",
            generate,
            lambda store, folder: admissions.ingest(store, folder / "history.parquet"),
            SOURCE,
        ),
        partial(on_decisions, partial(training_frame, features=admissions.FEATURES)),
        {"Polars": partial(on_decisions, with_polars)},
        must=1,
        is_in_release=False,
    )
]
