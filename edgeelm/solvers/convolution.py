"""Random 2-D convolution features: filter, rectify, average over a grid of cells, and take the root."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgeelm.ir import Floats

BLOCK_VALUES = 1 << 17  # of the filtered images at a time, so that they stay in cache


def random_filters(shape: tuple[int, int, int], n_filters: int, seed: int) -> Floats:
    """[filters, channels, height, width] of unit length. Every other one sums to zero, and so sees only contrast."""
    filters = np.random.default_rng(seed).standard_normal((n_filters, int(np.prod(shape))))
    if filters.shape[1] > 1:
        filters[1::2] -= filters[1::2].mean(axis=1, keepdims=True)
    return (filters / np.linalg.norm(filters, axis=1, keepdims=True)).reshape(n_filters, *shape)


def pooling(length: int, n_cells: int) -> Floats:
    """[cells, positions]: averages over runs that cover one axis and are about as long."""
    runs = np.array_split(np.arange(length), min(n_cells, length))
    return np.array([np.isin(np.arange(length), run) / len(run) for run in runs])


def convolution_features(images: NDArray[np.floating], filters: Floats, grid: int) -> NDArray[np.floating]:
    """[images, cells × filters], in the images' own precision, from [images, height, width, channels].

    The root evens out the few strong responses and the many faint ones.
    """
    patches = sliding_window_view(images, filters.shape[2:], axis=(1, 2))
    pool = np.kron(pooling(patches.shape[1], grid), pooling(patches.shape[2], grid)).astype(images.dtype)
    weights = filters.reshape(len(filters), -1).T.astype(images.dtype)
    features = np.empty((len(images), len(pool), len(filters)), images.dtype)
    size = max(1, BLOCK_VALUES // (pool.shape[1] * len(filters)))
    for start in range(0, len(images), size):
        maps = patches[start : start + size].reshape(-1, pool.shape[1], len(weights)) @ weights
        features[start : start + size] = pool @ np.maximum(maps, 0, out=maps)
    return np.sqrt(features, out=features).reshape(len(images), -1)
