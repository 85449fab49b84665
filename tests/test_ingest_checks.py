"""Well-formed batches that would leak or lose data are refused, and the advice then works."""

import json
import shutil
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import asknown as ak
from asknown.cli import main
from tests.tables import advice, cells, days, files, monthly


def weekly(first):
    return pd.DataFrame({"observed_at": pd.date_range(first, periods=3, freq="7D"), "sales": [1, 2, 3]})


@pytest.mark.parametrize(("first", "out"), [("2024-03-04", "2024-03-11"), ("2024-03-03", "2024-03-10")])
def test_weeks_that_may_be_dated_by_their_first_day_need_a_frequency(store, first, out):
    with pytest.raises(ak.InputError, match="may begin their weeks or end them") as refusal:
        store.ingest("x", weekly(first), delay="1d")
    store.ingest("x", weekly(first), delay="1d", **advice(refusal, "frequency"))
    assert days(store.as_of().history("x")["released_at"])[0] == out


def test_weeks_that_cannot_leak_need_no_frequency(store):
    store.ingest("saturdays", weekly("2024-03-02"), delay="5d")
    store.ingest("sundays", weekly("2024-03-03"), released_at="2024-04-01")
    assert [each.spec.frequency for each in store.describe().values()] == ["W-SAT", "W-SUN"]


NOW = pd.Timestamp.now("UTC")


@pytest.mark.parametrize(
    ("batch", "options", "place"),
    [
        (
            monthly([1, 2]).assign(released_at=["2021-02-05", "2202-03-05"]),
            {},
            "row 2, released_at: 2202-03-05",
        ),
        (monthly([1]).drop(columns="released_at"), {"released_at": "2202-03-05"}, "2202-03-05"),
        (
            monthly([1]).drop(columns="released_at")[:0],
            {"released_at": "2202-03", "frequency": "M"},
            "2202-03-31",
        ),
        (monthly([1]).assign(released_at=NOW + pd.Timedelta("2h")), {}, "row 1"),
        (
            monthly([1]).assign(released_at=NOW.tz_localize(None) + pd.Timedelta("2h")),
            {"timezone": "UTC"},
            "row 1",
        ),
    ],
)
def test_a_release_in_the_future_is_refused(store, batch, options, place):
    with pytest.raises(ak.InputError, match=f"{place}.* lies in the future"):
        store.ingest("x", batch, **options)
    assert not files(store)


def test_a_day_that_has_begun_somewhere_and_an_assumed_release_are_stored(store):
    batch, today = monthly([1]).drop(columns="released_at"), (NOW + pd.Timedelta("14h")).date()
    assert store.ingest("day", batch, released_at=today).new == 1
    assert (
        store.ingest("instant", batch, released_at=today, dated_by="instant", timezone="Etc/GMT+12").new == 1
    )
    assert store.ingest("delayed", batch, delay="200y").new == 1


@pytest.mark.parametrize(
    ("periods", "options"),
    [
        (["2021-03-01", "2021-04-01"], {}),
        (["2021-03-01", "2021-06-01", "2021-09-01"], {}),
        (["2021-03-01", "2021-04-01"], {"dated_by": "instant", "timezone": "Asia/Tokyo"}),
        (["2024-03-04", "2024-03-11"], {"frequency": "W-SUN"}),
        (["2021-03-01T10:00Z", "2021-03-01T11:00Z"], {}),
    ],
)
def test_release_times_copied_from_the_periods_are_refused(store, periods, options):
    batch = pd.DataFrame({"observed_at": periods, "released_at": periods, "total": 1})
    with pytest.raises(ak.InputError, match="released at the start of its period") as refusal:
        store.ingest("x", batch, **options)
    assert store.ingest("rent", batch, **options, **advice(refusal, "in_advance")).new == len(periods)
    store.ingest("total", batch, **options, drop="released_at", delay="1d")
    assert store.describe("total").first_release > store.describe("rent").first_release


@pytest.mark.parametrize(
    ("periods", "lag", "options"),
    [
        (pd.date_range("2021-01-01", periods=3, freq="MS"), "5D", {}),
        (pd.to_datetime(["2021-01-15", "2021-02-15", "2021-03-15"]), "0D", {"frequency": "M"}),
        (pd.date_range("2021-03-01", periods=3, freq="3MS"), "0D", {"frequency": "Q"}),
        (pd.date_range("2021-01-01", periods=3, freq="YS"), "45D", {}),
        (pd.date_range("2024-03-04", periods=3, freq="7D"), "1D", {"frequency": "W-SUN"}),
        (pd.date_range("2021-01-01", periods=3, freq="MS"), "1h", {"timezone": "America/Chicago"}),
    ],
)
def test_release_times_counted_from_a_date_inside_the_period_are_refused(store, periods, lag, options):
    released = periods + pd.Timedelta(lag)
    released = released.tz_localize("UTC") if "timezone" in options else released
    batch = pd.DataFrame({"observed_at": periods, "released_at": released, "total": 1})
    for source in (batch, [batch[:1], batch[1:]]):
        with pytest.raises(ak.InputError, match="at the same point inside its period") as refusal:
            store.ingest("x", source, **options)
    assert store.ingest("x", batch, **options, **advice(refusal, "in_advance")).new == 3


@pytest.mark.parametrize("lags", [[-20, -20, -20], [14, 15, 14], [35, 35, 35]])
def test_forecasts_surveys_and_finished_months_are_not_in_advance(store, lags):
    periods = pd.date_range("2021-01-01", periods=3, freq="MS")
    batch = pd.DataFrame(
        {"observed_at": periods, "released_at": periods + pd.to_timedelta(lags, "D"), "v": 1}
    )
    assert store.ingest("x", batch).new == 3


def test_a_day_that_is_out_on_that_day_is_not_in_advance(store):
    periods = ["2021-03-01", "2021-03-02"]
    assert store.ingest(
        "x", pd.DataFrame({"observed_at": periods, "released_at": periods, "v": 1}), frequency="D"
    )
    month_ends = monthly([1, 2], delay=0)
    assert store.ingest("y", month_ends).new == 2


def history(months):
    return monthly(range(months), start="2000-01").drop(columns="released_at")


def shops(names):
    return pd.DataFrame({"shop": names, "observed_at": "2021-01", "sales": 1})


@pytest.mark.parametrize(
    ("whole", "cut", "options", "fault"),
    [
        (history(100), history(99), {"snapshot": True}, "ends at 2008-03-01.*reached 2008-04-01"),
        (history(100), history(100)[50:], {"snapshot": True}, "lacks the earlier periods"),
        (history(3), history(0), {"snapshot": True}, "is empty"),
        (shops(range(100)), shops(range(80)), {"snapshot": "dataset", "keys": "shop"}, "withdraw 20 rows"),
        (
            shops(range(1000)),
            shops(range(990)),
            {"snapshot": "dataset", "keys": "shop"},
            "lacks just the last rows",
        ),
        (
            shops(range(1000)).drop(columns="observed_at"),
            shops(range(990)).drop(columns="observed_at"),
            {"snapshot": "dataset", "keys": "shop", "frequency": "records"},
            "lacks just the last rows",
        ),
        (history(9).assign(k=1), history(5).assign(k=1), {"snapshot": "entity", "keys": "k"}, "ends at"),
    ],
)
def test_a_snapshot_that_may_have_been_cut_off_is_refused(store, whole, cut, options, fault):
    store.ingest("x", whole, released_at="2022-01-01", **options)
    before = files(store)
    with pytest.raises(ak.InputError, match=fault) as refusal:
        store.ingest("x", cut, released_at="2022-02-01", **options)
    assert files(store) == before
    report = store.ingest("x", cut, released_at="2022-02-01", **options, **advice(refusal, "shrinks"))
    assert report.withdrawn == report.omitted == len(whole) - len(cut)
    assert not store.ingest("x", cut, released_at="2022-02-01").committed


def test_a_cut_off_file_is_found_among_whole_ones(store, tmp_path):
    for month, rows in enumerate([50, 51, 20, 53], 1):
        history(rows).to_csv(tmp_path / f"x_2022-0{month}-01.csv", index=False)
    with pytest.raises(ak.InputError, match="released on 2022-03-01 ends at"):
        store.ingest("x", ak.sources.dumps(tmp_path / "*.csv"))


def test_snapshots_that_always_withdraw_much_need_no_option(store):
    tickets = [
        shops(range(30 * day, 30 * day + 100)).assign(released_at=f"2022-01-0{day}") for day in range(1, 6)
    ]
    store.ingest("x", pd.concat(tickets[:4]), keys="shop", snapshot="dataset")
    assert store.ingest("x", tickets[4]).withdrawn == 30


@pytest.mark.parametrize("limit", [None, "20KB"])
def test_a_few_entities_may_leave_from_anywhere_but_the_end(tmp_path, limit):
    store, staying = ak.Store(tmp_path, memory_limit=limit), [shop for shop in range(1000) if shop % 50 != 49]
    store.ingest("x", shops(range(1000)), keys="shop", snapshot="dataset", released_at="2022-01-01")
    with pytest.raises(ak.InputError, match="lacks just the last rows"):
        store.ingest("x", shops(range(980)), released_at="2022-02-01")
    assert store.ingest("x", shops(staying), released_at="2022-02-01").withdrawn == 20


def test_an_archive_and_an_older_snapshot_may_shrink(store, tmp_path):
    (path := tmp_path / "m.csv").write_text("date,X_20210301,X_20210401\n2021-01-01,1,1\n2021-02-01,2,\n")
    assert (
        store.ingest("matrix", ak.sources.vintage_matrix(path, blanks="absent"), frequency="M").withdrawn == 1
    )
    for day, rows in (("01", 50), ("03", 50), ("02", 5)):
        store.ingest("x", history(rows), released_at=f"2022-01-{day}", snapshot=True)
    assert len(store.as_of("2022-01-02").read("x")) == 5


def test_a_dataset_remembers_that_it_takes_snapshots(store):
    store.ingest("x", shops(["a", "b"]), keys="shop", snapshot="dataset", released_at="2022-01-01")
    assert store.ingest("x", shops(["a"]), released_at="2022-02-01").withdrawn == 1
    store.ingest("x", shops(["c"]), released_at="2022-03-01", snapshot=False)
    assert store.as_of().read("x")["shop"].tolist() == ["a", "c"]
    assert store.describe("x").snapshot == "dataset"


def test_a_back_dated_correction_is_not_taken_for_a_snapshot_in_silence(store):
    for day in ("01", "03"):
        store.ingest("x", history(50), released_at=f"2022-01-{day}", snapshot=True)
    correction = history(1).assign(value=9)
    with pytest.raises(ak.InputError, match="would withdraw 49 rows") as refusal:
        store.ingest("x", correction, released_at="2022-01-02")
    assert (
        store.ingest("x", correction, released_at="2022-01-02", **advice(refusal, "snapshot")).withdrawn == 0
    )


def test_a_dataset_of_format_1_learns_its_snapshots_from_the_next(tmp_path):
    store = ak.Store(shutil.copytree(Path(__file__).parent / "format1" / "store", tmp_path / "store"))
    rows = pd.DataFrame({"id": [1, 1, 3], "observed_at": ["2020-01", "2020-02", "2020-02"], "value": 1})
    store.ingest("by_dataset", rows, released_at="2020-04-10", snapshot="dataset")
    assert store.ingest("by_dataset", rows[:2], released_at="2020-05-10").withdrawn == 1


@pytest.mark.parametrize("digits", ["1234567890123456789", "-12345678901234567.89", "0.1234567890123456789"])
def test_a_decimal_that_a_float_cannot_hold_is_refused(store, digits):
    with pytest.raises(ak.InputError, match=f"row 2: column 'value' would lose digits as float .{digits}"):
        store.ingest("x", monthly([Decimal(1), Decimal(digits)]))


@pytest.mark.parametrize("kind", [pa.string(), pa.int64()])
def test_a_decimal_keeps_its_digits_as_text_or_an_integer(store, kind):
    exact = pa.array([Decimal("1234567890123456789")]).cast(kind)
    store.ingest("x", pa.Table.from_pandas(monthly([0])).set_column(2, "value", exact))
    assert str(store.as_of().read("x")["value"].item()) == "1234567890123456789"


def test_a_wide_decimal_type_with_few_digits_is_taken(store):
    values = pa.array(
        [Decimal("0.07"), None, Decimal("1e19"), Decimal("0.30000000000000004")], pa.decimal128(38, 18)
    )
    store.ingest("x", pa.Table.from_pandas(monthly([0] * 4)).set_column(2, "value", values))
    assert cells(store.as_of().read("x")["value"]) == [0.07, 1e19, 0.1 + 0.2]


EVENTS = "b,p,observed_at,released_at,v,n\n1,1,2024-03-01,2024-03-01,5,1\n1,2,2024-03-02,2024-04-02,6,2\n"
LOG = {"frequency": "events", "event_id": ["b", "p"], "since": "2024-01-01", "reported_within": "1d"}
TOTALS = "observed_at,released_at,v,n\n2021-03-01,2021-03-01,5,1\n2021-04-01,2021-04-01,6,2\n"
CUT = "observed_at,released_at,v\n2021-03,2021-06-01,5\n2021-04,2021-06-01,6\n2021-03,2021-07-01,5\n"


@pytest.mark.parametrize("way", ["command", "plan"])
@pytest.mark.parametrize(
    ("text", "options", "needed"),
    [
        (EVENTS, LOG | {"drop": ["n"]}, {"late": "accept"}),
        (TOTALS, {"columns": ["v"]}, {"in_advance": True}),
        (CUT, {"snapshot": True}, {"shrinks": True}),
        (EVENTS, LOG | {"drop": ["n"]}, {"reported_within": "31d"}),
        ("observed_at,v\n2024-03-04,1\n2024-03-11,2\n", {"delay": "1d"}, {"frequency": "W-SUN"}),
    ],
)
def test_each_option_works_in_the_command_and_in_a_plan(store, tmp_path, way, text, options, needed):
    (path := tmp_path / "a.csv").write_text(text)

    def loads(options):
        if way == "plan":
            lines = "\n".join(f"{name} = {json.dumps(value)}" for name, value in options.items())
            (plan := tmp_path / "plan.toml").write_text(f"[datasets.x]\npath = 'a.csv'\n{lines}")
            arguments = ["backfill", str(plan), "--store", store.path]
        else:
            arguments = ["ingest", store.path, "x", str(path)]
            for name, values in options.items():
                flag = f"--{name.replace('_', '-')}"
                for value in values if isinstance(values, list) else [values]:
                    arguments.append(flag if name in ("in_advance", "shrinks") else f"{flag}={value}")
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        return stop.value.code == 0

    assert not loads(options)
    assert loads(options | needed)
    assert list(store.describe("x").columns) == ["v"]
