import json

import pandas as pd
import pytest

import asknown as ak
from tests.sources.helpers import archive, changes, series, typed_rows, vintages, workbook, write

CHANGES = [
    ("2021-01-01", "2021-02-05", 1),
    ("2021-01-01", "2021-04-02", 1.5),
    ("2021-02-01", "2021-02-05", 2),
    ("2021-02-01", "2021-04-02", None),
    ("2021-03-01", "2021-02-05", 3),
    ("2021-04-01", "2021-03-05", 4),
]
LAYOUTS = {
    "Observations by Real-Time Period": """period_start_date,X,realtime_start_date,realtime_end_date
2021-01-01,1,2021-02-05,2021-04-01
2021-01-01,1.5,2021-04-02,.
2021-02-01,2,2021-02-05,2021-04-01
2021-03-01,3,2021-02-05,
2021-04-01,4,2021-03-05,9999-12-31
""",
    "Observations by Vintage Date, All Observations": """observation_date,X_20210205,X_20210305,X_20210402
2021-01-01,1,1,1.5
2021-02-01,2,2,
2021-03-01,3,3,3
2021-04-01,,4,4
""",
    "Observations by Vintage Date, New and Revised Observations Only": """\
observation_date,X_20210205,X_20210402,X_20210305
2021-01-01,1,1.5,
2021-02-01,2,.,
2021-03-01,3,,
2021-04-01,,,4
""",
}
LONG, ALL, REVISED = LAYOUTS.values()
FIRST_RELEASES = """realtime_start,realtime_end,date,value
2021-02-05,2021-03-04,2021-01-01,1
2021-03-05,2021-04-01,2021-02-01,2
2021-04-02,9999-12-31,2021-03-01,3
"""


def reply(path, rows, **envelope):
    envelope = {"realtime_start": "1776-07-04", "realtime_end": "9999-12-31", "count": len(rows), **envelope}
    return write(path, json.dumps({**envelope, "observations": rows}))


@pytest.mark.parametrize("saved_as", ["zip", "zipped text", "folder", "workbook"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_download_gives_the_same_history(store, tmp_path, layout, saved_as):
    readme, text = f"Series ID: X\nOutput Format: {layout}", LAYOUTS[layout]
    if saved_as == "workbook":
        path = workbook(
            tmp_path / "X.xlsx", README=[[line] for line in readme.splitlines()], Obs=typed_rows(text)
        )
    elif saved_as == "folder":
        write(tmp_path / "X/README.txt", readme)
        path = write(tmp_path / "X/data.csv", text).parent
    else:
        member = {"data.csv": text} if saved_as == "zip" else {"X_2.txt": text.replace(",", "\t")}
        path = archive(tmp_path / "X.zip", {"README.txt": readme, **member})
    store.ingest("x", path)
    assert changes(store, "x") == CHANGES
    assert store.describe("x").spec.timezone == "America/Chicago"


def test_different_layouts_go_into_one_dataset(store, tmp_path):
    store.ingest("x", write(tmp_path / "long.csv", LONG))
    report = store.ingest("x", write(tmp_path / "wide.csv", ALL))
    assert (report.new, report.revised, report.withdrawn) == (0, 0, 0)
    assert changes(store, "x") == CHANGES


def test_blanks_that_could_mean_unchanged_are_refused_until_the_user_says(store, tmp_path):
    path = write(tmp_path / "X_3.csv", REVISED)
    with pytest.raises(ak.AsknownError, match=r'row 2.*blanks="unchanged"'):
        store.ingest("x", path)
    store.ingest("x", ak.sources.alfred(path, blanks="unchanged"))
    assert changes(store, "x") == CHANGES
    store.ingest("whole", ak.sources.alfred(path, blanks="absent"))
    assert series(store, "whole", "2021-03-05") == {"2021-04-01": 4}


def test_a_readme_among_many_downloads_is_not_trusted(store, tmp_path):
    write(tmp_path / "in/README.txt", "Output Format: Observations by Vintage Date, All Observations")
    write(tmp_path / "in/X_2.csv", ALL)
    with pytest.raises(ak.AsknownError, match="blanks="):
        store.ingest("x", write(tmp_path / "in/X_3.csv", REVISED))


def test_the_download_of_first_releases_has_no_ends(store, tmp_path):
    text = "period_start_date,X,realtime_start_date\n2021-01-01,1,2021-02-05\n2021-02-01,2,2021-03-05\n"
    store.ingest("x", archive(tmp_path / "X.zip", {"obs.,_initial_release_only.csv": text}), frequency="M")
    assert changes(store, "x") == [("2021-01-01", "2021-02-05", 1), ("2021-02-01", "2021-03-05", 2)]


def test_the_end_of_a_first_release_is_no_withdrawal(store, tmp_path):
    path = write(tmp_path / "x.csv", FIRST_RELEASES)
    with pytest.raises(ak.AsknownError, match="first_releases=True"):
        store.ingest("x", path)
    store.ingest("x", ak.sources.alfred(path, first_releases=True))
    rows = pd.read_csv(path, dtype=str).to_dict("records")
    store.ingest("json", reply(tmp_path / "x.json", rows, output_type=4))
    store.ingest("ended", ak.sources.alfred(path, first_releases=False))
    assert len(series(store, "x")) == len(series(store, "json")) == 3
    assert series(store, "ended") == {"2021-03-01": 3}


def test_the_edges_of_a_window_are_neither_releases_nor_withdrawals(store, tmp_path):
    store.ingest("x", write(tmp_path / "long.csv", LONG))
    window = """realtime_start,realtime_end,date,value
        2021-02-20,2021-03-20,2021-01-01,1
        2021-02-20,2021-03-20,2021-02-01,2
        2021-02-20,2021-03-20,2021-03-01,3
        2021-03-05,2021-03-20,2021-04-01,4"""
    store.ingest("x", write(tmp_path / "window.csv", window))
    assert changes(store, "x") == CHANGES
    assert vintages(store, "x") == ["2021-02-05", "2021-03-05", "2021-04-02"]


@pytest.mark.parametrize("output_type", [2, 3])
def test_the_edge_columns_of_a_wide_reply_are_no_releases(store, tmp_path, output_type):
    rows = [
        {"date": "2021-01-01", "X_20210205": "1", "X_20210305": "1", "X_20210320": "1"},
        {"date": "2021-02-01", "X_20210205": "2", "X_20210305": ".", "X_20210320": "."},
        {"date": "2021-03-01", "X_20210205": ".", "X_20210305": "3", "X_20210320": "3"},
    ]
    if output_type == 3:
        rows = [
            {"date": "2021-03-01", "X_20210305": "3"},
            {**rows[1], "X_20210320": None},
            {"date": "2021-01-01", "X_20210205": "1"},
        ]
    window = {"realtime_start": "2021-02-05", "realtime_end": "2021-03-20"}
    store.ingest("x", reply(tmp_path / "x.json", rows, output_type=output_type, **window))
    assert series(store, "x", "2021-02-05") == {"2021-01-01": 1, "2021-02-01": 2}
    assert series(store, "x") == {"2021-01-01": 1, "2021-03-01": 3}
    assert vintages(store, "x") == ["2021-02-05", "2021-03-05"]


def test_a_date_limited_graph_erases_nothing_outside_its_periods(store, tmp_path):
    store.ingest("x", write(tmp_path / "long.csv", LONG))
    store.ingest(
        "x", write(tmp_path / "alfredgraph.csv", "observation_date,X_20210601\n2021-03-01,\n2021-04-01,5")
    )
    assert series(store, "x") == {"2021-01-01": 1.5, "2021-04-01": 5}


def test_two_series_are_never_mixed_in_one(store, tmp_path):
    write(tmp_path / "in/x.csv", ALL)
    write(tmp_path / "in/y.csv", ALL.replace("X_2021", "Y_2022"))
    graph = "observation_date,X_20210601,Y_20210601\n2021-01-01,1,7\n2021-02-01,2,8\n2021-03-01,3,"
    for source in (tmp_path / "in", write(tmp_path / "graph.csv", graph)):
        with pytest.raises(ak.AsknownError, match=r'keys=\["series"\]'):
            store.ingest("both", source)
    store.ingest("both", [tmp_path / "in", tmp_path / "graph.csv"], keys=["series"])
    assert series(store, "both", "2021-06-01", series="Y") == {"2021-01-01": 7, "2021-02-01": 8}
    assert series(store, "both", "2021-04-02", series="X") == {
        "2021-01-01": 1.5,
        "2021-03-01": 3,
        "2021-04-01": 4,
    }


def test_a_clients_frame_with_text_values_is_numbers(store):
    frame = pd.DataFrame({"realtime_start": "2021-05-01", "date": ["2021-01-01", "2021-02-01", "2021-03-01"]})
    store.ingest("x", frame.assign(value=["1.5", ".", "3"]))
    assert series(store, "x") == {"2021-01-01": 1.5, "2021-03-01": 3}


def test_renaming_the_clocks_by_hand_does_not_store_the_end_as_a_value(store, tmp_path):
    rename = {"period_start_date": "observed_at", "realtime_start_date": "released_at", "X": "rate"}
    store.ingest("x", write(tmp_path / "long.csv", LONG), rename=rename)
    assert list(store.describe("x").columns) == ["rate"]
    assert changes(store, "x", "rate") == CHANGES


@pytest.mark.parametrize(
    ("envelope", "message"),
    [({"count": 900}, "one page"), ({"error_code": 400, "error_message": "Bad Request."}, "error reply")],
)
def test_a_reply_that_is_not_whole_is_refused(store, tmp_path, envelope, message):
    row = {"realtime_start": "2021-02-05", "realtime_end": "9999-12-31", "date": "2021-01-01", "value": "1"}
    with pytest.raises(ak.AsknownError, match=message):
        store.ingest("x", reply(tmp_path / "x.json", [row], **envelope))


@pytest.mark.parametrize("header", ["observation_date", "DATE", "\ufeffobservation_date"])
def test_a_dot_in_freds_csv_is_a_missing_number_and_the_file_needs_a_release(store, tmp_path, header):
    rows = "2021-07-01,1.5\n2021-07-02,0\n2021-07-05,.\n2021-07-06,\n2021-07-07,-0.25"
    path = write(tmp_path / "R.csv", f"{header},R\n{rows}")
    with pytest.raises(ak.AsknownError, match=r"no release dates.*released_at=.*delay="):
        store.ingest("r", path)
    store.ingest("r", path, released_at="2021-07-08")
    assert store.describe("r").columns == {"value": "float"}
    assert series(store, "r") == {"2021-07-01": 1.5, "2021-07-02": 0, "2021-07-07": -0.25}


def test_a_polars_frame_with_keys_has_its_withdrawals(store, tmp_path):
    polars = pytest.importorskip("polars")
    frame = polars.read_csv(write(tmp_path / "long.csv", LONG), infer_schema=False)
    for name, kind in (("text", polars.String), ("category", polars.Categorical)):
        store.ingest(name, frame.with_columns(series_id=polars.lit("X").cast(kind)))
        assert changes(store, name) == CHANGES


def window(path, opens, closes, **values):
    """A download in which nothing changes. Its values are named by their months of 2021."""
    rows = [
        f"{pd.Timestamp(f'{month} 2021').date()},{value},{opens},{closes}" for month, value in values.items()
    ]
    return write(path, "\n".join(["period_start_date,X,realtime_start_date,realtime_end_date", *rows]))


@pytest.mark.parametrize("keys", [None, ["series"]])
@pytest.mark.parametrize("steps", [["ab"], ["ba"], ["a", "b"], ["b", "a"], ["a", "b", "a", "b"]], ids=str)
def test_a_value_that_is_dropped_where_two_windows_meet_is_withdrawn(store, tmp_path, steps, keys):
    window(tmp_path / "a.csv", "2021-04-05", "2021-04-30", jan=1, feb=2, mar=3)
    window(tmp_path / "b.csv", "2021-05-01", "2021-05-31", jan=1, mar=3, apr=4)
    for step in steps:
        store.ingest("x", [tmp_path / f"{name}.csv" for name in step], keys=keys)
    assert [row for row in changes(store, "x") if row[0] == "2021-02-01"] == [
        ("2021-02-01", "2021-04-05", 2),
        ("2021-02-01", "2021-05-01", None),
    ]
    assert series(store, "x") == {"2021-01-01": 1, "2021-03-01": 3, "2021-04-01": 4}


@pytest.mark.parametrize("whole", [True, False])
def test_a_window_that_may_have_been_cut_to_some_periods_is_refused(store, load_by, tmp_path, whole):
    load_by(window(tmp_path / "a.csv", "2021-04-05", "2021-04-30", jan=1, feb=2, mar=3))
    later = window(tmp_path / "b.csv", "2021-05-01", "2021-05-31", feb=2, mar=3)
    assert f"ak.sources.alfred(path, whole={whole})" in load_by.refusal(later)
    load_by(later, "alfred", whole=whole)
    assert ("2021-01-01" not in series(store, "x")) == whole


def test_a_list_of_changes_is_no_window(store, tmp_path):
    store.ingest("x", window(tmp_path / "a.csv", "2021-04-05", "2021-04-30", jan=1, feb=2, mar=3))
    store.ingest("x", window(tmp_path / "b.csv", "2021-05-01", "9999-12-31", jan=1.5, apr=4))
    assert list(series(store, "x").values()) == [1.5, 2, 3, 4]


def test_a_period_that_the_next_wide_reply_lacks_is_withdrawn(store, tmp_path):
    for opens, closes, months in [("2021-04-05", "2021-04-30", "123"), ("2021-05-01", "2021-05-31", "13")]:
        cells = {f"X_{day.replace('-', '')}": "1" for day in (opens, closes)}
        rows = [{"date": f"2021-0{month}-01", **cells} for month in months]
        store.ingest("x", reply(tmp_path / "x.json", rows, realtime_start=opens, realtime_end=closes))
    assert [len(series(store, "x", day)) for day in ("2021-04-30", "2021-05-01")] == [3, 2]


@pytest.mark.parametrize("partition", ["period_start_date", "realtime_start_date"])
def test_partitions_are_one_download(store, tmp_path, partition):
    frame = pd.read_csv(write(tmp_path / "long.csv", LONG), dtype=str)
    frame.to_parquet(tmp_path / "parts", partition_cols=[partition])
    store.ingest("x", tmp_path / "parts")
    assert changes(store, "x") == CHANGES


def test_downloads_of_different_periods_in_one_window_withdraw_nothing(store, tmp_path):
    store.ingest("x", window(tmp_path / "a.csv", "2021-04-05", "2021-04-30", jan=1, feb=2, mar=3))
    store.ingest("x", window(tmp_path / "b.csv", "2021-04-05", "2021-04-30", mar=3, apr=4))
    assert list(series(store, "x").values()) == [1, 2, 3, 4]
