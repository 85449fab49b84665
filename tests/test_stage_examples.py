"""The examples of card fraud, retirements from a race, and hospital admissions, each beside a brute force."""

from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import asknown as ak
from examples import admissions, card_fraud, f1_retirements

JOBS = Path(__file__).parents[2] / "shared" / "jobs"
needs_jobs = pytest.mark.skipif(not JOBS.is_dir(), reason="the real data is not beside this checkout")


def assert_row(row, expected):
    got = {name: float("nan") if pd.isna(row[name]) else row[name] for name in expected}
    assert got == pytest.approx(expected, nan_ok=True), row


def released_by(table, time):
    return table.filter(pc.field("released_at") <= time)


def check_scoring(earlier, frame, features, columns, time):
    """A store that ends at this time gives the same features, and scores one entity as it was trained on."""
    past = frame[frame["decided_at"] <= pd.Timestamp(time)]
    again = earlier.as_of().training_set(past[["decided_at", *columns]], features).to_pandas()
    pd.testing.assert_frame_equal(again, past[again.columns], check_exact=True)
    last = past.nlargest(1, "decided_at")
    scored = earlier.as_of().scoring_set(last[columns], features, at=last["decided_at"].iloc[0]).to_pandas()
    pd.testing.assert_frame_equal(scored[list(features)], last[list(features)], check_exact=True)


def test_card_fraud(store, tmp_path):
    card_fraud.generate(tmp_path, 12_000)
    table = pq.read_table(tmp_path / "payments.parquet")
    card_fraud.ingest(store, table)
    training = card_fraud.training_set(store.as_of(), tmp_path)
    frame, log = training.to_pandas(), table.to_pandas()
    assert len(frame) == 12_000 and not frame["charged_back"].any()

    for _, row in frame[frame["decided_at"] > "2024-02-01"].sample(25, random_state=0).iterrows():
        now = row["decided_at"]
        known = log[log["released_at"] <= now].drop_duplicates("payment", keep="last")
        month = known[known["observed_at"] > now - pd.Timedelta("30D")]
        card = month[month["card"] == row["card"]]
        expected = {
            "against_median": row["amount"] / card["amount"].median(),
            "payments_today": (card["observed_at"] > now - pd.Timedelta("24h")).sum(),
            "terminal_fraud_rate": month.loc[month["terminal"] == row["terminal"], "charged_back"].mean(),
        }
        assert_row(row, expected)

    fold = next(training.walk_forward(refits=["2024-05-01"]))
    assert set(fold.train["payment"]) == set(frame.loc[frame["confirmed_at"] < "2024-05-02", "payment"])
    assert card_fraud.score(training).auc > 0.7

    earlier, time = ak.Store(tmp_path / "earlier"), pd.Timestamp("2024-04-15", tz="UTC")
    card_fraud.ingest(earlier, released_by(table, time))
    check_scoring(earlier, frame, card_fraud.FEATURES, ["card", "terminal", "amount"], time)


@needs_jobs
def test_f1_retirements(store, tmp_path):
    tables = f1_retirements.read(JOBS / "f1")
    f1_retirements.ingest(store, tables)
    training = f1_retirements.training_set(store.as_of())
    frame = training.to_pandas()
    entries, results, standings = (
        table.to_pandas(date_as_object=False).sort_values("observed_at") for table in tables.values()
    )

    for _, row in frame.sample(25, random_state=0).iterrows():
        now = row["decided_at"]
        past, field = results[results["released_at"] <= now], entries[entries["race"] == row["race"]]
        form = (
            past[past["driver"].isin(field["driver"])]
            .groupby("driver")
            .tail(5)
            .groupby("driver")["points"]
            .mean()
        )
        team = standings[
            (standings["constructor"] == row["constructor"])
            & standings["released_at"].between(now - pd.DateOffset(years=1), now)
        ]
        expected = {
            "retirement_rate": past.loc[past["driver"] == row["driver"], "retired"].tail(10).mean(),
            "form": form.get(row["driver"], float("nan")),
            "team_standing": team["position"].tail(1).mean(),
            "rank_in_field": form.rank(ascending=False).get(row["driver"], float("nan")),
            "retires": results.query("race == @row.race and driver == @row.driver")["retired"].item(),
        }
        assert_row(row, expected)
    assert f1_retirements.score(training).auc > 0.6

    earlier, time = ak.Store(tmp_path / "earlier"), date(2005, 7, 9)
    f1_retirements.ingest(earlier, {name: released_by(table, time) for name, table in tables.items()})
    check_scoring(earlier, frame, f1_retirements.FEATURES, ["driver", "grid"], time)


@needs_jobs
def test_admissions(store, tmp_path):
    table = pq.read_table(JOBS / "epidemics" / "admissions_history.parquet")
    admissions.ingest(store, table)
    parts = {
        "total": admissions.TOTAL,
        "states": admissions.STATES.count(),
        "us": admissions.ADMISSIONS.where(location="US"),
    }
    week = store.as_of("2025-02-12").read(parts, start="2025-02-08")
    assert week.to_numpy().tolist() == [[pd.Timestamp("2025-02-08"), 48_796, 52, 48_796]]

    training = admissions.training_set(store.as_of())
    frame, history = training.to_pandas(), table.to_pandas(date_as_object=False).sort_values("released_at")

    def vintage(time):
        known = history[history["released_at"] <= time].drop_duplicates(
            ["location", "observed_at"], keep="last"
        )
        return (
            known.pivot(index="observed_at", columns="location", values="value")
            .drop(columns="US")
            .asfreq("W-SAT")
        )

    totals = vintage(history["released_at"].max()).sum(axis=1, skipna=False)
    for _, row in frame.dropna(subset="total_next_week").sample(15, random_state=0).iterrows():
        states, location = vintage(row["decided_at"]), row["location"]
        total = states.sum(axis=1, skipna=False)
        week, own = total.last_valid_index(), states[location]
        expected = {
            "share": own[week] / total[week] if total[week] else float("nan"),
            "rank": states.ffill().iloc[-1].rank()[location],
            "smoothed": own.ewm(span=4).mean()[own.last_valid_index()],
            "total": total[week],
            "total_change": total.diff()[week],
            "total_next_week": totals[totals.index >= row["decided_at"]].iloc[1],
        }
        assert_row(row, expected)
    assert admissions.score(training)["rows"].min() > 1000

    earlier, time = ak.Store(tmp_path / "earlier"), date(2025, 2, 12)
    admissions.ingest(earlier, released_by(table, time))
    check_scoring(earlier, frame, admissions.FEATURES, ["location"], time)
