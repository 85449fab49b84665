"""A tour of the main job, on the sample data."""

import tempfile
from typing import Annotated

import typer
lazy import pandas as pd

from asknown.cli.output import show_table
lazy import asknown as ak


def demo(
    keep: Annotated[
        str | None, typer.Option(metavar="STORE", help="Keep the sample store in this folder.")
    ] = None,
) -> None:
    """See what revisions do to UK GDP, and a training set that holds only what was known."""

    with tempfile.TemporaryDirectory() as scratch:
        store = ak.Store(keep or scratch)
        store.ingest("uk", ak.sources.uk_outturns())
        uk = store.describe("uk")
        print(
            f"{uk.entities} UK series in {uk.vintages} vintages, from the ONS by way of the Bank of England."
        )
        print(*uk.assumptions)

        growth = ak.col("uk").where(variable="gdpkp").pct_change(1) * 100
        today = store.as_of().read(
            {"first": growth.nth_release(1), "now": growth}, start="2008Q2", end="2008Q2"
        )
        print(f"\nGDP growth for 2008Q2 was first published as {today['first'][0]:+.1f}%.", end=" ")
        print(f"It now reads {today['now'][0]:+.1f}%.")

        print("\nThe same question at two cutoffs: store.as_of(cutoff).read({'growth': growth})\n")
        early, late = (
            store.as_of(cutoff).read({f"as of {cutoff}": growth}, start="2008Q1", end="2008Q4")
            for cutoff in ("2008-09-30", "2025-12-31")
        )
        show_table(early.merge(late, how="outer").set_index("observed_at").round(1).reset_index())

        cutoff = "2009-06-30"
        training = store.as_of(cutoff).training_set(
            pd.date_range("2007-03-31", cutoff, freq="QE"),
            features={"growth": growth},
            labels={"next": growth.exact(1), "falls": (growth < 0).any_within(2)},
        )
        print(f"\nA training set as of {cutoff}. Each row's growth comes from its own day's vintage.")
        print("  next = growth.exact(1)    falls = (growth < 0).any_within(2)\n")
        show_table(training.to_pandas().round({"growth": 2, "next": 2}))
        pending = training.summary().loc["falls", "pending"]
        print(f"\nThe newest {pending} rows are still pending: their outcomes had not been published.")
