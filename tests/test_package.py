import json
import subprocess
import sys

import pytest

import asknown as ak
from asknown._extras import require
from tests import schemas


def loaded_by(code):
    script = f"import sys\n{code}\nprint(' '.join(sys.modules))"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stdout.split()
    )


def test_the_schemas_are_those_of_the_models():
    on_disk = {path.name: json.loads(path.read_text()) for path in schemas.FOLDER.iterdir()}
    assert on_disk == schemas.generated(), "run `make schemas`"


def test_a_query_loads_no_optional_library(tmp_path):
    modules = loaded_by(
        f"import asknown as ak\nstore = ak.Store({str(tmp_path)!r})\nstore.ingest('r', ak.sources.nber())\n"
        "store.as_of().training_set(['2000-01-31'], {'r': ak.col('r')}).to_pandas()"
    )
    assert "pandas" in modules
    assert not modules & {"sklearn", "statsmodels", "matplotlib", "httpx", "polars", "dask", "s3fs", "typer"}


def test_expressions_and_the_command_line_load_no_engine():
    modules = loaded_by("import asknown as ak, asknown.cli\nak.parse('ak.col(\"x\").lag(1) + 1')")
    assert not modules & {"numpy", "pandas", "pyarrow", "duckdb"}


def test_every_exported_name_exists_and_others_do_not():
    assert all(getattr(ak, name) is not None for name in ak.__all__)
    assert not hasattr(ak, "Stor")


def test_a_missing_extra_is_named_with_its_command():
    with pytest.raises(ak.AsknownError, match=r'pip install "\.\[plots\]"'):
        require("a_library_that_is_absent", extra="plots")
