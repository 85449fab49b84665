from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import asknown as ak

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def store(tmp_path):
    return ak.Store(tmp_path / "test.store")


@pytest.fixture(scope="session")
def real_data():
    """Publishers' files, which may not be redistributed and so live beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the publishers' files are not beside this checkout")
    return folder
