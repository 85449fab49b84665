import pandas as pd
import pytest

import asknown as ak


@pytest.fixture
def growth(store):
    rows = [
        ("2020-01", "2020-02-10", 1.0),
        ("2020-01", "2020-03-05", 2.0),
        ("2020-02", "2020-03-05", 0.5),
        ("2020-01", "2020-04-20", 4.0),
        ("2020-02", "2020-04-20", -0.5),
        ("2020-03", "2020-04-20", 3.0),
    ]
    frame = pd.DataFrame(rows, columns=["observed_at", "released_at", "value"])
    store.ingest(
        "g", pd.concat([frame.assign(k="x"), frame.assign(k="y", value=1.0)]), keys="k", frequency="M"
    )
    return store


def test_first_nth_and_latest_with_their_statistics(growth):
    found = growth.as_of().revisions("g", keys={"k": "x"})
    table = found.to_pandas()
    assert table[["first", "nth", "latest"]].fillna(99).values.tolist() == [
        [1, 2, 4],
        [0.5, -0.5, -0.5],
        [3, 99, 3],
    ]
    assert table["lag"].dt.days.tolist() == [10, 5, 20]
    assert (found.periods, found.revised, found.sign_changes) == (3, 2, 1)
    assert (found.mean, found.mean_absolute) == pytest.approx((2 / 3, 4 / 3))
    assert (found.median_lag.days, found.max_lag.days) == (10, 20)
    assert growth.as_of().revisions("g").periods == 6


def test_revisions_stop_at_the_cutoff(growth):
    table = growth.as_of("2020-03-31").revisions(ak.col("g").where(k="x").diff(1)).table
    assert table[["first", "latest", "revision"]].values.tolist() == [[-1.5, -1.5, 0]]


def test_real_gdp_in_the_last_quarter_of_2008(store, real_data):
    store.ingest("gdp", next((real_data / "alfred").glob("GDPC1*")))
    annualised = ((1 + ak.col("gdp").pct_change(1)) ** 4 - 1) * 100
    table = store.as_of().revisions(annualised).table.set_index("observed_at")
    assert table.loc["2008-10-01", "first"] == pytest.approx(-3.80, abs=0.005)
    assert table.loc["2008-10-01", "lag"].days == 30
    assert table.loc[:"1991-06", ["first", "released_at"]].isna().all(axis=None)


def test_periods_with_no_first_release_are_counted_apart(store):
    months = pd.period_range("2020-01", periods=6, freq="M").astype(str)
    store.ingest("g", pd.DataFrame({"observed_at": months, "value": 1}), released_at="2020-07-10")
    store.ingest("g", pd.DataFrame({"observed_at": months[3:], "value": [1, 2, 2]}), released_at="2020-08-10")

    def counts(expression, cutoff=None, **filters):
        summary = store.as_of(cutoff).revisions(expression, **filters).summary()
        return summary[["revised", "left_out", "left_out_changed"]].tolist()

    assert counts("g") == [0, 6, 2]
    assert counts("g", "2020-08-09") == [0, 6, 0]
    assert counts("g", end="2020-05") == [0, 5, 1]
    assert counts(ak.col("g").resample("Q").sum()) == [0, 2, 1]


def test_every_restated_fact_is_counted(store, real_data):
    store.ingest("facts", ak.sources.sec_facts(real_data / "sec/snow_facts.json"))
    found = store.as_of().revisions("facts")
    assert (found.revised, found.left_out_changed) == (29, 25)  # the 55th was restated, and then put back


def test_keys_that_match_nothing_give_no_periods(growth):
    with pytest.warns(ak.AsknownWarning, match="did you mean 'x'"):
        assert growth.as_of().revisions("g", keys="X").periods == 0


@pytest.mark.parametrize("key", ["lag", "first", "revision"])
def test_a_key_named_as_a_statistic_is_kept(store, key):
    rows = {
        key: "a",
        "observed_at": "2020-01",
        "released_at": ["2020-02-10", "2020-03-05"],
        "value": [1.0, 3.0],
    }
    store.ingest("g", pd.DataFrame(rows), keys=key, frequency="M")
    row = store.as_of().revisions("g").table.iloc[0]
    assert (row[f"{key}_key"], row["first"], row["revision"], row["lag"].days) == ("a", 1, 2, 10)


@pytest.mark.parametrize("base", [1, 0.5])
def test_a_rebased_column_is_measured_by_its_growth_and_says_so(store, base):
    """Each quarter is first released 1% too low. The last release may also change the base."""
    quarters = pd.date_range("2020-01-01", periods=10, freq="QS")
    for count in range(2, 11):
        values = [100.0] * (count - 1) + [99.0]
        rows = pd.DataFrame({"observed_at": quarters[:count], "value": values})
        rows["value"] *= base if count == 10 else 1
        store.ingest("gdp", rows, frequency="Q", released_at=quarters[count - 1] + pd.DateOffset(months=4))
    view = store.as_of()
    found, levels = view.revisions("gdp"), view.revisions("gdp", growth=False)
    assert levels.mean == pytest.approx((100 * base - 99) * 7 / 8)
    assert found.mean == pytest.approx(7 / 8)
    assert ("growth=False" in repr(found)) == ("pct_change" in str(found.expression)) == (base != 1)
    assert view.revisions(ak.col("gdp") * 1).mean == levels.mean
    assert view.revisions("gdp", growth=True).table["first"].dropna().tolist() == pytest.approx([-1] * 8)


def test_real_gdp_is_found_to_be_rebased_and_unemployment_is_not(store, real_data):
    store.ingest("gdp", real_data / "alfred" / "GDPC1_2_Vintages_Starting_1991_12_04.txt")
    store.ingest("unrate", real_data / "alfred" / "UNRATE.parquet")
    gdp, unrate = (store.as_of().revisions(name) for name in ("gdp", "unrate"))
    assert gdp.note and 0.1 < gdp.mean_absolute < 0.5
    assert not unrate.note
