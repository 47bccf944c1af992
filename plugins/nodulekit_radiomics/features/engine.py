"""From a nodule and PyRadiomics' parameters to its features."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nodulekit.imaging import Array, Box, Nodule, Patch
from nodulekit_radiomics import names
from nodulekit_radiomics.columns import Column, image_names
from nodulekit_radiomics.features import filters
from nodulekit_radiomics.features.resampling import Region, cropped, resampled
from nodulekit_radiomics.features.shape import shape_features
from nodulekit_radiomics.features.texture import Lattice, intensity_features
from nodulekit_radiomics.limits import Unmeasurable, check_mask
from nodulekit_radiomics.parameters import ImageSettings, Parameters

MAX_GREY_LEVELS = 4096

_OF_ONE_IMAGE = [(kind, feature) for kind, features in names.INTENSITY_CLASSES.items() for feature in features]


class Gap(NamedTuple):
    """Why a column has no value."""

    column: str
    code: str
    cause: str


class Computed(NamedTuple):
    values: Array
    gaps: list[Gap]


class _Picks(NamedTuple):
    """Which results of a kernel are wanted, and their places among the columns."""

    results: Array
    places: Array
    classes: Array  # whether each of `names.INTENSITY_CLASSES` is


class Engine:
    """Computes some of the columns that a set of parameters gives. Their values never depend on which."""

    def __init__(self, parameters: Parameters, like_pyradiomics: bool, columns: Sequence[Column]) -> None:
        self.settings, self.images, self.like_pyradiomics = parameters.setting, parameters.images(), like_pyradiomics
        self.columns = columns
        self._shape: dict[int, int] = {}
        by_image: dict[str, dict[int, Column]] = {}
        for at, column in enumerate(columns):
            if column.feature_class == "shape":
                self._shape[at] = names.SHAPE.index(column.feature)
            else:
                by_image.setdefault(column.image, {})[at] = column
        self._picks = {image: _picks(own) for image, own in by_image.items()}

    def compute(self, nodule: Nodule) -> Computed:
        region = self._region(nodule)
        outline, mask = region.mask, self._resegmented(region)
        check_mask(mask, self.settings)
        values = np.full(len(self.columns), np.nan)
        if self._shape:
            # PyRadiomics cuts the outline to the box of the resegmented mask.
            shaped = (mask if self.settings.resegmentShape else outline).within(mask.box)
            values[list(self._shape)] = shape_features(shaped, region.spacing)[list(self._shape.values())]
        lattice, voxel_volume = Lattice.of(mask.values), float(region.spacing.prod())
        too_thin = set()
        for kind, own in self.images.items():
            for name, image in self._filtered(kind, own, region, mask.box):
                if image is None:
                    too_thin.add(name)
                    continue
                intensities, picks = image[mask.values].astype(float), self._picks[name]
                ordered, shift = np.sort(intensities), float(own.voxelArrayShift)
                levels = _grey_levels(intensities, ordered[0], ordered[-1], own)
                results = intensity_features(ordered, levels, shift, voxel_volume, lattice, picks.classes)
                values[picks.places] = results[picks.results]
        missing = np.flatnonzero(np.isnan(values)).tolist()
        return Computed(values, [_gap(self.columns[at], too_thin) for at in missing])

    def _filtered(self, kind: str, own: ImageSettings, region: Region, box: Box) -> Iterator[tuple[str, Array | None]]:
        """The wanted images of one type."""
        images = image_names(kind, own)
        wanted = [name for name in images if name in self._picks]
        if not wanted:
            return
        if kind == "LoG":
            sigmas = dict(zip(images, own.sigma, strict=True))
            yield from ((name, _laplacian(sigmas[name], region, box)) for name in wanted)
        elif kind == "Wavelet":
            bands = [name.removeprefix("wavelet-") for name in wanted]
            yield from zip(wanted, filters.wavelet_images(region.image, box, own.wavelet, bands), strict=True)
        else:
            yield "original", region.image[box.slices]

    def _region(self, nodule: Nodule) -> Region:
        box, grid = nodule.mask.box, nodule.grid
        if self.settings.resampledPixelSpacing and self.settings.interpolator:
            return resampled(nodule, self.settings, self.like_pyradiomics)
        if self.settings.preCrop:
            return cropped(nodule, box.grown(self.settings.padDistance, grid.shape))
        # No crop was asked for, so read as far as the filters can feel.
        sigma = max(self.images["LoG"].sigma) if "LoG" in self.images else 0
        taps = filters.wavelet_reach(self.images["Wavelet"].wavelet) if "Wavelet" in self.images else 0
        reach = np.maximum(filters.GAUSSIAN_REACH * sigma / grid.spacing, max(taps, 3))
        wraps = (box.start < taps) | (box.stop + taps > grid.shape)
        return cropped(nodule, box.grown(np.where(wraps, grid.shape, reach), grid.shape))

    def _resegmented(self, region: Region) -> Patch:
        if self.settings.resegmentRange is None:
            return region.mask
        image = region.image[region.mask.box.slices]
        inside, limits = image[region.mask.values], np.sort(self.settings.resegmentRange)
        if self.settings.resegmentMode == "relative":
            limits = limits * inside.max()
        elif self.settings.resegmentMode == "sigma":
            limits = inside.mean() + limits * inside.std()
        kept = region.mask.values & (image >= limits[0]) & (image <= [*limits, np.inf][1])
        if not kept.any():
            raise Unmeasurable("no voxel of the mask lies within resegmentRange; widen it")
        return Patch(kept, region.mask.start).trimmed()


def _picks(columns: dict[int, Column]) -> _Picks:
    results = [_OF_ONE_IMAGE.index((column.feature_class, column.feature)) for column in columns.values()]
    classes = np.isin(list(names.INTENSITY_CLASSES), [column.feature_class for column in columns.values()])
    return _Picks(np.array(results), np.array(list(columns)), classes)


def _gap(column: Column, too_thin: set[str]) -> Gap:
    if column.image in too_thin:
        return Gap(column.name, "scan-too-thin", f"the scan is too thin for {column.image}, whose features are missing")
    cause = "the mask has too few neighbouring voxels for some features, which are missing"
    return Gap(column.name, "too-few-neighbours", cause)


def _laplacian(sigma: float, region: Region, box: Box) -> Array | None:
    """None stands for an image that PyRadiomics leaves out, because the scan is thinner than the filter."""
    fits = np.all(np.maximum(np.ceil(sigma / region.spacing) + 1, 4) <= region.image.shape)
    return filters.laplacian_of_gaussian(region.image, box, region.spacing, float(sigma)) if fits else None


def _grey_levels(intensities: Array, lowest: float, highest: float, settings: ImageSettings) -> Array:
    """Bins counted from 1: a fixed number over the range, or of a fixed width with an edge at zero."""
    first = np.floor(lowest / settings.binWidth)
    count = settings.binCount or np.floor(highest / settings.binWidth) - first + 1
    if count > MAX_GREY_LEVELS:
        raise Unmeasurable(
            f"the nodule's intensities make {count:,.0f} grey levels, past the limit of {MAX_GREY_LEVELS:,}; "
            "raise binWidth or lower binCount"
        )
    if settings.binCount:
        edges = np.histogram_bin_edges([lowest, highest], settings.binCount)
        return np.searchsorted(edges[:-1], intensities, side="right").astype(np.uint32)
    return np.asarray(np.floor(intensities / settings.binWidth) - (first - 1)).astype(np.uint32)
