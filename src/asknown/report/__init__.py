"""Self-contained HTML pages, and how objects show in a notebook."""

from asknown.report._pages import Report, audit, backtest, dataset, fragment

__all__ = ["Report", "audit", "backtest", "dataset", "fragment"]
