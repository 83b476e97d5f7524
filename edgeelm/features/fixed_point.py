"""The arithmetic of the int16 path, bit for bit as in export/kernels/i16_math.h and the FFTs beside it.

A logarithm is to base 2, with 16 bits after the point. Ratios and roots are taken between logarithms, so the chip
needs no division, and no feature can overflow on the way.
"""

from functools import cache
from typing import Any

import numpy as np

from edgeelm.model.part import Ints

OCTAVE = 1 << 16  # the logarithm of 2
LOG_OF_ZERO = -256 * OCTAVE
ONE_BITS = 14  # after the point, in shapes, twiddle factors and ratios
ONE = 1 << ONE_BITS
MOST_RATIO = 1 << 29


def multiply(wide: Ints, narrow: Ints) -> Ints:
    return wide * narrow >> 16


def log_of(value: Any) -> Any:
    """Return the logarithm of a constant that is known at export."""
    return np.rint(np.log2(value) * OCTAVE).astype(np.int64)


def log2(values: Any) -> Ints:
    """Return the fixed-point logarithms of whole numbers from 0 to 2⁶³."""
    values = np.asarray(values, dtype=np.int64)
    whole = np.frexp(np.maximum(values, 1))[1].astype(np.int64) - 1
    whole -= np.maximum(values, 1) >> whole == 0  # float64 may have rounded up to a power of two
    top = np.where(whole > 15, values >> np.maximum(whole - 15, 0), values << np.maximum(15 - whole, 0))
    return np.where(values > 0, whole * OCTAVE + _log_one_plus(top & 0x7FFF), LOG_OF_ZERO)


def exp2(logs: Any) -> Ints:
    """Return two to the power of fixed-point logarithms, rounded down.

    From 2³² on, the whole part of the logarithm is taken to be 31.
    """
    logs = np.asarray(logs, dtype=np.int64)
    fraction, rise = logs & 0xFFFF, np.zeros_like(logs)
    for coefficient in (897, 3393, 15830, 45416):
        rise = (rise + coefficient) * fraction >> 16
    return (OCTAVE + rise << 15) >> np.clip(31 - (logs >> 16), 0, 32)


def log_sum(a: Any, b: Any) -> Ints:
    """Return the logarithm of a sum, from those of its terms."""
    return np.maximum(a, b) + _log_one_plus(exp2(15 * OCTAVE - np.abs(a - b)))


def ratio(top: Ints, log_bottom: Any) -> Ints:
    """Return top / bottom, with ONE_BITS after the point. It saturates."""
    return np.sign(top) * np.minimum(exp2(log2(np.abs(top)) - log_bottom + ONE_BITS * OCTAVE), MOST_RATIO)


def _log_one_plus(fraction: Ints) -> Ints:
    """Return log2(1 + fraction). `fraction` has 15 bits after the point."""
    rest = np.zeros_like(fraction)
    for coefficient in (2900, 12535, 27103, 46424, 94492):
        rest = (coefficient - rest) * fraction >> 15
    return rest


@cache
def sines(n_fft: int) -> Ints:
    """Return sin(2π·i / n_fft) over a whole turn.

    The table of a shorter FFT is every so many entries of a longer one's.
    """
    quarter = np.rint(ONE * np.sin(2 * np.pi * (np.arange(n_fft // 4 + 1) / n_fft))).astype(np.int64)
    half = np.r_[quarter, quarter[-2:0:-1]]
    return np.r_[half, -half]


def power_spectrum(samples: Ints) -> Ints:
    """Return |DFT / n|² at bins 0 to n/2, of n real samples within ±2²⁹ along the last axis.

    The two ends count half.
    """
    n_fft = samples.shape[-1]
    re, im = _fft(samples[..., 0::2], samples[..., 1::2], n_fft)
    k = np.arange(1, n_fft // 4 + 1)
    a_re, a_im, b_re, b_im = re[..., k], im[..., k], re[..., -k], im[..., -k]
    even_re, even_im = a_re + b_re >> 2, a_im - b_im >> 2
    odd_re, odd_im = _turned(a_im + b_im, b_re - a_re, k, n_fft)
    power = np.empty((*samples.shape[:-1], n_fft // 2 + 1), dtype=np.int64)
    power[..., k] = (even_re + odd_re) ** 2 + (even_im + odd_im) ** 2
    power[..., -1 - k] = (even_re - odd_re) ** 2 + (even_im - odd_im) ** 2
    power[..., 0], power[..., -1] = (2 * (re[..., 0] + sign * im[..., 0] >> 2) ** 2 for sign in (1, -1))
    return power


def short_fft_power(samples: Ints, bins: Ints) -> Ints:
    """Return |4·DFT / n|² at some bins from 1 to n/2 − 1, of rows of n real samples within ±2¹⁴.

    This is the FFT of export/templates/short_fft.j2, which holds int16 and so takes half the RAM of the other.
    """
    n_rows, n_fft = samples.shape
    order = np.arange(n_fft // 2).reshape((2,) * (n_fft.bit_length() - 2)).T.ravel()
    re, im, sine = samples[:, 0::2][:, order], samples[:, 1::2][:, order], sines(n_fft)
    cosine = np.roll(sine, -n_fft // 4)
    for half in 2 ** np.arange(n_fft.bit_length() - 2):
        (a_re, b_re), (a_im, b_im) = (values.reshape(-1, 2, half).swapaxes(0, 1) for values in (re, im))
        c, s = (table[: n_fft // 2 : n_fft // (2 * half)] for table in (cosine, sine))
        pairs = (a_re * ONE + ONE, b_re * c + b_im * s), (a_im * ONE + ONE, b_im * c - b_re * s)
        re, im = (np.hstack([a + b, a - b]).reshape(n_rows, -1) >> ONE_BITS + 1 for a, b in pairs)
    odd_re, odd_im = im[:, bins] + im[:, -bins], re[:, -bins] - re[:, bins]
    real = re[:, bins] + re[:, -bins] + (odd_re * cosine[bins] + odd_im * sine[bins] >> ONE_BITS)
    imaginary = im[:, bins] - im[:, -bins] + (odd_im * cosine[bins] - odd_re * sine[bins] >> ONE_BITS)
    return real**2 + imaginary**2


def _turned(re: Ints, im: Ints, angle: Ints, n_fft: int) -> tuple[Ints, Ints]:
    """Return a quarter of (re + j·im) · exp(−2πj · angle / n_fft)."""
    sine, cosine = sines(n_fft)[angle], sines(n_fft)[(angle + n_fft // 4) % n_fft]
    return multiply(re, cosine) + multiply(im, sine), multiply(im, cosine) - multiply(re, sine)


def _fft(re: Ints, im: Ints, n_fft: int) -> tuple[Ints, Ints]:
    """Return the DFT over its length, by radix-4 passes that each divide by 4, so that no value grows."""
    shape, size = re.shape, re.shape[-1]
    bits = size.bit_length() - 1
    order = np.arange(size).reshape((2,) * bits).T.ravel()
    re, im, quarter = re[..., order], im[..., order], 1 + bits % 2
    if bits % 2:
        re, im = (np.stack([v[..., ::2] + v[..., 1::2], v[..., ::2] - v[..., 1::2]], -1) >> 1 for v in (re, im))
    while quarter < size:
        re, im = re.reshape(-1, 4, quarter), im.reshape(-1, 4, quarter)
        angles = np.outer([0, 2, 1, 3], np.arange(quarter) * (n_fft // (4 * quarter)))
        (a_re, b_re, c_re, d_re), (a_im, b_im, c_im, d_im) = (v.swapaxes(0, 1) for v in _turned(re, im, angles, n_fft))
        re = np.stack([a_re + b_re + c_re + d_re, a_re - b_re + c_im - d_im, a_re + b_re - c_re - d_re,
                       a_re - b_re - c_im + d_im], 1)  # fmt: skip
        im = np.stack([a_im + b_im + c_im + d_im, a_im - b_im - c_re + d_re, a_im + b_im - c_im - d_im,
                       a_im - b_im + c_re - d_re], 1)  # fmt: skip
        quarter *= 4
    return re.reshape(shape), im.reshape(shape)
