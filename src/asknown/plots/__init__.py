"""Pictures, with matplotlib. Each draws on `ax`, or on a new figure, and returns the axes."""

from asknown.plots._data import audit, published_labels, triangle, vintages
from asknown.plots._forecasts import calibration, nomogram, probabilities, roc

__all__ = [
    "audit",
    "calibration",
    "nomogram",
    "probabilities",
    "published_labels",
    "roc",
    "triangle",
    "vintages",
]
