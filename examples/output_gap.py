"""The US output gap as an HP filter showed it at the time, beside today's estimate of the same quarters.

Usage: python examples/output_gap.py ROUTPUTQvQd.xlsx

The file is real GDP from the Philadelphia Fed's Real-Time Data Set for Macroeconomists.
"""

import sys
import tempfile

import pandas as pd
from statsmodels.tsa.filters.hp_filter import hpfilter

import asknown as ak


def cycle(series: pd.Series) -> pd.Series:
    """The filter looks both ways, so on today's data it would leak."""
    return hpfilter(series.dropna(), 1600)[0].reindex(series.index)


def gaps(store: ak.Store) -> pd.DataFrame:
    """At each quarter's end, the gap of the newest quarter in percent: as known then, and as known today."""
    gap = (ak.col("gdp").log() * 100).transform(cycle)
    training = store.as_of().training_set(
        pd.date_range("1970-03-31", "2019-12-31", freq="QE"), {"quarter": gap.observed_at(), "real_time": gap}
    )
    return training.to_pandas().assign(today=training.with_hindsight().x()["real_time"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        store = ak.Store(folder)
        store.ingest("gdp", sys.argv[1])
        table = gaps(store)
    then, today = table["real_time"], table["today"]
    print(f"Today's gap has a standard deviation of {today.std():.2f} points.")
    print(
        f"The real-time gap is {((then - today) ** 2).mean() ** 0.5:.2f} points from it (root mean square)."
    )
    print(f"They differ in sign in {(then * today < 0).mean():.0%} of {len(table)} quarters.")
