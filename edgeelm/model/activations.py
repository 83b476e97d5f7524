"""The activation table. One row teaches an activation to training, ONNX, C and the integer tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeelm.model.part import Floats

LEAK = 0.125  # a power of two, so that the integer model needs only a shift
ZEROS = np.zeros(8192)


@dataclass(frozen=True)
class ActivationKind:
    in_place: Callable[[Floats], object]  # overwrites z with f(z)
    slope: Callable[[Floats, Floats], Any]  # f'(z), given z and f(z)
    onnx: Callable[[Any], Any]  # applies f to a `Tensor` of export/onnx/stages.py
    c: str  # an expression in the float z, which passes NaN on
    c_kernel: str = ""  # the file in export/kernels that the expression needs
    # The integer model takes exactly one of three forms.
    c_int: str = ""  # an exact expression in the int32_t z, if f(a·z) = a·f(z) for a > 0
    period: float = 0.0  # or a table over one period
    reach: float = 0.0  # or a table over ±reach, past which f is flat

    @property
    def homogeneous(self) -> bool:
        """Whether f(a·z) = a·f(z) for a > 0."""
        return bool(self.c_int)


def _relu(z: Floats) -> None:
    # NumPy's maximum uses vector instructions against an array of zeros, but not against a single one.
    if z.flags.forc and z.size >= len(ZEROS):
        flat = z.ravel(order="K")
        rows, z = flat[flat.size % len(ZEROS) :].reshape(-1, len(ZEROS)), flat[: flat.size % len(ZEROS)]
        np.maximum(rows, ZEROS.view(z.dtype)[: len(ZEROS)], out=rows)
    np.maximum(z, 0.0, out=z)


def _sigmoid(z: Floats) -> None:
    # Through tanh, which cannot overflow.
    z *= 0.5
    np.tanh(z, out=z)
    z *= 0.5
    z += 0.5


ACTIVATIONS = {
    "relu": ActivationKind(
        _relu,
        lambda z, h: z > 0,
        lambda z: z.op("Relu"),
        "z < 0.0f ? 0.0f : z",
        c_int="z > 0 ? z : 0",
    ),
    "leaky_relu": ActivationKind(
        lambda z: np.maximum(z, LEAK * z, out=z),
        lambda z, h: np.where(z > 0, 1.0, LEAK),
        lambda z: z.op("LeakyRelu", alpha=LEAK),
        f"z < 0.0f ? {LEAK}f * z : z",
        c_int=f"z < 0 ? z >> {-np.log2(LEAK):.0f} : z",
    ),
    "tanh": ActivationKind(
        lambda z: np.tanh(z, out=z),
        lambda z, h: 1 - h * h,
        lambda z: z.op("Tanh"),
        "elm_tanh(z)",
        "tanh.h",
        reach=6.0,
    ),
    "sigmoid": ActivationKind(
        _sigmoid,
        lambda z, h: h * (1 - h),
        lambda z: z.op("Sigmoid"),
        "0.5f + 0.5f * elm_tanh(0.5f * z)",
        "tanh.h",
        reach=12.0,
    ),
    "sin": ActivationKind(
        lambda z: np.sin(z, out=z),
        lambda z, h: np.cos(z),
        lambda z: z.op("Sin"),
        "elm_sine(z, 0.0f)",
        "sine.h",
        period=2 * np.pi,
    ),
    "cos": ActivationKind(
        lambda z: np.cos(z, out=z),
        lambda z, h: -np.sin(z),
        lambda z: z.op("Cos"),
        "elm_sine(z, 0.5f)",
        "sine.h",
        period=2 * np.pi,
    ),
    "linear": ActivationKind(lambda z: z, lambda z, h: 1.0, lambda z: z, "z", c_int="z"),
}
