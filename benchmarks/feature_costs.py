"""What each feature family declares that it costs, beside what the compiler and an emulated board measure.

    python benchmarks/feature_costs.py [families] [kernels]

The search trusts the declared figures. Exits with 1 if one is further from the measured figure than is allowed.
"""

import sys
from collections.abc import Iterator

import numpy as np
from targets import Result, run

from edgeelm.export.board_file import load_board
from edgeelm.features import FAMILIES, WindowFeatures
from edgeelm.firmware.emulation import most_counted
from edgeelm.firmware.sizing import footprint
from edgeelm.model import Column, Examples, Inputs, Model, Regress, Standardize
from edgeelm.model.part import float32
from edgeelm.solvers.layer import linear_network
from edgeelm.training.prepare.recordings import FeaturePlan
from edgeelm.training.tasks.window_search import Folding

TOLERANCE = 0.15
NETWORK_BYTES, WEIGHT_WORK = 100, 6  # of the one linear neuron that reads the features, beside a byte a weight


def model_of(plan: FeaturePlan, window: int, n_channels: int, n_kept: int | None = None) -> Model:
    """Return a linear model of simulated noise. It keeps `n_kept` of the features at random, or all."""
    rng = np.random.default_rng(0)
    inputs = Inputs(tuple(Column(f"c{i}") for i in range(n_channels)), "recording", window, window)
    x = np.rint(500 * rng.normal(size=(12, inputs.size)))
    stage = plan.stage(inputs, x)
    stage = stage.keeping(np.sort(rng.permutation(stage.n_out)[:n_kept]))
    features = stage.apply(x)
    spread = np.maximum(features.std(axis=0), stage.resolution)
    scaling = Folding.of(stage, Standardize(float32(features.mean(axis=0)), float32(1 / spread))).standardize
    network = linear_network(rng.normal(size=(stage.n_out, 1)), np.zeros(1))
    return Model(inputs, (stage, scaling, *network.stages()), Regress(("y",), np.ones(1)), Examples(x, x[:, :1]))


def compared(what: str, model: Model) -> Iterator[Result]:
    stage, m0, m4 = model.stages[0], load_board("cortex-m0"), load_board("cortex-m4f")
    assert isinstance(stage, WindowFeatures)
    flash = footprint(model, m4, "int").flash - NETWORK_BYTES - stage.n_out
    work = most_counted(model, m0, "int", "predict_i16") - WEIGHT_WORK * stage.n_out
    for unit, declared, measured in (("bytes", stage.flash, flash), ("Cortex-M0 instructions", stage.work, work)):
        met = abs(measured / declared - 1) <= TOLERANCE
        yield Result(f"{what}: {unit}", f"{measured:,}", f"{declared:,.0f} ± {TOLERANCE:.0%}", met)


def families() -> Iterator[Result]:
    for window, n_channels, span in ((1024, 1, 128), (128, 3, 64)):
        for name in FAMILIES:
            # `kernels` measures the counts, and orders.py the orders, which need a shaft's speed.
            if name not in ("counts", "orders") and (name != "correlations" or n_channels > 1):
                model = model_of(FeaturePlan(name, span=span), window, n_channels)
                yield from compared(f"{name} of {window} × {n_channels}", model)


def kernels() -> Iterator[Result]:
    for window, n_channels, n_kernels, n_kept in (
        (1024, 1, 32, None),
        (1024, 1, 64, 20),
        (128, 3, 16, 40),
        (70, 1, 512, 600),
    ):
        model = model_of(FeaturePlan("counts", n_kernels=n_kernels), window, n_channels, n_kept)
        yield from compared(f"{model.hidden.n_in} counts of {window} × {n_channels}", model)


if __name__ == "__main__":
    sys.exit(run(families, kernels))
