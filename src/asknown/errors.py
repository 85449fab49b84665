"""What asknown raises and warns. A message gives the value, the rule and the fix."""


class AsknownError(Exception):
    """The root of every error that asknown raises.

    Examples:
        >>> try:
        ...     view.read("sale")
        ... except ak.AsknownError as error:
        ...     print(type(error).__name__)
        InputError
    """


class InputError(AsknownError, ValueError):
    """Data, an argument or an expression breaks a rule. Nothing was changed.

    Examples:
        >>> sales.lag(-1)
        Traceback (most recent call last):
        asknown.errors.InputError: lag(-1) needs a whole number from 0 to 100,000. A negative one would
        look ahead: use .at(k) for a forecast, or .exact(h) as a label.
    """


class ConflictError(InputError):
    """Two different values claim the same keys, period and release.

    Examples:
        >>> store.ingest("sales", releases.head(1).assign(units=99))
        Traceback (most recent call last):
        asknown.errors.ConflictError: (shop=north, observed_at=2024-01-01, released_at=2024-02-05) is
        (units=10) in the store and (units=99) in the table, row 1. A release states one value for a
        period. Correct the rows, give a revision its own release time, or pass on_conflict='last' to
        keep only the last.
    """


class StoreError(AsknownError):
    """The store cannot be read or written as asked.

    Examples:
        >>> try:
        ...     ak.Store("mistyped.store").tag("v1")
        ... except ak.StoreError:
        ...     print("There is nothing to tag.")
        There is nothing to tag.
    """


class AsknownWarning(UserWarning):
    """An answer is right, but empty or short for a reason that the caller may not expect.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(record=True, action="always") as caught:
        ...     rows = store.as_of("2020-01-01").read("sales")
        >>> print(caught[0].message)
        Nothing was known as of 2020-01-01: the archive of 'sales' starts on 2024-02-05.
    """
