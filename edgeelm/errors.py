"""What edgeelm raises and warns with. Each message names the place, the cause and the way out."""

import warnings


class EdgeElmError(ValueError):
    """Bad data, a bad file, a missing tool or a failed check. The command line exits with status 1."""


class UsageError(EdgeElmError):
    """Options that make no sense, whatever the data. The command line exits with status 2."""


class EdgeElmWarning(UserWarning):
    """The work went on, but the result may not be what was meant."""


def warn(message: str) -> None:
    warnings.warn(message, EdgeElmWarning, stacklevel=3)
