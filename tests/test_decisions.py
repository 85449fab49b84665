"""The rows that are asked about: which entities they name, and the type of their times."""

import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import asknown as ak

MONTHS = pd.period_range("2020-01", periods=24, freq="M")


def monthly(keys, zone=None):
    released = (MONTHS.end_time.normalize() + pd.Timedelta(days=5)).tz_localize(zone)
    frames = [
        pd.DataFrame({"key": key, "observed_at": MONTHS, "released_at": released, "x": 1.0}) for key in keys
    ]
    return pd.concat(frames, ignore_index=True)


def test_a_dict_of_keys_filters_as_in_read(store):
    store.ingest("cases", monthly(["01", "02", "03"]), keys="key")
    view = store.as_of()
    assert view.decisions("cases", ["2021-01-31"], keys={"key": "01"})["key"].tolist() == ["01"]
    assert view.decisions("cases", ["2021-01-31"], keys={"key": ["03", "02"]})["key"].tolist() == ["02", "03"]
    with pytest.raises(ak.InputError, match="would never match"):
        view.decisions("cases", ["2021-01-31"], keys={"key": 1})


def test_an_unrelated_dataset_does_not_change_the_type_of_the_times(store):
    store.ingest("cases", monthly("a"), keys="key")
    before = store.as_of().decisions("cases", ["2021-01-05"])
    store.ingest(
        "stamped",
        monthly("a", "UTC").assign(released_at=lambda f: f["released_at"] + pd.Timedelta("9h")),
        keys="key",
    )
    after = store.as_of().decisions("cases", ["2021-01-05"])
    pd.testing.assert_frame_equal(after, before)
    assert (after["decided_at"] == pd.Timestamp("2021-01-05")).all()
    # They are still dates, and so see what came out at 9 that morning.
    found = store.as_of().training_set(after, {"period": ak.col("stamped").observed_at()}).to_pandas()
    assert found["period"].item() == pd.Timestamp("2020-12-01")


def test_a_folds_cutoff_compares_with_its_rows(store):
    store.ingest(
        "stamped",
        monthly("a", "UTC").assign(released_at=lambda f: f["released_at"] + pd.Timedelta("9h")),
        keys="key",
    )
    decisions = pd.DataFrame(
        {"key": "a", "decided_at": pd.date_range("2020-03-01 12:00", periods=20, freq="30D", tz="UTC")}
    )
    training = store.as_of().training_set(
        decisions, {"x": ak.col("stamped")}, {"y": ak.col("stamped").exact(0)}
    )
    (fold,) = training.walk_forward(refits=["2021-01-05"])
    assert fold.train["y_known_at"].max() <= fold.cutoff <= fold.test["decided_at"].min()
    backtest = training.backtest(DummyRegressor(), refits=["2020-09-30", "2021-01-05"])
    pd.testing.assert_frame_equal(backtest.outcomes_at("2021-01-05"), backtest.outcomes_at(fold.cutoff))


@pytest.mark.parametrize(
    ("key", "dtype"), [(1234567890123456789, "float64"), (2**53 + 1, "float64"), (2**24 + 1, "float32")]
)
def test_keys_that_became_floats_and_lost_digits_are_refused(store, key, dtype):
    store.ingest("cases", monthly([key, int(pd.Series([key]).astype(dtype)[0]), 7]), keys="key")
    view, features = store.as_of(), {"x": ak.col("cases")}

    def asked(keys, dtype):
        return view.training_set(
            pd.DataFrame({"key": pd.Series(keys, dtype=dtype), "decided_at": "2021-01-31"}), features
        )

    with pytest.raises(ak.InputError, match="dtype='Int64'"):
        asked([key, None], dtype)
    for keys in asked([key, None], "Int64"), asked([7, None], dtype):
        assert keys.x()["x"].isna().tolist() == [False, True]
