"""The benchmark's scripts give the readers' answers."""

import pytest

from benchmarks import sources


@pytest.mark.parametrize("name", ["ranges", "delta", "git", "sdmx", "eurostat", "triangle"])
def test_a_file_reader_and_its_script_agree(name, tmp_path):
    assert "x)" in sources.race_row(getattr(sources, name)(tmp_path, 2000), tmp_path, repeats=1)


def test_the_query_and_its_script_agree(postgresql, tmp_path):
    assert "| 2,000 |" in sources.race_row(sources.postgresql(postgresql, 2000), tmp_path, repeats=1)
