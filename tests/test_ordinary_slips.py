"""Calls that a newcomer makes in good faith. Each gives the right value, or is refused with advice that works."""

import pandas as pd
import pytest

import asknown as ak
from tests.tables import cells, monthly, table

X = ak.col("x")
MONTHS = pd.period_range("2021-01", periods=12, freq="M")


def test_a_delay_never_lets_a_revision_win(store):
    rows = table("observed_at,units\n2024-01,10\n2024-02,20\n2024-01,99")
    for options in ({}, {"on_conflict": "last"}):
        with pytest.raises(ak.ConflictError, match="as though it were the first release") as refusal:
            store.ingest("x", rows, delay="3d", **options)
        assert "on_conflict" not in str(refusal.value)


def test_a_value_on_the_wall_clock_takes_the_datasets_zone(store):
    rows = monthly(pd.to_datetime(["2023-03-05 10:00", "2023-11-05 01:30"]))
    with pytest.raises(ak.InputError, match="timezone="):
        store.ingest("x", rows)
    store.ingest("x", rows, timezone="America/New_York")
    assert store.as_of().read("x")["value"].dt.strftime("%H:%M").tolist() == ["15:00", "06:30"]


def test_files_of_one_period_each_are_not_taken_for_whole_copies(store, tmp_path):
    for month in MONTHS:
        rows = pd.DataFrame({"id": range(20), "observed_at": str(month), "value": 1})
        rows.to_csv(tmp_path / f"claims_{month + 1}-05.csv", index=False)
    with pytest.raises(ak.InputError, match=r"lacks the earlier periods.*whole=False"):
        store.ingest("x", ak.sources.dumps(tmp_path / "*.csv"), keys="id")
    store.ingest("x", ak.sources.dumps(tmp_path / "*.csv", whole=False), keys="id")
    assert len(store.as_of().read("x")) == 240


def test_gaps_do_not_stand_in_for_what_a_rolling_snapshot_let_go(store):
    for last in range(12):
        rows = pd.DataFrame({"observed_at": MONTHS[max(last - 5, 0) : last + 1], "value": 7})
        store.ingest(
            "x", rows, snapshot=True, released_at=(MONTHS[last] + 1).start_time.date(), frequency="M"
        )

    def label(series):
        labels = {"y": series.exact(1, wait="1d", gaps=0)}
        return store.as_of().training_set(["2021-02-15"], labels=labels).to_pandas()["y"].item()

    with pytest.raises(ak.InputError, match=r"\.nth_release\(1\)"):
        label(X)
    assert label(X.nth_release(1)) == 7


@pytest.fixture
def open_claims(store):
    """A snapshot of the claims that are open. Claim 2 closes, and leaves it."""
    for day, paid in (("2024-01-31", {1: 5.0, 2: 6.0}), ("2024-02-29", {1: 5.0})):
        rows = pd.DataFrame({"id": paid.keys(), "paid": paid.values()})
        store.ingest("x", rows, keys="id", frequency="records", snapshot="dataset", released_at=day)
    return lambda label: store.as_of().training_set(
        {"id": [1, 2], "decided_at": "2024-02-01"}, {"x": X}, {"y": label}
    )


@pytest.mark.parametrize(
    ("label", "advised"), [(X.restated(), X.restated().fill_null(0)), (X.exact(0), X.exact(0, gaps="drop"))]
)
def test_a_record_that_is_withdrawn_does_not_drop_out_in_silence(open_claims, label, advised):
    with pytest.raises(ak.InputError, match="would be survivors"):
        open_claims(label).to_pandas()
    assert open_claims(advised).to_pandas()["y"][0] == 5


def test_a_label_that_only_restates_a_public_value_needs_a_choice(open_claims):
    training = open_claims(X.restated().fill_null(0))
    with pytest.raises(ak.InputError, match=r"In 1 of 2 rows.*published='keep'"):
        training.xy()
    assert training.xy(published="keep")[1].tolist() == [5, 0]


def test_records_without_dates_have_no_horizon(open_claims):
    with pytest.raises(ak.InputError, match="no observed_at"):
        open_claims(X.exact(18))


def test_decisions_at_events_are_picked_by_their_own_columns(store):
    rows = table("""
        id,observed_at,released_at,kind
        1,2024-01-02,2024-01-06,discharge
        2,2024-01-05,2024-01-05,admission
    """)
    store.ingest("x", rows, frequency="events", event_id="id", since="2024-01-01", reported_within="5d")
    view = store.as_of()
    with pytest.raises(ak.InputError, match=r"ak\.given\('kind'\)"):
        view.decisions("x", "events", where=ak.col("x.kind") == "discharge")
    assert view.decisions("x", "events", where=ak.given("kind") == "discharge")["id"].tolist() == [1]


def test_scoring_picks_entities_as_decisions_do(store):
    store.ingest("x", pd.concat([monthly([1, 2], id="a"), monthly([1, 0], id="b")]), keys="id")
    assert store.as_of().scoring_set("x", {"x": X}, where=X > 0).to_pandas()["id"].tolist() == ["a"]


@pytest.fixture
def plans(store):
    """Every third month has a promotion, which is announced 40 days before it begins."""
    months = pd.period_range("2021-01", periods=24, freq="M")
    announced = months[::3].start_time - pd.Timedelta(days=40)
    store.ingest(
        "promo",
        pd.DataFrame({"observed_at": months[::3], "released_at": announced, "off": 0.2}),
        frequency="M",
    )
    store.ingest("x", monthly([1.0] * 24, "2020-11"))
    return store


def test_a_plan_that_always_comes_ahead_is_overdue_as_its_period_begins(plans):
    times = ["2021-04-15", "2021-05-15", "2021-06-15"]
    assert cells(plans.as_of().training_set(times, {"f": ak.col("promo").fill_null(0)}).x()["f"]) == [
        0.2,
        0,
        0,
    ]


def test_a_refit_keeps_what_was_planned_at_each_decision(plans):
    times = pd.date_range("2021-01-31", periods=15, freq="ME")
    features = {"next": ak.col("promo").at(1).fill_null(0), "x": X}
    training = plans.as_of("2022-06-15").training_set(times, features, {"y": X.exact(1)})
    assert training.xy(train_on="refit")[0]["next"].tolist() == [0, 0, 0.2] * 5


def test_rows_that_are_waiting_for_their_gaps_to_close_are_pending(store):
    store.ingest("x", pd.concat([monthly([1] * 8, id=1), monthly([1], id=2)]), keys="id")
    labels = {"y": X.exact(2, wait="2mo", gaps=0)}
    summary = store.as_of().training_set({"id": [2], "decided_at": ["2021-06-30"]}, labels=labels).summary()
    assert summary.loc["y", ["pending", "stopped"]].tolist() == [1, 0]
