import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import asknown as ak
from tests.tables import cells, days, monthly

x = ak.col("x")


def panel(store):
    rows = [monthly(np.arange(12) + 100 * key, id=key) for key in range(30)]
    store.ingest("x", pd.concat(rows), keys="id")
    random = np.random.default_rng(0)
    decisions = pd.DataFrame(
        {
            "id": random.integers(0, 33, 500),
            "decided_at": pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 400, 500), "D"),
            "weight": random.random(500),
        },
        pd.Index(random.integers(0, 99, 500), name="row"),
    )
    features = {"x": x, "mean": x.rolling(2).mean(), "age": x.age(), "high": x > 500}
    return store.as_of().training_set(decisions, features, {"y": x.exact(1)})


@pytest.fixture(params=[None, "100KB"], ids=["in memory", "spilled"])
def training(tmp_path, request):
    return panel(ak.Store(tmp_path / "store", memory_limit=request.param))


def test_every_output_is_the_same_table(training, tmp_path):
    frame = training.to_pandas()
    training.to_parquet(tmp_path / "out.parquet")
    assert_frame_equal(pd.concat(training.batches(64)), frame)
    assert [len(batch) for batch in training.batches(200)] == [200, 200, 100]
    assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet").iloc[:, :-1], frame.iloc[:, :-1])
    assert pa.table(training).equals(training.to_arrow())
    assert cells(pl.DataFrame(training)["y"]) == cells(frame["y"])
    assert duckdb.sql("SELECT sum(x), count(y) FROM training").fetchall() == [
        (frame["x"].sum(), frame["y"].count())
    ]


def test_shards_are_disjoint_and_complete(training):
    shards = [batch for shard in range(7) for batch in training.batches(50, shard=(shard, 7))]
    assert_frame_equal(pd.concat(shards), training.to_pandas())
    with pytest.raises(ak.InputError, match="from 0 to n - 1"):
        training.batches(50, shard=(7, 7))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_training_set_works_in_a_worker(store, method):
    training = panel(store)
    frame = training.to_pandas()
    store.ingest("x", monthly([7], delay=11, id=3))
    assert_frame_equal(pickle.loads(pickle.dumps(training)).to_pandas(), frame)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert_frame_equal(pool.submit(training.to_pandas).result(), frame)


def test_xy_is_ready_for_scikit_learn(training):
    frame = training.to_pandas().dropna(subset="y").query("decided_at >= '2021-02-10'")  # the first release
    X, y = training.xy()
    assert set(X.dtypes) == {np.dtype(float)} and y.dtype == np.int64
    assert X.index.equals(frame.index) and y.tolist() == frame["y"].tolist()
    assert cells(X["age"]) == cells(frame["age"].dt.days) and X["mean"].isna().any()


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.set_index("id")]
)
def test_decisions_come_in_any_table(store, convert):
    store.ingest("x", monthly([1, 2], id=7), keys="id")
    decisions = pd.DataFrame({"id": [7, None, 7], "decided_at": ["2021-03-10", "2021-03-10", "2021-03-09"]})
    assert cells(store.as_of().training_set(convert(decisions), {"x": x}).to_pandas()["x"]) == [2, None, 1]


def test_no_decisions_give_no_rows_of_the_same_types(training, store):
    store.ingest("x", monthly([1, 2]))
    empty, full = (
        store.as_of().training_set(t, {"x": x > 1}, {"y": x.exact(0)}) for t in ([], ["2021-02-15"])
    )
    assert empty.to_pandas().dtypes.equals(full.to_pandas().dtypes) and not list(empty.batches())


def test_changing_the_decisions_afterwards_changes_nothing(store):
    store.ingest("x", pd.concat([monthly([1], id=1), monthly([2], id=2)]), keys="id")
    decisions = pd.DataFrame(
        {"id": [1], "decided_at": pd.to_datetime(["2021-03-01"], utc=True).as_unit("us")}
    )
    training = store.as_of().training_set(decisions, {"x": x})
    decisions.loc[0] = 2, pd.Timestamp("2020-01-01", tz="UTC")
    assert training.to_pandas()[["id", "x"]].to_numpy().tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("decisions", "message"),
    [
        ({"id": ["7"], "decided_at": ["2021-03-01"]}, "integer in 'x'.*'7'.*never match"),
        ({"decided_at": ["2021-03-01"]}, r"has the key 'id'.*where\(id="),
        ({"id": [7], "when": ["2021-03-01"]}, "no 'decided_at' column"),
        ({"id": [7, 7], "decided_at": ["2021-03-01", None]}, "Decision 2: the time is missing"),
        ({"id": [7], "decided_at": ["2021-03-01"], "x": [1]}, "named 'x'"),
    ],
)
def test_bad_decisions_are_refused(store, decisions, message):
    store.ingest("x", monthly([1], id=7), keys="id")
    with pytest.raises(ak.InputError, match=message):
        store.as_of().training_set(decisions, {"x": x})


@pytest.mark.parametrize(
    ("key", "time", "feature", "cause"),
    [
        ("a", "2021-02-09", x, "archive of 'x' starts on 2021-02-10, after the last decision"),
        ("A", "2021-03-01", x, "no key matched.*'A'.*'a'"),
        ("a", "2021-03-01", x.where(id="b"), "no key matched"),
        ("a", "2021-03-01", x.lag(5), "not published in time"),
    ],
)
def test_a_set_that_is_all_null_says_why(store, key, time, feature, cause):
    store.ingest("x", monthly([1], id="a"), keys="id")
    training = store.as_of().training_set({"id": [key], "decided_at": [time]}, {"f": feature})
    for output in (training.to_pandas, lambda: list(training.batches())):
        with pytest.warns(ak.AsknownWarning, match=cause):
            output()


def test_a_summary_tells_pending_labels_from_gaps(store):
    store.ingest("x", monthly([1, 2, None, 4]))
    times = ["2021-01-31", "2021-02-20", "2021-03-31", "2021-04-30", "2021-05-31"]
    summary = store.as_of().training_set(times, {"x": x}, {"y": x.exact(1)}).summary()
    assert summary.loc["y", ["published", "pending", "gaps"]].tolist() == [2, 2, 1]
    assert summary.loc["x", ["null_share", "median_age", "max_age"]].tolist() == [
        0.2,
        *pd.to_timedelta([31, 61], "D"),
    ]


def test_hindsight_keeps_the_periods_and_takes_the_newest_values(store):
    store.ingest("x", pd.concat([monthly([1, 2, 3]), monthly([10, 20], delay=200)]))
    training = store.as_of().training_set(["2021-03-15"], {"x": x, "d": x.diff(1), "when": x.observed_at()})
    assert training.to_pandas().iloc[0, 1:3].tolist() == [2, 1]
    assert training.with_hindsight().to_pandas().iloc[0, 1:].tolist() == [20, 10, pd.Timestamp("2021-02-01")]


def test_rows_to_score_equal_training_rows_at_the_cutoff(store):
    panel(store)
    features = {"x": x.diff(1), "age": x.age()}
    for cutoff, day in (("2021-07-04", "2021-07-04"), (None, "2022-01-10")):
        view = store.as_of(cutoff)
        scoring = view.scoring_set([5, 99, 2], features)
        assert days(scoring.to_pandas()["decided_at"]) == [day] * 3
        assert_frame_equal(
            scoring.x(), view.training_set({"id": [5, 99, 2], "decided_at": day}, features).x()
        )


TIMES = pd.DataFrame({"decided_at": pd.date_range("2021-02-28", periods=3, freq="ME")})


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda view, _: view.training_set({"x": x}, TIMES), "decisions first"),
        (lambda view, _: view.training_set(TIMES, x), "feature needs a name"),
        (lambda view, _: view.training_set(TIMES, labels=TIMES), "label needs a name"),
        (lambda view, _: view.audit(TIMES, x), "feature needs a name"),
        (lambda _, rows: rows.xy(), r"none was named. Give label= as one of \['a', 'b'\]"),
        (lambda _, rows: rows.xy(["a", "b"]), "one label at a time"),
        (lambda _, rows: rows.walk_forward(["a", "b"], refits="1mo"), "one label at a time"),
        (lambda _, rows: rows.cv("a", refits=3), "3 is not a list of times. Give one, or a duration"),
        (lambda *_: x.exact(1).released_at(), "_known_at"),
        (lambda *_: x.observed_at().exact(1), "the series itself"),
        (lambda *_: x.exact(1).lag(1), "earlier in the chain"),
    ],
)
def test_a_slip_gets_a_fix_that_works(store, ask, message):
    store.ingest("x", monthly([1, 2, 3]))
    view = store.as_of()
    with pytest.raises(ak.InputError, match=message):
        ask(view, view.training_set(TIMES, {"x": x}, {"a": x.exact(0), "b": x.exact(1)}))


def test_changing_a_series_of_times_afterwards_changes_nothing(store):
    store.ingest("x", monthly([1, 2, 3]))
    times = pd.Series(pd.to_datetime(["2021-02-15"]).as_unit("us"))
    training = store.as_of().training_set(times, {"x": x})
    times.iloc[0] = pd.Timestamp("2021-12-31")
    assert cells(training.to_pandas()["x"]) == [1]


@pytest.mark.parametrize(
    "ask",
    [
        lambda view: view.training_set([["2021-03-01"]], {"x": x}),
        lambda view: view.training_set(np.array([["2021-03-01"]], "M8[us]"), {"x": x}),
        lambda view: view.training_set(
            pd.DataFrame({"decided_at": ["2021-03-01"]}).rename_axis("x"), {"x": x}
        ),
        lambda view: view.training_set(["2021-03-01"], {"x": x.observed_at() == "2021-01"}),
        lambda view: view.scoring_set({"k": "a"}, {"x": x}),
        lambda view: view.sql("-- nothing"),
        lambda view: x.any_within(np.timedelta64(3, "M")),
    ],
)
def test_odd_arguments_are_refused_as_input(store, ask):
    store.ingest("x", monthly([1]))
    with pytest.raises(ak.InputError):
        ask(store.as_of())


def test_a_later_write_to_the_callers_times_changes_nothing(store):
    store.ingest("x", monthly([1, 2, 3]))
    times = np.array(["2021-02-28"], "M8[us]")
    training = store.as_of().training_set(pd.DataFrame({"decided_at": times}, copy=False), {"x": ak.col("x")})
    before = training.to_pandas().copy()
    times[0] = np.datetime64("2021-01-01")
    pd.testing.assert_frame_equal(training.to_pandas(), before)


def test_a_wide_set_keeps_its_columns_order_and_types(store):
    store.ingest("x", monthly([1.5, 2.5, 3.5]))
    x = ak.col("x")
    features = {f"f{number}": x + number if number % 10 else x > 0 for number in range(150)}
    frame = store.as_of().training_set(["2021-12-31"], features).to_pandas()
    assert list(frame) == ["decided_at", *features]
    assert [cells(frame[name]) for name in features] == [[3.5 + n if n % 10 else True] for n in range(150)]
    assert {str(kind) for kind in frame.dtypes.iloc[1:]} == {"float64", "boolean"}
    frame["mine"] = 1  # pandas would warn of a fragmented frame
