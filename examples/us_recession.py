"""Will the US be in recession within six months? One yearly refitted logit, with and without hindsight.

    python examples/us_recession.py STORE_OR_FOLDER [REPORT.html]

Give the store that `asknown backfill examples/sources.toml` makes, or a folder that holds the files in FILES.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

import asknown as ak
from asknown import evaluate, report

FILES = {
    "unrate": "alfred/UNRATE.parquet",
    "payrolls": "philadelphia_fed/employMvMd.xlsx",
    "industrial_production": "philadelphia_fed/iptMvMd.xlsx",
    "ten_year_yield": "fred/GS10.csv",
    "three_month_bill": "fred/TB3MS.csv",
}
DECISIONS = pd.date_range("1970-01-31", "2024-12-31", freq="ME")
REFITS = pd.date_range("1990-01-31", "2024-01-31", freq="12ME")

unemployment = ak.col("unrate").rolling(3).mean()
FEATURES = {
    "sahm": unemployment - unemployment.lag(1).rolling(12).min(),
    "payrolls": ak.col("payrolls").pct_change(3),
    "production": ak.col("industrial_production").pct_change(3),
    "spread": ak.col("ten_year_yield") - ak.col("three_month_bill"),
}


def load(folder: Path, store: ak.Store) -> ak.Store:
    for name, file in FILES.items():
        # These yields come with no release dates. They are not revised, and are out as the month ends.
        store.ingest(name, folder / file, delay="1d" if file.startswith("fred/") else None)
    store.ingest("recession", ak.sources.nber())
    return store


def backdated(store: ak.Store, copy: ak.Store) -> ak.Store:
    """What a join on dates assumes: that today's value for each month was known on its last day."""
    for name in (*FILES, "recession"):
        today = store.as_of().read(name)
        copy.ingest(
            name, today.assign(released_at=today["observed_at"] + pd.offsets.MonthEnd()), frequency="M"
        )
    return copy


def backtests(store: ak.Store, scratch: Path) -> dict:
    def training(store: ak.Store, recession: ak.Expr) -> ak.TrainingSet:
        return store.as_of().training_set(DECISIONS, FEATURES, {"recession": recession.any_within(6)})

    # The NBER dates a turning point up to 21 months late, so a newer month's "no" is provisional.
    honest = training(store, ak.col("recession").settled("24mo"))
    runs = {
        "real time": honest,
        "revised data": honest.with_hindsight(),
        "full hindsight": training(backdated(store, ak.Store(scratch / "backdated")), ak.col("recession")),
    }
    return {name: rows.backtest(evaluate.simple_model("logit"), refits=REFITS) for name, rows in runs.items()}


def run(source: Path) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        scratch, store = Path(folder), ak.Store(source)
        return backtests(
            store if "recession" in store else load(source, ak.Store(scratch / "macro")), scratch
        )


def compared(results: dict) -> pd.DataFrame:
    """Every run on the same outcomes: today's chronology for all months, and for those that have settled."""
    today, settled = (results[name].predictions["recession"] for name in ("full hindsight", "real time"))
    rows = {}
    for name, backtest in results.items():
        score, final = (evaluate.score(y, backtest.predictions["probability"]) for y in (today, settled))
        low, high = score.intervals("auc").loc["auc", ["low", "high"]]
        rows[name] = {
            "months": score.rows,
            "AUC": score.auc,
            "95% from": low,
            "to": high,
            "Brier": score.brier,
        }
        rows[name] |= {
            "base rate's": score.baselines["base_rate"].brier,
            "settled months": final.rows,
            "their AUC": final.auc,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("page", nargs="?", default="us_recession.html")
    options = parser.parse_args()
    results = run(options.source)
    print(compared(results).round(3).to_string())
    report.backtest(results).write(options.page)
    print(f"Wrote {options.page}.")
