import pandas as pd
import pytest

import asknown as ak
from tests.sources.helpers import series


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = ak.Store(tmp_path_factory.mktemp("nber"))
    store.ingest("recession", ak.sources.nber())
    return store


@pytest.mark.parametrize(("cutoff", "expected"), [("2008-11-30", False), ("2008-12-01", True)])
def test_a_recession_is_a_label_only_once_it_is_announced(store, cutoff, expected):
    training = store.as_of(cutoff).training_set(
        ["2007-10-31"], labels={"soon": ak.col("recession").any_within(6)}
    )
    assert training.to_pandas()["soon"].tolist() == [expected]


def test_a_recession_goes_on_until_its_end_is_announced(store):
    assert series(store, "recession", "2010-09-19")["2010-08-01"] == 1
    ended = series(store, "recession", "2010-09-20")
    assert (ended["2009-06-01"], ended["2009-07-01"], ended["2010-08-01"]) == (1, 0, 0)


def test_a_month_is_released_on_the_first_of_the_next_and_none_before_1980(store):
    assert max(series(store, "recession", "2015-03-31")) == "2015-02-01"
    assert max(series(store, "recession", "2015-04-01")) == "2015-03-01"
    assert pd.Timestamp(store.describe("recession").first_release) == pd.Timestamp("1980-01-01")
    assert "first day of the next" in store.describe("recession").assumptions[0]


def test_todays_series_is_usrec(store, real_data):
    usrec = pd.read_csv(real_data / "fred/USREC.csv")
    assert len(usrec) == 2056
    assert series(store, "recession") == dict(usrec.to_numpy())


def test_the_series_ends_where_it_was_checked_or_where_the_user_says(store, tmp_path):
    assert max(series(store, "recession")) == "2026-03-01"
    short = ak.Store(tmp_path / "short")
    short.ingest("recession", ak.sources.nber(through="2008-06"))
    assert max(series(short, "recession").items()) == ("2008-06-01", 1)
    with pytest.raises(ak.AsknownError, match="through='soon'"):
        ak.sources.nber(through="soon")
