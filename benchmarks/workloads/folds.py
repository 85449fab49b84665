"""Forty walk-forward folds, against a pandas loop that builds each fold's features and labels anew."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

import asknown as ak
from benchmarks.panel import DATASETS, PANEL
from benchmarks.row import Row

REFITS = list(pd.date_range("2015-12-01", periods=40, freq="28D"))
HORIZON = 3


def ours(folder, decisions):
    features = {name: ak.col(name) for name in DATASETS}
    labels = {"later": ak.col("distress").exact(HORIZON)}
    training = ak.Store(folder / "store").as_of().training_set(decisions, features=features, labels=labels)
    for fold in training.walk_forward("later", refits=REFITS):
        yield fold.train, fold.test


def days(column):
    return column.to_numpy("datetime64[D]").astype(np.int64)


def months(column):
    return column.to_numpy("datetime64[M]").astype(np.int64)


def last_value(table, keys, tolerance):
    return pd.merge_asof(keys.to_frame("key"), table, on="key", tolerance=tolerance)["value"].to_numpy(float)


def with_pandas(folder, decisions):
    """Reads, keys and sorts once; only the joins are done for each fold."""

    def read(name):
        return pq.read_table(folder / f"{name}.parquet").to_pandas(date_as_object=False)

    timelines = {}
    for name in DATASETS:
        rows = read(name)
        key = rows["entity"] * 2**32 + days(rows["released_at"])
        timelines[name] = rows[["value"]].assign(key=key)[key == key[::-1].cummin()[::-1]]
    outcomes = read("distress")
    labels = outcomes[["value"]].assign(key=outcomes["entity"] * 2**32 + months(outcomes["observed_at"]))
    asked = decisions.assign(
        key=decisions["entity"] * 2**32 + days(decisions["decided_at"]),
        cell=decisions["entity"] * 2**32 + months(decisions["decided_at"]) + HORIZON,
    ).sort_values("key")

    def features(rows, label):
        columns = {name: last_value(timeline, rows["key"], 2**16) for name, timeline in timelines.items()}
        return rows[["entity", "decided_at"]].assign(**columns, later=label)

    for refit, until in zip(REFITS, [*REFITS[1:], pd.Timestamp.max], strict=True):
        train = asked[asked["decided_at"] < refit]
        label = last_value(labels[outcomes["released_at"] <= refit], train["cell"], 0)
        published = ~np.isnan(label)
        test = asked[asked["decided_at"].between(refit, until, inclusive="left")]
        yield (
            features(train[published], label[published]),
            features(test, last_value(labels, test["cell"], 0)),
        )


def fingerprint(part):
    """Sums that any wrong, missing or misplaced value would change, whatever the order of the rows."""
    weight = 1 + part["entity"].to_numpy() % 97 + days(part["decided_at"]) % 89
    sums = {name: weight @ part[name].to_numpy(float, na_value=-1.0) for name in [*DATASETS, "later"]}
    return {"rows": len(part), **sums}


def every_fold(folds, folder):
    """The folds are made one at a time and dropped, as a trainer would. An untimed pass gives the answer."""
    decisions = pd.read_parquet(folder / "decisions.parquet")
    opens = min(
        pd.read_parquet(folder / f"{name}.parquet", columns=["released_at"]).min().item() for name in DATASETS
    )
    decisions = decisions[decisions["decided_at"] >= pd.Timestamp(opens)].head(len(decisions) // 2)

    def run():
        for _ in folds(folder, decisions):
            pass
        return lambda: pd.DataFrame(fingerprint(part) for fold in folds(folder, decisions) for part in fold)

    return run


ROWS = [
    Row(
        "folds",
        "40 walk-forward folds: 1M decisions, 4 features",
        PANEL,
        partial(every_fold, ours),
        {"pandas": partial(every_fold, with_pandas)},
        note="Each fold's two frames are compared by row count and a weighted sum of each column.",
    )
]
