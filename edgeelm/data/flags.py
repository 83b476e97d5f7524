"""The flags that overrule how a file is read. A model remembers those that it was trained with."""

import io
from dataclasses import asdict, dataclass, replace
from typing import Any

from edgeelm.data.rates import SECONDS
from edgeelm.errors import UsageError
from edgeelm.model import Model

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadFlags:
    """The flags --sep, --decimal, --skip-rows, --encoding and --time-unit. None leaves the matter to the file."""

    sep: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    time_unit: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise UsageError(f"--sep must be one character, tab or space, not {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal must be a point or a comma, not {self.decimal!r}.")
        if self.skip_rows is not None and not (isinstance(self.skip_rows, int) and self.skip_rows >= 0):
            raise UsageError(f"--skip-rows must be a whole number of at least 0, not {self.skip_rows!r}.")
        if self.time_unit not in (None, *SECONDS):
            raise UsageError(f"--time-unit must be one of {', '.join(SECONDS)}, not {self.time_unit!r}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, TypeError, ValueError) as error:
            raise UsageError(f"--encoding must be a name such as utf-8 or cp1251, not {self.encoding!r}.") from error

    @property
    def separator(self) -> str | None:
        """The character that `sep` stands for."""
        return None if self.sep is None else SEPARATOR_NAMES.get(str(self.sep), str(self.sep))

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def changed(self, **changes: Any) -> "ReadFlags":
        """Return these flags with others. None keeps a flag, and "auto" takes it away."""
        given: dict[str, Any] = {name: new for name, new in changes.items() if new is not None}
        return replace(self, **given | {name: None for name in given if given[name] == "auto"})


NO_FLAGS = ReadFlags()


def flags_of(model: Model) -> ReadFlags:
    """Return the flags with which files are read for this model."""
    stored = model.training.get("reading")  # free-form JSON, which no check of the model file covers
    return ReadFlags(**{name: stored.get(name) for name in asdict(NO_FLAGS)}) if isinstance(stored, dict) else NO_FLAGS


def with_reading(model: Model, **changes: str | int | None) -> Model:
    """Return the same model, for which files are read with other flags.

    Parameters
    ----------
    model : Model
        A model from `train`, `load` or an estimator's `to_model`.
    **changes
        Any of `sep`, `decimal`, `skip_rows`, `encoding` and `time_unit`, as in `DataOptions`. None keeps what the
        model remembers, and "auto" forgets it.

    Examples
    --------
    >>> model = with_reading(load("pump.elm"), sep=";", decimal=",")
    """
    return with_flags(model, flags_of(model).changed(**changes))


def with_flags(model: Model, flags: ReadFlags) -> Model:
    return model if flags == flags_of(model) else replace(model, training={**model.training, "reading": flags.given})
