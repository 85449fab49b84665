import pandas as pd
import pytest

import asknown as ak
from tests.tables import cells, days


def test_april_2020_is_absent_until_its_release(store, real_data):
    store.ingest("unrate", real_data / "alfred" / "UNRATE.parquet")
    april = {"start": "2020-04", "end": "2020-04"}
    assert cells(store.as_of("2020-05-08").read("unrate", **april)["value"]) == [14.7]
    assert store.as_of("2020-05-07").read("unrate", **april).empty


def test_the_sahm_rule_comes_from_each_days_own_vintage(store, real_data):
    path = real_data / "alfred" / "UNRATE.parquet"
    store.ingest("unrate", path)
    store.ingest("recession", ak.sources.nber())
    u3, recession = ak.col("unrate").rolling(3).mean(), ak.col("recession").settled("24mo")
    times = pd.date_range("1985-01-31", "2008-12-31", freq="ME")
    training = store.as_of("2008-12-31").training_set(
        times,
        features={"sahm": u3 - u3.lag(1).rolling(12).min()},
        labels={"soon": recession.any_within(6), "then": recession.exact(3)},
    )

    history = pd.read_parquet(path).sort_values("realtime_start")
    expected = []
    for time in times:
        mean = history[history["realtime_start"] <= time].groupby("date")["value"].last().rolling(3).mean()
        expected.append(mean.iloc[-1] - mean.iloc[-13:-1].min())
    frame = training.to_pandas().set_index("decided_at")
    assert frame["sahm"].tolist() == pytest.approx(expected)
    assert days([frame["soon"].last_valid_index(), frame["then"].last_valid_index()]) == [
        "2006-06-30",
        "2006-09-30",
    ]
    X, y = training.xy("soon")
    assert (len(X), y.dtype, y.sum()) == (258, bool, 26)


@pytest.mark.parametrize(("cutoff", "soon"), [("2008-11-30", False), ("2008-12-01", True)])
def test_the_2008_recession_is_a_label_only_once_it_is_announced(store, cutoff, soon):
    store.ingest("recession", ak.sources.nber())
    training = store.as_of(cutoff).training_set(
        ["2007-10-31"], labels={"soon": ak.col("recession").any_within(6)}
    )
    assert cells(training.to_pandas()["soon"]) == [soon]
