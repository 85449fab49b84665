import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import asknown as ak
from asknown import evaluate

Y, P = [0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]


def test_the_worked_example():
    score = evaluate.score(Y, P)
    assert (score.brier, score.qps, score.auc) == pytest.approx((0.158125, 0.31625, 0.75))
    assert (score.precision, score.recall, score.grade) == (1, 0.5, "fair")
    assert list(score.confusion.values()) == [1, 0, 1, 2]
    lower = evaluate.score(Y, P, threshold=0.3)
    assert (lower.precision, lower.recall, lower.specificity) == pytest.approx((2 / 3, 1, 0.5))
    assert evaluate.score(Y, P, threshold=0.35).recall == 1
    assert evaluate.cost_threshold(false_alarm=3, miss=12) == 0.2


def test_counts_agree_with_scikit_learn():
    p = np.random.default_rng(0).random(200).round(1)
    y = np.random.default_rng(1).random(200) < p
    score = evaluate.score(y, p, 0.6)
    assert score.mcc == pytest.approx(metrics.matthews_corrcoef(y, p >= 0.6))
    assert score.auc == pytest.approx(metrics.roc_auc_score(y, p))
    assert score.accuracy == metrics.accuracy_score(y, p >= 0.6)
    assert score.log_loss == pytest.approx(-np.log(np.where(y, p, 1 - p)).mean())


@pytest.mark.parametrize(
    ("beaten", "grade"), [(9, "very good"), (8, "good"), (7, "fair"), (6, "poor"), (5, "unusable")]
)
def test_grades_start_at_their_bounds(beaten, grade):
    assert evaluate.score([0] * 10 + [1], [*np.arange(10) / 10, beaten / 10 - 0.05]).grade == grade


def test_one_class_has_no_auc():
    score = evaluate.score([0, 0], [0.1, 0.2])
    assert math.isnan(score.auc) and math.isnan(score.recall) and math.isnan(score.precision)
    assert score.grade == "undefined" and "undefined" in repr(score)


def test_pending_labels_are_counted_and_left_out():
    y = pd.Series([False, False, True, True, None, True], dtype="boolean")
    score = evaluate.score(y, [*P, 0.9, None])
    assert (score.rows, score.pending, score.unpredicted, score.auc) == (4, 1, 1, 0.75)


def test_baselines_and_episodes():
    y = [0, 1, 1, 0, 0, 0, 1, 0, 0, 0]
    score = evaluate.score(y, [0.2] * 10)
    table = score.to_pandas()
    assert table.loc[["accuracy", "brier", "recall"], "always_no"].tolist() == pytest.approx([0.7, 0.3, 0])
    assert table.loc[["brier", "auc"], "base_rate"].tolist() == pytest.approx([0.21, 0.5])
    assert score.episodes == 2
    assert evaluate.score([1, 0, 1, 1], [0.5] * 4, times=[1, 1, 2, 2], entities=list("abab")).episodes == 2
    assert evaluate.score([1, 0, 1], [0.5] * 3, times=[1, 3, 2]).episodes == 1


def test_calibration_counts_every_row_once():
    table = evaluate.calibration([0, 0, 1, 1, 1], [0, 0.3, 0.3, 0.95, 1])
    assert table["count"].tolist() == [1, 0, 0, 2, 0, 0, 0, 0, 0, 2]
    assert table.dropna()["observed"].tolist() == [0, 0.5, 1]


def test_blocks_widen_the_interval_of_rows_that_move_together():
    rng = np.random.default_rng(0)
    y, p = np.repeat(rng.random(30) < 0.3, 10), np.repeat(rng.random(30), 10)
    alone, blocks, by_time = (
        evaluate.bootstrap(y, p, metrics="brier", resamples=400, **options).loc["brier"]
        for options in ({"block": 1}, {}, {"block": 1, "times": np.arange(300) // 10})
    )
    assert alone.high - alone.low == pytest.approx(3.92 * np.std((p - y) ** 2) / 300**0.5, rel=0.15)
    for wide in (blocks, by_time):
        assert wide.low < wide.estimate < wide.high
        assert wide.high - wide.low > 2 * (alone.high - alone.low)


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        ([0, 2], [0.1, 0.2], "holds 2"),
        ([0, 1], [0.1, 1.2], "holds 1.2"),
        ([0, 1], [0.1], "one length"),
        ([0, 1], [[0.9, 0.1], [0.2, 0.8]], "predict_proba"),
        (["no", "yes"], [0.1, 0.2], "not a column of numbers"),
        ([None, None], [0.1, 0.2], "2 are pending"),
        (pd.Series([0, 1]), pd.Series([0.1, 0.2], [1, 0]), "different indexes"),
    ],
)
def test_refusals(y, p, message):
    with pytest.raises(ak.InputError, match=message):
        evaluate.score(y, p)


def test_the_bootstrap_short_cut_takes_a_panel():
    y, p = [0, 1] * 20, [0.2, 0.7, 0.6, 0.4] * 10
    panel = {"times": [row // 2 for row in range(40)], "entities": ["a", "b"] * 20}
    expected = evaluate.score(y, p, **panel).intervals(resamples=20)
    assert evaluate.bootstrap(y, p, resamples=20, **panel).equals(expected)
