import numpy as np
import pytest

import asknown as ak
from tests.sources.helpers import series, vintages, write

MAY = """sasdate,A,B
Transform:,2,1
1/1/2021,10,5
2/1/2021,12,6
3/1/2021,15,7
4/1/2021,19,
"""


@pytest.mark.parametrize("ending", ["", ",,"])
def test_the_newest_month_is_kept_and_day_and_month_are_not_swapped(store, tmp_path, ending):
    path = write(tmp_path / "2021-05.csv", MAY + ending)
    store.ingest("md", path)
    assert series(store, "md", column="A") == {
        "2021-01-01": 10,
        "2021-02-01": 12,
        "2021-03-01": 15,
        "2021-04-01": 19,
    }
    assert list(series(store, "md", column="B")) == ["2021-01-01", "2021-02-01", "2021-03-01"]
    transformed = store.as_of().read(ak.sources.fred_md_transforms(path, "md"))
    np.testing.assert_array_equal(transformed["A"], [np.nan, 2, 3, 4])
    assert vintages(store, "md") == ["2021-05-31"]
    assert "last day of the month" in store.describe("md").assumptions[0]


def test_each_code_is_its_published_formula(store, tmp_path):
    x = np.array([10.0, 12, 15, 21])
    rows = "".join(f"{month}/1/2021{f',{value}' * 7}\n" for month, value in enumerate(x, 1))
    path = write(tmp_path / "2021-05.csv", f"sasdate,a,b,c,d,e,f,S&P 500\nTransform:,1,2,3,4,5,6,7\n{rows}")
    store.ingest("md", path)
    last = store.as_of().read(ak.sources.fred_md_transforms(path, "md")).iloc[-1, 1:]
    logs = np.log(x)
    expected = [21, 6, 3, logs[-1], np.diff(logs)[-1], np.diff(logs, 2)[-1], (21 / 15 - 1) - (15 / 12 - 1)]
    assert last.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    "name", ["FRED-MD_2021m5.csv", "FRED-MD_2021m05.csv", "2021-05-md.csv", "2021-05-MD.csv"]
)
def test_every_style_of_name_dates_the_file(store, tmp_path, name):
    store.ingest("md", write(tmp_path / name, MAY))
    assert vintages(store, "md") == ["2021-05-31"]


@pytest.mark.parametrize(
    ("name", "why"), [("current.csv", "names no month"), ("2021-04.csv", "has values for 2021-04")]
)
def test_a_name_that_cannot_be_the_vintage_needs_a_release(store, tmp_path, name, why):
    path = write(tmp_path / name, MAY)
    with pytest.raises(ak.AsknownError, match=why):
        store.ingest("md", path)
    store.ingest("md", path, released_at="2021-05-12")
    assert vintages(store, "md") == ["2021-05-12"]
    assert not store.describe("md").assumptions


def test_series_come_and_go_between_files(store, tmp_path):
    write(tmp_path / "in/2021-05.csv", MAY)
    write(tmp_path / "in/2021-06.csv", MAY.replace("A,B", "a,C"))
    store.ingest("md", tmp_path / "in/2021-05.csv")
    store.ingest("md", tmp_path / "in/*.csv")
    assert [len(series(store, "md", "2021-05-31", name)) for name in "ABC"] == [4, 3, 0]
    assert [len(series(store, "md", "2021-06-30", name)) for name in "ABC"] == [4, 0, 3]


def test_a_quarter_is_named_by_its_last_month(store, tmp_path):
    text = "sasdate,GDP\nfactors,0\ntransform,5\n9/1/2020,1\n12/1/2020,2\n3/1/2021,3\n,"
    store.ingest("qd", write(tmp_path / "2021-05-QD.csv", text))
    assert series(store, "qd", column="GDP") == {"2020-07-01": 1, "2020-10-01": 2, "2021-01-01": 3}


def test_dates_resaved_day_first_are_not_taken_for_days_of_january(store, tmp_path):
    path = write(tmp_path / "2021-05.csv", "sasdate,A\nTransform:,1\n01/01/2021,1\n01/02/2021,2")
    with pytest.raises(ak.AsknownError, match="date_format="):
        store.ingest("md", path)
    store.ingest("md", ak.sources.fred_md(path, date_format="%d/%m/%Y"))
    assert series(store, "md", column="A") == {"2021-01-01": 1, "2021-02-01": 2}
