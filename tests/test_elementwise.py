"""The operators on each value give what Polars gives, and print as text that parses back."""

from datetime import date, timedelta

import pandas as pd
import polars as pl
import pytest

import asknown as ak

TABLE = pd.DataFrame(
    {
        "observed_at": pd.date_range("2023-12-28", periods=6),
        "a": [2.5, -1.25, None, 0.0, 3.5, 1e3],
        "b": [None, 4.0, None, -2.0, 3.5, 1.0],
        "n": pd.array([2**60 + 1, 2, None, 2**60, -3, 0], "Int64"),
        "word": ["up", None, "down", "it's flat", "up", ""],
        "day": [
            date(2020, 2, 29),
            None,
            date(1969, 12, 31),
            date(2024, 1, 7),
            date(2024, 1, 1),
            date(2023, 6, 1),
        ],
        "at": pd.to_datetime(
            ["2024-01-01 03:30", None, "2023-07-01 23:00", *["2024-03-10 07:00"] * 3], utc=True
        ),
    }
)


def cases(library, a, b, n, word, day, at, text):
    return [
        a.sqrt() + b.exp(),
        a.sign(),
        a.round(0),
        a.round(1),
        a.clip(0, 3),
        a.clip(b),
        a.is_in([0.0, 2.5]),
        n.is_in([2**60, 2]),
        word.is_in(["up", "it's flat"]),
        day.is_in([date(2020, 2, 29)]),
        library.when(a > b).then(a).otherwise(b),
        library.when(a > 1).then(text("high")).when(a > -1).then(word),
        library.when(word == "up").then(n).otherwise(7),
        library.coalesce(a, b, -1),
        library.coalesce(word, text("none")),
        library.min_horizontal(a, b),
        library.max_horizontal(a, b, 1),
        library.max_horizontal(n, 5),
        day.dt.year() + day.dt.month() / 100,
        day.dt.day(),
        day.dt.weekday(),
        at.dt.hour(),
        day - date(2024, 1, 1),
        (day - date(2024, 1, 1)).abs() < timedelta(days=7),
    ]


NAMES = ["a", "b", "n", "word", "day", "at"]
OURS = cases(ak, *(ak.col(f"t.{name}") for name in NAMES), str)
THEIRS = cases(pl, *map(pl.col, NAMES), pl.lit)


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    store = ak.Store(tmp_path_factory.mktemp("elementwise"))
    store.ingest("t", TABLE.assign(released_at=TABLE["observed_at"], kept=1.0), frequency="D")
    return store.as_of()


def values(view, expression):
    return view.training_set(TABLE["observed_at"], {"x": expression.at(0)}).to_arrow()["x"].to_pylist()


@pytest.mark.parametrize(("ours", "theirs"), [*zip(OURS, THEIRS, strict=True)], ids=[*map(str, OURS)])
def test_an_operator_agrees_with_polars(view, ours, theirs):
    expected = pl.from_pandas(TABLE).select(x=theirs)["x"]
    expected = expected.fill_nan(None).to_list() if expected.dtype.is_float() else expected.to_list()
    assert values(view, ours) == [pytest.approx(x) if isinstance(x, float) else x for x in expected]
    assert str(ak.parse(str(ours))) == str(ours)
    assert values(view, ak.parse(str(ours))) == values(view, ours)


def test_a_timestamp_is_read_in_the_zone_that_is_given(view):
    assert values(view, ak.parse('ak.col("t.at").dt.hour("America/New_York")'))[:4] == [22, None, 19, 3]


def test_a_date_beside_a_timestamp_is_its_midnight(view):
    assert values(view, ak.col("t.at") - ak.col("t.day"))[4] == timedelta(days=69, hours=7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ak.when(ak.col('t.a')).then(1)", "takes booleans"),
        ("ak.when(ak.col('t.a') > 0).then(1).otherwise('x')", "one type"),
        ("ak.when(ak.col('t.a') > 0)", "not a whole expression"),
        ("ak.coalesce(1, 2)", "needs an expression"),
        ("ak.col('t.a').is_in('up')", "needs a list"),
        ("ak.col('t.a').is_in(['up'])", "one type"),
        ("ak.col('t.a').clip()", "no bound"),
        ("ak.col('t.word').sqrt()", "needs numbers"),
        ("ak.col('t.a').dt.year()", "needs a date or a timestamp"),
        ("ak.col('t.day').dt.hour()", "needs a timestamp"),
        ("ak.col('t.at').dt.hour('Mars')", "is unknown"),
    ],
)
def test_a_use_with_no_meaning_is_refused(view, text, message):
    with pytest.raises(ak.InputError, match=message):
        view.read({"x": ak.parse(text)})
