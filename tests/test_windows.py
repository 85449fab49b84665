"""Windows, statistics, filters and picks on small data whose answers can be read off."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import asknown as ak

x, y, word = ak.col("s.x"), ak.col("s.y"), ak.col("s.word")
amount, shop = ak.col("tx.amount"), ak.col("tx.shop")


def load(store, frame, frequency):
    store.ingest("s", frame.assign(released_at=frame["observed_at"]), frequency=frequency)


@pytest.fixture
def trading(store):
    """300 trading days, with ties and a few nulls."""
    rng, days = np.random.default_rng(1), pd.bdate_range("2020-01-01", periods=300)
    frame = pd.DataFrame({"observed_at": days, "x": rng.integers(0, 40, 300) / 4, "y": rng.normal(size=300)})
    frame.loc[[7, 120, 121], "x"] = np.nan
    load(store, frame, "irregular")
    return frame.set_index("observed_at")


def read(store, expression, index):
    found = store.as_of().read({"value": expression}).set_index("observed_at")["value"]
    return found.astype(float).reindex(index).to_numpy()


def slope(values):
    known = ~np.isnan(values)
    return np.polyfit(np.flatnonzero(known), values[known], 1)[0] if known.sum() > 1 else np.nan


AS_IN_PANDAS = {
    "median": (lambda w: w.median(), lambda w, _: w.median()),
    "quantile": (lambda w: w.quantile(0.8), lambda w, _: w.quantile(0.8)),
    "rank": (lambda w: w.rank(), lambda w, _: w.rank()),
    "std": (lambda w: w.std(), lambda w, _: w.std()),
    "corr": (lambda w: w.corr(y), lambda w, other: w.corr(other)),
    "cov": (lambda w: w.cov(y), lambda w, other: w.cov(other)),
    "slope": (lambda w: w.slope(), lambda w, _: w.apply(slope, raw=True)),
    "n_unique": (lambda w: w.n_unique(), lambda w, _: w.apply(lambda v: v.nunique())),
    "mode": (lambda w: w.mode(), lambda w, _: w.apply(lambda v: v.mode().min())),
}


@pytest.mark.parametrize("name", AS_IN_PANDAS)
def test_a_statistic_is_that_of_pandas_in_every_kind_of_window(store, trading, name):
    ours, theirs = AS_IN_PANDAS[name]
    known = trading["x"].notna().to_numpy()
    for window, expected in [
        (x.rolling(5), trading["x"].rolling(5)),
        (x.rolling(100, min_periods=3), trading["x"].rolling(100, min_periods=3)),
        (x.rolling("20d"), trading["x"].rolling("20D")),
        (x.expanding(), trading["x"].expanding()),
    ]:
        found = read(store, ours(window), trading.index)
        np.testing.assert_allclose(found[known], theirs(expected, trading["y"])[known], atol=1e-9)


@pytest.mark.parametrize("closed", ["right", "left", "both", "none"])
def test_closed_says_which_ends_a_duration_includes(store, trading, closed):
    expected = trading["y"].rolling("7D", closed=closed.replace("none", "neither")).sum()
    np.testing.assert_allclose(read(store, y.rolling("7d", closed=closed).sum(), trading.index), expected)


@pytest.mark.parametrize("weights", [{"span": 10}, {"alpha": 0.9}, {"half_life": 2.5}, {"alpha": 1}])
@pytest.mark.parametrize("name", ["mean", "std", "sum"])
def test_exponential_weights_are_those_of_pandas(store, trading, weights, name):
    expected = getattr(trading["x"].ewm(**{k.replace("_", ""): v for k, v in weights.items()}), name)()
    found, known = (
        read(store, getattr(x.ewm(**weights), name)(), trading.index),
        trading["x"].notna().to_numpy(),
    )
    np.testing.assert_allclose(found[known], expected[known], atol=1e-9)


def test_a_half_life_may_be_a_time(store, trading):
    expected = trading["y"].ewm(halflife="4D", times=trading.index).mean()
    np.testing.assert_allclose(read(store, y.ewm(half_life="4d").mean(), trading.index), expected)


def test_a_filter_on_irregular_data_leaves_observations_out(store, trading):
    passing = trading["y"][trading["y"] > 1]
    for ours, expected in [
        (y.filter(y > 1).diff(1), passing.diff()),
        (y.filter(y > 1).rolling(3).max(), passing.rolling(3).max()),
    ]:
        np.testing.assert_allclose(read(store, ours, trading.index), expected.reindex(trading.index))
    features = {"value": y.filter(y > 1), "when": y.filter(y > 1).observed_at()}
    row = store.as_of().scoring_set(None, features).to_pandas().iloc[0]
    assert (row["value"], row["when"]) == (passing.iloc[-1], passing.index[-1])


def test_irregular_data_is_resampled_once_a_later_observation_closes_the_period(store, trading):
    month = y.resample("M").sum()
    features = {"whole": month, "to_date": y.resample("M", partial=True).sum()}
    # May 2020 ends on a Sunday, so only Monday shows that it is complete.
    found = store.as_of().training_set(["2020-05-31", "2020-06-01"], features).to_pandas()
    april, may, june = (
        trading["y"][days].sum() for days in ("2020-04", "2020-05", slice("2020-06-01", "2020-06-01"))
    )
    np.testing.assert_allclose(found[["whole", "to_date"]], [[april, may], [may, june]])


@pytest.mark.parametrize(
    "series",
    [y.lag(1), y.rolling(40).sum(), y.rolling(3).median(), y.rolling("7d").sum(), y.transform(np.abs)],
    ids=str,
)
def test_a_withdrawn_observation_is_not_restated_as_its_neighbour(store, trading, series):
    days = trading.index
    withdrawal = pd.DataFrame(
        {"observed_at": [days[50]], "released_at": [days[55]], "x": np.nan, "y": np.nan}
    )
    store.ingest("s", withdrawal)
    found = store.as_of().training_set(days[49:52], labels={"y": series.restated() + y.exact(1)}).to_pandas()
    assert found["y"].isna().tolist() == [False, True, False]


def test_a_week_belongs_to_the_month_of_its_last_day(store):
    saturdays = pd.date_range("2024-01-06", periods=10, freq="7D")
    load(store, pd.DataFrame({"observed_at": saturdays, "x": 1.0}), "W-SAT")
    assert store.as_of().read({"weeks": x.resample("M").sum()})["weeks"].tolist() == [4, 4]
    assert store.as_of().read({"weeks": x.resample("M", partial=True).sum()})["weeks"].tolist() == [4, 4, 2]


def test_the_unfinished_period_is_no_outcome(store):
    days = pd.date_range("2024-01-01", "2024-02-10")
    load(store, pd.DataFrame({"observed_at": days, "x": 1.0}), "D")
    to_date = x.resample("M", partial=True).sum()
    found = store.as_of().training_set(["2024-01-05", "2024-02-05"], {"f": to_date}, {"y": to_date.exact(0)})
    assert found.to_pandas()[["f", "y"]].fillna(-1).to_numpy().tolist() == [[5, 31], [5, -1]]


def test_text_has_a_first_a_last_a_mode_and_a_distinct_count(store):
    days = pd.date_range("2024-01-01", periods=5)
    load(store, pd.DataFrame({"observed_at": days, "word": list("cbbac"), "x": [3.0, 9, 9, 1, 1]}), "D")
    words, numbers = word.rolling(5), x.rolling(5)
    features = [
        words.first(),
        words.last(),
        words.mode(),
        words.n_unique(),
        numbers.arg_max(),
        numbers.arg_min(),
    ]
    row = store.as_of().scoring_set(None, dict(zip("abcdef", features, strict=True))).to_pandas()
    assert row.iloc[0, 1:].tolist() == ["c", "c", "b", 3, 1, 3]


@pytest.fixture
def payments(store):
    rows = [
        (1, "2024-03-01", "2024-03-01", 40.0, "baker"),
        (2, "2024-03-03", "2024-03-12", 900.0, "jeweller"),  # It is reported late.
        (3, "2024-03-05", "2024-03-05", 10.0, "baker"),
        (4, "2024-03-09", "2024-03-09", 20.0, "grocer"),
        (4, None, "2024-03-14", None, None),  # It is cancelled.
    ]
    frame = pd.DataFrame(rows, columns=["id", "observed_at", "released_at", "amount", "shop"])
    store.ingest("tx", frame, frequency="events", event_id="id", since="2024-01-01", reported_within="10d")
    return store.as_of()


@pytest.mark.parametrize(
    ("feature", "expected"),
    [
        (amount.rolling("30d").median(), [20, 30, 40]),
        (amount.rolling(2).sum(), [30, 30, 910]),
        (amount.rolling(1, offset=1).sum(), [10, 10, 900]),
        (amount.rolling("5d", offset="5d").sum(), [50, 910, 10]),
        (amount.expanding().arg_max(), [0, 1, 1]),
        (amount.expanding().rank(), [2, 2, 1]),
        (shop.expanding().n_unique(), [2, 3, 2]),
        (shop.latest(), ["grocer", "grocer", "baker"]),
        (amount.filter(shop == "baker").rolling(2).sum(), [50, 50, 50]),
        (amount.filter(shop == "baker").fill_null(0).expanding().count(), [2, 2, 2]),
        (ak.col("tx").age() / "1d", [1, 3, 9]),
        (ak.col("tx").first().age() / "1d", [9, 11, 13]),
        (amount.filter(amount > 500).released_at().is_null(), [True, False, False]),
        (amount.latest(max_age="2d").fill_null(0), [20, 0, 0]),
        (amount.filter(amount == 40).ewm(half_life="2d").sum(), [40 / 2**5, 40 / 2**6, 40 / 2**7]),
        (amount.filter(shop == "baker").expanding().slope(), [-7.5, -7.5, -7.5]),
        (amount.rolling("1d").mean().fill_null(amount.rolling("30d").max()), [40, 900, 900]),
    ],
    ids=str,
)
def test_events_are_seen_as_they_were_known(payments, feature, expected):
    training = payments.training_set(["2024-03-10", "2024-03-12", "2024-03-14"], {"f": feature})
    assert pickle.loads(pickle.dumps(training)).to_pandas()["f"].tolist() == pytest.approx(expected)
    assert str(ak.parse(str(feature))) == str(feature)


@pytest.mark.parametrize(
    ("build", "advice"),
    [
        (lambda: amount.ewm(span=3).mean(), "half_life='7d'"),
        (lambda: amount.rolling("3d", offset=1).sum(), "offset='7d'"),
        (lambda: amount.rolling("3d").sum().lag(1), "earlier in the chain"),
        (lambda: amount.filter(amount), "Compare it"),
        (lambda: shop.rolling(3).median(), "needs numbers"),
        (lambda: amount.rolling(3).corr(shop), "needs numbers"),
        (lambda: amount.rolling(3).corr(amount.rolling(3)), "no window of its own"),
        (lambda: amount.rolling(3).corr(y), "do not line up"),
        (lambda: amount.resample("M").sum(), "window of time"),
        (lambda: y.first(), r"expanding\(\).first\(\)"),
        (lambda: y.rolling(3, offset="2d").sum(), "offset=1"),
        (lambda: y.rolling(3, closed="both").sum(), "'left', 'right'"),
        (lambda: y.rolling(3).quantile(80), "at most 1"),
        (lambda: y.ewm(span=3, alpha=0.5).mean(), "exactly one"),
        (lambda: y.ewm(half_life="1mo").mean(), "in days"),
    ],
)
def test_a_use_with_no_meaning_is_refused_with_the_way_to_write_it(store, payments, trading, build, advice):
    with pytest.raises(ak.InputError, match=advice):
        store.as_of().training_set(["2024-03-10"], {"f": build()})


@pytest.mark.parametrize("frequency", ["D", "irregular", "events"])
@pytest.mark.parametrize(
    ("length", "closed", "count"), [("1d", "none", 2), ("0d", "right", 1), ("0d", "left", 1)]
)
def test_a_window_that_can_hold_nothing_is_refused(store, frequency, length, closed, count):
    days = pd.date_range("2024-03-01", periods=9)
    rows, log = pd.DataFrame({"observed_at": days, "released_at": days, "x": 1.0}), {}
    if frequency == "events":
        rows, log = (
            rows.assign(id=range(9)),
            {"event_id": "id", "since": "2024-01-01", "reported_within": "1d"},
        )
    store.ingest("days", rows, frequency=frequency, **log)

    def counted(closed):
        features = {"n": ak.col("days.x").rolling(length, closed=closed).count()}
        return store.as_of().training_set(["2024-03-05"], features).to_pandas()["n"].item()

    with pytest.raises(ak.InputError, match=r"always empty.*closed='both'"):
        counted(closed)
    assert counted("both") == count


@pytest.mark.parametrize(
    ("label", "known_at"),
    [
        (amount.within("7d").sum(), "2024-03-20"),
        (amount.filter(shop == "baker").within("7d").sum(), "2024-04-01"),
        (amount.within("7d").cov(ak.col("tx.tip")).fill_null(0), "2024-04-05"),
    ],
    ids=str,
)
@pytest.mark.parametrize("feature", [amount, shop, ak.col("tx.tip")], ids=str)
def test_a_label_on_events_is_dated_by_the_columns_that_it_reads(store, label, known_at, feature):
    rows = [
        (0, "2024-02-28", "2024-02-28", 5.0, "baker", 0.0),
        (1, "2024-03-02", "2024-03-02", 40.0, "grocer", 1.0),
        (1, "2024-03-02", "2024-04-01", 40.0, "baker", 1.0),
        (1, "2024-03-02", "2024-04-05", 40.0, "baker", 2.0),
        (2, "2024-03-20", "2024-03-20", 10.0, "baker", 0.0),
    ]
    frame = pd.DataFrame(rows, columns=["id", "observed_at", "released_at", "amount", "shop", "tip"])
    store.ingest("tx", frame, frequency="events", event_id="id", since="2024-01-01", reported_within="5d")
    training = store.as_of().training_set(["2024-03-01"], {"f": feature.rolling("9d").count()}, {"y": label})
    assert training.to_pandas()["y_known_at"].item() == pd.Timestamp(known_at)


def test_a_filled_label_whose_window_is_empty_waits_for_its_own_period(store):
    """Only in February do 30 days reach back past the end of the month before."""
    months = pd.period_range("2024-01", "2024-03", freq="M")
    rows = {"observed_at": months.astype(str), "released_at": (months + 1).to_timestamp(), "x": 1.0}
    store.ingest("months", pd.DataFrame(rows), frequency="M")
    label = ak.col("months").rolling("30d", closed="none").sum().fill_null(0).exact(1)
    frame = (
        store.as_of().training_set(["2024-01-10", "2024-02-10", "2024-06-10"], {}, {"y": label}).to_pandas()
    )
    assert frame["y"].fillna(-1).tolist() == [1, 0, -1]
    assert frame["y_known_at"].iloc[1] == pd.Timestamp("2024-04-01")


@pytest.mark.parametrize("kind", ["series", "events"])
def test_every_way_out_gives_the_same_windows(store, trading, payments, tmp_path, kind):
    if kind == "series":
        column, other, horizon, times = x, y, 5, trading.index[150:250:10]
        more = [y.resample("M", partial=True).corr(y * y), y.ewm(span=4).std()]
    else:
        column, other, horizon, times = amount, amount.log(), "2d", pd.date_range("2024-03-01", "2024-03-14")
        more = [amount.first().age() / "1d", shop.rolling(2).n_unique()]
    windows = [
        column.rolling("7d", closed="both").quantile(0.3),
        column.rolling(2, min_periods=1, offset=1).first(),
        column.expanding(closed="left").cov(other),
        column.filter(other > 0).ewm(half_life="3d").mean(),
    ]
    features = {f"f{number}": feature for number, feature in enumerate([*windows, *more])}
    labels = {"y": column.within(horizon).mode()}
    training = (view := store.as_of()).training_set(times, features, labels)
    frame, path = training.to_pandas(), tmp_path / "out.parquet"
    assert frame[[*features, "y"]].notna().any().all()

    with ThreadPoolExecutor(2) as executor:
        assert_frame_equal(training.to_pandas(executor=executor), frame)
    training.to_parquet(path)
    assert_frame_equal(ak.rebuild(path).to_pandas(), frame)
    counts = view.audit(frame, features, labels).counts
    assert counts["correct"].tolist() == [len(frame)] * len(counts)
    prepared = pd.Series(view.prepare(features).get(times[-1].date()), dtype=float)
    np.testing.assert_array_equal(prepared, frame[list(features)].astype(float).iloc[-1])
    (fold,) = training.walk_forward(refits=[times[-1]])
    assert_frame_equal(fold.test[list(features)], frame[list(features)][-1:])
