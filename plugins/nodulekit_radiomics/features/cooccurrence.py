"""Features of one direction's grey level co-occurrence matrix (IBSI reference manual, section 3.6)."""

import numpy as np

from nodulekit.imaging import Array
from nodulekit.jit import compiled
from nodulekit_radiomics.features.distributions import entropy, moments
from nodulekit_radiomics.features.eigenvalue import spectral_radius


@compiled(fastmath=True)
def cooccurrence_features(pairs: Array, greys: Array, terms: Array) -> tuple[float, ...]:
    """`names.GLCM`. `pairs[i, j]` counts the voxels of level `greys[i]` with `greys[j]` ahead of them."""
    size, top = len(greys), greys[-1]
    joint = np.empty((size, size))
    margin = np.zeros(size, np.int64)
    sums, differences = np.zeros(2 * top + 1, np.int64), np.zeros(top, np.int64)
    total = most = 0
    energy = weighted = 0.0
    for i in range(size):
        for j in range(i + 1):
            count = pairs[i, j] + pairs[j, i]
            joint[i, j] = joint[j, i] = count
            mirrored = 1 if j < i else 0
            margin[i] += count
            margin[j] += count * mirrored
            both = count << mirrored
            sums[np.uint32(greys[i] + greys[j])] += both
            differences[np.uint32(greys[i] - greys[j])] += both
            total += both
            most = max(most, count)
            energy += float(both) * count
            weighted += terms[np.uint32(count)] * (1 + mirrored)

    whole_numbers = np.arange(2 * top + 1)
    mean, variance, _, _ = moments(greys, margin)
    sum_mean, tendency, shade, prominence = moments(whole_numbers, sums)
    difference_mean, difference_variance, _, _ = moments(whole_numbers, differences)
    contrast = difference_variance + difference_mean**2
    covariance = (tendency - contrast) / 4
    joint_entropy, margin_entropy = (terms[total] - weighted) / total, entropy(margin, terms)
    information = max(2 * margin_entropy - joint_entropy, 0.0)
    flat = margin_entropy == 0
    return (
        mean,
        variance,
        covariance + mean**2,
        1.0 if flat else covariance / variance,
        most / total,
        energy / total / total,
        joint_entropy,
        0.0 if flat else -information / margin_entropy,
        np.sqrt(1 - np.exp(-2 * information)),
        1.0 if size == 1 else _maximal_correlation(joint, margin, total),
        sum_mean,
        tendency,
        shade,
        prominence,
        entropy(sums, terms),
        difference_mean,
        difference_variance,
        contrast,
        entropy(differences, terms),
        *_homogeneities(differences, total),
    )


@compiled(fastmath=True)
def _homogeneities(differences: Array, total: int) -> tuple[float, float, float, float, float]:
    """The inverse difference and its moment, each plain and normalised, and the inverse variance."""
    top = len(differences)
    plain = normalised = moment = normalised_moment = inverse_variance = 0.0
    for k in range(top):
        share = differences[k] / total
        plain += share / (1 + k)
        normalised += share / (1 + k / top)
        moment += share / (1.0 + k * k)
        normalised_moment += share / (1 + (k / top) ** 2)
        inverse_variance += share / max(k * k, 1) * (k > 0)
    return plain, normalised, moment, normalised_moment, inverse_variance


@compiled(fastmath=True)
def _maximal_correlation(joint: Array, margin: Array, total: int) -> float:
    """Haralick's coefficient: the second largest absolute eigenvalue of D^-1/2 P D^-1/2. Overwrites `joint`.

    The largest is 1, with the square root of the margin as its vector, so that one is taken out first.
    """
    size = len(margin)
    leading, scale = np.empty(size), np.empty(size)
    for i in range(size):
        leading[i] = np.sqrt(margin[i] / total)
        scale[i] = 1 / np.sqrt(max(margin[i], 1))
    for i in range(size):
        row = joint[i]
        for j in range(size):
            row[j] = row[j] * scale[i] * scale[j] - leading[i] * leading[j]
    return spectral_radius(joint)
