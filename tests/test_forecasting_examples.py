"""The forecasters' examples on publishers' data, each against a plain loop over vintages."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from statsmodels.tsa.filters.hp_filter import hpfilter

from asknown import evaluate
from examples import epidemic_forecast, factor_nowcast, output_gap


@pytest.fixture(scope="module")
def jobs(real_data):
    if not (folder := real_data.parent / "jobs").is_dir():
        pytest.skip("the data of whole jobs is not beside this checkout")
    return folder


def series(store, name, time=None):
    return store.as_of(time).read(name).set_index("observed_at").iloc[:, 0]


def test_the_output_gap(store, real_data):
    store.ingest("gdp", real_data / "philadelphia_fed" / "ROUTPUTQvQd.xlsx")
    table = output_gap.gaps(store)

    def gap(time):
        return hpfilter(np.log(series(store, "gdp", time)) * 100, 1600)[0]

    loop = [gap(time).tail(1) for time in table["decided_at"]]
    assert table["quarter"].tolist() == [each.index[0] for each in loop]
    np.testing.assert_allclose(table["real_time"], [each.item() for each in loop], atol=1e-6)
    np.testing.assert_allclose(table["today"], gap(None)[table["quarter"]], atol=1e-6)
    assert (table["real_time"] - table["today"]).std() > table["today"].std() / 2


def test_the_factor_nowcast(store, real_data, jobs):
    history = pd.read_parquet(jobs / "macro" / "fred_md_history.parquet")
    store.ingest("fred_md", history[["date", "realtime_start", "realtime_end", *factor_nowcast.ACTIVITY]])
    store.ingest("gdp", real_data / "philadelphia_fed" / "routputMvQd.xlsx")
    runs = factor_nowcast.backtests(factor_nowcast.training_set(store))
    assert runs["decision"].folds["train"].iloc[0] < 25 < 150 < runs["refit"].folds["train"].iloc[0]

    def features(factor, time, behind):
        quarter = time.to_period("Q")
        known = factor[factor.index.to_period("M") <= time.to_period("M") - behind]
        return [known[known.index.to_period("Q") == quarter - back].mean() for back in (0, 1)]

    predictions = runs["refit"].predictions
    for refit in factor_nowcast.REFITS[::7]:
        factor = factor_nowcast.first_component(store.as_of(refit))
        behind = (refit.to_period("M") - factor.index[-1].to_period("M")).n
        growth = (np.log(series(store, "gdp", refit)).diff() * 400).to_period("Q")
        times = [
            time for time in factor_nowcast.QUARTER_ENDS if time < refit and time.to_period("Q") in growth
        ]
        X, y = (
            [features(factor, time, behind) for time in times],
            [growth[time.to_period("Q")] for time in times],
        )
        fold = predictions[predictions["fold"] == refit]
        test = [features(factor_nowcast.first_component(store.as_of(t)), t, 0) for t in fold["decided_at"]]
        np.testing.assert_allclose(fold["prediction"], LinearRegression().fit(X, y).predict(test))


def test_a_factor_that_turns_over_is_noticed(store):
    months = ["2020-01", "2020-02", "2020-03"]
    for released, sign in (("2020-05-01", 1), ("2020-06-01", 1), ("2020-07-01", -1)):
        rows = pd.DataFrame({"observed_at": months, "value": sign * np.array([1.0, 3, 2])})
        store.ingest("factor", rows, released_at=released)
    factor_nowcast.require_steady_sign(store.as_of("2020-06-30"))
    with pytest.raises(ValueError, match="2020-07-01"):
        factor_nowcast.require_steady_sign(store.as_of())


def test_the_epidemic_forecast(store, jobs):
    path = jobs / "epidemics" / "doctor_visits_archive.csv.gz"
    epidemic_forecast.load(store, path)
    runs = epidemic_forecast.backtests(store.as_of())
    archive = pd.read_csv(path, parse_dates=["time_value", "version"]).sort_values("version")
    cell, day = ["geo_value", "time_value"], pd.Timedelta(days=1)

    def vintage(rows):
        return rows.drop_duplicates(cell, keep="last").set_index(cell)["percent_cli"].dropna().sort_index()

    def rows_at(time, run):
        known = vintage(archive[archive["version"] <= time])
        cells = known.groupby("geo_value").tail(1).index
        values = known if run == "real time" else today
        before = [values.get((state, date - 7 * day)) for state, date in cells]
        return values[cells].reset_index(name="newest").assign(week_before=before, decided_at=time)

    refit, weeks = epidemic_forecast.REFITS[1], epidemic_forecast.WEEKS
    today, then = vintage(archive), vintage(archive[archive["version"] <= refit])
    for run, backtests in runs.items():
        train = pd.concat([rows_at(time, run) for time in weeks[weeks < refit]], ignore_index=True)
        test, long = rows_at(refit + 7 * day, run), backtests.predictions
        for label, days in epidemic_forecast.HORIZONS.items():
            outcomes = then.reindex(
                list(zip(train["geo_value"], train["decided_at"] + days * day, strict=True))
            )
            loop = epidemic_forecast.autoregression(train.assign(y=outcomes.to_numpy()), test)
            found = long[(long["label"] == label) & (long["decided_at"] == refit + 7 * day)]
            np.testing.assert_allclose(found.filter(regex="^q"), pd.DataFrame(loop))
            assert (found["observed_at"] == refit + (7 + days) * day).all()
    losses = {
        name: evaluate.score_quantiles(run)["pinball"].xs("model", level=1) for name, run in runs.items()
    }
    assert (losses["hindsight"] != losses["real time"]).all()

    age = (archive["version"] - archive["time_value"]).dt.days
    final = vintage(archive[(age <= 60) & (archive["time_value"] + 60 * day <= archive["version"].max())])
    ratios = pd.DataFrame({f"{days}d": vintage(archive[age <= days]) / final for days in (4, 7, 14, 28)})
    assert_frame_equal(epidemic_forecast.completeness(store.as_of()), ratios.quantile([0.1, 0.5, 0.9]))
