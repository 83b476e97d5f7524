"""The entries of `Model.training` that edgeelm reads back. Any other entry is free."""

from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, NotRequired, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

from edgeelm.errors import UsageError

Precision = Literal["float32", "int"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)


def precision_named(name: str) -> Precision:
    if name not in PRECISIONS:
        raise UsageError(f'The precision must be {" or ".join(PRECISIONS)}, not "{name}".')
    return name


class RareClass(TypedDict):
    """A rare class, of whose held-out `rows` validation `found` so many."""

    label: str
    found: int
    rows: int


class InputRanges(TypedDict):
    """The lowest and highest value of each input column."""

    low: list[float]
    high: list[float]


class MonitorTrial(TypedDict):
    """How the last `rows` of training fared under a monitor that was fitted to those before them."""

    rows: int
    alarms: int
    alarm_rate: float  # the share of them that were in alarm


class Validation(TypedDict):
    metric: Literal["accuracy", "rmse_sigma", "false_alarms"]
    score: float
    baseline: NotRequired[float | None]
    linear: NotRequired[float | None]
    rows: int
    folds: NotRequired[int]
    method: str
    forward: NotRequired[bool]  # each stretch was scored from the rows before it alone
    random_score: NotRequired[float]  # what random rows of a log would have shown
    monitor: NotRequired[MonitorTrial]
    wandering: NotRequired[list[str]]
    rare_classes: NotRequired[list[RareClass]]


class Spent(TypedDict):
    """What a budget allowed, and what the model takes of it."""

    board: str
    precision: Precision
    compiled: bool
    compiler: NotRequired[str]
    flash_bytes: int
    flash_limit: int
    ram_bytes: int
    ram_limit: int
    queue_bytes: NotRequired[int]  # the part of `ram_bytes` that is the queue, with its window
    window_bytes: NotRequired[int]  # instead of that in earlier releases, whose `ram_bytes` left the window out
    instructions: NotRequired[int]  # of one prediction, in `unit`
    instructions_limit: NotRequired[int]
    unit: NotRequired[str]
    monitor_fits: NotRequired[bool]  # whether a program that calls the monitor keeps the limits
    monitor_adds: NotRequired[dict[str, int]]  # to each cost above, where those do not count it


class FrontierPoint(TypedDict):
    flash_bytes: int
    ram_bytes: NotRequired[int]
    instructions: NotRequired[int]
    n_hidden: int
    n_features: int
    score: float
    metric: NotRequired[Literal["accuracy", "rmse_sigma", "decoys_caught"]]  # by default the validation's
    margin: NotRequired[float]  # of a classifier of windows, in deviations of its features; it breaks ties
    fits: bool
    chosen: bool


class GrowthCurve(TypedDict):
    stop: Literal["target", "width", "plateau"]
    training_error: list[float]


class Members(TypedDict):
    combine: str
    scores: list[float]
    output_deviation: NotRequired[float | None]


class Searched(TypedDict):
    trials: int
    start_score: NotRequired[float | None]


class DataFile(TypedDict):
    name: str
    bytes: int
    sha256: str


class DataSources(TypedDict):
    """The `paths` that were given, never absolute, and the files under them. `sha256` is of them all."""

    paths: list[str]
    files: list[DataFile]
    n_files: int
    bytes: int
    sha256: str


class Record(TypedDict, total=False):
    edgeelm: str
    rows: int
    seed: int
    effort: str
    steps: list[str]
    C: float | None
    weight_scale: float | None
    targets: list[str]
    target_units: list[str]
    columns: list[str]
    reader: int  # the generation of the code that read the data; absent for the first
    ranges: InputRanges
    solver: str
    validation: Validation
    budget: Spent
    precision: Precision  # that a blank detector was made for, as it has no budget
    stopped_rows: int  # the windows of a detector's training in which the machine stood
    unwatched: str  # what a budget made a detector give up
    frontier: list[FrontierPoint]
    growth: GrowthCurve
    ensemble: Members
    search: Searched
    data: DataSources
    faulty_files: list[str]  # the SHA-256 of each file in `data` that a detector left out
    options: dict[str, list[str]]  # each flag of the command line with its values, as typed
    versions: dict[str, str]
    class_rows: dict[str, int]


_fields_of = cache(get_type_hints)  # a record may list thousands of files, and each new Model checks them
_SHAPES = _fields_of(Record)


def frontier_metric(training: Mapping[str, Any]) -> Any:
    return next(
        (point["metric"] for point in training["frontier"] if "metric" in point), training["validation"]["metric"]
    )


def made_for(training: Mapping[str, Any], option: str) -> Any:
    """Return the "board" or the "precision" that a model was made for, or None."""
    return training.get("budget", training).get(option)


def misshapen(training: Mapping[str, Any]) -> list[str]:
    """Return the keys whose values cannot be read."""
    wrong = [key for key, shape in _SHAPES.items() if key in training and not _conforms(training[key], shape)]
    return wrong + ["frontier"] * ("frontier" in training and "validation" not in training)


def _conforms(value: Any, shape: Any) -> bool:
    if is_typeddict(shape):
        return isinstance(value, Mapping) and all(
            _conforms(value[key], part) if key in value else key in shape.__optional_keys__
            for key, part in _fields_of(shape).items()
        )
    origin, parts = get_origin(shape), get_args(shape)
    if origin is list:
        return isinstance(value, list | tuple) and all(_conforms(item, parts[0]) for item in value)
    if origin is dict:
        return isinstance(value, Mapping) and all(_conforms(item, parts[1]) for item in value.values())
    if origin is UnionType:
        return any(_conforms(value, part) for part in parts)
    return value in parts if origin is Literal else isinstance(value, int | float if shape is float else shape)
