import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import asknown as ak
from asknown._training import provenance
from asknown._training.comparison import first_difference
from tests.tables import cells, days, monthly

OLD = Path(__file__).parent / "old_outputs"
RECIPE = """
store = "test.store"
as_of = 2021-06-30
[features]
change = 'ak.col("x").diff(1)'
[labels]
next = 'ak.col("x").exact(1)'
[decisions]
"""


@pytest.fixture
def recipe(store, tmp_path):
    rows = pd.concat([monthly([1, 2, 4, 8], id="01"), monthly([5, 6], id="02")]).drop(columns="released_at")
    store.ingest("x", rows, keys="id", delay="10d")

    def write(decisions, text=RECIPE):
        (tmp_path / "training.toml").write_text(text + decisions)
        return tmp_path / "training.toml"

    return write


def test_a_recipe_lists_decisions_by_rule(recipe):
    rule = 'start = "2021-02-15"\nend = 2021-04-30\nevery = "M"\nentities = "x"\nmax_age = "1mo"'
    frame = ak.build(recipe(rule)).to_pandas()
    assert days(frame["decided_at"]) == ["2021-02-28", "2021-02-28", "2021-03-31", "2021-03-31", "2021-04-30"]
    assert (cells(frame["change"]), cells(frame["next"])) == ([None, None, 1, 1, 2], [4, None, 8, None, None])


def test_a_file_of_decisions_keeps_text_keys_as_text(recipe, tmp_path):
    (tmp_path / "rows.csv").write_text("ID;Decided at;weight\n01;31.03.2021;0,5\n")
    row = ak.build(recipe('file = "rows.csv"')).to_pandas().iloc[0]
    assert row[["id", "weight", "change", "next"]].tolist() == ["01", 0.5, 1, 8]


@pytest.mark.parametrize(
    ("decisions", "text", "message"),
    [
        ('times = ["2021-03-31"]\nevery = "M"', RECIPE, "takes one of"),
        ('entitys = "x"', RECIPE, "decisions.entitys"),
        ("times = []", RECIPE.replace('ak.col("x").diff(1)', 'open("x")'), "open is not a method"),
        ("times = [", RECIPE, "as TOML"),
    ],
)
def test_a_bad_recipe_is_refused(recipe, decisions, text, message):
    with pytest.raises(ak.InputError, match=message):
        ak.build(recipe(decisions, text))


@pytest.fixture
def built(recipe, tmp_path):
    ak.build(recipe('times = ["2021-03-31", 2021-04-30]\nentities = "x"')).to_parquet(
        tmp_path / "out.parquet"
    )
    return tmp_path / "out.parquet"


def test_an_output_carries_its_manifest(built):
    manifest = json.loads(pq.read_metadata(built).metadata[b"asknown.training"])
    assert (manifest["datasets"]["x"]["version"], manifest["cutoff"]) == (1, "2021-06-30")
    assert manifest["labels"] == {"next": 'ak.col("x").exact(1)'}
    assert "10d" in manifest["assumptions"]["x"][0]


def test_a_rebuild_is_the_same_after_backfills_corrections_and_compaction(store, built, tmp_path):
    store.ingest("x", monthly([0, 70, 80], start="2020-12", id="01"), on_conflict="last")
    store.compact()
    assert not ak.build(tmp_path / "training.toml").to_arrow().equals(pq.read_table(built))
    shutil.move(store.path, tmp_path / "moved")
    with pytest.raises(ak.StoreError, match="needs version 1 of 'x'"):
        ak.rebuild(built)
    assert (
        ak.rebuild(built, store=tmp_path / "moved", memory_limit=2000).to_arrow().equals(pq.read_table(built))
    )


def test_another_dataset_of_the_same_name_is_not_taken_for_it(built, tmp_path):
    other = ak.Store(tmp_path / "other")
    other.ingest("x", monthly([1], id="01"), keys="id")
    with pytest.raises(ak.StoreError, match="not the dataset that was pinned"):
        ak.rebuild(built, store=other)


def test_a_changed_output_is_noticed(built, tmp_path):
    table, entry = pq.read_table(built), pq.read_metadata(built).metadata[b"asknown.training"]
    pq.write_table(table.replace_schema_metadata(), built)
    with pytest.raises(ak.InputError, match="no manifest"):
        ak.rebuild(built)
    pq.write_table(table[1:].replace_schema_metadata({"asknown.training": entry}), built)
    with pytest.raises(ak.InputError, match="not those that it was built from"):
        ak.rebuild(built)
    pq.write_table(table.replace_schema_metadata({"asknown.training": entry.replace(b"diff", b"lag")}), built)
    with pytest.raises(ak.StoreError, match="another table"):
        ak.rebuild(built)


def rewritten(source, target, change=None, *, sealed=True, **entries):
    """A copy with other values or manifest entries. If sealed, it is as if another engine had written it."""
    table = pq.read_table(source)
    manifest = provenance.Provenance(**json.loads(pq.read_metadata(source).metadata[b"asknown.training"]))
    for name, cell in (change or {}).items():
        values = pa.array([cell(*pair) for pair in enumerate(table[name].to_pylist())], table[name].type)
        table = table.set_column(table.column_names.index(name), name, values)
    if sealed:
        entries["result_sha256"] = provenance._hash([table], manifest.outputs)
    entry = manifest.model_copy(update=entries).model_dump_json()
    pq.write_table(table.replace_schema_metadata({"asknown.training": entry}), target, row_group_size=4)
    return target


def test_an_output_of_the_first_release_rebuilds():
    again = ak.rebuild(OLD / "unchanged.parquet", store=OLD / "store").to_arrow()
    assert_frame_equal(again.to_pandas(), pd.read_parquet(OLD / "unchanged.parquet"), rtol=1e-12)


def test_rounding_passes(tmp_path):
    last_bit = dict.fromkeys(["mean", "std", "next"], lambda _, value: value and np.nextafter(value, 0))
    moved = rewritten(OLD / "unchanged.parquet", tmp_path / "out.parquet", last_bit)
    assert len(ak.rebuild(moved, store=OLD / "store")) == 9


@pytest.mark.parametrize("memory_limit", [None, 2000])
@pytest.mark.parametrize(
    ("column", "stored", "message"),
    [
        ("next", 170.1001, "'next' is 170.1001 in the file and 170.1 now"),
        ("next", None, "'next' is null in the file and 170.1 now"),
        ("days", 3, "'days' is 3 in the file and 18 now"),
        ("grade", "w", "'grade' is w in the file and z now"),
        ("long", False, "'long' is False in the file and True now"),
        ("next_known_at", None, "'next_known_at' is null in the file and 2021-12-01"),
    ],
)
def test_any_other_difference_names_the_first_cell(tmp_path, memory_limit, column, stored, message):
    change = {
        "mean": lambda row, value: 0 if row == 7 else value,
        column: lambda row, value: stored if row >= 6 else value,
    }
    other = rewritten(OLD / "unchanged.parquet", tmp_path / "out.parquet", change)
    with pytest.raises(ak.StoreError, match=f"In row 6 .*{message}.*event logs have changed since"):
        ak.rebuild(other, store=OLD / "store", memory_limit=memory_limit)


@pytest.mark.parametrize(
    ("stored", "rebuilt", "row"),
    [
        ([5.0, 0.0, np.inf], [5.0, 1e-15, np.inf], None),
        ([1e18, 2e-6, 3e-6], [1e18, 2e-6, 4e-6], 2),
        ([1e-20, 2e-20], [1e-20, 3e-20], 1),
        ([2**60], [2**60 + 1], 0),
    ],
)
def test_rounding_is_judged_by_the_size_of_the_columns_values(tmp_path, stored, rebuilt, row):
    pq.write_table(pa.table({"x": stored}), tmp_path / "x.parquet")
    with pq.ParquetFile(tmp_path / "x.parquet") as file:
        found = first_difference(file, [pa.table({"x": rebuilt})], ["x"])
    assert (found and found.row) == row


def test_a_difference_under_todays_rules_blames_no_rule(built):
    with pytest.raises(ak.StoreError, match=r"is 9.0 in the file and 1.0 now.*the same rules"):
        ak.rebuild(rewritten(built, built, {"change": lambda _, value: 9}))


def test_an_old_expression_that_is_now_refused_says_that_the_rules_changed(built):
    refused = {"next": 'ak.col("x").any_within(1)'}
    with pytest.raises(ak.InputError, match="any_within"):
        ak.rebuild(rewritten(built, built, labels=refused))
    with pytest.raises(ak.StoreError, match=r"(?s)now refused.*have changed since.*any_within"):
        ak.rebuild(rewritten(built, built, rules=1))


def test_an_output_whose_own_values_were_altered_is_noticed(built, tmp_path):
    altered = rewritten(built, tmp_path / "altered.parquet", {"next": lambda _, value: 1}, sealed=False)
    with pytest.raises(ak.InputError, match="changed after it was built"):
        ak.rebuild(altered)
    entry = {"asknown.training": pq.read_metadata(built).metadata[b"asknown.training"]}
    pq.write_table(pq.read_table(built).drop_columns("change").replace_schema_metadata(entry), altered)
    with pytest.raises(ak.InputError, match="changed after it was built"):
        ak.rebuild(altered)


def test_the_callers_columns_and_index_survive_a_rebuild(store, tmp_path):
    store.ingest("x", monthly([1.5, 2.5]))
    decisions = pd.DataFrame(
        {
            "decided_at": pd.to_datetime(["2021-03-11 09:00", "2021-02-12 09:00"])
            .tz_localize("Asia/Tokyo")
            .as_unit("s"),
            "group": pd.Categorical(["b", None]),
            "tags": [["a"], ["b", "c"]],
            "note": ["", None],
        },
        pd.Index(["p", "q"], name="row"),
    )
    training = store.as_of().training_set(decisions, {"x": ak.col("x")}).with_hindsight()
    training.to_parquet(tmp_path / "out.parquet")
    again = ak.rebuild(tmp_path / "out.parquet").to_pandas()
    assert_frame_equal(again, training.to_pandas(), check_dtype=False)


def test_a_failed_write_leaves_the_earlier_file(store, built, tmp_path):
    before = built.read_bytes()
    decisions = pa.table({"id": ["01"], "decided_at": ["2021-01-31"]})
    with pytest.raises(ak.InputError, match="any_within"):
        store.as_of().training_set(decisions, labels={"y": ak.col("x").any_within(1)}).to_parquet(built)
    assert built.read_bytes() == before and not list(tmp_path.glob(".*"))
