"""What asknown raises and warns. A message gives the value, the rule and the fix."""


class AsknownError(Exception):
    """The root of every error that asknown raises."""


class InputError(AsknownError, ValueError):
    """Data, an argument or an expression breaks a rule. Nothing was changed."""


class ConflictError(InputError):
    """Two different values claim the same keys, period and release."""


class StoreError(AsknownError):
    """The store cannot be read or written as asked."""


class AsknownWarning(UserWarning):
    """An answer is right, but empty for a reason that the caller may not expect."""
