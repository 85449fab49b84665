"""Readers for publishers' files and services. Each gives a source for `Store.ingest`."""

from asknown.sources._fred_api import fred
from asknown.sources._nber import nber
from asknown.sources._readers import (
    alfred,
    dumps,
    epidata,
    file,
    fred_csv,
    fred_md,
    fred_md_transforms,
    hubverse,
    philadelphia_fed,
    sec_facts,
    sec_quarters,
    table,
    vintage_matrix,
)
from asknown.sources._sample import uk_outturns

__all__ = [
    "alfred",
    "dumps",
    "epidata",
    "file",
    "fred",
    "fred_csv",
    "fred_md",
    "fred_md_transforms",
    "hubverse",
    "nber",
    "philadelphia_fed",
    "sec_facts",
    "sec_quarters",
    "table",
    "uk_outturns",
    "vintage_matrix",
]
