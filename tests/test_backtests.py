"""Backtests of several labels, of functions and of quantiles."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_pinball_loss

import asknown as ak
from asknown import evaluate
from asknown._training import outputs
from tests.tables import monthly

x = ak.col("x")
TIMES = pd.date_range("2021-03-31", "2023-09-30", freq="ME")
REFITS = ["2022-06-30", "2023-01-31"]
LEVELS = [0.1, 0.25, 0.5, 0.75, 0.9]


@pytest.fixture
def view(store):
    random = np.random.default_rng(0)
    vintages = [monthly(random.normal(size=36), delay=delay, id=key) for key in "ab" for delay in (10, 50)]
    store.ingest("x", pd.concat(vintages), keys="id")
    return store.as_of()


def training_of(view, **labels):
    labels = labels or {"now": x.exact(0), "later": x.exact(2)}
    return view.training_set(view.decisions("x", TIMES).assign(note=1), {"last": x}, labels)


def spread(train, test):
    errors = train.iloc[:, -1] - train["last"]
    return {level: test["last"] + errors.quantile(level) for level in LEVELS}


def test_a_list_of_labels_gives_each_labels_own_backtest_from_one_read(view, monkeypatch):
    training, reads, collect = training_of(view), [], outputs.collect
    monkeypatch.setattr(outputs, "collect", lambda *given: reads.append(given[1]) or collect(*given))
    both = training.backtest(Ridge(), ["now", "later"], refits=REFITS)
    assert sum("last" in names for names in reads) == 1

    long = both.predictions
    assert list(long) == [
        *("decided_at", "id", "note", "fold"),
        *("label", "observed_at", "outcome", "known_at", "prediction"),
    ]
    for label in both.labels:
        alone = training.backtest(Ridge(), label, refits=REFITS).predictions
        assert_frame_equal(both[label].predictions, alone)
        own = long[long["label"] == label]
        np.testing.assert_array_equal(own[["outcome", "prediction"]], alone[[label, "prediction"]])
    assert both.folds["label"].tolist() == ["now", "now", "later", "later"]
    with pytest.raises(ak.InputError, match="Did you mean 'later'"):
        both["late"]


def test_a_function_gets_the_folds_rows_and_one_times_features(view):
    training, calls = training_of(view), []

    def record(train, test):
        calls.append((train.copy(), test.copy()))
        train.iloc[:, -2:] = 0.0
        return test["last"][::-1] * 2

    result = training.backtest(record, "later", refits=REFITS)
    folds = list(training.walk_forward("later", refits=REFITS))
    assert len(calls) == (REFITS[0] <= TIMES).sum()
    for train, test in calls:
        (time,) = test["decided_at"].unique()
        fold = folds[int(time >= pd.Timestamp(REFITS[1]))]
        assert_frame_equal(train, fold.train[["decided_at", "id", "last", "later"]].reset_index(drop=True))
        assert list(test) == ["decided_at", "id", "last"]
    assert result.predictions["prediction"].equals(training.x()["last"][result.predictions.index] * 2)


def test_a_function_that_looks_across_its_test_rows_cannot_see_later_data(view, store):
    def peek(train, test):
        return test["last"].iloc[-1] + test["last"].mean() + train.iloc[:, -1].mean()

    def predictions(view, times):
        training = view.training_set(view.decisions("x", times), {"last": x}, {"y": x.exact(0)})
        return training.backtest(peek, refits=REFITS).predictions["prediction"]

    early = predictions(store.as_of("2022-08-31"), TIMES[TIMES <= "2022-08-31"])
    assert len(early) == 6
    assert early.equals(predictions(view, TIMES)[early.index])


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda train, test: 1 / 0, "failed for 'now' at 2022-06-30: ZeroDivisionError"),
        (lambda train, test: None, "it is None"),
        (lambda train, test: [1, 2, 3], r"at 2022-06-30 .* shape \(3,\), and there are 2"),
        (lambda train, test: test["last"].head(1), "lacks the entity {'id': 'b'}"),
        (lambda train, test: test.set_index("id")["last"], "index is not that of the test rows"),
        (lambda train, test: {0.1: 1, 0.9: 2}, "Add the quantile 0.5"),
        (lambda train, test: {50: 1}, "a column 50"),
        (lambda train, test: {"probability": 2}, "lies from 0 to 1"),
        (lambda train, test: "high", "cannot be used"),
    ],
)
def test_a_function_that_fails_is_reported_with_its_time(view, function, words):
    with pytest.raises(ak.InputError, match=words):
        training_of(view).backtest(function, "now", refits=REFITS)


def test_quantiles_are_scored_by_pinball_loss_and_coverage(view):
    training = training_of(view)
    result = training.backtest(spread, ["now", "later"], refits=REFITS)
    scores = evaluate.score_quantiles(result)
    assert list(scores) == ["rows", "pinball", "coverage_50", "coverage_80"]
    for label in result.labels:
        rows = result[label].predictions
        y, last = rows[label], training.x()["last"][rows.index]
        assert rows["prediction"].equals(rows["q0.5"])
        assert scores.loc[(label, "model")].tolist() == pytest.approx(
            [
                len(rows),
                np.mean([mean_pinball_loss(y, rows[f"q{level}"], alpha=level) for level in LEVELS]),
                y.between(rows["q0.25"], rows["q0.75"]).mean(),
                y.between(rows["q0.1"], rows["q0.9"]).mean(),
            ]
        )
        assert scores.loc[(label, "no change"), "pinball"] == pytest.approx((y - last).abs().mean() / 2)
    with pytest.raises(ak.InputError, match="has no quantiles"):
        evaluate.score_quantiles(training.backtest(Ridge(), "now", refits=REFITS))


@pytest.mark.parametrize(
    ("label", "unchanged"),
    [
        (x.exact(2), x),
        (x.nth_release(2).exact(1), x),
        (x.within(2).sum(), x + x.lag(1)),
        (-(x.exact(2) - x.exact(1)), x * 0),
    ],
    ids=str,
)
def test_no_change_carries_the_newest_known_values_forward(view, label, unchanged):
    training = view.training_set(view.decisions("x", TIMES), {"naive": unchanged}, {"y": label})
    result = training.backtest(Ridge(), ["y"], refits=REFITS)
    scores = evaluate.score_regression(result).loc["y"]
    assert scores.index.tolist() == ["model", "no change"]
    np.testing.assert_allclose(scores, evaluate.score_regression(result["y"], naive="naive"))


def test_probabilities_are_scored_by_label(view):
    training = training_of(view, up=(x > 0).exact(1), any=(x > 0.5).any_within(2))
    fitted = training.backtest(LogisticRegression(), ["up", "any"], refits=REFITS)
    scores = evaluate.score_backtest(fitted)
    assert scores["any"].brier == evaluate.score_backtest(fitted["any"]).brier != scores["up"].brier
    with pytest.raises(ak.InputError, match=r"backtest\['up'\]"):
        evaluate.choose_thresholds(fitted)
    with pytest.raises(ak.InputError, match="no forecast of no change"):
        evaluate.score_regression(fitted["any"], naive="no change")

    constant = training.backtest(lambda train, test: 0.75, "up", refits=REFITS).predictions
    assert constant["prediction"].all()
    assert (constant["probability"] == 0.75).all()


def test_the_report_has_a_section_for_each_label(view):
    runs = evaluate.both_ways(training_of(view), spread, ["now", "later"], refits=REFITS)
    page = ak.report.backtest(runs).html
    now, later = page.split(">later</h2>")
    for label, section in {"now": now, "later": later}.items():
        assert f"{evaluate.score_quantiles(runs['hindsight'][label]).loc['model', 'pinball']:.6g}" in section
        assert (
            f"{evaluate.score_regression(runs['real time']).loc[(label, 'no change'), 'rmse']:.6g}" in section
        )


def test_a_column_that_the_long_table_needs_is_refused(view):
    decisions = view.decisions("x", TIMES).assign(outcome=1)
    training = view.training_set(decisions, {"last": x}, {"label": x.exact(0)})
    with pytest.raises(ak.InputError, match="adds a column named 'outcome'"):
        training.backtest(Ridge(), ["label"], refits=REFITS)
