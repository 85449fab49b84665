import datetime as dt
import pickle
import statistics

import numpy as np
import pandas as pd
import pytest

import asknown as ak
from tests.tables import cells, monthly

x = ak.col("x")

WRITTEN = [
    'ak.col("x").where(series="GDP", **{"a key": 1}).pct_change(4)',
    'ak.col("x").rolling(12, min_periods=3).std().nth_release(2).settled("12mo").latest(max_age="45d")',
    '(ak.col("x") - ak.col("y").lag(1)).resample("Q").mean().at(-1)',
    'ak.col("x") - (ak.col("y") - 1) / (2.5 * ak.col("z"))',
    '(-ak.col("x")) ** 2 + -ak.col("x") ** (-1)',
    '~(ak.col("x") > 0) & (ak.col("S&P.a \\"b\\"") == "it\'s") | ak.col("x").is_null()',
    '(ak.col("x") > 0).any_within(6, wait="3mo", gaps="false").fill_null(False)',
    'ak.col("x").within("90d").sum().log().abs() >= ak.col("x").exact(0)',
    'ak.col("x").age() / "1d"',
]


@pytest.mark.parametrize("text", WRITTEN)
def test_an_expression_prints_as_it_was_written_and_parses_back(text):
    built = eval(text, {"ak": ak})
    assert repr(built) == repr(ak.parse(text)) == repr(pickle.loads(pickle.dumps(built))) == text


def test_other_spellings_of_constants_print_as_text_that_means_the_same():
    assert (
        repr(np.float32(0.5) * x.age().fill_null(dt.timedelta(hours=36)))
        == '0.5 * ak.col("x").age().fill_null("36h")'
    )
    assert repr(ak.parse(repr(x < float("inf")))) == 'ak.col("x") < 1e999'


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "ak.col('x').node",
        "ak.col('x').__class__",
        "ak.Store('x')",
        "1 + 1",
        "ak.col('x'",
        "x",
    ],
)
def test_text_is_parsed_and_never_evaluated(text):
    with pytest.raises(ak.InputError):
        ak.parse(text)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: x.lag(-1), r"lag\(-1\).*look ahead.*exact"),
        (lambda: x.rolling(3, min_periods=4), "from 0 to 3"),
        (lambda: x.nth_release(1).diff(1), "mix vintages.*before it"),
        (lambda: x.nth_release(1).rolling(3).mean(), "mix vintages"),
        (lambda: x.exact(1).lag(1), "applies to a series"),
        (lambda: x.settled("3m"), "minutes or months"),
        (lambda: x.any_within(3, gaps=False), "'drop' or 'false'"),
        (lambda: 0 < x < 1, "Use &"),
        (lambda: x + None, "is_null"),
        (lambda: x + x.rolling(3), "lacks a statistic"),
    ],
)
def test_a_bad_expression_is_refused_as_it_is_built(build, message):
    with pytest.raises(ak.InputError, match=message):
        build()


@pytest.fixture
def view(store):
    store.ingest("x", monthly([1.0, 2, 3, 4]))
    store.ingest("wide", monthly([1, 2], key="a").assign(note="n"), keys="key")
    store.ingest("q", pd.DataFrame({"observed_at": ["2020Q4"], "value": [1]}), delay="1d")
    return store.as_of()


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (x.exact(1), "looks ahead.*labels="),
        ((x.any_within(2) & (x > 0)).fill_null(0), "looks ahead"),
        (ak.col("y"), "no dataset 'y'"),
        (ak.col("wide"), r"any of \['value', 'note'\]"),
        (ak.col("wide.valeu"), "Did you mean 'value'"),
        (ak.col("wide.value"), r"view.decisions\('wide'"),
        (ak.col("wide.note").where(key="a") + 1, "needs numbers.*not text"),
        (x + ak.col("q"), r"M and Q.*latest\(\).*resample"),
        (x & (x > 1), "takes booleans"),
        (x.resample("W-SAT").mean(), "do not add up"),
        (x.first(), "picks an event"),
        ("x", "not an expression"),
    ],
    ids=repr,
)
def test_a_bad_feature_is_refused_before_anything_is_read(view, feature, message):
    with pytest.raises(ak.InputError, match=message):
        view.training_set(["2021-06-30"], {"f": feature})


def test_any_within_takes_only_booleans_or_0_and_1(view):
    with pytest.raises(ak.InputError, match="holds 2"):
        view.training_set(["2021-01-31"], labels={"y": x.any_within(1)}).to_pandas()
    with pytest.raises(ak.InputError, match="which period is the outcome"):
        view.training_set(["2021-01-31"], labels={"y": x})


@pytest.mark.parametrize("statistic", ["sum", "mean", "std"])
def test_a_long_window_is_untouched_by_values_outside_it(store, statistic):
    values = np.random.default_rng(0).normal(1e9, 1, 200)
    store.ingest("calm", monthly(values, "2001-01"))
    store.ingest("wild", monthly(np.where(np.isin(np.arange(200), [99, 150]), 1e300, values), "2001-01"))
    frame = store.as_of().read(
        {name: getattr(ak.col(name).rolling(50), statistic)() for name in ("calm", "wild")}
    )
    row = frame.set_index("observed_at").loc["2013-06-01"]
    assert (
        row["calm"]
        == row["wild"]
        == pytest.approx(getattr(pd.Series(values[100:150]), statistic)(), rel=1e-9)
    )


def test_an_event_that_has_left_the_window_leaves_no_rounding_behind(store):
    events = pd.DataFrame({"id": [1, 2, 3], "observed_at": ["2021-02-01", "2021-02-20", "2021-02-21"]})
    options = {"frequency": "events", "event_id": "id", "since": "2021-01-01", "reported_within": "0d"}
    store.ingest("pay", events.assign(amount=[1e18, 0.1, 0.2]), delay="0d", **options)
    store.ingest("pay", pd.DataFrame(), released_at="2021-06-01")
    training = store.as_of().training_set(
        ["2021-03-10", "2021-06-01"], {"s": ak.col("pay").rolling("30d").sum()}
    )
    assert cells(training.to_pandas()["s"]) == [0.1 + 0.2, 0]


@pytest.mark.parametrize(
    "amounts",
    [[0.1] * 7, [1e9 + 0.1, 1e9 + 0.2, 1e9 + 0.4], [1e-9, 3e-9], [-2.5, 1e12, 7], [1.7e15, 1.7e15 + 1e6]],
)
def test_the_deviation_of_events_keeps_its_digits_at_any_level(store, amounts):
    days = pd.to_datetime(["2021-01-05", *["2021-02-20"] * len(amounts)])
    events = pd.DataFrame({"id": range(len(days)), "observed_at": days, "amount": [1e200, *amounts]})
    options = {"frequency": "events", "event_id": "id", "since": "2021-01-01", "reported_within": "0d"}
    store.ingest("pay", events, delay="0d", **options)
    training = store.as_of().training_set(["2021-03-10"], {"s": ak.col("pay").rolling("30d").std()})
    assert cells(training.to_pandas()["s"]) == [pytest.approx(statistics.stdev(amounts), rel=1e-10, abs=0)]


@pytest.mark.parametrize(("decided", "horizon"), [("2021-02-27", "1mo"), ("2021-03-13", "2w")])
def test_days_and_months_are_those_of_the_datasets_zone(store, decided, horizon):
    late = pd.to_datetime(["2021-03-27 23:30", "2021-03-28 00:30"]).tz_localize("America/New_York")
    options = {
        "event_id": "id",
        "since": "2021-01-01",
        "reported_within": "1d",
        "timezone": "America/New_York",
    }
    events = pd.DataFrame({"id": [1, 2], "observed_at": late})
    store.ingest("log", events, released_at="2021-05-01", frequency="events", **options)
    training = store.as_of().training_set([decided], labels={"n": ak.col("log").within(horizon).count()})
    assert cells(training.to_pandas()["n"]) == [1]
