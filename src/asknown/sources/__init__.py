"""Readers for publishers' files and services. Each gives a source for `Store.ingest`."""

from asknown.sources._alfred import alfred
from asknown.sources._delta import delta
from asknown.sources._dumps import dumps
from asknown.sources._epidata import epidata
from asknown.sources._fred_api import fred
from asknown.sources._fred_csv import fred_csv
from asknown.sources._fred_md import fred_md, fred_md_transforms
from asknown.sources._git import git
from asknown.sources._hubverse import hubverse
from asknown.sources._long import table
from asknown.sources._matrix import philadelphia_fed, vintage_matrix
from asknown.sources._nber import nber
from asknown.sources._recognise import file
from asknown.sources._sample import uk_outturns
from asknown.sources._scd2 import scd2
from asknown.sources._sdmx import sdmx
from asknown.sources._sec import sec_facts
from asknown.sources._sec_quarters import sec_quarters
from asknown.sources._sql import sql
from asknown.sources._triangle import triangle

__all__ = [
    "alfred",
    "delta",
    "dumps",
    "epidata",
    "file",
    "fred",
    "fred_csv",
    "fred_md",
    "fred_md_transforms",
    "git",
    "hubverse",
    "nber",
    "philadelphia_fed",
    "scd2",
    "sdmx",
    "sec_facts",
    "sec_quarters",
    "sql",
    "table",
    "triangle",
    "uk_outturns",
    "vintage_matrix",
]
