import csv
import io
import shlex

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import asknown as ak
from asknown import _export
from asknown._text import write_csv
from asknown.cli import main

ROWS = pd.DataFrame(
    [
        ("2021-01", "2021-02-05", 1.0),
        ("2021-02", "2021-03-05", 2.0),
        ("2021-01", "2021-03-05", 1.5),
        ("2021-02", "2021-04-02", 2.0),
        ("2021-01", "2021-05-07", None),
    ],
    columns=["observed_at", "released_at", "value"],
)


def export(view, name, path, **options):
    _export.export_file(view, name, path, **options)


def text(view, name, **options):
    write_csv(_export.export_table(view, name, **options), (stream := io.StringIO()).write)
    return stream.getvalue()


def assert_same(store, name, other):
    view = store.as_of()
    pd.testing.assert_frame_equal(view.history(name), view.history(other))
    pd.testing.assert_frame_equal(view.releases(name), view.releases(other))


def run(*arguments):
    with pytest.raises(SystemExit) as exit:
        main([str(argument) for argument in arguments])
    assert not exit.value.code


def test_each_column_of_the_matrix_is_the_series_as_it_stood(store):
    store.ingest("x", ROWS)
    matrix = store.as_of().vintages("x")
    assert list(matrix.columns) == list(pd.to_datetime(ROWS["released_at"].unique()))
    for vintage in matrix.columns:
        expected = store.as_of(vintage).read("x").set_index("observed_at")["value"]
        assert matrix[vintage].dropna().to_dict() == expected.to_dict()
    assert store.as_of("2021-03-04").vintages("x").shape == (1, 1)
    with pytest.warns(ak.AsknownWarning, match="starts on 2021-02-05"):
        assert store.as_of("2020-01-01").vintages("x").shape == (0, 0)


def test_a_matrix_is_of_one_column_and_may_be_of_some_entities(store, monkeypatch):
    panel = pd.concat([ROWS.assign(shop="a"), ROWS[:1].assign(shop="b")]).assign(note="ok")
    store.ingest("x", panel, keys=["shop"])
    view = store.as_of()
    with pytest.raises(ak.AsknownError, match="column="):
        view.vintages("x")
    assert view.vintages("x", column="note").index.names == ["shop", "observed_at"]
    assert view.vintages("x", column="value", keys={"shop": "b"}).to_numpy().tolist() == [[1]]
    monkeypatch.setattr(_export.matrix, "MAX_CELLS", 11)
    with pytest.raises(ak.AsknownError, match="12 cells, past the limit"):
        view.vintages("x", column="value")


def test_an_export_shows_nothing_after_its_cutoff(store):
    store.ingest("x", ROWS)
    assert text(store.as_of("2021-05-06"), "x").splitlines() == [
        "date,realtime_start,realtime_end,value",
        "2021-01-01,2021-02-05,2021-03-04,1.0",
        "2021-01-01,2021-03-05,2021-04-01,1.5",
        "2021-01-01,2021-04-02,9999-12-31,1.5",
        "2021-02-01,2021-03-05,9999-12-31,2.0",
    ]
    assert text(store.as_of(), "x", layout="matrix").splitlines() == [
        "observed_at,2021-02-05,2021-03-05,2021-04-02,2021-05-07",
        "2021-01-01,1.0,1.5,1.5,.",
        "2021-02-01,,2.0,2.0,2.0",
    ]


@settings(max_examples=25)
@given(
    cells=st.dictionaries(
        st.tuples(st.sampled_from(["01", "b"]), st.integers(1, 3), st.integers(4, 7)),
        st.sampled_from([1.0, 0.1 + 0.2, None]),
    ),
    layout=st.sampled_from(["long", "matrix"]),
    suffix=st.sampled_from(["csv", "parquet"]),
    keyed=st.booleans(),
    time=st.sampled_from(["", "T08:30:00.25Z"]),
)
def test_an_export_ingests_back_to_the_same_answers(tmp_path_factory, cells, layout, suffix, keyed, time):
    cells |= {("01", 1, 3): 5.0, ("b", 1, 3): 6.0}
    rows = [
        (shop, f"2021-0{period}", f"2021-0{release}-09{time}", value)
        for (shop, period, release), value in cells.items()
    ]
    frame = pd.DataFrame(rows, columns=["shop", "observed_at", "released_at", "value"])
    spec = {"keys": ["shop"] if keyed else [], "frequency": "M", "timezone": "Asia/Tokyo"}
    folder = tmp_path_factory.mktemp("export")
    store = ak.Store(folder / "store")
    store.ingest("x", frame if keyed else frame[frame["shop"] == "b"].drop(columns="shop"), **spec)
    export(store.as_of(), "x", path := folder / f"x.{suffix}", layout=layout)
    store.ingest("back", path, **(spec if suffix == "csv" else {}))

    view = store.as_of()
    assert store.describe("back").spec == store.describe("x").spec
    pd.testing.assert_frame_equal(view.history("back"), view.history("x"))
    for n in (1, 2, 3):
        back, original = (view.read({"v": ak.col(name).nth_release(n)}) for name in ("back", "x"))
        pd.testing.assert_frame_equal(back, original)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_every_type_of_value_comes_back(store, tmp_path, suffix):
    frame = ROWS.assign(
        n=pd.array([2**60 + 1, None, 3, 4, 5], "Int64"),
        open=pd.array([True, None, False, True, True], "boolean"),
        note=['say "hi", twice', None, "two\nlines", "NA", "é"],
        date=pd.to_datetime(["2021-06-01", None, "2021-06-02", None, None]),
        seen=pd.Timestamp("2021-06-01T08:30Z"),
    )
    store.ingest("x", frame)
    export(store.as_of(), "x", path := tmp_path / f"x.{suffix}")
    store.ingest("back", path, frequency="M")
    assert_same(store, "x", "back")
    assert store.describe("back").spec.timezone is None


def test_records_without_periods_and_assumptions_come_back(store, tmp_path):
    records = ROWS.rename(columns={"observed_at": "id"})
    store.ingest("x", records, keys=["id"], frequency="records")
    store.ingest("nber", ak.sources.nber())
    for name in ("x", "nber"):
        export(store.as_of(), name, path := tmp_path / f"{name}.parquet")
        store.ingest(f"{name}_back", path)
        assert_same(store, name, f"{name}_back")
    assert store.describe("nber_back").assumptions == store.describe("nber").assumptions != ()


@pytest.mark.parametrize("layout", ["long", "matrix"])
def test_text_that_a_spreadsheet_would_run_stays_text(store, tmp_path, layout):
    shops = ["=1+1", "+A1", "-A1", "@SUM(A1)", "'=quoted", "'plain"]
    frame = pd.DataFrame(
        {"=shop": shops, "observed_at": "2021-01", "released_at": "2021-02-05", "value": -1.5}
    )
    store.ingest("x", frame, keys=["=shop"])
    export(store.as_of(), "x", path := tmp_path / "x.csv", layout=layout)
    cells = {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}
    assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} == {"-1.5"}
    store.ingest("back", path, keys=["=shop"], frequency="M")
    assert_same(store, "x", "back")


@pytest.mark.parametrize("layout", ["long", "matrix"])
def test_real_vintages_come_back(store, real_data, tmp_path, layout):
    store.ingest("x", real_data / "philadelphia_fed/ROUTPUTQvQd.xlsx")
    export(store.as_of(), "x", path := tmp_path / "x.csv", layout=layout)
    store.ingest("back", path)
    assert_same(store, "x", "back")


@pytest.mark.parametrize(
    ("target", "message"), [("x.xlsx", r"\.csv or \.parquet"), ("none/x.csv", "Cannot write")]
)
def test_a_bad_target_is_refused(store, tmp_path, target, message):
    store.ingest("x", ROWS)
    with pytest.raises(ak.AsknownError, match=message):
        export(store.as_of(), "x", tmp_path / target)


@pytest.mark.parametrize("layout", ["long", "matrix"])
def test_the_command_says_how_to_ingest_its_csv_back(store, tmp_path, capsys, layout):
    store.ingest(
        "x", ROWS.assign(**{"shop id": "01"}), keys=["shop id"], timezone="Asia/Tokyo", release_time="08:30"
    )
    run("export", store.path, "x", "--layout", layout, "--as-of", "2021-04-02")
    printed = capsys.readouterr()
    (path := tmp_path / "x.csv").write_text(printed.out)
    run("ingest", store.path, "back", path, *shlex.split(printed.err.partition(" give ")[2]))
    pd.testing.assert_frame_equal(store.as_of().history("back"), store.as_of("2021-04-02").history("x"))
    assert store.describe("back").spec.clock == store.describe("x").spec.clock


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_event_log_comes_back_with_its_cancellations(store, tmp_path, suffix):
    rows = [
        ("a", "e1", "2021-01-10", "2021-01-11", 5.0),
        ("a", "e2", "2021-01-20", "2021-01-21", 7.0),
        ("a", "e1", None, "2021-02-01", None),
    ]
    log = pd.DataFrame(rows, columns=["user", "id", "observed_at", "released_at", "amount"])
    spec = {
        "keys": ["user"],
        "frequency": "events",
        "event_id": "id",
        "since": "2021-01-01",
        "reported_within": "2d",
    }
    store.ingest("x", log, **spec)
    export(store.as_of(), "x", path := tmp_path / f"x.{suffix}")
    store.ingest("back", path, **(spec if suffix == "csv" else {}))
    assert store.describe("back").spec == store.describe("x").spec
    assert_same(store, "x", "back")


@pytest.mark.parametrize("key", ["index", "level_0", "2021-03-05"])
def test_a_keys_name_does_not_change_its_matrix(store, key):
    store.ingest("x", pd.concat([ROWS[:3].assign(**{key: 1}), ROWS[:1].assign(**{key: 0})]), keys=key)
    assert text(store.as_of(), "x", layout="matrix").splitlines() == [
        f"{key},observed_at,2021-02-05,2021-03-05",
        "0,2021-01-01,1.0,",
        "1,2021-01-01,1.0,1.5",
        "1,2021-02-01,,2.0",
    ]


def test_quiet_vintages_repeat_each_entitys_own_last_change(store):
    rows = [
        ("a", "2021-01", "2021-03-01", None),
        ("b", "2021-02", "2021-03-01", 2.0),
        ("b", "2021-02", "2021-03-02", 2.0),
        ("b", "2021-02", "2021-03-03", 2.0),
        ("b", "2021-01", "2021-03-04", 1.0),
        ("b", "2021-01", "2021-03-05", 1.0),
        ("b", "2021-02", "2021-03-06", 3.0),
    ]
    store.ingest("x", pd.DataFrame(rows, columns=["shop", *ROWS]).assign(other=0), keys="shop", frequency="M")
    assert text(store.as_of(), "x", column="value").splitlines()[1:] == [
        "b,2021-01-01,2021-03-04,2021-03-04,1.0",
        "b,2021-01-01,2021-03-05,9999-12-31,1.0",
        "b,2021-02-01,2021-03-01,2021-03-01,2.0",
        "b,2021-02-01,2021-03-02,2021-03-02,2.0",
        "b,2021-02-01,2021-03-03,2021-03-05,2.0",
        "b,2021-02-01,2021-03-06,9999-12-31,3.0",
    ]
