import gzip
import io
import zipfile

import pytest

import asknown as ak
from asknown.sources import _archives

ROWS = b"observed_at,released_at,value\n2021-01,2021-02-05,1\n" + b"\n" * 1000


def zipped(name, content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(ROWS)),
        ("a.zip", zipped("a.csv", ROWS)),
        ("a.xlsx", zipped("sheet.xml", ROWS)),
    ],
    ids=["gzip", "zip", "workbook"],
)
def test_a_file_that_unpacks_past_the_limit_is_refused(store, tmp_path, monkeypatch, name, content):
    (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(_archives, "MAX_UNPACKED", len(ROWS) - 1)
    with pytest.raises(ak.InputError, match="unpacks to more than"):
        store.ingest("x", tmp_path / name)
    if name != "a.xlsx":
        monkeypatch.setattr(_archives, "MAX_UNPACKED", len(ROWS))
        assert store.ingest("x", tmp_path / name).new == 1


def test_an_archive_in_an_archive_is_refused(store, tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped("a.csv.gz", gzip.compress(ROWS)))
    with pytest.raises(ak.InputError, match="another archive"):
        store.ingest("x", tmp_path / "a.zip")


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-12], lambda data: data[:10] + b"\xff" * 40, lambda _: ROWS]
)
def test_a_damaged_gzip_is_refused(store, tmp_path, damage):
    (tmp_path / "a.csv.gz").write_bytes(damage(gzip.compress(ROWS)))
    with pytest.raises(ak.InputError, match="file is whole"):
        store.ingest("x", tmp_path / "a.csv.gz")


@pytest.mark.parametrize(("field", "value"), [(8, 1), (10, 9)], ids=["a password", "Deflate64"])
def test_a_zip_that_python_cannot_open_is_refused(store, tmp_path, field, value):
    data = bytearray(zipped("a.csv", ROWS))
    data[data.index(b"PK\1\2") + field] = value
    (tmp_path / "a.zip").write_bytes(data)
    with pytest.raises(ak.InputError, match="Unpack it yourself"):
        store.ingest("x", tmp_path / "a.zip")
