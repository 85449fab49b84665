"""Readers for publishers' files and services. Each gives a source for `Store.ingest`."""

from asknown.sources._alfred import alfred
from asknown.sources._dumps import dumps
from asknown.sources._epidata import epidata
from asknown.sources._fred_api import fred
from asknown.sources._fred_csv import fred_csv
from asknown.sources._fred_md import fred_md, fred_md_transforms
from asknown.sources._hubverse import hubverse
from asknown.sources._long import table
from asknown.sources._matrix import philadelphia_fed, vintage_matrix
from asknown.sources._nber import nber
from asknown.sources._recognise import file
from asknown.sources._sample import uk_outturns
from asknown.sources._sec import sec_facts
from asknown.sources._sec_quarters import sec_quarters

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
