"""The latest value of one revised dataset, against Feast."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks import panel
from benchmarks.row import Data, Isolated, Row
from benchmarks.tools import on_decisions, scaled, write, write_decisions
from benchmarks.workloads.revised import ours_latest


def generate(folder, scale):
    rng = np.random.default_rng(4)
    entities = panel.entity_ids(rng, scaled(20_000, scale))
    releases = panel.revised_releases(rng, entities)
    write(folder / "sales.parquet", releases)
    instants = {name: pd.to_datetime(releases[name], utc=True) for name in ("observed_at", "released_at")}
    write(folder / "feast.parquet", {"entity": releases["entity"], **instants, "sales": releases["value"]})
    write_decisions(folder, rng, scaled(200_000, scale), entities, "2015-01-01", "2018-12-31")


def ingest(store, folder):
    store.ingest("sales", folder / "sales.parquet", keys=["entity"], frequency="M")


ROWS = [
    Row(
        "feast",
        "Latest: 2.4M rows, 200,000 decisions",
        Data("feast", generate, ingest),
        partial(on_decisions, ours_latest, datasets=["sales"]),
        {"Feast": Isolated("feast")},
        note="Feast runs on its DuckDB store with `filter_by_created_timestamp=True`, and with a "
        "time to live of 200 days, which shortens its join and changes no answer.",
    )
]
