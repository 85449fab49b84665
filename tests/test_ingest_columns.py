"""Which columns an ingest loads, and what happens when they come and go."""

import pytest

import asknown as ak
from tests.tables import cells, monthly

FILE = "X,date,location,value,note\n1,2024-01,01,5,1\n2,2024-02,01,6,see below\n"


@pytest.mark.parametrize("choice", [{"columns": "value"}, {"drop": ["x", "note"]}])
def test_a_column_that_is_left_out_is_never_read(store, tmp_path, choice):
    (path := tmp_path / "a.csv").write_text(FILE)
    store.ingest("x", path, keys="location", released_at="2024-03-01", **choice)
    read = store.as_of().read("x")
    assert (list(read), cells(read["value"])) == (["location", "observed_at", "value"], [5, 6])


@pytest.mark.parametrize("choice", [{"columns": "v"}, {"columns": "value"}, {"drop": "w"}, {"drop": "more"}])
def test_a_renamed_column_is_picked_by_either_name(store, choice):
    store.ingest("x", monthly([1]).assign(more=[[1]]), rename={"value": "v", "more": "w"}, **choice)
    assert list(store.describe("x").columns) == ["v"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"columns": ["value", "mroe"]}, "columns= names 'mroe'"),
        ({"drop": "mroe"}, "drop= names 'mroe'.*would gain 'value', 'more'"),
        ({"columns": "value", "drop": "more"}, "Give one"),
        ({"drop": "more", "keys": "more"}, "is a key"),
        ({"drop": [3]}, "names of columns"),
    ],
)
def test_a_mistaken_choice_of_columns_is_refused(store, choice, message):
    with pytest.raises(ak.InputError, match=message):
        store.ingest("x", monthly([1]).assign(more=2), **choice)


def test_a_later_file_need_not_have_the_column_that_is_dropped(store):
    store.ingest("x", monthly([1]).assign(more=2), drop="more")
    assert store.ingest("x", monthly([1, 2]), drop="more").new == 1
