"""`edgeelm merge` as a function: what several devices learned, in one model, without their rows."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgeelm import progress
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.export.state import DeviceState, read_state
from edgeelm.files import PathLike, path_list
from edgeelm.model import Classify, Dense, Detect, Examples, Floats, Ints, Model, Standardize
from edgeelm.model.generated import generated_examples
from edgeelm.model.learning import root_of
from edgeelm.model.model import learning_of
from edgeelm.model.part import float32
from edgeelm.runtime.commissioning import rescaled, without_training
from edgeelm.runtime.learner import Learner, extended
from edgeelm.runtime.learning_start import class_shares, gate_of
from edgeelm.runtime.monitor_learning import joined
from edgeelm.runtime.recursive import ReadoutEstimate, merged
from edgeelm.solvers.ridge import solve_upper
from edgeelm.training.summary import for_saving
from edgeelm.wording import counted

N_SITE_EXAMPLES = 256
ROUNDING = 1e-4  # of all that a state knows: what float32 may have lost in any direction


def merge(
    model: Model,
    states: PathLike | Sequence[PathLike],
    *,
    labels: Sequence[str] = (),
    force: bool = False,
    keep_examples: bool = False,
) -> Model:
    """Return a model as it would be had it learned the rows of several devices.

    With forgetting there can be only one state, and the result is that device's model.

    Parameters
    ----------
    model : Model
        The very model that the devices' header was exported from.
    states : path or list of paths
        Files that hold what `NAME_save` wrote, one for each device.
    labels : list of str
        The names of the spare class slots, in order.
    force : bool
        Merges two states even though they seem to come from one device.
    keep_examples : bool
        Whether the result may hold real rows. Otherwise it holds generated ones.

    Examples
    --------
    >>> merge(load("learner.elm"), ["north.state"]).save("fleet.elm")
    """
    paths, learning = path_list(states), learning_of(model)
    if not paths:
        raise UsageError("Give at least one saved state.")
    if len(labels) > learning.spare_classes:
        raise UsageError(f"There are more labels than the model's {learning.spare_classes} spare class slots.")
    devices = [read_state(path, model) for path in paths]
    if learning.forgets and len(devices) > 1:
        raise EdgeElmError(
            f"This model forgets (factor {learning.forgetting:g}), so each state has lost an unknown share of what "
            "they have in common, and their sum would be wrong. Give one state to get that device's model. To pool "
            "devices, train with --learnable and no --forgetting."
        )
    commissioned = any(device.scaling for device in devices)
    if not (force or commissioned):
        _refuse_one_device_twice(paths, devices)
    for path, device in zip(paths, devices, strict=True):
        if not device.rows:
            progress.note(f"{path} has learned nothing.")
        if device.left_out:
            progress.note(f"{path}: the device left out {counted(device.left_out, 'row')}, as outliers or as stuck.")
    if commissioned:
        return _commissioned(model, paths, devices)
    learner = Learner(model)
    columns = _open_taught_slots(learner, devices, labels)
    try:
        with np.errstate(all="ignore"):
            learner.adopt(_estimate(learner, devices, columns), sum(device.rows for device in devices))
            learner.slack = devices[0].slack
            result = learner.model()
    except (EdgeElmError, np.linalg.LinAlgError) as error:
        raise EdgeElmError(
            f"{', '.join(map(str, paths))}: the numbers give no usable model, so a device's RAM was overwritten "
            "before it saved. Merge the states one by one to find it, and leave it out."
        ) from error
    learned = learning_of(result)
    if learned.balance:
        balance = replace(learned.balance, shares=class_shares(result))
        result = replace(result, learning=replace(learned, balance=balance))
    if isinstance(model.head, Detect):
        result = _with_threshold(result, devices)
    return for_saving(result, keep_examples)


def _commissioned(model: Model, paths: Sequence[PathLike], devices: Sequence[DeviceState]) -> Model:
    """Return the model of one detector that learned everything on site."""
    if len(devices) > 1:
        raise EdgeElmError(
            "A detector that started afresh has its own scaling, so it cannot be pooled. Give one state."
        )
    (device,), learning = devices, learning_of(model)
    if not (device.ready and device.scaling and device.threshold and isinstance(model.head, Detect)):
        raise EdgeElmError(f"{paths[0]}: this detector was not ready yet. Save its state once NAME_ready returns 1.")
    theta = device.change + float32(np.vstack([model.readout.bias, model.readout.weights]))
    scaled = rescaled(without_training(model), device.scaling)
    root = root_of(device.u, device.d)
    learning = replace(
        learning,
        root=root,
        slack=device.slack,
        rows=device.rows,
        standstill=None,
        scores=None,
        site=None,
        gate=gate_of(model),
    )
    stages = (*scaled.stages[:-1], Dense(theta[1:], theta[0]))
    head = replace(model.head, threshold=device.threshold)
    return replace(
        scaled, stages=stages, head=head, examples=_site_examples(scaled), learning=learning, monitor=device.monitor
    )


def _site_examples(model: Model) -> Examples:
    """Return examples for a detector whose rows were never here. All that is known is that it standardised them."""
    features = float32(np.random.default_rng(0).normal(size=(N_SITE_EXAMPLES, model.hidden.n_in)))
    scaling = model.front[0]
    if len(model.front) == 1 and isinstance(scaling, Standardize):
        x = float32(scaling.mean + features / np.where(scaling.scale != 0, scaling.scale, 1))
    else:
        x = generated_examples(model).x[:N_SITE_EXAMPLES]
    return Examples(x, x[:, :0], np.ones(len(x), dtype=np.int64), features[: len(x)])


def _estimate(learner: Learner, devices: Sequence[DeviceState], columns: Ints) -> ReadoutEstimate:
    parts = [
        ReadoutEstimate(root_of(device.u, device.d), device.change[:, columns] / learner.unit) for device in devices
    ]
    # The devices began from the float32 roundings, and it is their gain on those that adds up.
    start = root_of(*map(float32, learning_of(learner.start).factors()))
    total = parts[0] if len(parts) == 1 else merged(start, parts)
    return ReadoutEstimate(total.root, learner.estimate.theta + total.theta)


def _refuse_one_device_twice(paths: Sequence[PathLike], devices: Sequence[DeviceState]) -> None:
    by_age = sorted(range(len(devices)), key=lambda i: devices[i].rows)
    for earlier, later in itertools.combinations([i for i in by_age if devices[i].rows], 2):
        if _is_one_device(devices[earlier], devices[later]):
            raise EdgeElmError(
                f"{paths[earlier]} and {paths[later]} are the same state, or two states of one device, whose rows "
                f"would count twice. Leave out {paths[earlier]}, which has learned no more than the other. If they "
                "really come from two devices, use --force."
            )


def _is_one_device(earlier: DeviceState, later: DeviceState) -> bool:
    """Return whether both began with the same rows. States before version 3 have no fingerprint to tell that by."""
    n_common = min(len(earlier.fingerprint), len(later.fingerprint))
    if n_common:
        return earlier.fingerprint[n_common - 1] == later.fingerprint[n_common - 1]
    # Rows only ever add certainty, so a later state is at least as sure in every direction. Another device's state
    # falls short in some direction by chance, unless it has several times √(terms · rows) more rows.
    if (later.rows - earlier.rows) ** 2 > len(earlier.d) * earlier.rows:
        return False
    return _least_certainty(root_of(later.u, later.d), root_of(earlier.u, earlier.d)) > 1 - ROUNDING


def _least_certainty(root: Floats, reference: Floats) -> float:
    """Return the smallest ratio, over all directions, of what `root` knows to what `reference` knows."""
    relative = solve_upper(reference, root.T, transposed=True)
    return float(np.linalg.eigvalsh(relative @ relative.T)[0])


def _open_taught_slots(learner: Learner, devices: Sequence[DeviceState], labels: Sequence[str]) -> Ints:
    """Make a class of each spare slot that some device was taught. Returns the columns of `change` that count."""
    n_trained = len(learner.unit)
    taught = np.flatnonzero(np.any([device.change[:, n_trained:].any(axis=0) for device in devices], axis=0))
    if isinstance(learner.head, Classify) and len(taught):
        names = [labels[slot] if slot < len(labels) else f"class {n_trained + slot}" for slot in taught.tolist()]
        if len({*learner.head.texts, *names}) < n_trained + len(names):
            raise UsageError(f"The new classes need labels of their own, not {', '.join(names)}. Use --label.")
        if taught[-1] >= len(labels):
            progress.note("A spare slot was taught and has no label. To name the slots in order, repeat --label NAME.")
        learner.relabel(extended(learner.labels, names))
    if unused := [name for slot, name in enumerate(labels) if slot not in taught]:
        warn(f"No device was taught {', '.join(unused)}, so the model has no such class. Check --label.")
    return np.r_[np.arange(n_trained), n_trained + taught]


def _with_threshold(model: Model, devices: Sequence[DeviceState]) -> Model:
    assert isinstance(model.head, Detect)
    if len(devices) > 1:
        progress.note("The threshold is the highest of the devices'. Check it on healthy data with `edgeelm evaluate`.")
    head = replace(model.head, threshold=max(device.threshold or 0.0 for device in devices))
    monitors = [device.monitor for device in devices if device.monitor]
    monitor = joined(monitors) if monitors else None
    return replace(model, head=head, learning=replace(learning_of(model), scores=None), monitor=monitor)
