"""A user's function on each of FRED-MD's vintages (St. Louis Fed; McCracken and Ng)."""

import shutil
from functools import partial

import numpy as np
import pandas as pd

import asknown as ak
from benchmarks.row import Data, Row
from benchmarks.tools import scaled, write
from benchmarks.workloads.vintages import SOURCE, ingest

FIXED = pd.DataFrame(
    {"observed_at": pd.date_range("1990-01-01", periods=12, freq="MS", unit="us"), "value": 1.0}
)


def generate(folder, scale):
    """The scale sets the number of vintages that are visited."""
    shutil.copyfile(SOURCE, folder / "history.parquet")
    releases = sorted(set(pd.read_parquet(SOURCE, columns=["realtime_start"])["realtime_start"]))
    write(folder / "cutoffs.parquet", {"cutoff": releases[-max(scaled(len(releases), scale), 3) :]})


def cutoffs_in(folder):
    return pd.DatetimeIndex(pd.read_parquet(folder / "cutoffs.parquet")["cutoff"]).as_unit("us")


def zero(vintage):
    return 0


def fixed(vintage):
    return FIXED


def newest(vintage):
    """The last year of one series, so that there is something to store."""
    return vintage[["observed_at", "INDPRO"]].dropna().tail(12)


def pandas_vintages(folder, cutoffs):
    """The history is read once into one block, and each vintage is then a comparison of numbers and a take."""
    history = pd.read_parquet(folder / "history.parquet", to_pandas_kwargs={"date_as_object": False})
    start, end = (
        history.pop(name).to_numpy("M8[D]").view(np.int64) for name in ("realtime_start", "realtime_end")
    )
    history = history.rename(columns={"date": "observed_at"})
    stands = history.iloc[:, 1:].notna().any(axis=1).to_numpy()
    for day in cutoffs.to_numpy("M8[D]").view(np.int64):
        yield history.take(np.flatnonzero((start <= day) & (end >= day) & stands))


def our_slide(function, folder):
    cutoffs = cutoffs_in(folder)
    return lambda: ak.Store(folder / "store").as_of().slide(function, cutoffs)


def pandas_slide(function, folder):
    cutoffs = cutoffs_in(folder)
    return lambda: pd.DataFrame(
        {"decided_at": cutoffs, "value": list(map(function, pandas_vintages(folder, cutoffs)))}
    )


def our_derive(function, folder):
    cutoffs, copy = cutoffs_in(folder), folder / "derived"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder / "store", copy)

    def run():
        store = ak.Store(copy)
        store.derive("result", function, inputs="fred_md", times=cutoffs)
        return lambda: store.as_of().slide(lambda view: view.read("result"), cutoffs)

    return run


def pandas_derive(function, folder):
    cutoffs = cutoffs_in(folder)

    def run():
        results = list(map(function, pandas_vintages(folder, cutoffs)))
        stacked = pd.concat(results, keys=cutoffs, names=["decided_at"]).reset_index(0)
        stacked.to_parquet(folder / "result.parquet", index=False)
        return stacked

    return run


def reading(function, view):
    return function(view.read("fred_md"))


def rows_of(name, ours, theirs, idle, looking, work):
    """A view reads nothing until it is asked, so a second row has a function that does read the whole vintage."""
    return [
        Row(
            name,
            f"`{name}` over FRED-MD's 319 vintages, with a function that does nothing",
            DATA,
            partial(ours, idle),
            {"pandas": partial(theirs, idle)},
            must=2,
            is_in_release=False,
        ),
        Row(
            f"{name}-read",
            f"The same, with a function that reads all 144 series and {work}",
            DATA,
            partial(ours, partial(reading, looking)),
            {"pandas": partial(theirs, looking)},
            is_in_release=False,
        ),
    ]


DATA = Data("fred_md_all", generate, ingest, SOURCE)
ROWS = [
    *rows_of("slide", our_slide, pandas_slide, zero, len, "counts the rows"),
    *rows_of("derive", our_derive, pandas_derive, fixed, newest, "keeps a year of one"),
]
