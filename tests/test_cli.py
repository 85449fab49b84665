import io
import json

import pandas as pd
import pytest

import asknown as ak
from asknown.cli import main
from tests.tables import cells, monthly


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(list(arguments))
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture
def loaded(run, tmp_path):
    (tmp_path / "a.csv").write_text("id,month,known,v\n01,2021-01,2021-02-05,10\n01,2021-01,2021-03-05,11\n")
    flags = "--key", "id", "--rename", "month=observed_at", "--rename", "known=released_at"
    assert (
        run("ingest", "s", "x", "a.csv", *flags)
        == "x: 1 new, 1 revised, 0 withdrawn, 0 unchanged (version 1)\n"
    )
    return run


def test_a_pipe_gets_csv_or_json(loaded):
    assert (
        loaded("read", "s", "x", "--as-of", "2021-03-04", "--key", "id=01")
        == "id,observed_at,v\n01,2021-01-01,10\n"
    )
    assert json.loads(loaded("history", "s", "x", "--format", "json"))[1] == {
        "id": "01",
        "observed_at": "2021-01-01",
        "released_at": "2021-03-05",
        "superseded_at": None,
        "v": 11,
    }
    assert loaded("sql", "s", "SELECT max(v) AS top, [1, 2] AS list FROM x") == "top,list\n11,[1 2]\n"
    assert json.loads(loaded("describe", "s", "--format", "json"))[0]["last_release"] == "2021-03-05"
    assert "2 rows in 2 vintages" in loaded("describe", "s", "x")


def test_a_tag_is_read_as_it_was(loaded):
    loaded("tag", "s", "v1")
    ak.Store("s").ingest("x", monthly([5], delay=99, id="01").rename(columns={"value": "v"}))
    assert loaded("tag", "s") == "v1\n"
    assert [loaded("read", "s", "x", *tag).split(",")[-1] for tag in (["--tag", "v1"], [])] == ["11\n", "5\n"]


def test_an_error_is_one_message_and_a_failing_status(loaded):
    message = loaded("read", "s", "y", status=1)
    assert message.startswith("Error: There is no dataset 'y'") and message.count("\n") == 1
    assert "no dataset" in loaded("describe", "elsewhere", status=1)
    assert "NAME=VALUE" in loaded("ingest", "s", "x", "a.csv", "--rename", "month", status=1)


def test_text_stays_text_in_a_table_and_in_a_spreadsheet(run):
    ak.Store("s").ingest("x", monthly(["=1+1", "[red]a\x1b[2J"]))
    assert "'=1+1" in run("read", "s", "x")
    assert "[red]a\\x1b[2J" in run("read", "s", "x", "--format", "table")


def test_build_and_rebuild(loaded, tmp_path):
    recipe = 'store = "s"\n[decisions]\ntimes = [2021-02-28]\nentities = "x"\n[features]\nv = \'ak.col("x")\''
    (tmp_path / "training.toml").write_text(recipe)
    assert 'v = ak.col("x")' in loaded("build", "training.toml")
    loaded("build", "training.toml", "-o", "out.parquet")
    assert (
        loaded("rebuild", "out.parquet", "-o", "again.parquet")
        == "Rebuilt the same 1 rows in again.parquet.\n"
    )
    assert pd.read_parquet("again.parquet")["v"].tolist() == [10]


def test_the_demo_fits_two_screens(run):
    shown = run("demo")
    assert "first published as +0.2%. It now reads -0.5%." in shown
    assert "The newest 3 rows are still pending" in shown and shown.count("\n") < 48


RECIPE = """store = "s"
[decisions]
start = 2021-01-01
end = 2021-12-31
every = "M"
[features]
x = 'ak.col("x").at(-1)'
[labels]
size = 'ak.col("x").exact(0)'
large = '(ak.col("x") > 2).exact(0)'
"""


@pytest.fixture
def recipe(run, tmp_path):
    ak.Store("s").ingest("x", monthly([1.5, 2.5, 0.5, 3.5] * 3))
    (tmp_path / "t.toml").write_text(RECIPE)
    return tmp_path / "t.toml"


def test_a_build_refuses_another_formats_name_and_a_reversed_range(run, recipe):
    assert "End the name in .parquet" in run("build", "t.toml", "-o", "t.CSV", status=1)
    assert not recipe.with_name("t.CSV").exists()
    recipe.write_text(RECIPE.replace("start = 2021", "start = 2022"))
    assert "lies after end" in run("build", "t.toml", status=1)


def test_a_backtest_asks_for_its_label_and_picks_a_model_that_suits_it(run, recipe):
    command = "report", "backtest", "t.toml", "-o", "b.html", "--refits", "6mo"
    assert run(*command, status=1).endswith("label= is --label.\n")
    run(*command, "--label", "size")
    assert "training mean" in recipe.with_name("b.html").read_text()


def test_an_error_says_which_flag_a_keyword_is(run, tmp_path):
    (tmp_path / "a.csv").write_text("observed_at,v\n2021-01,1\n2021-01,2\n")
    assert "released_at= is --released-at" in run("ingest", "s", "x", "a.csv", status=1)
    conflict = run("ingest", "s", "x", "a.csv", "--released-at", "2021-02-05", status=1)
    assert "on_conflict= is --on-conflict" in conflict


def test_sec_quarters_is_a_flag(run, tmp_path):
    rows = "USD,2021-01-01,2021-03-31,10,2021-05-01\nUSD,2021-01-01,2021-06-30,25,2021-08-01\n"
    (tmp_path / "a.csv").write_text("unit,start,end,val,filed\n" + rows)
    run("ingest", "s", "q", "a.csv", "--sec-quarters")
    assert ak.Store("s").as_of().read("q")["value"].tolist() == [10, 15]


def test_awkward_cells_survive_csv_and_json(run):
    texts = ['a,"b"\nc', "é\\", None]
    ak.Store("s").ingest(
        "x", monthly([float("inf"), -3.0, 1e-7]).assign(note=texts, flag=[True, None, False])
    )
    for frame in (
        pd.read_csv(io.StringIO(run("read", "s", "x"))),
        pd.DataFrame(json.loads(run("read", "s", "x", "--format", "json"))),
    ):
        assert [cells(frame[name]) for name in ("value", "note", "flag")] == [
            [float("inf"), -3, 1e-7],
            texts,
            [True, None, False],
        ]


def test_numbers_stay_numbers_in_an_audit_of_mixed_columns(run, tmp_path):
    ak.Store("s").ingest("x", monthly([1.5]).assign(flag=True, note="a", n=1), frequency="M")
    features = [f"features.{name} = 'ak.col(\"x.{name}\")'" for name in ("value", "flag", "note", "n")]
    (tmp_path / "t.toml").write_text("\n".join(['store = "s"', *features]))
    (tmp_path / "t.csv").write_text("decided_at,value,flag,note,n\n2021-03-01,-2.5,false,=1+1,-3\n")
    listed = json.loads(run("audit", "t.toml", "t.csv", "--format", "json"))
    assert repr([cell["value"] for cell in listed]) == "[-2.5, False, '=1+1', -3]"
    lines = run("audit", "t.toml", "t.csv", "--format", "csv").splitlines()
    assert [line.split(",")[3] for line in lines] == ["value", "-2.5", "false", "'=1+1", "-3"]


def test_lag_days_dates_a_fluview_issue(run, tmp_path):
    (tmp_path / "flu.csv").write_text("region,epiweek,issue,release_date,wili\nnat,202001,202001,,5\n")
    assert "lag" in run("ingest", "s", "flu", "flu.csv", status=1)
    run("ingest", "s", "flu", "flu.csv", "--lag-days", "10")
    assert ak.Store("s").as_of().history("flu")["released_at"].tolist() == [pd.Timestamp("2020-01-14")]
