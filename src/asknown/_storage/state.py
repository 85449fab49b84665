"""One version of each dataset."""

from collections.abc import Mapping

from asknown._model.manifest import Pin
from asknown._storage.dataset import Dataset
from asknown._storage.log import Head, Log, folded, unknown
from asknown.errors import InputError, StoreError


class StoreState:
    """The version of each dataset that a view reads. With `pins`, each must also be the dataset that was pinned."""

    def __init__(self, log: Log, heads: Mapping[str, Head], pins: Mapping[str, Pin] | None = None) -> None:
        self.log, self.heads, self._pins = log, heads, pins or {}
        self._opened: dict[str, Dataset] = {}

    @classmethod
    def pinned(cls, log: Log, pins: Mapping[str, Pin]) -> StoreState:
        pins = {folded(name): pin for name, pin in pins.items()}
        return cls(log, {name: log.at(name, pin.version) for name, pin in pins.items()}, pins)

    @property
    def place(self) -> str:
        return self.log.root.root

    def __contains__(self, name: object) -> bool:
        return (
            isinstance(name, str)
            and name.lower() in self.heads
            and not self._open(name.lower()).manifest.dropped
        )

    def names(self) -> list[str]:
        return [self._open(name).name for name in sorted(self.heads) if name in self]

    def pins(self) -> dict[str, Pin]:
        return {name: self.dataset(name).pin for name in self.names()}

    def dataset(self, name: str) -> Dataset:
        if not isinstance(name, str):
            raise InputError(f"{name!r:.80} is not a dataset's name. Give the name as text.")
        if name not in self:
            self.log.require_store(f"dataset {name!r}")
            raise unknown("dataset", name, self.names(), self.place)
        return self._open(name.lower())

    def _open(self, name: str) -> Dataset:
        if name not in self._opened:
            dataset = self.log.dataset(name, self.heads[name])
            if name in self._pins and dataset.pin != self._pins[name]:
                raise StoreError(
                    f"{name!r} in {self.place} is not the dataset that was pinned (id {self._pins[name].id}), "
                    "though it has its name. Use the store that held it."
                )
            self._opened[name] = dataset
        return self._opened[name]
