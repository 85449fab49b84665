import json

import pandas as pd
import pytest

import asknown as ak
from asknown.cli import main
from tests.tables import monthly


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
