"""Draws the README's picture from the sample data: python docs/pictures/hindsight.py"""

import tempfile
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import asknown as ak
from asknown import plots

growth = ak.col("uk").where(variable="gdpkp").pct_change(1) * 100
figure = Figure((11, 3.9), layout="constrained")
left, right = figure.subplots(1, 2, sharey=True)

with tempfile.TemporaryDirectory() as folder:
    store = ak.Store(folder)
    store.ingest("uk", ak.sources.uk_outturns())
    view, features = store.as_of(), {"growth": growth}
    plots.vintages(view, growth, start="2006Q1", end="2012Q4", most=40, ax=left)
    training = view.training_set(pd.date_range("2006-06-30", "2013-03-31", freq="QE"), features)
    audit = view.audit(training.with_hindsight().to_pandas(), features)
    cells = audit.cells

right.vlines(
    cells["decided_at"], cells["known"], cells["value"], color="#e69f00", linewidth=3, label="hindsight"
)
right.plot(cells["decided_at"], cells["known"], "o", color="#0072b2", markersize=5, label="known on the day")
right.plot(cells["decided_at"], cells["value"], "o", color="black", markersize=4, label="in today's download")
right.legend(frameon=False, loc="lower right")
right.spines[["top", "right"]].set_visible(False)
right.set_xlabel("decision")
left.set_xlabel("quarter")
left.set_title("UK GDP growth, % a quarter, as each vintage had it", loc="left", fontsize=11)
right.set_title(
    f"A feature from today's data: {audit.leaks} of {len(training)} cells leak", loc="left", fontsize=11
)
figure.supxlabel(
    "Office for National Statistics series, as compiled by the Bank of England", size=8, color="grey"
)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)
