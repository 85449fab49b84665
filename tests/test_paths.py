import os
from pathlib import Path

import pytest

import asknown as ak
from asknown._export import export_file
from asknown.builds import audit_file
from tests.tables import monthly


@pytest.fixture
def writers(store):
    store.ingest("x", monthly([1.0, 2.0]))
    view = store.as_of()
    return {
        "out.parquet": view.training_set(["2021-03-31"], {"x": ak.col("x")}).to_parquet,
        "out.csv": lambda path: export_file(view, "x", path),
        "out.html": ak.report.Report("A page", ()).write,
    }


@pytest.mark.parametrize("path", [None, 3, b"out.csv", ["out.csv"], "", "a\0.csv", "scheme://place/out.csv"])
def test_what_is_not_a_local_path_is_refused(writers, path):
    for call in (*writers.values(), ak.build, ak.rebuild, audit_file):
        with pytest.raises(ak.InputError, match=r"is not a path|is a URL"):
            call(path)


def test_a_tilde_is_the_home_folder(writers, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, write in writers.items():
        write(f"~/{name}")
        assert (tmp_path / name).is_file()
    assert len(ak.rebuild("~/out.parquet")) == 1
    with pytest.raises(ak.InputError, match="is not a path"):
        ak.rebuild("~/out.parquet", store="")


def test_a_link_stays_a_link_and_a_private_file_stays_private(writers, tmp_path):
    for name, write in writers.items():
        (real := tmp_path / f"real-{name}").touch(0o600)
        (link := tmp_path / name).symlink_to(real)
        write(link)
        assert link.is_symlink() and real.stat().st_size and real.stat().st_mode & 0o777 == 0o600


def test_only_a_file_is_replaced(writers, tmp_path):
    for name, write in writers.items():
        os.mkfifo(tmp_path / name)
        with pytest.raises(ak.InputError, match="a folder or a device"):
            write(tmp_path / name)
        assert (tmp_path / name).is_fifo()


def test_a_failed_write_leaves_the_earlier_file(writers, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for name, write in writers.items():
        (path := tmp_path / name).write_text("earlier")
        with pytest.raises(ak.StoreError, match="No space"):
            write(path)
        assert path.read_text() == "earlier"
    assert not list(Path(tmp_path).glob("*.tmp"))
