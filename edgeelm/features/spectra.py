"""The families that come from an FFT: `bands`, `spectrogram` and `envelope`. Logarithms are natural.

They share one transform, on a device too. The float definitions come first, and the integer ones follow.
"""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgeelm.features.base import FAINT, FEATURE_WORK, LOUDNESS, ChannelFamily, FamilyOptions, Signal
from edgeelm.features.fixed_point import OCTAVE, ONE, ONE_BITS, exp2, log2, log_of, log_sum, multiply, power_spectrum
from edgeelm.features.integer import LOG, FeatureUnit, IntegerFamily, IntegerSignal
from edgeelm.model.part import NOT_NEGATIVE, POSITIVE, SAMPLE_RATE, Floats, Ints, Range, Shape

# Floors under the logarithms and a root. Below them, float32's own rounding would show.
BAND_DEPTH = 1e-6  # of the power in all bands: 60 dB down
LEAST_POWER = 1e-9  # of the squared peak, for a click that the taper hides
FRAME_DEPTH = 1e-6  # of the squared peak
LEAST_SPREAD = 2.0**-4  # of the variance of a log power
LEAST_MODULATION = 1e-3  # of the envelope's squared mean
MAX_FFT = 1 << 14
SHORTEST_AVERAGED = 128  # a shorter window is one segment: it has no resolution to spare
MAX_SPAN = 2048
MAX_STRETCHES = 6


def usual_span(window: int) -> int:
    return window if window < SHORTEST_AVERAGED else min(-(-window // 2), MAX_SPAN)


class Spectral(ChannelFamily):
    """The power in overlapping triangular bands of Hann-tapered segments.

    A segment is `span` samples from one of `starts`, padded with zeros to `n_fft`. Band i peaks at FFT bin
    `centres[i]` and falls to 0 at its neighbours' centres, so a tone that drifts moves smoothly from band to band.
    """

    n_fft: Annotated[int, Range(8, MAX_FFT)]
    span: int
    starts: Annotated[Ints, Shape("segments", nonempty=True), NOT_NEGATIVE]
    centres: Annotated[Ints, Shape("bands", nonempty=True)]
    sample_rate: Annotated[float | None, SAMPLE_RATE] = None  # only names the bands

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        """Lay out half-overlapping segments, which waste few samples, and bands that widen with frequency.

        A change of speed moves every tone in proportion to its frequency, and so by a similar share of any such band.
        """
        window, count = layout.inputs.window, layout.n_bands
        span = min(window, layout.span or usual_span(window))
        n_fft = max(8, 1 << (span - 1).bit_length())
        overlapping = -(-2 * (window - span) // span) + 1
        starts = np.linspace(0, window - span, min(overlapping, layout.n_segments or overlapping)).round()
        narrowest = 2 * n_fft / max(span, 2)  # half the taper's main lobe
        steps = np.arange(max(1, min(count - 1, int(n_fft / 2 / narrowest))))
        growths = np.geomspace(1, n_fft, 4096)[:, None] ** (steps / len(steps))
        widths = growths[np.abs(narrowest * growths.sum(axis=1) - n_fft / 2).argmin()]
        centres = np.unique(np.rint(np.r_[0, widths.cumsum()] / widths.sum() * (n_fft // 2)))
        return cls(n_fft, span, starts.astype(np.int64), centres.astype(np.int64), layout.inputs.sample_rate)

    def check(self) -> None:
        self.require(self.n_fft.bit_count() == 1, "the FFT must be a power of two")
        self.require(0 < self.span <= self.n_fft, "a segment must fit the FFT")
        rising = self.centres[0] == 0 and np.all(np.diff(self.centres) > 0)
        self.require(rising and self.centres[-1] == self.n_fft // 2, "bands span the spectrum")

    @property
    def n_bands(self) -> int:
        return len(self.centres)

    @property
    def spectrum(self) -> tuple[int, ...]:
        return self.n_fft, self.span, *self.centres.tolist(), *self.starts.tolist()

    @property
    def spectrum_bytes(self) -> int:
        return 2 * self.n_fft + self.span + 4 * self.n_bands + 2 * len(self.starts)

    @property
    def scratch_bytes(self) -> int:
        return 4 * self.n_fft + 8 + 8 * self.n_bands

    def frequencies(self, slowed: int = 1) -> list[str]:
        """Return the bands' centres in words, in as few digits as tell them apart."""
        rate, unit = (self.sample_rate, "Hz") if self.sample_rate else (1, "fs")
        exact = self.centres * rate / (self.n_fft * slowed)
        roundings = ([float(f"{value:.{digits}g}") for value in exact] for digits in range(3, 18))
        return [f"{value:g} {unit}" for value in next(each for each in roundings if len(set(each)) == len(each))]

    @property
    def reach(self) -> int:
        return int(self.starts.max()) + self.span

    @property
    def taper(self) -> Floats:
        """The Hann window, scaled so that the bands add up to the power of the signal."""
        hann = np.sin(np.pi * (np.arange(self.span) + 0.5) / self.span) ** 2
        return hann * np.sqrt(2 / (hann @ hann * self.n_fft * len(self.starts)))

    @cached_property
    def triangles(self) -> Floats:
        """The weight of each bin in each band, as [bins, bands].

        The bins at 0 and at half the sample rate have no mirror image, so they count half.
        """
        bins = np.arange(self.n_fft // 2 + 1)
        weights = np.column_stack([np.interp(bins, self.centres, peak) for peak in np.eye(len(self.centres))])
        weights[[0, -1]] /= 2
        return weights

    @property
    def segment_work(self) -> float:
        return self.n_fft * (38 + 9 * (self.n_fft.bit_length() - 1)) + 110 * self.n_bands

    def work(self, window: int) -> float:
        return len(self.starts) * self.segment_work + FEATURE_WORK * self.n_bands

    def segments(self, shape: Floats) -> Floats:
        return sliding_window_view(shape, self.span, axis=1)[:, self.starts]

    def powers(self, segments: Floats) -> Floats:
        """Return the bands of each segment, divided by the number of `starts`."""
        spectra = np.fft.rfft(segments * self.taper, self.n_fft)
        return (spectra.real**2 + spectra.imag**2) @ self.triangles


def _log_shares(power: Floats, least: Floats | float) -> tuple[Floats, Floats]:
    """Return the logarithm of the share of each band in the whole, and the logarithm of the whole."""
    total = power.sum(axis=1, keepdims=True) + least
    return np.log(power / total + BAND_DEPTH), np.log(total)


class Bands(Spectral, kind="bands"):
    """The logarithm of each band's share of the power, and last that of the total, averaged over the segments.

    So a machine that only runs harder moves one feature rather than all.
    """

    code_bytes = 310

    @property
    def names(self) -> list[str]:
        return [*(f"band {frequency}" for frequency in self.frequencies()), "all bands"]

    @property
    def resolution(self) -> Floats:
        return np.r_[np.full(self.n_bands, 0.25), 2 * LOUDNESS]

    def apply(self, signal: Signal) -> Floats:
        power = self.powers(self.segments(signal.shape)).sum(axis=1)
        shares, total = _log_shares(power, LEAST_POWER + signal.silence_floor)
        return np.hstack([shares, total + 2 * np.log(signal.size)])


class Spectrogram(Spectral, kind="spectrogram"):
    """Each band's mean log power in each of `n_stretches` stretches of time, and then its deviation over them all.

    Time passes in step with loudness, a segment's mean magnitude. So the stretches follow an event wherever it lies in
    the window and however fast it goes. A segment that a cut falls in is shared between both sides.
    """

    code_bytes = 660
    loudness = ()
    n_stretches: int = 1

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        family = super().laid_out(layout)
        return replace(family, n_stretches=int(np.clip(len(family.starts) // 2, 1, MAX_STRETCHES)))

    def check(self) -> None:
        super().check()
        self.require(0 < self.n_stretches <= len(self.starts), "each stretch needs a segment")

    @property
    def names(self) -> list[str]:
        times = [*(f"in stretch {i + 1}/{self.n_stretches}" for i in range(self.n_stretches)), "spread in time"]
        return [f"{frequency} {time}" for time in times for frequency in self.frequencies()]

    @property
    def resolution(self) -> Floats:
        return np.r_[np.full(self.n_stretches * self.n_bands, 0.25), np.full(self.n_bands, 0.1)]

    @property
    def scratch_bytes(self) -> int:
        return super().scratch_bytes + 14 * self.n_bands

    def work(self, window: int) -> float:
        each_segment = self.segment_work + 16 * self.span + 200 * self.n_bands
        return len(self.starts) * each_segment + FEATURE_WORK * len(self.resolution)

    def apply(self, signal: Signal) -> Floats:
        segments, count = self.segments(signal.shape), self.n_stretches
        levels = np.log(self.powers(segments) * len(self.starts) + FRAME_DEPTH)
        loudness = np.abs(segments).mean(axis=2) + FAINT
        shares = loudness / loudness.sum(axis=1, keepdims=True)
        passed = np.clip(count * shares.cumsum(axis=1)[:, None] - np.arange(count)[:, None], 0, 1)
        means = np.diff(passed, prepend=0) @ levels
        variance = shares[:, None] @ (levels - means.mean(axis=1, keepdims=True)) ** 2
        return np.concatenate([means, np.sqrt(variance + LEAST_SPREAD)], axis=1).reshape(len(levels), -1)


class Envelope(Spectral, kind="envelope"):
    """The bands of the demodulated signal, which show how often a fault strikes rather than how it rings.

    The envelope is one segment: each of its points is the mean magnitude of `block` steps from sample to sample. The
    features are the logarithm of each band's share of its variation, and last that of the variation over its mean.
    """

    code_bytes = 530
    loudness = ()
    block: Annotated[int, POSITIVE] = 1

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        family = super().laid_out(layout)
        return replace(family, block=layout.inputs.window // family.span)

    @property
    def names(self) -> list[str]:
        return [*(f"envelope {frequency}" for frequency in self.frequencies(self.block)), "modulation"]

    @property
    def resolution(self) -> Floats:
        return np.full(self.n_bands + 1, 0.25)

    @property
    def reach(self) -> int:
        return max(super().reach, self.block * self.span)

    def work(self, window: int) -> float:
        return self.segment_work + 11 * window + 48 * self.span + FEATURE_WORK * self.n_bands

    def apply(self, signal: Signal) -> Floats:
        steps = np.abs(np.diff(signal.shape[:, : self.block * self.span], prepend=signal.shape[:, :1]))
        envelope = steps.reshape(-1, self.span, self.block).mean(axis=2)
        mean = envelope.mean(axis=1, keepdims=True)
        power = self.powers((envelope - mean) / (mean + FAINT)) * len(self.starts)
        return np.hstack(_log_shares(power, LEAST_MODULATION))


S = TypeVar("S", bound=Spectral)

SHARE_BITS = 20  # after the point, in the reciprocal of a band's width
ROOM = 64  # the bins in a band, and the segments, whose sums fit 63 bits under a full taper


class IntegerSpectral(IntegerFamily[S]):
    @property
    def units(self) -> list[FeatureUnit]:
        return [LOG] * len(self.family.names)

    @cached_property
    def taper(self) -> Ints:
        family = self.family
        height = (2**15 - 1) / np.sqrt(max(np.diff(family.centres).max(), len(family.starts), ROOM) / ROOM)
        half = np.rint(height * family.taper / family.taper.max()).astype(np.int64)[: -(-family.span // 2)]
        return np.r_[half, half[: family.span // 2][::-1]]

    @property
    def reciprocals(self) -> Ints:
        return (1 << SHARE_BITS) // np.diff(self.family.centres)

    def log_of_one(self, n_segments: int = 1) -> int:
        """Return the logarithm of the power in all bands, for samples whose RMS is ONE."""
        return int(log_of(float(self.taper @ self.taper) * ONE**2 * n_segments / (2 * self.family.n_fft)))

    def segments(self, shape: Ints) -> Ints:
        return sliding_window_view(shape, self.family.span, axis=1)[:, self.family.starts]

    def powers(self, segments: Ints) -> Ints:
        """Return the power of each band, as [windows, segments, bands]."""
        centres, n_fft = self.family.centres, self.family.n_fft
        spectra = power_spectrum(np.pad(segments * self.taper, ((0, 0), (0, 0), (0, n_fft - self.family.span))))
        steps_left = np.repeat(centres[1:], np.diff(centres)) - np.arange(1, n_fft // 2 + 1)
        sums, ramps = (np.add.reduceat(spectra[..., 1:] * weight, centres[:-1], axis=2) for weight in (1, steps_left))
        falling = (ramps >> SHARE_BITS) * self.reciprocals
        powers = np.concatenate([spectra[..., :1], sums - falling], axis=2)
        powers[..., :-1] += falling
        return powers


def _integer_log_shares(powers: Ints, log_of_one: Any, least: Any) -> tuple[Ints, Ints]:
    total = log_sum(log2(powers.sum(axis=1, keepdims=True)) - log_of_one, least)
    return log_sum(log2(powers) - log_of_one - total, log_of(BAND_DEPTH)), total


class IntegerBands(IntegerSpectral[Bands], of=Bands):
    def apply(self, signal: IntegerSignal) -> Ints:
        powers, least = self.powers(self.segments(signal.shape)), log_sum(log_of(LEAST_POWER), signal.log_floor)
        shares, total = _integer_log_shares(powers.sum(axis=1), self.log_of_one(powers.shape[1]), least)
        return np.hstack([shares, total + 2 * signal.log_size])


class IntegerSpectrogram(IntegerSpectral[Spectrogram], of=Spectrogram):
    """The integer form of the spectrogram.

    A level is a logarithm with 10 bits after the point, from MIDDLE. Time runs from 0 to 2¹⁵.
    """

    MIDDLE = -10  # octaves
    LEAST_VARIANCE = round(LEAST_SPREAD / np.log(2) ** 2 * 2**19)

    @property
    def is_possible(self) -> bool:
        return self.family.span * len(self.family.starts) < 3 << 16 and self.family.n_stretches < 2**15

    @property
    def units(self) -> list[FeatureUnit]:
        mean, n_bands = FeatureUnit(np.log(2) / 2**25, np.log(2) * self.MIDDLE), self.family.n_bands
        return [mean] * self.family.n_stretches * n_bands + [LOG] * n_bands

    @property
    def faint(self) -> int:
        return round(FAINT * ONE * self.family.span)

    def apply(self, signal: IntegerSignal) -> Ints:
        segments, count = self.segments(signal.shape), self.family.n_stretches
        levels = log_sum(log2(self.powers(segments)) - self.log_of_one(), log_of(FRAME_DEPTH))
        levels = levels - self.MIDDLE * OCTAVE + 32 >> 6
        heard = (np.abs(segments).sum(axis=2) + self.faint).cumsum(axis=1)
        heard >>= np.maximum(np.frexp(heard[:, -1:])[1] - 16, 0)
        time = (heard << 15) // heard[:, -1:]
        passed = np.clip(count * time[:, None] - (np.arange(count)[:, None] << 15), 0, 1 << 15)
        shares = np.diff(time, prepend=0)[:, None]
        first, second = shares @ levels, shares @ (levels**2 + 512 >> 10)
        variance = (second >> 6) - multiply(first + (first & 0x7FFF), first >> 15)
        deviations = exp2(log2(np.maximum(variance, 0) + self.LEAST_VARIANCE) + 13 * OCTAVE >> 1)
        return np.concatenate([np.diff(passed, prepend=0) @ levels, deviations], axis=1).reshape(len(levels), -1)


class IntegerEnvelope(IntegerSpectral[Envelope], of=Envelope):
    """The integer form of the envelope.

    The steps are those of the counts themselves, shifted up until the envelope fills 30 bits.
    """

    @property
    def is_possible(self) -> bool:
        return self.family.block <= 1 << 14

    @property
    def log_faint(self) -> int:
        return int(log_of(FAINT * self.family.block))

    def apply(self, signal: IntegerSignal) -> Ints:
        span, counts = self.family.span, signal.counts
        steps = np.abs(np.diff(counts[:, : self.family.block * span], prepend=counts[:, :1]))
        envelope = steps.reshape(len(counts), span, -1).sum(axis=2)
        up = 30 - np.frexp(np.maximum(envelope.max(axis=1, keepdims=True), 1))[1].astype(np.int64)
        log_mean = log2(envelope.sum(axis=1, keepdims=True)) - log_of(span)
        points = (envelope << up) - exp2(log_mean + up * OCTAVE) + 2**15 >> 16
        log_unit = log_sum(log_mean, signal.log_counts + self.log_faint) + (up - 16 - ONE_BITS) * OCTAVE
        powers = self.powers(points[:, None])[:, 0]
        return np.hstack(_integer_log_shares(powers, self.log_of_one() + 2 * log_unit, log_of(LEAST_MODULATION)))
