"""All of FRED-MD (St. Louis Fed; McCracken and Ng) as it stood at each of its newest vintages in turn."""

import shutil

import pandas as pd

import asknown as ak
from benchmarks.row import JOBS, Data, Row
from benchmarks.tools import scaled, write

SOURCE = JOBS / "macro" / "fred_md_history.parquet"


def generate(folder, scale):
    """The scale sets the number of reads."""
    shutil.copyfile(SOURCE, folder / "history.parquet")
    releases = pd.read_parquet(SOURCE, columns=["realtime_start"])["realtime_start"]
    write(folder / "cutoffs.parquet", {"cutoff": sorted(set(releases))[-scaled(120, scale) :]})


def ingest(store, folder):
    store.ingest("fred_md", folder / "history.parquet")


def ours(folder):
    cutoffs = pd.read_parquet(folder / "cutoffs.parquet")["cutoff"]

    def run():
        store = ak.Store(folder / "store")
        frames = [store.as_of(cutoff).read("fred_md") for cutoff in cutoffs]
        return lambda: pd.concat(frames).dropna(axis=1, how="all")

    return run


ROWS = [
    Row(
        "vintages",
        "`read` of FRED-MD's 144 series at 120 successive vintages",
        Data("fred_md", generate, ingest, SOURCE),
        ours,
        {},
        must=5,
        aim=10,
    )
]
