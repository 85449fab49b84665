import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler
from statsmodels.tsa.ar_model import AutoReg

import asknown as ak
from asknown import evaluate

SCALE = {"offset": 200, "pdo": 20}
GOOD = [0, 1, 0, 0, 1, 0, 1, 1, 1]
PEOPLE = pd.DataFrame({"age": [26, 25, 20, 22, 27, 30, 36, 40, 50], "employed": [0, 1, 0, 0, 0, 1, 1, 1, 0]})


def test_points_and_back():
    points = evaluate.to_points([1 / 2, 2 / 3, 4 / 5], **SCALE)
    assert points == pytest.approx([200, 220, 240])
    assert evaluate.from_points(points, **SCALE) == pytest.approx([1 / 2, 2 / 3, 4 / 5])
    assert (evaluate.odds(0.75), evaluate.log_odds(0.5), evaluate.log_odds(1)) == (3, 0, np.inf)
    assert evaluate.from_log_odds([-1000, 0, 1000]).tolist() == [0, 0.5, 1]


def test_the_scorecard_and_the_probability_agree():
    model, person = LogisticRegression().fit(PEOPLE, GOOD), pd.DataFrame({"employed": [0], "age": [20]})
    card = evaluate.scorecard(model, **SCALE)
    assert card.points(person)[0] == pytest.approx(141.5, abs=0.05)
    assert card.points([20, 0])[0] == pytest.approx(141.5, abs=0.05)
    p = model.predict_proba(person[list(PEOPLE)])[0, 1]
    assert evaluate.to_points(p, **SCALE) == pytest.approx(card.points(person)[0])
    scales = card.nomogram(PEOPLE)
    assert scales["start"].iloc[0] + scales["points"].sum() == pytest.approx(card.points([50, 1])[0])


def test_scorecards_see_through_scalers_and_refuse_curves():
    scaled = make_pipeline(StandardScaler(), LogisticRegression()).fit(PEOPLE, GOOD)
    logit = sm.Logit(GOOD, sm.add_constant(PEOPLE)).fit(disp=False)
    for model, p in ((scaled, scaled.predict_proba(PEOPLE)[:, 1]), (logit, logit.predict())):
        assert evaluate.scorecard(model, **SCALE).probability(PEOPLE).to_numpy() == pytest.approx(p)
    curved = make_pipeline(PolynomialFeatures(), StandardScaler(), LogisticRegression()).fit(PEOPLE, GOOD)
    for model in (curved, LogisticRegression(), sm.Probit(GOOD, PEOPLE).fit(disp=False)):
        with pytest.raises(ak.InputError, match="not a sum"):
            evaluate.scorecard(model, **SCALE)


def test_models_are_averaged_by_their_bic():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(3, 2, (300, 2)), columns=["signal", "noise"])
    y = X["signal"] + rng.normal(0, 2, 300) > 4
    averaged = evaluate.BMA().fit(X, y)
    models = averaged.models_
    fits = [
        {"logit": sm.Logit, "probit": sm.Probit}[link](y, X[list(names)].assign(one=1.0)).fit(disp=False)
        for link, names in zip(models["link"], models["features"], strict=True)
    ]
    assert len(fits) == 8 and models["features"][0] == ("signal",)
    assert models[["aic", "bic"]].to_numpy() == pytest.approx(np.array([[f.aic, f.bic] for f in fits]))
    weights = np.exp([(fits[0].bic - fit.bic) / 2 for fit in fits])
    expected = np.average([fit.predict() for fit in fits], axis=0, weights=weights)
    assert averaged.predict_proba(X)[:, 1] == pytest.approx(expected, abs=1e-5)
    assert averaged.inclusion_["signal"] > 0.99 > 0.3 > averaged.inclusion_["noise"]


def test_separation_is_reported_and_too_many_features_refused():
    assert evaluate.compare_models([[1], [2], [3], [4]], [0, 0, 1, 1])["separated"].sum() == 2
    with pytest.raises(ak.InputError, match="limit is 10"):
        evaluate.BMA().fit(np.eye(11), [0] * 5 + [1] * 6)


def test_the_nile_forecast_equals_autoreg_and_ignores_later_years(store):
    nile = sm.datasets.nile.load_pandas().data
    flows = pd.DataFrame(
        {"observed_at": pd.date_range("1871", periods=100, freq="YS"), "flow": nile["volume"]}
    )
    store.ingest("nile", flows, frequency="Y", delay="1d")

    def forecast(name):
        return evaluate.recursive_forecast(
            store.as_of("1941-06-30"), name, LinearRegression(), lags=3, steps=30
        )

    expected = AutoReg(nile["volume"].to_numpy()[:70], lags=3).fit().forecast(30)
    assert forecast("nile").to_numpy() == pytest.approx(expected, rel=1e-9)
    assert forecast("nile").index.tolist() == flows["observed_at"][70:].tolist()
    store.ingest(
        "other", flows.assign(flow=flows["flow"].mask(flows.index >= 70, 0)), frequency="Y", delay="1d"
    )
    store.ingest("other", flows.head(70).assign(flow=1.0), released_at="1950-01-01")
    pd.testing.assert_series_equal(forecast("other"), forecast("nile"))


def test_a_forecast_needs_its_newest_lags(store):
    years = pd.date_range("2000", periods=20, freq="YS").delete(18)
    store.ingest("x", pd.DataFrame({"observed_at": years, "value": range(19)}), frequency="Y", delay="1d")
    with pytest.raises(ak.InputError, match="without a gap"):
        evaluate.recursive_forecast(store.as_of(), "x", lags=2, steps=1)


def test_a_threshold_sees_only_the_outcomes_published_by_its_fold(store):
    rng, months = np.random.default_rng(0), pd.date_range("2000", periods=120, freq="MS")
    x = rng.normal(size=120)
    events = pd.DataFrame({"observed_at": months, "value": (x + rng.normal(size=120) > 0.5).astype(int)})
    store.ingest("x", events.assign(value=x), delay="1d")
    store.ingest("event", events, delay="6mo")

    def run():
        features, labels = {"x": ak.col("x")}, {"y": ak.col("event").exact(-1)}
        training = store.as_of().training_set(months[1:], features, labels)
        backtest = training.backtest(
            evaluate.BMA(links="logit"), refits=["2003-01-01", "2006-01-01", "2008-01-01"]
        )
        return backtest, evaluate.choose_thresholds(backtest, false_alarm=1, miss=3)

    backtest, chosen = run()
    assert chosen["outcomes"].tolist() == [0, 31, 55]
    assert chosen["threshold"][0] == 0.25
    past = backtest.predictions.head(31)
    costs = {
        t: ((past["probability"] >= t) != past["y"]) @ (1 + 2 * past["y"].astype(int))
        for t in past["probability"]
    }
    assert costs[chosen["threshold"][1]] == min(costs.values())
    bars = np.repeat(chosen["threshold"].to_numpy(), backtest.folds["test"])
    score = evaluate.score_backtest(backtest, chosen)
    assert score.true_positives + score.false_positives == (backtest.predictions["probability"] >= bars).sum()

    store.ingest("event", events.assign(value=1 - events["value"]), released_at="2012-01-01")
    pd.testing.assert_frame_equal(run()[1], chosen)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler(), MaxAbsScaler()])
def test_a_scorecard_is_exact_for_features_in_large_units(scaler):
    X = PEOPLE.assign(age=PEOPLE["age"] * 1e14)
    model = make_pipeline(scaler, StandardScaler(with_std=False), LogisticRegression()).fit(X, GOOD)
    found = evaluate.scorecard(model, **SCALE).probability(X).to_numpy()
    assert found == pytest.approx(model.predict_proba(X)[:, 1], rel=1e-9)


def test_a_label_of_three_classes_has_no_probability_even_in_a_fold_that_saw_two(store):
    months = pd.date_range("2000", periods=24, freq="MS")
    store.ingest("x", pd.DataFrame({"observed_at": months, "value": [0, 1] * 6 + [0, 1, 2] * 4}), delay="1d")
    training = store.as_of().training_set(months[2:], {"x": ak.col("x")}, {"y": ak.col("x").exact(0)})
    backtest = training.backtest(LogisticRegression(), refits=["2000-12-01", "2001-09-01"])
    assert "probability" not in backtest.predictions
    assert "accuracy" in ak.report.backtest(backtest).html
