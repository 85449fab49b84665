"""Gathers the faults of one call, so that the user can mend them all before trying again."""

from collections.abc import Iterator
from contextlib import contextmanager

from asknown.errors import InputError

_MOST_SHOWN = 12


class Faults(list[str]):
    """Each fault is a message that would do on its own."""

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Keeps the message of a refusal in the block, and goes on."""
        try:
            yield
        except InputError as error:
            self.append(str(error))

    def refuse(self) -> None:
        """Raises one error for them all, if there are any."""
        if len(self) == 1:
            raise InputError(self[0])
        if self:
            more = [f"... and {len(self) - _MOST_SHOWN:,} more."] * (len(self) > _MOST_SHOWN)
            shown = (f"- {fault}" for fault in self[:_MOST_SHOWN])
            raise InputError("\n".join([f"This ingest has {len(self):,} things to settle.", *shown, *more]))
