"""Long columns are typed on several threads, and a file is parsed in small blocks. Neither changes an answer."""

import pytest

import asknown as ak

HEADER = "id,observed_at,released_at,value\n"
ROWS = 140_000


def test_a_row_may_be_longer_than_a_block(tmp_path):
    note = "x" * 2_000_000
    rows = "".join(f"e{n},2020-01-01,2020-03-01,short\n" for n in range(2000))
    (path := tmp_path / "a.csv").write_text(f"{HEADER}{rows}a,2020-01-01,2020-03-01,{note}\n")
    store = ak.Store(tmp_path / "store")
    store.ingest("x", path, keys=["id"], frequency="M")
    assert store.as_of("2020-03-01").read("x")["value"].max() == note


def test_bad_columns_of_a_long_file_are_named_in_their_order(tmp_path):
    rows = "".join(f"e{n},2020-01-01,2020-03-01,{n}.5\n" for n in range(ROWS))
    (path := tmp_path / "a.csv").write_text(f"{HEADER}{rows}a,2020-01-01,2020-03-01,?\nb,soon,2020-03-01,1\n")
    faults = rf"row {ROWS + 3}, column observed_at: 'soon'.*\n.*row {ROWS + 2}, column value: '\?'"
    with pytest.raises(ak.InputError, match=faults):
        ak.Store(tmp_path / "store").ingest("x", path, keys=["id"], frequency="M")


def test_a_long_cell_may_stand_in_the_first_row(tmp_path):
    note = "x" * 200_000
    (path := tmp_path / "a.csv").write_text(f"{HEADER}a,2020-01-01,2020-03-01,{note}\n")
    store = ak.Store(tmp_path / "store")
    store.ingest("x", path, keys=["id"], frequency="M")
    assert store.as_of().read("x")["value"].item() == note
