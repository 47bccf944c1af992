"""Features of the neighbourhood grey tone difference matrix (Amadasun and King 1989; IBSI manual, 3.10)."""

from nodulekit.imaging import Array
from nodulekit.jit import compiled

_COARSEST = 1e6  # the coarseness of a flat region, by IBSI's convention


@compiled(fastmath=True)
def tone_difference_features(differences: Array, histogram: Array, greys: Array) -> tuple[float, ...]:
    """`names.NGTDM`. `differences[i]` sums how far voxels of level `greys[i]` are from their neighbours."""
    size, voxels = len(greys), histogram.sum()
    weighted = contrast = imbalance = complexity = strength = 0.0
    for i in range(size):
        weighted += histogram[i] * differences[i] / voxels
        for j in range(i):
            here, there, gap = float(histogram[i]), float(histogram[j]), float(greys[i] - greys[j])
            contrast += 2 * here * there * gap * gap
            imbalance += 2 * abs(greys[i] * here - greys[j] * there)
            complexity += 2 * gap * (here * differences[i] + there * differences[j]) / (here + there)
            strength += 2 * (here + there) * gap * gap
    total = differences.sum()
    return (
        1 / weighted if weighted else _COARSEST,
        contrast * total / (float(voxels) ** 3 * size * (size - 1)) if size > 1 else 0.0,
        weighted * voxels / imbalance if imbalance else 0.0,
        complexity / voxels,
        strength / voxels / total if total else 0.0,
    )
