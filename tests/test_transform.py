"""A user's function inside each vintage."""

import json
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import asknown as ak

MONTHS = pd.date_range("2020-01-01", periods=18, freq="MS", unit="us")
RELEASES = MONTHS[6:] + pd.Timedelta(days=9)
sales = ak.col("sales")


def demeaned(series):
    return series - series.mean()


def reversed_in_time(series):
    return pd.Series(series.to_numpy()[::-1], series.index)


def altering(series):
    result = series / series.iloc[-1]
    series.iloc[:] = 0
    series.index = range(len(series))
    return result


def releases():
    """Each month a release adds the month before, and revises the two before that."""
    rng = np.random.default_rng(0)
    rows = [
        (shop, month, released, rng.normal(100, 10))
        for shop in "ab"
        for count, released in enumerate(RELEASES, 6)
        for month in MONTHS[0 if count == 6 else count - 3 : count]
    ]
    return pd.DataFrame(rows, columns=["shop", "observed_at", "released_at", "value"])


def vintage(shop, time):
    rows = releases().query("shop == @shop and released_at <= @time")
    return rows.groupby("observed_at")["value"].last()


@pytest.fixture
def view(store):
    store.ingest("sales", releases(), keys="shop", frequency="M")
    return store.as_of()


def decisions(every="10D"):
    times = pd.date_range(RELEASES[0], RELEASES[-1], freq=every)
    return pd.DataFrame([(shop, time) for shop in "ab" for time in times], columns=["shop", "decided_at"])


@pytest.mark.parametrize("function", [demeaned, reversed_in_time, altering])
def test_a_function_that_tries_to_leak_sees_only_its_vintage(store, view, function):
    made, rows = sales.transform(function), decisions()
    features = {"now": made, "before": made.lag(2), "mean": made.rolling(5).mean(), "plain": sales}
    frame = view.training_set(rows, features, {"next": made.exact(1)}).to_pandas()
    for row in frame.itertuples():
        then = function(vintage(row.shop, row.decided_at))
        expected = (
            then.iloc[-1],
            then.iloc[-3],
            then.iloc[-5:].mean(),
            vintage(row.shop, row.decided_at).iloc[-1],
        )
        assert (row.now, row.before, row.mean, row.plain) == pytest.approx(expected)
        target = (row.decided_at.to_period("M") + 1).start_time
        final = function(vintage(row.shop, RELEASES[-1])).get(target, np.nan)
        assert row.next == pytest.approx(final, nan_ok=True)
    assert set(frame["next_known_at"].dropna()) == {RELEASES[-1]}
    early = store.as_of("2021-01-15").read({"made": made}, keys={"shop": "b"})
    assert early["made"].tolist() == pytest.approx(function(vintage("b", "2021-01-15")).tolist())


def test_it_is_called_once_for_each_vintage_with_a_copy_of_its_own(view):
    seen = []

    def keep(series):
        seen.append(series)
        return series

    made = sales.transform(keep)
    features = {"a": made, "b": made.diff(1), "c": made.at(-3), "d": made.rolling(4).std()}
    view.training_set(decisions("D"), features, {"y": made.within(2).sum()}).to_pandas()
    assert len(seen) == 2 * len(RELEASES)
    for array in (array for series in seen for array in (series.to_numpy(), series.index.to_numpy())):
        assert array.base is None or array.base.size == array.size


def test_it_gets_every_period_from_the_first_value_to_the_last(store):
    rows = pd.DataFrame({"observed_at": MONTHS[[0, 1, 2, 5, 6]], "value": [1, 2, 4, 8, 16]})
    store.ingest("sales", rows, frequency="M", released_at="2021-01-01")
    seen = []
    filled = sales.diff(1).transform(lambda series: seen.append(series) or series.interpolate())
    assert store.as_of().read({"filled": filled})["filled"].tolist() == [1, 2, 6.5, 8]
    index = pd.DatetimeIndex(MONTHS[1:7], freq=None, name="observed_at")
    pd.testing.assert_series_equal(seen[0], pd.Series([1, 2, np.nan, np.nan, np.nan, 8], index))


def test_functions_that_print_alike_are_kept_apart(view):
    features = {str(by): sales.transform(lambda series, by=[by]: series * by[0]) for by in (2, 3)}
    frame = view.training_set(decisions(), features).to_pandas()
    assert (frame["3"] / frame["2"]).tolist() == pytest.approx([1.5] * len(frame))


def test_its_first_release_is_the_real_time_estimate(view):
    first = view.read({"gap": sales.transform(demeaned).nth_release(1)}, keys={"shop": "a"})
    assert first["gap"].tolist() == pytest.approx(
        [demeaned(vintage("a", at)).iloc[-1] for at in RELEASES[1:]]
    )


def test_a_fold_trains_on_labels_from_the_vintage_of_its_refit(view):
    training = view.training_set(decisions(), {"x": sales}, {"y": sales.transform(demeaned).exact(0)})
    for fold in training.walk_forward(refits=["2020-12-15", "2021-04-15"]):
        assert len(fold.train) > 10
        for row in fold.train.itertuples():
            month = row.decided_at.to_period("M").start_time
            assert row.y == pytest.approx(demeaned(vintage(row.shop, fold.cutoff))[month])


def test_the_audit_finds_a_filter_that_was_run_on_todays_data(view):
    table = decisions("30D")
    known = [vintage(row.shop, row.decided_at) for row in table.itertuples()]
    today = {shop: demeaned(vintage(shop, RELEASES[-1])) for shop in "ab"}
    table["honest"] = [demeaned(series).iloc[-1] for series in known]
    table["leaky"] = [
        today[shop][series.index[-1]] for shop, series in zip(table["shop"], known, strict=True)
    ]
    counts = view.audit(table, dict.fromkeys(["honest", "leaky"], sales.transform(demeaned))).counts
    assert counts.loc["honest", "correct"] == counts.loc["leaky", "revised"] == len(table)


def test_a_lambda_reaches_other_processes(view):
    training = view.training_set(decisions(), {"x": sales.transform(lambda series: series.cumsum()).diff(1)})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        pd.testing.assert_frame_equal(training.to_pandas(executor=executor), training.to_pandas())
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(training)).to_pandas(), training.to_pandas())


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        (lambda series: series["nowhere"], "raised KeyError"),
        (lambda series: series.mean(), "it is a float64"),
        (lambda series: None, "it is a NoneType"),
        (lambda series: series.to_frame(), "it is a DataFrame"),
        (lambda series: series.iloc[1:], r"its shape is \(8,\)"),
        (lambda series: series.reset_index(drop=True), "another index"),
        (lambda series: series.index.to_series(), "holds datetime"),
        (lambda series: series.map(lambda value: "high"), "high"),
    ],
)
def test_a_failure_is_reported_with_the_time_and_the_entity(view, bad, complaint):
    def fussy(series):
        return bad(series) if series.equals(vintage("b", "2020-10-10")) else series

    training = view.training_set(decisions("D"), {"x": sales.transform(fussy)})
    with pytest.raises(ak.InputError, match=f"fussy.*'sales'.*shop='b'.*as of 2020-10-10.*{complaint}"):
        training.to_pandas()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda series: series.to_numpy() * 2, lambda series: series * 2),
        (lambda series: series[::-1].cummax(), lambda series: series[::-1].cummax()[::-1]),
        (lambda series: series > 100, lambda series: (series > 100) * 1.0),
        (lambda series: series.iloc[1:].reindex(series.index).astype("Float64"), lambda series: series[1:]),
        (lambda series: series / (series > 100), lambda series: series[series > 100]),
    ],
)
def test_what_a_function_may_return(view, function, expected):
    found = view.read({"x": sales.transform(function)}, keys={"shop": "a"})
    assert found["x"].tolist() == expected(vintage("a", RELEASES[-1])).tolist()


def test_a_rebuild_is_given_the_functions_that_its_manifest_names(view, tmp_path):
    def scaler(by):
        return lambda series: series * by

    path, functions = tmp_path / "training.parquet", [scaler(3), demeaned, scaler(2)]
    features = {"x": sales.transform(functions[2]) - sales.transform(demeaned).transform(functions[0])}
    training = view.training_set(decisions(), features)
    training.to_parquet(path)
    manifest = json.loads(pq.read_metadata(path).metadata[b"asknown.training"])
    assert [each["name"] for each in manifest["functions"]["x"]] == ["_lambda_", "demeaned", "_lambda_"]
    pd.testing.assert_frame_equal(ak.rebuild(path, functions=functions).to_pandas(), training.to_pandas())
    with pytest.raises(ak.InputError, match=r"functions=\[demeaned\]"):
        ak.rebuild(path, functions=functions[::2])

    def edited(series):
        return series - series.median()

    edited.__name__ = "demeaned"
    with pytest.raises(ak.StoreError, match="source of 'demeaned' has changed"):
        ak.rebuild(path, functions=[*functions[::2], edited])


def test_text_names_only_the_functions_that_are_passed():
    made = sales.transform(demeaned)
    assert ak.parse(str(made), [demeaned]).node == made.node
    with pytest.raises(ak.InputError, match="never stored or imported"):
        ak.parse('ak.col("sales").transform(print)')


def test_a_label_is_known_from_when_its_input_last_settled(store, view):
    label = {"y": sales.settled("45d").transform(demeaned).exact(0)}
    rows = pd.DataFrame({"shop": ["a"], "decided_at": ["2020-09-15"]})
    frame = store.as_of("2021-03-31").training_set(rows, labels=label).to_pandas()
    assert frame["y"][0] == pytest.approx(demeaned(vintage("a", "2021-03-31")[:"2021-01"])["2020-09-01"])
    assert frame["y_known_at"][0] == pd.Timestamp("2021-03-17")


def test_it_goes_before_and_after_a_statistic_across_entities(view):
    rows = decisions()[["decided_at"]].drop_duplicates()
    features = {
        "before": sales.transform(demeaned).across("shop").sum().lag(2),
        "after": sales.across("shop").sum().transform(demeaned).lag(2),
    }
    for row in view.training_set(rows, features).to_pandas().itertuples():
        total = demeaned(vintage("a", row.decided_at) + vintage("b", row.decided_at))
        assert (row.before, row.after) == pytest.approx([total.iloc[-3]] * 2)
