"""Labels loan defaults on a generated panel in which loans stop reporting, and some report late.

A loan reports each month until it defaults or is repaid. Dropping the rows whose twelve months are
incomplete would keep only the survivors, so the label must say what a missing month means.
"""

import tempfile

import numpy as np
import pandas as pd

import asknown as ak

MONTHS = pd.period_range("2018-01", "2023-12", freq="M")
HORIZON = 12


def generate(count: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each loan's true course, by month number, and the reports that the lender receives."""
    random = np.random.default_rng(seed)
    risk = random.lognormal(0, 0.6, count)
    to_default, to_repayment = random.geometric(0.004 * risk), random.geometric(0.02, count)
    loans = pd.DataFrame({"first": random.integers(0, 48, count), "defaults": to_default <= to_repayment})
    loans["last"] = loans["first"] + np.minimum(to_default, to_repayment)

    loan = np.repeat(loans.index, np.minimum(loans["last"], len(MONTHS) - 1) - loans["first"] + 1)
    month = loans["first"].to_numpy()[loan] + pd.Series(loan).groupby(loan).cumcount().to_numpy()
    days_late = np.where(random.random(len(loan)) < 0.05, random.integers(20, 70, len(loan)), 10)
    reports = pd.DataFrame(
        {
            "loan": loan,
            "observed_at": MONTHS[month],
            "released_at": MONTHS[month].end_time.normalize() + pd.to_timedelta(days_late, "D"),
            "utilisation": (0.4 * risk[loan] + random.normal(0, 0.1, len(loan))).clip(0),
            "defaulted": loans["defaults"].to_numpy()[loan] & (month == loans["last"].to_numpy()[loan]),
        }
    )
    return loans, reports


def training_set(store: ak.Store) -> ak.TrainingSet:
    view = store.as_of("2023-12-31")
    decisions = view.decisions("loans", pd.date_range("2018-03-31", "2023-12-31", freq="QE"), max_age="1mo")
    utilisation = ak.col("loans.utilisation")
    # A month that is still missing three months after its end counts as no default. Every row waits that long.
    defaulted = ak.col("loans.defaulted")
    return view.training_set(
        decisions,
        features={"utilisation": utilisation.rolling(3, min_periods=1).mean(), "age": utilisation.age()},
        labels={"default": defaulted.any_within(HORIZON, wait="3mo", gaps="false")},
    )


def true_outcomes(loans: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    course = loans.loc[rows["loan"]]
    ahead = course["last"].to_numpy() - MONTHS.get_indexer(rows["decided_at"].dt.to_period("M"))
    return course["defaults"].to_numpy() & (ahead >= 1) & (ahead <= HORIZON)


if __name__ == "__main__":
    loans, reports = generate(20_000)
    with tempfile.TemporaryDirectory() as folder:
        store = ak.Store(folder)
        print(store.ingest("loans", reports, keys="loan"))
        training = training_set(store)
        print(training.summary().to_string())
        rows = training.to_pandas().dropna(subset="default")
    print(
        f"Labelled default rate {rows['default'].mean():.4f}; the generator's {true_outcomes(loans, rows).mean():.4f}"
    )
