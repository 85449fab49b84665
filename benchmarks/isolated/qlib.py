"""Qlib's own Alpha158 formulas over its own binary files, with or without regressions and orderings."""

import os
from functools import cache

import numpy as np
import pandas as pd
import qlib
from qlib.contrib.data.loader import Alpha158DL
from qlib.data import D

LEFT_OUT = ["BETA", "RSQR", "RESI", "QTLU", "QTLD", "RANK", "IMAX", "IMIN", "IMXD", "CORR", "CORD"]


@cache
def converted(folder):
    """Each field of each stock is a file of 32-bit floats, of which the first is its first day's number."""
    bars, target = pd.read_parquet(folder / "bars.parquet"), folder / "qlib"
    days = [str(day) for day in bars["observed_at"].unique()]
    texts = {
        "calendars/day.txt": days,
        "instruments/all.txt": [f"{entity}\t{days[0]}\t{days[-1]}" for entity in bars["entity"].unique()],
    }
    for name, lines in texts.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text("\n".join(lines))
    for entity, rows in bars.groupby("entity"):
        (stock := target / "features" / entity.lower()).mkdir(parents=True, exist_ok=True)
        for field, values in rows.select_dtypes(float).items():
            np.insert(values.to_numpy("<f4"), 0, 0).tofile(stock / f"{field}.day.bin")
    return target


def everything(folder):
    return contender(folder, left_out=[])


def contender(folder, left_out=LEFT_OUT):
    qlib.init(provider_uri=str(converted(folder)), kernels=os.cpu_count(), logging_level="ERROR")
    prices = {"windows": [0], "feature": ["OPEN", "HIGH", "LOW", "VWAP"]}
    fields, names = Alpha158DL.get_feature_config(
        {"kbar": {}, "price": prices, "rolling": {"exclude": left_out}}
    )

    def run():
        table = D.features(D.instruments("all"), fields)
        return lambda: table.set_axis(names, axis=1).rename_axis(["entity", "decided_at"]).reset_index()

    return run
