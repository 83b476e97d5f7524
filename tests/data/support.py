import numpy as np

from edgeelm.data import DataOptions, read_blocks, read_training
from edgeelm.model import Activation, Classify, Dense, Detect, Examples, Forecast, Model, Regress


def read(paths, **options):
    return read_training(paths, DataOptions(**options))


def typed_labels(data):
    return [data.labels[int(index)] for index in data.y[:, 0]]


def names(data):
    return [column.name for column in data.inputs.columns]


def model_for(data):
    """An untrained model with the inputs and outputs of a dataset. It allows no gaps."""
    size, n_targets = data.inputs.size, data.y.shape[1]
    head = {
        "classify": lambda: Classify(data.labels, target=data.targets[0]),
        "regress": lambda: Regress(data.targets, np.ones(n_targets)),
        "anomaly": lambda: Detect(np.ones(size), 1.0, 0.01),
        "forecast": lambda: Forecast(n_targets, 1.0),
    }[data.task]()
    width = head.network_width(data.inputs, size)
    stages = (
        Dense(np.ones((size, 2)), np.zeros(2)),
        Activation((("relu", 2),)),
        Dense(np.ones((2, width)), np.zeros(width)),
    )
    return Model(data.inputs, stages, head, Examples(np.zeros((1, size)), data.y[:1]), data.provenance)


def joined(paths, model, targets=False, **options):
    """All blocks as x, y, labels and where."""
    blocks = list(read_blocks(paths, model, targets=targets, **options))
    y = None if blocks[0].y is None else np.concatenate([block.y for block in blocks])
    where = {key: [value for block in blocks for value in block.where[key]] for key in blocks[0].where}
    return np.concatenate([block.x for block in blocks]), y, blocks[-1].labels, where
