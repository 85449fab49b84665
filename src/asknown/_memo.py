"""Working things out once for an object."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any


class Memo:
    """Remembers what was worked out for this object."""

    @cached_property
    def _memo(self) -> dict[Hashable, Any]:
        return {}

    def remembered[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        memo = self._memo
        if key not in memo:
            memo[key] = compute()
        return memo[key]

    def remember(self, key: Hashable, value: object) -> None:
        self._memo[key] = value
