"""ArcticDB with one version for each vintage, read by version number, which is its fastest way."""

from bisect import bisect_right
from functools import cache

import pandas as pd
from arcticdb import Arctic

from benchmarks.cutoffs import at_each_cutoff


@cache
def versioned(folder):
    rows = pd.read_parquet(folder / "series.parquet").astype({"observed_at": "datetime64[ns]"})
    releases = sorted(set(rows["released_at"]))
    arctic = Arctic(f"lmdb://{folder.resolve() / 'arctic'}")
    arctic.delete_library("vintages")
    library = arctic.create_library("vintages")
    for release in releases:
        vintage = rows[rows["released_at"] <= release].drop_duplicates("observed_at", keep="last")
        library.write("series", vintage[["observed_at", "value"]].reset_index(drop=True))
    return library, releases


def contender(folder):
    library, releases = versioned(folder)

    def read(cutoff):
        return library.read("series", as_of=bisect_right(releases, cutoff) - 1).data

    return at_each_cutoff(folder, read)
