import doctest

import pytest

import asknown as ak


@pytest.mark.parametrize("name", ak.sources.__all__)
def test_a_readers_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder().find(getattr(ak.sources, name), globs={})
    result = doctest.DocTestRunner().run(example)
    assert (result.failed, result.attempted > 0) == (0, True)
