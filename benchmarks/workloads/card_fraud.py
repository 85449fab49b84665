"""The features of examples/card_fraud.py, with a decision at each payment's arrival.

The peer joins each decision to its card's payments for the median. For the terminal's rate it keeps running
totals of the changes, which start at a release and end when the payment leaves the window.
"""

from functools import partial

import pandas as pd

from benchmarks.row import Data, Row
from benchmarks.tools import on_decisions, scaled, sql, training_frame
from examples import card_fraud
from examples.card_fraud import DAY

WINDOW = 30 * DAY


def generate(folder, scale):
    card_fraud.generate(folder, max(scaled(1_000_000, scale), 2000))
    log = pd.read_parquet(folder / "payments.parquet")
    first = log[~log["charged_back"] & (log["released_at"] > "2024-02-01")].rename(
        columns={"released_at": "decided_at"}
    )
    first[["decided_at", "card", "terminal", "amount"]].to_parquet(folder / "decisions.parquet", index=False)


QUERY = f"""
    WITH log AS (
        SELECT card, terminal, amount, charged_back, epoch_us(observed_at) AS made, epoch_us(released_at) AS released
        FROM 'payments.parquet'
    ), asked AS (
        SELECT row, card, terminal, amount, epoch_us(decided_at) AS decided FROM decisions
    ), cards AS (
        SELECT row, median(p.amount) AS median, count_if(made > decided - {DAY})::BIGINT AS today
        FROM (SELECT row, card, decided, decided // {WINDOW} - unnest([0, 1]) AS bucket FROM asked) a
        JOIN (FROM log WHERE NOT charged_back) p ON p.card = a.card AND made // {WINDOW} = bucket
            AND made > decided - {WINDOW} AND released <= decided
        GROUP BY row
    ), counted AS (
        SELECT terminal, made, released, (NOT charged_back)::INT AS payments, charged_back::INT AS frauds
        FROM log WHERE released < made + {WINDOW}
    ), changes AS (
        SELECT terminal, released AS time, payments, frauds, NULL::INT AS row FROM counted
        UNION ALL SELECT terminal, made + {WINDOW}, -payments, -frauds, NULL FROM counted
        UNION ALL SELECT terminal, decided, 0, 0, row FROM asked
    ), terminals AS (
        SELECT row, sum(frauds) OVER so_far / nullif(sum(payments) OVER so_far, 0) AS rate FROM changes
        WINDOW so_far AS (PARTITION BY terminal ORDER BY time * 2 + (row IS NOT NULL)::INT ROWS UNBOUNDED PRECEDING)
        QUALIFY row IS NOT NULL
    )
    SELECT row, amount / median AS against_median, coalesce(today, 0) AS payments_today, rate AS terminal_fraud_rate
    FROM asked LEFT JOIN cards USING (row) JOIN terminals USING (row)
"""

ROWS = [
    Row(
        "card_fraud",
        "Card fraud: a median by card and a rate by terminal, at each of 1M payments",
        Data(
            "card_fraud",
            generate,
            lambda store, folder: card_fraud.ingest(store, folder / "payments.parquet"),
        ),
        partial(on_decisions, partial(training_frame, features=card_fraud.FEATURES)),
        {"DuckDB": partial(on_decisions, partial(sql, QUERY))},
        must=1,
        is_in_release=False,
    )
]
