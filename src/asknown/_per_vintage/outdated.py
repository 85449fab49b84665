"""Refuses to answer from a derived dataset that its inputs have left behind."""

import numpy as np

from asknown._per_vintage.timetable import Timetable
from asknown._query.cutoff import Cutoff
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.state import StoreState
from asknown.errors import InputError


class CheckedState(StoreState):
    """The same datasets, except that a derived one is refused if it is outdated at the cutoff."""

    def __init__(self, state: StoreState, cutoff: Cutoff, budget: Budget) -> None:
        super().__init__(state.log, state.heads)
        self._state, self._cutoff, self._budget = state, cutoff, budget

    def __contains__(self, name: object) -> bool:
        return name in self._state

    def names(self) -> list[str]:
        return self._state.names()

    def dataset(self, name: str) -> Dataset:
        dataset = self._state.dataset(name)
        if dataset.manifest.derivation is not None and name not in self._opened:
            self._refuse_outdated(dataset)
            self._opened[name] = dataset
        return dataset

    def _refuse_outdated(self, dataset: Dataset) -> None:
        since, clock = self._outdated_from(dataset), dataset.spec.clock
        if since is None or since > clock.visible(self._cutoff.interpreted([dataset]).limit(dataset))[0]:
            return
        derivation = dataset.manifest.derivation
        assert derivation is not None
        how = "the same SQL" if derivation.function is None else derivation.function
        more = "" if derivation.times is None else ", times=the same times"
        more += "" if derivation.version is None else f", version={derivation.version!r}"
        raise InputError(
            f"{dataset.name!r} is outdated from {clock.text(since)}: it has not been derived from all that its "
            f"inputs now hold. Run store.derive({dataset.name!r}, {how}, inputs={list(derivation.inputs)}{more}) "
            "again, after any input that is derived itself, and make a new view. Or read as of an earlier time."
        )

    def _outdated_from(self, dataset: Dataset) -> int | None:
        """The first release that deriving again would add, change or remove."""
        derivation = dataset.manifest.derivation
        # Without its inputs, as when they were dropped, a dataset has nothing to be compared with.
        if derivation is None or not all(name in self._state for name in derivation.inputs):
            return None
        inputs = [self._state.dataset(name).whole for name in derivation.inputs]
        timetable = Timetable(dataset.spec.clock, inputs, derivation.times, self._budget)
        is_unmoved = [each.pin for each in inputs] == list(derivation.inputs.values())
        found = [derivation.due if is_unmoved else timetable.agreement(dataset)[1]]
        for each in inputs:
            if (since := self._outdated_from(each)) is not None:
                found.append(int(timetable.following(each.spec.clock, np.array([since]))[0]))
        return min((since for since in found if since is not None), default=None)
