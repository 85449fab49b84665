"""What more vintages cost a user's function: peak memory, and the calls after one new release."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

import asknown as ak
from benchmarks import report
from benchmarks.measure import time_apart
from benchmarks.workloads import own_code
from benchmarks.workloads.own_code import cutoffs_in, newest, reading

MOST_FOR_TEN_TIMES = 1.2


def sliding(store: ak.Store, cutoffs: pd.DatetimeIndex) -> None:
    store.as_of().slide(partial(reading, len), cutoffs)


def deriving(store: ak.Store, cutoffs: pd.DatetimeIndex) -> None:
    store.derive("result", partial(reading, newest), inputs="fred_md", times=cutoffs)


def transforming(store: ak.Store, cutoffs: pd.DatetimeIndex) -> None:
    features = {"sum": ak.col("fred_md.INDPRO").transform(pd.Series.cumsum)}
    store.as_of().training_set(cutoffs, features).to_pandas()


def fresh_store(folder: Path) -> ak.Store:
    shutil.rmtree(folder / "growing", ignore_errors=True)
    return ak.Store(shutil.copytree(folder / "store", folder / "growing"))


def at_every(step: int, work: Callable[[ak.Store, pd.DatetimeIndex], None], folder: Path) -> Callable:
    store, cutoffs = fresh_store(folder), cutoffs_in(folder)[::step]
    return lambda: work(store, cutoffs) or pd.DataFrame()


def calls_after_a_release(folder: Path) -> tuple[int, int]:
    """The calls of a first run, and of the run after one more release."""
    store, calls, times = fresh_store(folder), [], cutoffs_in(folder)

    def counted(view: ak.View) -> pd.DataFrame:
        calls.append(view.cutoff)
        return own_code.FIXED

    store.derive("result", counted, inputs="fred_md", times=times)
    first, day = len(calls), times[-1:] + pd.Timedelta(days=1)
    rows = store.as_of().read("fred_md")
    store.ingest("fred_md", rows.assign(INDPRO=rows["INDPRO"] + 1), released_at=day[0].date())
    store.derive("result", counted, inputs="fred_md", times=times.append(day))
    return first, len(calls) - first


def own_code_table(prepare: Callable[..., Path], scale: float, repeat: int) -> str:
    if own_code.DATA.is_absent:
        return f"`growth`: Skipped, since {own_code.DATA.source} is absent."
    folder, rows = prepare(own_code.DATA, scale), []
    for name, work in {"slide": sliding, "derive": deriving, "transform": transforming}.items():
        few, many = (time_apart(partial(at_every, step, work), folder, 1)[0].peak for step in (10, 1))
        if few and many:
            verdict = report.against(MOST_FOR_TEN_TIMES, many / few <= MOST_FOR_TEN_TIMES)
            rows.append(
                [f"`{name}`", f"{few / 1e6:,.0f}", f"{many / 1e6:,.0f}", f"{many / few:.2f}x", verdict]
            )
    first, later = calls_after_a_release(folder)
    header = ["FRED-MD", "peak MB, every tenth vintage", "peak MB, every vintage", "growth", "at most"]
    return f"{report.table(header, rows)}\n\nCalls by `derive`: {first} at first, and {later} after one new release."
