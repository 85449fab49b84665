import numpy as np
import pytest

import asknown as ak
from examples import loan_defaults, uk_backtest


def test_the_macro_backtest_scores_three_different_forecasts(store):
    errors = uk_backtest.errors(store)
    assert errors.nunique() == 3 and errors.between(0.1, 1).all()


def test_the_labelled_default_rate_is_the_generators(store):
    loans, reports = loan_defaults.generate(3000)
    store.ingest("loans", reports, keys="loan")
    training = loan_defaults.training_set(store)
    frame = training.to_pandas()
    rows = frame.dropna(subset="default")
    assert np.array_equal(rows["default"], loan_defaults.true_outcomes(loans, rows))

    # Where only the loans that kept reporting are labelled yet, those rows would hide every default.
    X, y = training.xy()
    due = frame[frame["decided_at"] <= frame.loc[y.index, "decided_at"].max()]
    assert (
        y.mean() == pytest.approx(loan_defaults.true_outcomes(loans, due).mean(), abs=0.002)
        and y.mean() > 0.03
    )
    assert X["utilisation"][y].mean() > X["utilisation"][~y].mean()

    with pytest.raises(ak.InputError, match="stopped reporting"):
        store.as_of().training_set(
            frame[["loan", "decided_at"]], labels={"y": ak.col("loans.defaulted").any_within(12)}
        ).xy()
