"""Counts the five texture matrices of a region.

Each of the 13 directions is walked once. That fills its co-occurrence matrix and lists the *links*: the
neighbours of equal grey level. Runs, zones and dependences all follow from the links alone.
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np

from nodulekit.imaging import Array, with_rim
from nodulekit.jit import compiled
from nodulekit_radiomics.features.cooccurrence import cooccurrence_features
from nodulekit_radiomics.features.distributions import entropy_terms
from nodulekit_radiomics.features.first_order import first_order_features
from nodulekit_radiomics.features.sizes import size_features
from nodulekit_radiomics.features.tone_difference import tone_difference_features
from nodulekit_radiomics.names import INTENSITY_CLASSES

DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])
_FIRST_ORDER, _GLCM, _GLRLM, _GLSZM, _GLDM, _NGTDM, FEATURES_PER_IMAGE = np.cumsum(
    [0, *map(len, INTENSITY_CLASSES.values())]
).tolist()


class Lattice(NamedTuple):
    """What all images of one region share. The region lies in a flattened box with an empty rim."""

    cells: Array  # where each voxel is; unsigned, which spares numba its test for negative indices
    shape: Array
    steps: Array  # from a cell to its neighbour, for each direction that has two voxels on one line
    has_pairs: Array  # whether any two of them are adjacent
    neighbours: Array  # how many each voxel has
    terms: Array

    @classmethod
    def of(cls, mask: Array) -> Self:
        shape = np.array(mask.shape) + 2
        inside = with_rim(mask).ravel()
        cells = np.flatnonzero(inside)
        steps = DIRECTIONS @ np.array([shape[1] * shape[2], shape[2], 1])
        has_pairs = np.array([(inside[:-step] & inside[step:]).any() for step in steps])
        used = has_pairs.copy()
        for direction in np.flatnonzero(~has_pairs):
            lines = np.cross(np.argwhere(mask), DIRECTIONS[direction])
            used[direction] = len(np.unique(lines, axis=0)) < len(cells)
        neighbours = _block_sums(inside.astype(np.int32), shape)[cells] - 1
        terms = entropy_terms(2 * len(cells))
        return cls(cells.astype(np.uint32), shape, steps[used].astype(np.uint32), has_pairs[used], neighbours, terms)


@compiled()
def intensity_features(
    ordered: Array, levels: Array, shift: float, voxel_volume: float, lattice: Lattice, wanted: Array
) -> Array:
    """The features of one image, in the order of `names.INTENSITY_CLASSES`; 0 for a class that is not `wanted`.

    `ordered` holds the sorted intensities, and `levels` each voxel's grey level, counted from 1.
    """
    first_order, glcm, glrlm, glszm, gldm, ngtdm = wanted
    cells, terms = lattice.cells, lattice.terms
    greys, histogram, ranks = _tally(levels)
    size, voxels = len(greys), len(cells)
    volume = lattice.shape[0] * lattice.shape[1] * lattice.shape[2]
    image = np.full(volume, size, np.uint16)  # what is outside the region ranks after every level
    parents = np.empty(volume, np.uint32)
    for voxel in range(voxels):
        image[cells[voxel]] = ranks[voxel]
        parents[cells[voxel]] = cells[voxel]
    dependences, run_so_far = np.ones(volume, np.uint8), np.zeros(volume, np.uint16)
    links = np.empty(voxels + 1, np.uint32)

    features = np.zeros(FEATURES_PER_IMAGE)
    directions, paired_directions = len(lattice.steps), lattice.has_pairs.sum()
    for direction in range(directions if glcm or glrlm or glszm or gldm else 0):
        step = lattice.steps[direction]
        pairs = np.zeros((size, size + 1), np.int32)
        linked = links[: _count_pairs(image, cells, ranks, step, pairs, links)]
        if glcm and lattice.has_pairs[direction]:
            _add(features, _GLCM, cooccurrence_features(pairs, greys, terms), 1 / paired_directions)
        if glrlm:
            runs = _count_runs(image, linked, step, histogram, run_so_far, lattice.shape.max())
            lengths = np.arange(1, len(runs) + 1)
            _add(features, _GLRLM, size_features(runs, lengths, greys, voxels, terms), 1 / directions)
        if glszm or gldm:
            _join(linked, step, parents, dependences)
    if not paired_directions:
        features[_GLCM:_GLRLM] = np.nan
    if not directions:
        features[_GLRLM:_GLSZM] = np.nan

    if glszm:
        zones, zone_sizes = _count_zones(image, cells, parents, size)
        _add(features, _GLSZM, size_features(zones, zone_sizes, greys, voxels, terms), 1.0)
    if gldm:
        dependent = np.zeros((27, size), np.int64)
        for voxel in range(voxels):
            dependent[dependences[cells[voxel]] - 1, ranks[voxel]] += 1
        _add(features, _GLDM, size_features(dependent, np.arange(1, 28), greys, voxels, terms), 1.0)
    if ngtdm:
        differences = _tone_differences(levels, ranks, size, lattice)
        _add(features, _NGTDM, tone_difference_features(differences, histogram, greys), 1.0)
    if first_order:
        _add(features, _FIRST_ORDER, first_order_features(ordered, histogram, shift, voxel_volume, terms), 1.0)
    return features


@compiled()
def _add(features: Array, start: int, values: tuple[float, ...], weight: float) -> None:
    for i in range(len(values)):
        features[start + i] += weight * values[i]


@compiled()
def _tally(values: Array) -> tuple[Array, Array, Array]:
    """`np.unique` for small whole numbers: the distinct ones, their counts and each value's rank."""
    counts = np.zeros(values.max() + 1, np.int64)
    for value in values:
        counts[value] += 1
    distinct, rank_of = np.empty(len(counts), np.int64), np.empty(len(counts), np.uint16)
    found = 0
    for value in range(len(counts)):
        if counts[value]:
            distinct[found], counts[found], rank_of[value] = value, counts[value], found
            found += 1
    ranks = np.empty(len(values), np.uint16)
    for i in range(len(values)):
        ranks[i] = rank_of[values[i]]
    return distinct[:found], counts[:found], ranks


@compiled()
def _count_pairs(image: Array, cells: Array, ranks: Array, step: int, pairs: Array, links: Array) -> int:
    """Fill `pairs` and `links`, with no branch for the processor to guess, and return the number of links."""
    found = np.uint64(0)
    for voxel in range(len(cells)):
        here, ahead = ranks[voxel], image[cells[voxel] + step]
        pairs[here, ahead] += 1
        links[found] = cells[voxel]
        found += np.uint64(here == ahead)
    return np.int64(found)  # type: ignore[return-value]


@compiled()
def _count_runs(image: Array, links: Array, step: int, histogram: Array, so_far: Array, widest: int) -> Array:
    """Runs by length and level. Each voxel starts as a run of one, and each link makes a run one longer."""
    runs = np.zeros((widest, len(histogram)), np.int64)
    for rank in range(len(histogram)):
        runs[0, rank] = histogram[rank]
    longest = 0
    for cell in links:
        rank, before = image[cell], so_far[cell]
        so_far[cell + step] = before + 1
        runs[0, rank] -= 1
        runs[before, rank] -= 1
        runs[before + 1, rank] += 1
        longest = max(longest, before + 1)
    for cell in links:
        so_far[cell + step] = 0
    return runs[: longest + 1]


@compiled()
def _join(links: Array, step: int, parents: Array, dependences: Array) -> None:
    """Count each link as a dependence of both its voxels, and merge their zones (Rem's union-find)."""
    for cell in links:
        left, right = np.uint64(cell), np.uint64(cell + step)
        dependences[left] += 1
        dependences[right] += 1
        while parents[left] != parents[right]:
            if parents[left] < parents[right]:
                left, right = right, left
            above = np.uint64(parents[left])
            parents[left] = parents[right]
            left = above


@compiled()
def _count_zones(image: Array, cells: Array, parents: Array, levels: int) -> tuple[Array, Array]:
    """Zones by size and level, and the sizes that occur."""
    members = np.zeros(len(image), np.uint32)
    roots = np.empty(len(cells), np.uint32)
    found = 0
    for cell in cells:  # a parent comes before its children, so it already points at its root
        parents[cell] = root = parents[parents[cell]]
        members[root] += 1
        roots[found] = cell
        found += root == cell
    zone_sizes = np.empty(found, np.uint32)
    for zone in range(found):
        zone_sizes[zone] = members[roots[zone]]
    sizes, _, size_ranks = _tally(zone_sizes)
    zones = np.zeros((len(sizes), levels), np.int64)
    for zone in range(found):
        zones[size_ranks[zone], image[roots[zone]]] += 1
    return zones, sizes


@compiled()
def _tone_differences(levels: Array, ranks: Array, size: int, lattice: Lattice) -> Array:
    """For each level, the summed distance of its voxels from the mean of their neighbours."""
    cells = lattice.cells
    image = np.zeros(lattice.shape[0] * lattice.shape[1] * lattice.shape[2], np.int32)
    for voxel in range(len(cells)):
        image[cells[voxel]] = levels[voxel]
    blocks = _block_sums(image, lattice.shape)
    differences = np.zeros(size)
    for voxel in range(len(cells)):
        level, neighbours = np.int64(levels[voxel]), lattice.neighbours[voxel]
        differences[ranks[voxel]] += abs(level * (neighbours + 1) - blocks[cells[voxel]]) / max(neighbours, 1)
    return differences


@compiled()
def _block_sums(image: Array, shape: Array) -> Array:
    """The sum of the 3 x 3 x 3 block round each cell, one axis at a time."""
    for stride in (np.int64(1), shape[2], shape[1] * shape[2]):
        sums = np.zeros(len(image), np.int32)
        middle, here, ahead = sums[stride:-stride], image[stride:], image[2 * stride :]
        for i in range(len(middle)):
            middle[i] = image[i] + here[i] + ahead[i]
        image = sums
    return image
