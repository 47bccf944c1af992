"""Shape features, from the marching-cubes mesh and the voxels' principal axes (IBSI manual, section 3.1)."""

from functools import cache

import numpy as np
from skimage.measure import marching_cubes

from nodulekit.imaging import Array, longest_chord, with_rim
from nodulekit.jit import compiled


def shape_features(mask: Array, spacing: Array) -> Array:
    """`names.SHAPE`."""
    padded = with_rim(mask)
    volume, area = _volume_and_area(padded, spacing, *_cube_triangles())
    voxels = np.argwhere(mask) * spacing
    voxels -= voxels.mean(axis=0)
    least, minor, major = 4 * np.sqrt(np.linalg.eigvalsh(voxels.T @ voxels / len(voxels)).clip(0))
    sphericity = np.cbrt(36 * np.pi * volume**2) / area
    return np.array(
        [
            *(volume, len(voxels) * spacing.prod(), area, area / volume, sphericity),
            *(sphericity**1.5 / (6 * np.pi), sphericity**3, 1 / sphericity),
            *_diameters(padded, spacing),
            *(major, minor, least, minor / major, least / major),
        ]
    )


@cache
def _cube_triangles() -> tuple[Array, Array]:
    """The triangles for each of the 256 ways to fill a cube's corners, and how many there are.

    Lorensen and Cline's cases. Like PyRadiomics, we take half of them as the others turned inside out.
    """
    triangles, counts = np.zeros((256, 5, 3, 3)), np.zeros(256, np.int64)
    for code in range(1, 255):
        cube = (code >> np.arange(8) & 1).reshape(2, 2, 2)
        if not cube[1, 1, 0]:
            vertices, faces, _, _ = marching_cubes(cube, 0.5, method="lorensen")
            counts[[code, 255 - code]] = len(faces)
            triangles[code, : len(faces)] = vertices[faces]
            triangles[255 - code, : len(faces)] = vertices[faces[:, ::-1]]
    return triangles, counts


@compiled()
def _volume_and_area(padded: Array, spacing: Array, triangles: Array, counts: Array) -> tuple[float, float]:
    """The volume is the sum of the signed tetrahedra between each triangle and the origin."""
    volume = area = 0.0
    dz, dy, dx = spacing[0], spacing[1], spacing[2]
    for z in range(padded.shape[0] - 1):
        for y in range(padded.shape[1] - 1):
            for x in range(padded.shape[2] - 1):
                code = 0
                for corner in range(8):
                    code |= padded[z + (corner >> 2), y + (corner >> 1 & 1), x + (corner & 1)] << corner
                for index in range(counts[code]):
                    t = triangles[code, index]
                    az, ay, ax = t[1, 0] - t[0, 0], t[1, 1] - t[0, 1], t[1, 2] - t[0, 2]
                    bz, by, bx = t[2, 0] - t[0, 0], t[2, 1] - t[0, 1], t[2, 2] - t[0, 2]
                    nz, ny, nx = ay * bx - ax * by, ax * bz - az * bx, az * by - ay * bz
                    volume += nz * (z + t[0, 0]) + ny * (y + t[0, 1]) + nx * (x + t[0, 2])
                    area += np.sqrt((nz * dy * dx) ** 2 + (ny * dz * dx) ** 2 + (nx * dz * dy) ** 2)
    return abs(volume) * dz * dy * dx / 6, area / 2


def _diameters(padded: Array, spacing: Array) -> list[float]:
    """The longest chord between mesh vertices: anywhere, and within a plane across each axis.

    A vertex lies halfway between a voxel of the mask and one outside, so they are counted in half voxels.
    """
    found = []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        found.append(2 * np.argwhere(np.diff(padded, axis=axis)) + step)
    vertices = np.ascontiguousarray(np.concatenate(found))
    # A vertex between two others on a line cannot end the longest chord of any plane that holds the line.
    ends = [_ends_of_lines(vertices, axis) for axis in range(3)]
    points = vertices * spacing / 2
    diameters = [longest_chord(points[ends[0] & ends[1] & ends[2]], -1)[0]]
    for axis in range(3):
        kept = points[ends[axis - 1] & ends[axis - 2]]
        diameters.append(longest_chord(kept[kept[:, axis].argsort()], axis)[0])
    return diameters


@compiled()
def _ends_of_lines(vertices: Array, axis: int) -> Array:
    """Which vertices come first or last on their line along `axis`."""
    u, v, along = vertices[:, (axis + 1) % 3], vertices[:, (axis + 2) % 3], vertices[:, axis]
    first = np.full((u.max() + 1, v.max() + 1), along.max(), np.int32)
    last = np.zeros_like(first)
    for i in range(len(vertices)):
        first[u[i], v[i]] = min(first[u[i], v[i]], along[i])
        last[u[i], v[i]] = max(last[u[i], v[i]], along[i])
    ends = np.empty(len(vertices), np.bool_)
    for i in range(len(vertices)):
        ends[i] = along[i] == first[u[i], v[i]] or along[i] == last[u[i], v[i]]
    return ends
