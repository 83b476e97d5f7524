"""Whether float32 can carry a model. With little or no regularisation, β is huge and cancels."""

import numpy as np

from edgeelm.errors import EdgeElmError, warn
from edgeelm.model import Model

TOLERANCE = 1e-4  # in σ: how far an export may be from the float64 model
ONE_HOT_SIGMA = 0.5  # the deviation of a balanced 0/1 target
MAX_ROWS = 256


def float32_error(model: Model) -> float:
    """Return the error, in σ, of the network run in float32 on its own examples.

    The intercept cancels nothing, so it is left out.
    """
    features = model.example_features()[:: len(model.examples.x) // MAX_ROWS + 1]
    hidden, beta = model.hidden, model.readout.weights
    exact = model.neurons(features) @ beta
    with np.errstate(over="ignore", invalid="ignore"):
        z = features.astype(np.float32) @ hidden.weights.astype(np.float32) + hidden.bias.astype(np.float32)
        rounded = model.activation.apply(z.astype(np.float64)).astype(np.float32) @ beta.astype(np.float32)
    sigma = np.maximum(exact.std(axis=0), getattr(model.head, "sigma", ONE_HOT_SIGMA))
    return float(np.max(np.abs(rounded - exact) / sigma))


def require_float32(model: Model, force: bool = False) -> None:
    """Raise if an export would give other answers than the model. With `force`, only warn."""
    error = float32_error(model)
    if error <= TOLERANCE:
        return
    message = (
        f"float32 cannot carry this model: its read-out has weights up to {np.abs(model.readout.weights).max():.1e} "
        f"that cancel, so exported answers are off by about {error:.1e} σ (limit {TOLERANCE:.0e}). "
        "Train again with a smaller, finite C, or with fewer neurons."
    )
    if not force:
        raise EdgeElmError(f"{message} edgeelm's to_onnx and to_c_header export it all the same with force=True.")
    warn(message)
