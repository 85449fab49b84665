"""How much of a table was hindsight, and what revisions did to a series."""

from asknown.audit._audit import Audit, audit
from asknown.audit._revisions import Revisions, revisions

__all__ = ["Audit", "Revisions", "audit", "revisions"]
