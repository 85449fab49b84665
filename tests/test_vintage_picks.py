"""`at_age`, windows over several vintages, and the opening stock of a column."""

import re

import pandas as pd
import pytest

import asknown as ak

cases = ak.col("cases")


@pytest.fixture
def counts(store):
    """A day's count is out the next day, and is doubled two days later. That of the 3rd first comes late."""
    days = pd.date_range("2024-03-01", "2024-03-06")
    rows = [
        (day, day + pd.Timedelta(days=age), day.day * factor)
        for day in days
        for age, factor in ((1, 10), (3, 20))
        if (day.day, age) != (3, 1)
    ]
    store.ingest("cases", pd.DataFrame(rows, columns=["observed_at", "released_at", "value"]), frequency="D")
    return store


def listed(column):
    return column.astype(float).fillna(-1).tolist()


def test_a_value_at_an_age_is_null_until_then_and_if_it_had_none(counts):
    found = counts.as_of("2024-03-07").read(
        {"two": cases.at_age("2d"), "three": cases.at_age("3d"), "now": cases}
    )
    assert listed(found["two"]) == [10, 20, -1, 40, 50, -1]
    assert listed(found["three"]) == [20, 40, 60, 80, -1, -1]


def test_a_label_at_an_age_is_known_at_that_age(counts):
    times = ["2024-03-02", "2024-03-03", "2024-03-05", "2024-03-06"]
    label = cases.at_age("2d").exact(0).fill_null(0)
    frame = (
        counts.as_of("2024-03-07").training_set(times, {"x": cases.at_age("2d")}, {"y": label}).to_pandas()
    )
    assert listed(frame["x"]) == [-1, 10, 20, 40]
    assert listed(frame["y"]) == [20, 0, 50, -1]
    assert listed(frame["y_known_at"].dt.day) == [4, 5, 7, -1]


@pytest.mark.parametrize(
    ("pick", "expected"), [('.at_age("3d")', [60, 100, 140]), (".nth_release(1)", [30, 80, 100])]
)
def test_a_window_over_several_vintages_must_be_asked_for(counts, pick, expected):
    with pytest.raises(ak.InputError, match="would mix vintages") as refusal:
        ak.parse(f"{cases}{pick}.rolling(2).sum()")
    advice = re.search(r"write (\S+ mix_vintages=True\))", str(refusal.value))[1]
    mixed = ak.parse(f"{cases}{advice}.rolling(2).sum()")
    assert counts.as_of().read({"x": mixed}, end="2024-03-04")["x"].tolist() == expected


def test_the_audit_finds_a_final_count_given_for_an_early_one(counts):
    table = pd.DataFrame({"decided_at": ["2024-03-03", "2024-03-06"], "early": [10, 40], "final": [20, 80]})
    found = counts.as_of().audit(table, dict.fromkeys(["early", "final"], cases.at_age("2d"))).counts
    assert found.loc["early", "correct"] == found.loc["final", "revised"] == 2


def test_the_history_that_a_new_column_brings_is_opening_stock(store):
    months = pd.date_range("2020-01-01", periods=12, freq="MS")
    for count in range(2, 13):
        rows = pd.DataFrame({"observed_at": months[:count], "old": 1.0})
        if count >= 7:  # each month is first released as 1, and revised to 3
            rows["new"] = [3.0] * (count - 1) + [1.0]
        released = months[count - 1] + pd.DateOffset(months=1, days=5)
        store.ingest("panel", rows, frequency="M", released_at=released, snapshot=True)
    view, old, new = store.as_of(), ak.col("panel.old"), ak.col("panel.new")

    def first_releases(series):
        return view.read({"first": series.nth_release(1)})["observed_at"].dt.month.tolist()

    assert first_releases(old) == list(range(3, 13))
    assert first_releases(new) == first_releases(old + new) == [8, 9, 10, 11, 12]
    assert first_releases((old + new).resample("Q").sum()) == [7, 10]
    revisions = view.revisions(new)
    assert (revisions.left_out, revisions.periods, revisions.mean) == (7, 5, 2 * 4 / 5)


def test_a_first_release_may_come_of_a_revision_that_lets_its_filter_pass(store):
    rows = pd.DataFrame(
        [
            ("2024-01-01", "2024-01-01", 9.0),
            ("2024-01-02", "2024-01-02", 5.0),
            ("2024-01-01", "2024-01-04", 1.0),
        ],
        columns=["observed_at", "released_at", "value"],
    )
    store.ingest("x", rows, frequency="irregular")
    rises = ak.col("x").filter(ak.col("x").diff(1) > 0).nth_release(1)
    found = store.as_of().training_set(["2024-01-03", "2024-01-04"], {"rise": rises}).x()
    assert found["rise"].fillna(0).tolist() == [0, 5]
