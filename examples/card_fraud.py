"""Scores each card payment for fraud as it arrives, on generated data: python examples/card_fraud.py

Some payments reach the bank days late, and a chargeback confirms a fraud weeks later. So neither a card's
history nor a terminal's fraud rate may be taken from the finished table. A payment with no chargeback is
cleared after 45 days.
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.ensemble import HistGradientBoostingClassifier

import asknown as ak

START, DAYS = np.datetime64("2024-01-01", "us"), 240
DAY = 86_400_000_000
CLEARED_AFTER = 45 * DAY

AMOUNT = ak.col("payments.amount")
CHARGED_BACK = ak.col("payments.charged_back").keyed_by("terminal")
FEATURES = {
    "against_median": ak.given("amount") / AMOUNT.rolling("30d").median(),
    "payments_today": AMOUNT.rolling("24h").count(),
    "terminal_fraud_rate": CHARGED_BACK.rolling("30d").mean(),
}
LABELS = {"is_fraud": ak.given("fraud", known_at="confirmed_at")}


def generate(folder: Path, count: int, seed: int = 0) -> None:
    """Writes the bank's log of payments, in which a chargeback is a correction, and its verdict on each."""
    random = np.random.default_rng(seed)
    cards, terminals = count // 200 + 1, count // 100 + 1
    card, terminal = random.integers(0, cards, count), random.integers(0, terminals, count)
    made = np.sort(random.integers(0, DAYS * DAY, count))
    arrived = made + random.exponential(np.where(random.random(count) < 0.05, 2 * DAY, 1e6)).astype(np.int64)
    # A thief spends more than the card's owner, and a skimmed terminal stays so for 40 days.
    stolen = random.random(count) < 0.01
    skimmed_for = made - random.integers(0, 12 * DAYS * DAY, terminals)[terminal]
    fraud = stolen | ((skimmed_for > 0) & (skimmed_for < 40 * DAY) & (random.random(count) < 0.5))
    amount = random.lognormal(random.normal(3.5, 0.8, cards)[card] + 1.5 * stolen, 0.5).round(2)
    confirmed = arrived + np.where(fraud, random.integers(7 * DAY, 28 * DAY, count), CLEARED_AFTER)

    def instants(micros: np.ndarray) -> pa.Array:
        return pa.array(START + micros.astype("timedelta64[us]"), pa.timestamp("us", "UTC"))

    payment = np.concatenate([np.arange(count), np.flatnonzero(fraud)])
    log = {
        "card": card[payment],
        "payment": payment,
        "observed_at": instants(made[payment]),
        "released_at": instants(np.concatenate([arrived, confirmed[fraud]])),
        "terminal": terminal[payment],
        "amount": amount[payment],
        "charged_back": np.arange(len(payment)) >= count,
    }
    pq.write_table(pa.table(log), folder / "payments.parquet")
    verdicts = {"payment": np.arange(count), "fraud": fraud, "confirmed_at": instants(confirmed)}
    pq.write_table(pa.table(verdicts), folder / "verdicts.parquet")


def ingest(store: ak.Store, payments: Path | pa.Table) -> None:
    store.ingest(
        "payments",
        payments,
        keys="card",
        frequency="events",
        event_id="payment",
        since="2024-01-01",
        reported_within="40d",
    )


def training_set(view: ak.View, folder: Path) -> ak.TrainingSet:
    """A decision as each payment arrives, with the verdict on it."""
    arrivals = pa.table(view.decisions("payments", "events"))
    decisions = arrivals.join(pq.read_table(folder / "verdicts.parquet"), "payment").sort_by("payment")
    return view.training_set(decisions, FEATURES, LABELS)


def score(training: ak.TrainingSet) -> ak.evaluate.Score:
    model = HistGradientBoostingClassifier(max_iter=30, random_state=0)
    return ak.evaluate.score_backtest(training.backtest(model, refits=["2024-05-01", "2024-07-01"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        generate(folder, 200_000)
        store = ak.Store(folder / "store")
        ingest(store, folder / "payments.parquet")
        training = training_set(store.as_of(), folder)
        print(training.explain(), score(training), sep="\n\n")
