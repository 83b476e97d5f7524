"""What edgeelm raises and warns with. Each message names the place, the cause and the way out."""

import warnings


class EdgeElmError(ValueError):
    """The error for bad data, a bad file, a missing tool or a failed check. The command line exits with status 1.

    Its message names the place, the cause and the way out.

    Examples
    --------
    >>> try:
    ...     load("missing.elm")
    ... except EdgeElmError as error:
    ...     message = str(error)
    """


class UsageError(EdgeElmError):
    """An error for options that make no sense, whatever the data. The command line exits with status 2."""


class EdgeElmWarning(UserWarning):
    """The warning that the work went on, but the result may not be what was meant.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=EdgeElmWarning):
    ...     model = load("pump.elm")
    """


def warn(message: str) -> None:
    """Warn from the caller's line, by which the terminal tells which warnings are of one kind."""
    warnings.warn(message, EdgeElmWarning, stacklevel=2)
