"""Keeps many datasets current from one plan."""

from asknown._backfill.plan import Plan, store_of
from asknown._backfill.run import BackfillError, BackfillReport, Outcome, backfill

__all__ = ["BackfillError", "BackfillReport", "Outcome", "Plan", "backfill", "store_of"]
