"""The revised panel's 16 features for one entity at a time, as a service asks for them.

The view has answered for as many other entities before the clock starts.
"""

import numpy as np
import pandas as pd

import asknown as ak
from benchmarks.panel import PANEL
from benchmarks.row import Row
from benchmarks.workloads.revised import features

CUTOFF = "2018-12-31"
CALLS = 200


def each_entity(folder, get):
    entities = pd.read_parquet(folder / "decisions.parquet")["entity"].unique()[: 2 * CALLS]
    earlier, timed = (part.tolist() for part in np.array_split(entities, 2))
    for entity in earlier:
        get(entity)
    return lambda: [get(entity) for entity in timed]


def ours(folder):
    prepared = ak.Store(folder / "store").as_of(CUTOFF).prepare(features())
    calls = each_entity(folder, lambda entity: prepared.get(entity=entity))

    def run():
        rows = calls()
        return lambda: pd.DataFrame(rows)[list(features())]

    return run


def with_scoring_set(folder):
    view, terms = ak.Store(folder / "store").as_of(CUTOFF), features()
    calls = each_entity(folder, lambda entity: view.scoring_set([entity], terms).x())

    def run():
        frames = calls()
        return lambda: pd.concat(frames)

    return run


ROWS = [
    Row(
        "prepare",
        f"One entity's 16 features, warm: {CALLS} calls",
        PANEL,
        ours,
        {},
        must=5,
        aim=20,
        release=with_scoring_set,
        note="Ours is `view.prepare(features).get`, and the release's is `scoring_set`.",
    )
]
