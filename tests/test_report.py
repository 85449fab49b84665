import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import asknown as ak
from asknown.cli import main

NAME = "<script>alert(1)</script> $\\x$ 增长"
GROWTH = ak.col("uk").where(variable="gdpkp").pct_change(1)
TIMES = pd.date_range("2006-03-31", "2012-12-31", freq="QE")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value[:15] for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def uk(tmp_path_factory):
    store = ak.Store(tmp_path_factory.mktemp("report") / "uk.store")
    store.ingest("uk", ak.sources.uk_outturns())
    return store


@pytest.fixture
def training(uk):
    return uk.as_of().training_set(TIMES, {NAME: GROWTH}, {"slow": (GROWTH < 0.005).exact(0)})


@pytest.fixture
def recipe(uk, tmp_path, monkeypatch, training):
    monkeypatch.chdir(tmp_path)
    quoted = [json.dumps(str(text)) for text in (uk.path, NAME, GROWTH, (GROWTH < 0.005).exact(0))]
    text = 'store = {}\ndecisions.file = "times.csv"\nfeatures.{} = {}\nlabels.slow = {}'.format(*quoted)
    (tmp_path / "recipe.toml").write_text(text)
    pd.DataFrame({"decided_at": TIMES}).to_csv("times.csv", index=False)
    training.to_pandas().to_csv("honest.csv", index=False)
    training.with_hindsight().to_pandas().to_csv("leaky.csv", index=False)
    return "recipe.toml"


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(arguments))
    return stopped.value.code


def written(*arguments):
    assert run("report", *arguments, "-o", "page.html") == 0
    with open("page.html", encoding="utf-8") as file:
        page = Page(file.read())
    assert "script" not in page.tags
    assert set(page.sources) <= {"data:image/png;"}
    return page


def test_the_audit_command_fails_on_a_leak(recipe, capsys):
    assert run("audit", recipe, "honest.csv", "--strict") == 0
    assert "No leaks" in capsys.readouterr().out
    assert run("audit", recipe, "leaky.csv") == 1
    assert "28 of 56 cells" in capsys.readouterr().out
    assert run("audit", recipe, "leaky.csv", "--format", "json") == 1
    assert [cell["verdict"] for cell in json.loads(capsys.readouterr().out)] == ["revised"] * 28
    pd.read_csv("honest.csv").assign(**{NAME: 7.0}).to_csv("odd.csv", index=False)
    assert (run("audit", recipe, "odd.csv"), run("audit", recipe, "odd.csv", "--strict")) == (0, 1)


def test_the_audit_page_keeps_names_as_text(recipe):
    page = written("audit", recipe, "leaky.csv")
    assert NAME in page.text and "28 of 56 cells" in page.text and len(page.sources) == 1


def test_the_dataset_page(recipe, uk):
    page = written("dataset", uk.path, "uk", "--key", "variable=gdpkp", "--as-of", "2005-12-31")
    assert "gdpkp" in page.text and "2006-" not in page.text and len(page.sources) == 2
    assert "is one series of" in page.text
    assert "revisions of growth" in written("dataset", uk.path, "uk", "--key", "variable=gdpkp").text


def test_the_backtest_pages(recipe):
    with pytest.warns(ak.AsknownWarning, match="not fitted"):
        runs = ak.evaluate.both_ways(ak.build(recipe), ak.evaluate.simple_model("logit"), refits="2y")
    page = written("backtest", recipe, "--refits", "2y")
    assert all(ak.evaluate.score_backtest(one).summary() in page.text for one in runs.values())
    assert len(page.sources) == 3
    assert "'hindsight' reads its features from later" in page.text and "'real time' reads" not in page.text
    assert str(GROWTH) in page.text and "not by its release day" in page.text
    assert "rmse" in written("backtest", recipe, "--model", "linear").text


def test_a_report_overwrites_only_a_page(recipe):
    assert run("report", "audit", recipe, "honest.csv", "-o", "honest.csv") == 1
    assert len(pd.read_csv("honest.csv")) == 28


def test_objects_show_in_a_notebook(uk, store, training):
    view = uk.as_of()
    shown = {
        "No datasets": store,
        "variable": uk,
        "vintages": uk.describe(),
        "as of 2010-01-01": uk.as_of("2010-01-01"),
        "1 datasets": uk.verify(),
        "uk": uk.ingest("uk", ak.sources.uk_outturns(), dry_run=True),
        "Europe/London": uk.describe("uk"),
        NAME: training,
        "28 of 28": view.audit(training.with_hindsight().to_pandas(), {NAME: GROWTH}),
        "sign changes": view.revisions(GROWTH),
        "1 of 1 folds": training.backtest(ak.evaluate.simple_model("logit"), refits=["2011-01-01"]),
        "always_no": ak.evaluate.score([0, 1], [0.2, 0.6]),
    }
    for text, subject in shown.items():
        page = Page(subject._repr_html_())
        assert text in page.text and "script" not in page.tags


def test_showing_a_store_a_view_or_a_training_set_reads_no_data(store):
    store.ingest("uk", ak.sources.uk_outturns())
    for file in Path(store.path).rglob("*.parquet"):
        file.unlink()
    view = (store := ak.Store(store.path)).as_of("2010-01-01")
    for subject in (store, view, view.training_set(TIMES, {"growth": GROWTH})):
        assert "variable" in subject._repr_html_()


def test_a_notebook_does_not_typeset_names_between_dollars(store):
    rows = pd.DataFrame({"k": ["$a$"], "observed_at": "2020-01", "released_at": "2020-02-10", "value": 1.0})
    store.ingest("x", rows, keys="k", frequency="M")
    html = store.as_of().revisions(ak.col("x").where(k="$a$"))._repr_html_()
    holding = [part for part in ElementTree.fromstring(f"<a>{html}</a>") if "$a$" in "".join(part.itertext())]
    assert {part.get("class") for part in holding} == {"tex2jax_ignore mathjax_ignore"}
