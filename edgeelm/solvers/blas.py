"""The two BLAS products of a fit, added in place while other threads run.

NumPy cannot add a product in place, which costs up to a quarter of its speed, and `scipy.linalg.blas` holds the
interpreter lock. So these call the same routines through the addresses that SciPy publishes for Cython.
"""

import ctypes
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.linalg import cython_blas

from edgeelm.ir import Floats


def _routine(name: str) -> Callable[..., None]:
    capsule = cython_blas.__pyx_capi__[name]
    signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return ctypes.CFUNCTYPE(None)(address(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature))


_dgemm, _dsyrk = _routine("dgemm"), _routine("dsyrk")
_ZERO, _ONE = ctypes.byref(ctypes.c_double(0.0)), ctypes.byref(ctypes.c_double(1.0))


@lru_cache(maxsize=256)
def _size(value: int) -> object:
    """In 64 bits. A BLAS with 32-bit integers reads the low half, which comes first wherever onnxruntime runs."""
    return ctypes.byref(ctypes.c_int64(value))


def _matrix(values: Floats, shape: tuple[int, ...]) -> tuple[object, object]:
    """The address and the distance between columns. BLAS would read anything else past its end."""
    if values.shape != shape or values.dtype != np.float64 or not (values.flags.f_contiguous and values.flags.aligned):
        raise ValueError(f"BLAS needs {shape} float64 values in Fortran order")
    return ctypes.c_void_p(values.ctypes.data), _size(max(1, shape[0]))


def _operand(values: Floats, shape: tuple[int, int]) -> tuple[bytes, object, object]:
    return (b"N", *_matrix(values, shape)) if values.flags.f_contiguous else (b"T", *_matrix(values.T, shape[::-1]))


def multiply_into(out: Floats, left: Floats, right: Floats, add: bool = False) -> None:
    """Write or add left · right to `out`, which is in Fortran order. The others may be in either order."""
    (m, n), k, kept = out.shape, len(right), _ONE if add else _ZERO
    (left_way, *a), (right_way, *b) = _operand(left, (m, k)), _operand(right, (k, n))
    _dgemm(left_way, right_way, _size(m), _size(n), _size(k), _ONE, *a, *b, kept, *_matrix(out, (m, n)))


def add_lower_gram(total: Floats, a: Floats) -> None:
    """total += AᵀA, on and below the diagonal. Both are in Fortran order."""
    k, n = a.shape
    _dsyrk(b"L", b"T", _size(n), _size(k), _ONE, *_matrix(a, (k, n)), _ONE, *_matrix(total, (n, n)))
