"""The wavelet and Laplacian-of-Gaussian images, computed within the nodule's box alone."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pywt

from nodulekit.imaging import Array, Box
from nodulekit.jit import compiled

GAUSSIAN_REACH = 15  # in sigmas: from here on the recursive filter's tail is lost in single precision


def along(axis: int, matrix: Array, image: Array) -> Array:
    """Apply a matrix to every line of voxels along one axis."""
    slices, rows, columns = image.shape
    if axis == 0:
        return np.asarray(matrix @ image.reshape(slices, -1)).reshape(-1, rows, columns)
    if axis == 1:
        return np.asarray(matrix @ image)
    return np.asarray(image.reshape(-1, columns) @ matrix.T).reshape(slices, rows, -1)


@lru_cache
def _wavelet_taps(name: str, precision: type = np.float64) -> Array:
    """The low and high pass as responses to an impulse, because PyWavelets rounds them its own way."""
    length = pywt.Wavelet(name).dec_len
    impulse: Array = np.zeros(length, precision)
    impulse[length // 2] = 1
    return np.array(pywt.swt(impulse, name, level=1)[0])


def wavelet_reach(name: str) -> int:
    return int(_wavelet_taps(name).shape[1] // 2)


def wavelet_images(image: Array, box: Box, name: str, wanted: Sequence[str]) -> Iterator[Array]:
    """One level of the periodic stationary transform within `box`, for bands such as `LLH`."""
    taps = _wavelet_taps(name, np.float32 if image.dtype == np.float32 else np.float64)  # as PyWavelets chooses
    for axis in (2, 1, 0):
        size = image.shape[axis]
        # An odd axis is first made even with a copy of its first voxel.
        sources = np.arange(box.start[axis] + 1, box.stop[axis] + taps.shape[1]) - wavelet_reach(name)
        image = image.take(sources % (size + size % 2) % size, axis)
    bands = {"": image.astype(taps.dtype).ravel()}
    for stride in (1, image.shape[2], image.shape[2] * image.shape[1]):
        bands = {
            letters + letter: _convolved(band, band_taps, stride)
            for letters, band in bands.items()
            for letter, band_taps in zip("LH", taps, strict=True)
            if any(whole.startswith(letters + letter) for whole in wanted)
        }
    return (bands[band].reshape(image.shape)[box.moved(-box.start).slices] for band in wanted)


@compiled()
def _convolved(flat: Array, taps: Array, stride: int) -> Array:
    """A convolution along one axis of a flattened image. The last voxels of each line are meaningless."""
    result = np.zeros_like(flat)
    last = len(taps) - 1
    for tap in range(len(taps)):
        weight, source = taps[tap], flat[(last - tap) * stride :]
        for i in range(len(flat) - last * stride):
            result[i] += weight * source[i]
    return result


def laplacian_of_gaussian(image: Array, box: Box, spacing: Array, sigma: float) -> Array:
    """The scale-normalised filter within `box`, with the image's edges extended.

    Each pass is a small matrix with rows for the box alone. ITK rounds to single precision after every pass,
    and so do we, in its order: otherwise a voxel now and then falls into the next grey level.
    """
    near = box.grown(GAUSSIAN_REACH * sigma / spacing, np.array(image.shape))
    image, box = np.ascontiguousarray(image[near.slices], float), box.moved(-near.start)
    matrices = [
        _extended(_gaussian_kernels(sigma, float(spacing[axis])), box.start[axis], box.stop[axis], size)
        for axis, size in enumerate(image.shape)
    ]
    total = np.zeros(box.shape, np.float32)
    for first, second, third in ((2, 1, 0), (1, 2, 0), (0, 2, 1)):
        term = image
        for axis, order in ((first, 1), (second, 0), (third, 0)):
            term = along(axis, matrices[axis][order], term).astype(np.float32).astype(float)
        total = (total + term * (1 / spacing[first] ** 2)).astype(np.float32)
    return total


@lru_cache(maxsize=1024)
def _gaussian_kernels(sigma: float, spacing: float) -> Array:
    """The right halves of the Gaussian and of its second derivative, as ITK's recursive filter gives them.

    Deriche's sum of two damped waves (INRIA report 1893), with the constants of Farneback and Westin (2006).
    """
    width = sigma / spacing
    offsets = np.arange(int(30 * width) + 4)
    slow = np.exp((-1.3932 + 0.6681j) * offsets / width)
    fast = np.exp((-1.3732 + 2.0787j) * offsets / width)
    bell = ((1.3530 - 1.8151j) * slow + (-0.3531 - 0.0902j) * fast).real
    curvature = ((-1.3563 - 5.2318j) * slow + (0.3446 + 2.2355j) * fast).real
    bell /= 2 * bell.sum() - bell[0]
    curvature -= (2 * curvature.sum() - curvature[0]) * bell
    return np.array([bell, curvature * sigma**2 / (curvature @ offsets**2)])


@compiled()
def _extended(kernels: Array, start: int, stop: int, size: int) -> Array:
    """Rows of symmetric convolutions, in which whatever falls off an edge is added to the edge's voxel."""
    matrices = np.zeros((len(kernels), stop - start, size))
    reach = kernels.shape[1]
    for k in range(len(kernels)):
        tails = np.zeros(reach + size + 1)
        for offset in range(reach - 1, -1, -1):
            tails[offset] = tails[offset + 1] + kernels[k, offset]
        for row in range(start, stop):
            for column in range(max(row - reach + 1, 0), min(row + reach, size)):
                matrices[k, row - start, column] = kernels[k, abs(column - row)]
            matrices[k, row - start, 0] += tails[row + 1]
            matrices[k, row - start, size - 1] += tails[size - row]
    return matrices
