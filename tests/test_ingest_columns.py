"""Which columns an ingest loads, and what happens when they come and go."""

import pytest

import asknown as ak
from tests.tables import advice, cells, monthly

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


WIDE = monthly([1, 2]).assign(more=[5, 6])


def in_each_order(tmp_path, one, other):
    """A store and its files, for both orders, loaded in two ingests and in one."""
    for number, batches in enumerate([(one, other), (other, one)]):
        paths = [tmp_path / f"{number}-{place}.csv" for place in (0, 1)]
        for batch, path in zip(batches, paths, strict=True):
            batch.to_csv(path, index=False)
        yield ak.Store(tmp_path / f"apart-{number}"), paths
        yield ak.Store(tmp_path / f"together-{number}"), [paths]


def test_a_file_with_an_extra_column_loads_in_either_order(tmp_path):
    remarks = []
    for store, sources in in_each_order(tmp_path, WIDE, monthly([3], start="2021-03")):
        remarks.append([store.ingest("x", source) for source in sources][-1].remarks)
        read = store.as_of().read("x")
        assert (cells(read["value"]), cells(read["more"])) == ([1, 2, 3], [5, 6, None])
    assert remarks[::2] == ["; columns gone: 'more'", "; columns added: 'more'"]


def test_a_revision_that_lacks_a_column_is_refused_in_either_order(tmp_path):
    for store, sources in in_each_order(tmp_path, WIDE, monthly([7], delay=90)):
        for source in sources[:-1]:
            store.ingest("x", source)
        with pytest.raises(ak.InputError, match=r"lacks the column 'more'.*2021-01-01") as refusal:
            store.ingest("x", sources[-1])
        store.ingest("x", sources[-1], **advice(refusal, "shrinks"))
        assert cells(store.as_of().read("x")["more"]) == [None, 6]


def test_a_column_that_goes_as_another_comes_may_be_a_renaming(store):
    store.ingest("x", WIDE)
    renamed = monthly([3], start="2021-03").assign(extra=7)[["observed_at", "released_at", "extra", "value"]]
    with pytest.raises(ak.InputError, match="lacks the value columns 'more'") as refusal:
        store.ingest("x", renamed)
    assert store.ingest("x", renamed, dry_run=True, **advice(refusal, "shrinks")).columns_added == ("extra",)
    store.ingest("x", renamed, **advice(refusal, "rename"))
    assert cells(store.as_of().read("x")["more"]) == [5, 6, 7]


def test_the_report_names_the_columns_that_a_snapshot_gains_and_loses(store):
    snapshot = WIDE.drop(columns="released_at")
    store.ingest("x", snapshot, released_at="2021-04-01", snapshot=True)
    renamed = snapshot.rename(columns={"more": "extra"})
    report = store.ingest("x", renamed, released_at="2021-05-01")
    assert str(report).endswith("; columns added: 'extra'; columns gone: 'more' (version 2)")
    assert not store.ingest("x", renamed, released_at="2021-06-01").remarks
