"""Entities that stop reporting never drop out of a label unless the user chose that."""

import re
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.dummy import DummyRegressor

import asknown as ak
from asknown.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")

MONTHS = pd.period_range("2020-01", "2022-12", freq="M")
DEFAULTED, LOSS = ak.col("loans.defaulted"), ak.col("loans.loss")
SURVIVORS = "would be survivors"


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    """Each month 2% default, report that on the 5th of the next, and stop. Gives the store and the last months."""
    last = np.random.default_rng(0).geometric(0.02, 600) - 1
    loan, month = np.nonzero(np.arange(len(MONTHS)) <= last[:, None])
    reports = pd.DataFrame(
        {
            "loan": loan,
            "observed_at": MONTHS[month],
            "released_at": MONTHS[month].end_time.normalize() + pd.Timedelta(days=5),
            "defaulted": month == last[loan],
            "loss": 100.0 * (month == last[loan]),
        }
    )
    store = ak.Store(tmp_path_factory.mktemp("loans"))
    store.ingest("loans", reports, keys="loan")
    store.ingest(
        "dated", reports.assign(observed_at=MONTHS[month].start_time), keys="loan", frequency="irregular"
    )
    return store, last


def live(last):
    """A decision at each month's end for each loan that had not defaulted by then, with its true outcome."""
    loan, month = np.nonzero(np.arange(len(MONTHS)) < last[:, None])
    return pd.DataFrame(
        {"loan": loan, "decided_at": MONTHS[month].end_time.normalize(), "truth": last[loan] <= month + 12}
    )


def advice(error, prefix):
    """The label that a refusal says to write."""
    return ak.parse(f"{prefix}{re.search(r'as in (.*)', str(error.value))[1]}")


def assert_true_rates(rows, names):
    """A month has a label for all its decisions or for none, and each label is the true one."""
    for name in names:
        assert rows[name].notna().groupby(rows["decided_at"]).nunique().eq(1).all(), name
        published = rows[rows[name].notna()]
        assert len(published) and ((published[name] > 0) == published["truth"]).all(), name


WAITING = {
    "settled": DEFAULTED.settled("3mo").any_within(12, wait="3mo", gaps="false"),
    "any": DEFAULTED.any_within(12, wait="3mo", gaps="false"),
    "max": DEFAULTED.within(12, wait="1mo", gaps="skip").max(),
    "exact": DEFAULTED.exact(12, wait="5d", gaps="last"),
    "loss": LOSS.within(12, wait="0d", gaps=0).sum(),
    "second": DEFAULTED.nth_release(2).any_within(12, wait="2mo", gaps="false"),
    "dates": ak.col("dated.defaulted").any_within(12, wait="40d", gaps="false"),
    "duration": ak.col("dated.defaulted").any_within("12mo", wait="40d", gaps="false"),
}


def test_a_label_that_waits_has_the_true_rate_at_every_cutoff(loans):
    store, last = loans
    decisions = live(last[:150])
    for cutoff in [*pd.date_range("2022-05-01", "2022-06-30"), "2026-01-01", None]:
        assert_true_rates(store.as_of(cutoff).training_set(decisions, labels=WAITING).to_pandas(), WAITING)


@pytest.mark.parametrize("name", WAITING)
def test_a_label_that_waits_has_the_true_rate_in_every_fold(loans, name):
    store, last = loans
    decisions = live(last)
    training = store.as_of().training_set(decisions, labels={name: WAITING[name]})
    for fold in training.walk_forward(refits=["2021-09-30", "2021-10-04", "2021-10-05", "2022-06-30"]):
        assert_true_rates(fold.train, [name])
        assert len(fold.train) == decisions["decided_at"].isin(fold.train["decided_at"]).sum()


@pytest.mark.parametrize(
    ("series", "call"),
    [
        ("loans.defaulted", ".any_within(12)"),
        ("loans.defaulted", ".any_within(12, wait='3mo')"),
        ("loans.defaulted", ".within(12).max()"),
        ("loans.loss", ".within(12).sum()"),
        ("loans.loss", ".exact(12)"),
        ("dated.defaulted", ".any_within(12)"),
        ("dated.defaulted", ".any_within('12mo')"),
        ("dated.loss", ".exact('12mo')"),
    ],
)
def test_the_refusals_advice_gives_the_true_rate(loans, series, call):
    store, last = loans
    view, decisions, prefix = store.as_of(), live(last), f"ak.col({series!r})"
    with pytest.raises(ak.InputError, match=SURVIVORS) as error:
        view.training_set(decisions, labels={"y": ak.parse(prefix + call)}).to_pandas()
    assert_true_rates(view.training_set(decisions, labels={"y": advice(error, prefix)}).to_pandas(), ["y"])


def test_every_way_out_refuses(loans, tmp_path):
    store, last = loans
    training = store.as_of().training_set(live(last), {"x": LOSS}, {"y": LOSS.exact(12).fill_null(0) + 1})
    with ProcessPoolExecutor(1) as pool:
        for way in [
            training.to_pandas,
            training.to_arrow,
            training.xy,
            training.with_hindsight().to_pandas,
            lambda: training.to_pandas(executor=pool),
            lambda: training.to_parquet(tmp_path / "out.parquet"),
            lambda: next(training.batches()),
            lambda: pa.table(training),
            lambda: training.walk_forward(refits="1y"),
            lambda: training.cv(refits="1y"),
            lambda: training.backtest(DummyRegressor(), refits="1y"),
        ]:
            with pytest.raises(ak.InputError, match=SURVIVORS):
                way()
    assert not (tmp_path / "out.parquet").exists()
    assert len(training.x()) == len(training)


def test_a_recipe_and_the_command_line_refuse(loans, tmp_path, capsys):
    def build(max_age, options):
        (tmp_path / "training.toml").write_text(
            f"store = '{loans[0].path}'\n[decisions]\ntimes = [2021-01-31]\nentities = 'loans'\n{max_age}\n"
            f"[labels]\ny = 'ak.col(\"loans.defaulted\").any_within(12{options})'\n"
        )
        with pytest.raises(SystemExit) as stop:
            main(["build", str(tmp_path / "training.toml"), "-o", str(tmp_path / "out.parquet")])
        return stop.value.code, " ".join(capsys.readouterr().err.split())

    for max_age, message in (("", "Add max_age="), ("max_age = 'forever'", SURVIVORS)):
        status, said = build(max_age, "")
        assert status and message in said
    assert build("max_age = '36d'", ', wait="5d", gaps="false"')[0] == 0
    assert ak.rebuild(tmp_path / "out.parquet").to_pandas()["y"].notna().all()


def test_the_summary_counts_stopped_rows_apart_from_pending_ones(loans):
    store, last = loans
    decisions = live(last)
    counts = store.as_of().training_set(decisions, labels={"y": LOSS.exact(12)}).summary().loc["y"]
    target = MONTHS.get_indexer(decisions["decided_at"].dt.to_period("M")) + 12
    ended = last[decisions["loan"]]
    assert counts["published"] == (target <= np.minimum(ended, 35)).sum()
    assert counts["stopped"] == ((ended < target) & (target <= 35) & (ended <= 32)).sum() > 0
    assert counts["published"] + counts["stopped"] + counts["pending"] == len(decisions)


def test_dropping_is_the_users_choice(loans):
    store, last = loans
    rows = store.as_of().training_set(live(last), labels={"y": DEFAULTED.exact(12, gaps="drop")}).to_pandas()
    assert rows["y"].mean() < rows["truth"].mean() / 4


@pytest.mark.parametrize("dataset", ["loans", "dated"])
def test_decisions_need_an_age_where_entities_have_stopped(loans, dataset):
    store, last = loans
    view, feature = store.as_of("2022-06-15"), {"x": ak.col(f"{dataset}.loss")}
    with pytest.raises(ak.InputError, match="max_age='forever'") as error:
        view.decisions(dataset, ["2022-06-15"])
    with pytest.raises(ak.InputError, match="max_age='forever'"):
        view.scoring_set(dataset, feature)
    advised = re.search(r"max_age='(\w+)'", str(error.value))[1]
    kept = view.decisions(dataset, ["2022-06-15"], max_age=advised)["loan"]
    assert set(np.flatnonzero(last >= 28)) <= set(kept) <= set(np.flatnonzero(last >= 27))
    assert len(view.scoring_set(dataset, feature, max_age="forever")) == len(last)
    assert len(view.decisions(dataset, ["2022-06-15"], keys={"loan": int(last.argmax())})) == 1


def panel(store, frequency, lacking, periods=30):
    """Three entities report each period at its end. `lacking` has the places that "c" leaves out."""
    span = pd.period_range("2020-01-06", periods=periods, freq=frequency)
    rows = [
        (key, period, period.end_time.ceil("s").tz_localize("UTC"), float(place))
        for key in "abc"
        for place, period in enumerate(span)
        if key != "c" or place not in lacking
    ]
    frame = pd.DataFrame(rows, columns=["key", "observed_at", "released_at", "x"])
    if frequency == "h":
        frame["observed_at"] = frame["observed_at"].dt.start_time.dt.tz_localize("UTC")
    store.ingest("panel", frame, keys="key", frequency=frequency)
    return frame[["key"]].assign(decided_at=frame["released_at"])


@pytest.mark.parametrize("frequency", ["h", "D", "W-SAT", "M", "Q"])
@pytest.mark.parametrize(
    ("lacking", "is_refused"),
    [([28, 29], False), ([10, 11], False), ([27, 28, 29], True), ([10, 11, 12], True)],
)
def test_being_a_period_or_two_late_triggers_nothing(store, frequency, lacking, is_refused):
    periods = 30 if frequency != "Q" else 24
    decisions = panel(store, frequency, [place - 30 + periods for place in lacking], periods)
    training = store.as_of().training_set(decisions, labels={"y": ak.col("panel").exact(2)})
    if is_refused:
        with pytest.raises(ak.InputError, match=r"such as \{'key': 'c'\}"):
            training.to_pandas()
    else:
        assert training.to_pandas()["y"].notna().sum() > 2 * periods


def test_an_entity_that_always_reports_late_has_not_stopped(store):
    months = pd.period_range("2020-01", periods=24, freq="M")
    rows = [
        (key, month, (month + delay).end_time.date(), 1.0)
        for key, delay in (("a", 1), ("b", 6))
        for month in months
    ]
    store.ingest("panel", pd.DataFrame(rows, columns=["key", "observed_at", "released_at", "x"]), keys="key")
    view = store.as_of("2021-12-31")
    decisions = view.decisions("panel", pd.date_range("2020-12-31", "2021-12-31", freq="ME"))
    assert (
        view.training_set(decisions, labels={"y": ak.col("panel").exact(1)}).summary().loc["y", "stopped"]
        == 0
    )


def test_an_outage_makes_up_no_outcome(store):
    rows = pd.DataFrame(
        {"key": ["a", "b"], "observed_at": "2020-01", "released_at": "2020-02-05", "bad": False}
    )
    store.ingest("panel", rows, keys="key", frequency="M")
    store.ingest("panel", rows[:0].drop(columns="released_at"), released_at="2021-01-01")
    decision = pd.DataFrame({"key": ["a"], "decided_at": ["2020-01-31"]})
    label = {"y": ak.col("panel").any_within(2, wait="1mo", gaps="false")}
    assert store.as_of().training_set(decision, labels=label).to_pandas()["y"].isna().all()

    store.ingest("panel", rows[1:].assign(observed_at="2020-04", released_at="2021-02-01"))
    (row,) = store.as_of().training_set(decision, labels=label).to_pandas().itertuples()
    assert (row.y, row.y_known_at) == (False, pd.Timestamp("2021-02-01"))


def test_a_delisted_stock_keeps_its_return(store):
    days = pd.bdate_range("2024-01-01", periods=40)
    rows = [
        (key, day, day, 10.0 + n) for key in "abc" for n, day in enumerate(days[: 10 if key == "c" else 40])
    ]
    frame = pd.DataFrame(rows, columns=["key", "observed_at", "released_at", "price"])
    store.ingest("bars", frame, keys="key", frequency="irregular")
    price = ak.col("bars")
    labels = {
        "delisted": price.pct_change(5).exact(5, wait="3d", gaps=-1),
        "last": price.exact(5, wait="3d", gaps="last") / price.restated() - 1,
    }
    decisions = pd.DataFrame({"key": ["a", "c"], "decided_at": days[7]})
    found = store.as_of().training_set(decisions, labels=labels).to_pandas()
    assert found["delisted"].tolist() == pytest.approx([22 / 17 - 1, -1])
    assert found["last"].tolist() == pytest.approx([22 / 17 - 1, 19 / 17 - 1])
    assert (
        found["delisted_known_at"].tolist() == [days[12] + pd.Timedelta(days=5)] * 2
    )  # the 3rd day is a Saturday


def test_entities_with_dates_of_their_own_need_a_duration(store):
    start = pd.Timestamp("2020-01-01")
    rows = [
        (key, start + pd.Timedelta(days=9 * n + key), 1.0)
        for key in range(8)
        for n in range(40 if key else 5)
    ]
    frame = pd.DataFrame(rows, columns=["key", "observed_at", "x"])
    store.ingest("visits", frame.assign(released_at=frame["observed_at"]), keys="key", frequency="irregular")
    view, decisions = store.as_of(), pd.DataFrame({"key": [0, 1], "decided_at": "2020-02-01"})
    with pytest.raises(ak.InputError, match="as a duration"):
        view.training_set(decisions, labels={"y": ak.col("visits").exact(3, wait="9d", gaps=0)}).to_pandas()
    with pytest.raises(ak.InputError, match=SURVIVORS) as error:
        view.training_set(decisions, labels={"y": ak.col("visits").within(3).sum()}).to_pandas()
    label = advice(error, "ak.col('visits')")
    assert view.training_set(decisions, labels={"y": label}).to_pandas()["y"].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (lambda: DEFAULTED.any_within(3, gaps="false"), "needs wait="),
        (lambda: DEFAULTED.exact(3, wait="1d", gaps="skip"), "is unknown"),
        (lambda: DEFAULTED.exact(3, wait="1d", gaps=False), "is unknown"),
        (lambda: DEFAULTED.exact("30d"), "number of periods"),
        (lambda: DEFAULTED.any_within(3, wait="1d", gaps=2), "booleans or 0/1"),
    ],
)
def test_a_rule_for_gaps_that_has_no_meaning_is_refused(loans, label, message):
    store, last = loans
    with pytest.raises(ak.InputError, match=message):
        store.as_of().training_set(live(last), labels={"y": label()}).to_pandas()
