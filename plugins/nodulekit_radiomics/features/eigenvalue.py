"""The largest absolute eigenvalue of a small symmetric matrix, several times faster than a full solver."""

import numpy as np

from nodulekit.imaging import Array
from nodulekit.jit import compiled

_RESIDUAL = 1e-7  # tight, so that a largest eigenvalue which the start nearly misses still comes to light


@compiled(fastmath=True)
def spectral_radius(matrix: Array) -> float:
    """Lanczos iteration on the square of a symmetric matrix.

    Golub and Van Loan, Matrix Computations, section 10.1. Squaring leaves one end of the spectrum to watch.
    """
    size = len(matrix)
    work = np.zeros((4, size))
    previous, current, half, following = work[0], work[1], work[2], work[3]
    for i in range(size):  # any start will do that no symmetry of the matrix can cancel
        current[i] = (i * i * 0.7548776662 + i * 0.5698402910 + 0.9) % 1.0 - 0.5
    current /= np.sqrt(_inner(current, current))
    diagonal, beside = np.empty(2 * size + 8), np.empty(2 * size + 8)
    length = largest = 0.0
    for step in range(len(diagonal)):
        np.dot(matrix, current, half)
        np.dot(matrix, half, following)
        diagonal[step] = along = _inner(half, half)
        for i in range(size):
            following[i] -= along * current[i] + length * previous[i]
        beside[step] = length = np.sqrt(_inner(following, following))
        exhausted = length <= 1e-9 * max(along, diagonal[0])
        if exhausted or (step > 2 and step % 2 == 0):
            largest, last_component = _largest_root(diagonal[: step + 1], beside)
            if exhausted or length * last_component <= _RESIDUAL * largest:
                break
        for i in range(size):
            previous[i] = current[i]
            current[i] = following[i] / length
    return float(np.sqrt(max(largest, 0.0)))


@compiled(fastmath=True)
def _inner(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled()
def _largest_root(diagonal: Array, beside: Array) -> tuple[float, float]:
    """A tridiagonal matrix's largest eigenvalue, and the size of its eigenvector's last component.

    Laguerre's method on the characteristic polynomial, which descends to it from any point above.
    """
    degree = len(diagonal)
    scale = 1e-300  # Gershgorin's bound, by which the matrix is divided so that nothing underflows
    for i in range(degree):
        scale = max(scale, diagonal[i] + beside[i] + (beside[i - 1] if i else 0.0))
    shrink, root, component = 1 / scale, 1.0 + 1e-6, 1.0
    for _ in range(50):
        value, slope, curve = root - shrink * diagonal[0], 1.0, 0.0
        minor, minor_slope, minor_curve = 1.0, 0.0, 0.0
        for i in range(1, degree):
            shifted, coupling = root - shrink * diagonal[i], (shrink * beside[i - 1]) ** 2
            curve, minor_curve = shifted * curve + 2 * slope - coupling * minor_curve, curve
            slope, minor_slope = shifted * slope + value - coupling * minor_slope, slope
            value, minor = shifted * value - coupling * minor, value
        component = np.sqrt(abs(minor / slope))
        if value <= 0:
            break
        first, second = slope / value, curve / value
        spread = (degree - 1) * ((degree - 1) * first * first - degree * second)
        descent = degree / (first + np.sqrt(max(spread, 0.0)))
        root -= descent
        if descent < 1e-14:
            break
    return root * scale, component
