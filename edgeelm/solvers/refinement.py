"""Moving W, b and β together by gradient descent, from the network that the closed-form steps built."""

import numpy as np

from edgeelm.ir import ACTIVATIONS, Floats
from edgeelm.solvers.calibration import softmax
from edgeelm.solvers.layer import Layer, Network

BATCH_ROWS = 128
LEARNING_RATE = 0.02


def refine(
    start: Network,
    features: Floats,
    y: Floats,
    weight: Floats,
    *,
    logistic: bool,
    decay: float,
    jitter: float,
    steps: int,
    rng: np.random.Generator,
) -> Network:
    """Minimise mean loss + decay · (|W|² + |β|²) / 2 with Adam, its rate falling to zero along a cosine.

    The loss is the log loss of softmax outputs or half the squared error. Rows are drawn in proportion to their
    weight, with Gaussian noise of deviation `jitter` on the features. The result's W is off the int8 grid.
    """
    start = _balanced(start)
    shapes = [start.layer.weights, start.beta, start.layer.bias, start.intercept]
    theta = np.concatenate([array.ravel() for array in shapes])
    gradient, momentum, power = np.zeros((3, len(theta)))
    cuts = np.cumsum([array.size for array in shapes])
    (w, beta, b, intercept), (dw, dbeta, db, dintercept) = (
        [part.reshape(array.shape) for part, array in zip(np.split(flat, cuts[:-1]), shapes, strict=True)]
        for flat in (theta, gradient)
    )
    layer = Layer(w, b, start.layer.activations)
    noise = jitter * rng.standard_normal((32 * BATCH_ROWS, features.shape[1]))
    batches = rng.choice(len(y), size=(steps, BATCH_ROWS), p=weight / weight.sum())
    for step, (rows, offset) in enumerate(zip(batches, rng.integers(31 * BATCH_ROWS, size=steps), strict=True), 1):
        x = features[rows] + noise[offset : offset + BATCH_ROWS]
        z = x @ w
        z += b
        h = layer.activate(z.copy())
        outputs = (beta.T @ h.T).T + intercept
        error = ((softmax(outputs) if logistic else outputs) - y[rows]) / BATCH_ROWS
        back = error @ beta.T
        for name, neurons in layer.kinds.items():
            back[:, neurons] *= ACTIVATIONS[name].slope(z[:, neurons], h[:, neurons])
        np.matmul(x.T, back, out=dw)
        np.matmul(h.T, error, out=dbeta)
        back.sum(axis=0, out=db)
        error.sum(axis=0, out=dintercept)
        gradient[: cuts[1]] += decay * theta[: cuts[1]]

        momentum += 0.1 * (gradient - momentum)
        power += 0.01 * (gradient * gradient - power)
        rate = LEARNING_RATE * min(1.0, step / 100) * (1 + np.cos(np.pi * step / steps)) / 2
        theta -= rate * momentum / (np.sqrt(power) + 1e-8)
        if step % 64 == 0:
            # Decay drives unused weights towards subnormal numbers, on which processors crawl.
            for state in (theta, momentum, power):
                state[np.abs(state) < 1e-40] = 0.0
    return Network(layer, beta, intercept)


def _balanced(network: Network) -> Network:
    """The same function with equal norms into and out of each scale-free neuron, which is where decay is least."""
    layer = network.layer
    ratio = (np.linalg.norm(network.beta, axis=1) + 1e-3) / (np.linalg.norm(layer.weights, axis=0) + 1e-3)
    gain = np.where([ACTIVATIONS[name].homogeneous for name in layer.activations], np.sqrt(ratio), 1.0)
    scaled = Layer(layer.weights * gain, layer.bias * gain, layer.activations)
    return Network(scaled, network.beta / gain[:, None], network.intercept)
