"""LIDC's crops with their radiologists' outlines and ratings, the split by patient, and the fits of our constants."""

import csv
import zlib
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import pdist
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut

from nodulekit import InputError
from nodulekit.imaging import Nodule, Patch, edges, measure, read_scan
from nodulekit.imaging.segmentation import rough_mask_at, segment_at
from nodulekit.imaging.type_doubts import TypeSigns, other_types_given, type_signs

LOOKED_AT = ("LIDC-IDRI-0001", "LIDC-IDRI-0002")  # their faults were the reason for refining the click
SOLID_DOUBTED = 0.09  # the share of solid nodules that the type rule may call part-solid in its training data


class Crop:
    def __init__(self, folder, row, centre):
        self.case, self.patient, self.is_wide = row["case"], row["patient_id"], folder.name == "wide_crops"
        self.centre = np.array([float(row[name]) for name in centre])
        self.texture, self.readers = float(row["texture_median"]), int(row["n_readers"])
        self._stem = folder / self.case

    @property
    def is_held_out(self):
        """The split: patients whose id has an even CRC-32 are for tuning, as they were for version 0.1.0."""
        return zlib.crc32(self.patient.encode()) % 2 == 1 and self.patient not in LOOKED_AT

    @property
    def rated_type(self):
        return "ground-glass" if self.texture < 2 else "part-solid" if self.texture <= 4 else "solid"

    @property
    def is_large_ground_glass(self):
        return self.texture <= 2 and self.readers_long_mm > 15

    @cached_property
    def scan(self):
        return read_scan(f"{self._stem}_ct.nii.gz")

    @cached_property
    def _bits(self):
        drawn = read_scan(f"{self._stem}_readers.nii.gz")
        return drawn.read(drawn.grid.box).astype(np.uint8)

    @cached_property
    def consensus(self):
        return 2 * np.unpackbits(self._bits[..., None], axis=-1).sum(axis=-1) >= self.readers

    @cached_property
    def _each_long_mm(self):
        """Between the points of each reader's outline, which are the pixels beside the mask, as in pylidc."""
        lengths = []
        for reader in range(self.readers):
            inside = np.argwhere(self._bits >> reader & 1)
            chords = [self._longest_chord(inside[inside[:, 0] == depth, 1:]) for depth in np.unique(inside[:, 0])]
            lengths.append(max(chords))
        return np.array(lengths)

    def _longest_chord(self, pixels):
        beside = np.concatenate([pixels + step for step in ((0, 1), (0, -1), (1, 0), (-1, 0))])
        outline = set(map(tuple, beside.tolist())) - set(map(tuple, pixels.tolist()))
        return pdist(np.array(list(outline)) * self.scan.grid.spacing[1:]).max()

    @property
    def readers_long_mm(self):
        return self._each_long_mm.mean()

    @property
    def reader_spread_mm(self):
        """How far a reader's long diameter is from the mean of the others', on average."""
        others = (self._each_long_mm.sum() - self._each_long_mm) / (self.readers - 1)
        return np.abs(self._each_long_mm - others).mean()

    def click(self, point, refine=True):
        """A refused click gives an empty mask, and so counts against us."""
        try:
            return segment_at(self.scan, point, refine)[0].pasted(self.scan.grid.box)
        except InputError:
            return np.zeros_like(self.consensus)

    @cached_property
    def clicked(self):
        return self.click(self.centre)

    def nodule(self, mask):
        outline = "drawn" if mask is self.consensus else "click"
        return Nodule(self.scan.grid, Patch(mask, self.scan.grid.box.start).trimmed(), self.scan.read, outline)

    def measure(self, mask):
        return measure(self.nodule(mask))

    def long_mm(self, mask):
        return self.measure(mask).long_diameter_mm if mask.any() else 0.0

    def dice(self, mask):
        return 2 * (mask & self.consensus).sum() / (mask.sum() + self.consensus.sum())


def _crops(folder, table, centre):
    with table.open() as stream:
        return [Crop(folder, row, centre) for row in csv.DictReader(stream)]


@cache
def tight_crops(imaging):
    return _crops(imaging / "lidc_nodules", imaging / "tables/lidc_nodules.csv", ["centre_x", "centre_y", "centre_z"])


@cache
def wide_crops(imaging):
    return _crops(imaging / "wide_crops", imaging / "wide_crops/nodules.csv", "xyz")


class TypeReading(NamedTuple):
    crop: Crop
    outline: str
    measured: str
    signs: TypeSigns

    def is_called_part_solid(self, looks_subsolid):
        return "part-solid" in (self.measured, *other_types_given(self.measured, self.signs, looks_subsolid))


@cache
def type_readings(imaging):
    """Every crop with its click, unless that is refused, and with its consensus: one rule serves both."""
    return [
        TypeReading(crop, outline, crop.measure(mask).nodule_type, type_signs(crop.nodule(mask).axial()))
        for crop in tight_crops(imaging)
        for outline, mask in (("click", crop.clicked), ("drawn", crop.consensus))
        if mask.any()
    ]


def fit_type_rule(readings):
    """The signs' weights, and each outline's limit, at which `SOLID_DOUBTED` of solid nodules are doubted."""
    signs = np.array([reading.signs.weighed for reading in readings])
    is_solid = np.array([reading.crop.rated_type == "solid" for reading in readings])
    spread = signs.std(axis=0)
    weights = LogisticRegression().fit(signs / spread, ~is_solid).coef_[0] / spread
    is_called_anyway = np.array([reading.is_called_part_solid(False) for reading in readings])
    scores = np.where(is_called_anyway, np.inf, signs @ weights)
    outlines = np.array([reading.outline for reading in readings])
    of_solid = {outline: scores[is_solid & (outlines == outline)] for outline in ("click", "drawn")}
    return weights, {key: float(np.quantile(own, 1 - SOLID_DOUBTED, method="higher")) for key, own in of_solid.items()}


def part_solid_out_of_fold(readings):
    """Whether each is typed part-solid or possibly so, by a rule fitted to the other patients."""
    called = np.zeros(len(readings), bool)
    for training, test in LeaveOneGroupOut().split(readings, groups=[reading.crop.patient for reading in readings]):
        weights, limits = fit_type_rule([readings[at] for at in training])
        for at in test:
            reading = readings[at]
            called[at] = reading.is_called_part_solid(weights @ reading.signs.weighed >= limits[reading.outline])
    return called


def fit_edge_weights(crops):
    """Those that maximise a smooth Dice, from the committed ones. The scale is free, so one weight stays at 1."""
    rng, samples = np.random.default_rng(0), []
    for crop in crops:
        rough = rough_mask_at(crop.scan, crop.centre)
        near = edges.surroundings(rough.image, rough.mask, rough.wall, rough.spacing)
        signs, truth = edges.signs(near), crop.consensus[rough.box.slices][near.box.slices].ravel()
        chance = np.where(signs["distance"] < 1.6, 1, np.where(signs["density"] > 0.15, 0.3, 0.03)).ravel()
        chance = np.minimum(1, chance * 900 / chance.sum())  # clear lung far away says little
        taken = rng.random(len(chance)) < chance
        values = np.stack([signs[name].ravel()[taken] for name in edges.WEIGHTS], axis=1)
        samples.append((values, truth[taken], 1 / chance[taken], crop.consensus.sum()))
    importance = list(map(_importance, crops))
    is_free = np.array([name != "relative density" for name in edges.WEIGHTS])

    def loss(weights):
        dices, slopes = [], []
        for values, truth, stands_for, size in samples:
            inside = expit(25 * values @ weights)
            total = stands_for @ inside + size
            dices.append(2 * stands_for @ (inside * truth) / total)
            slopes.append(25 * values.T @ (stands_for * inside * (1 - inside) * (2 * truth - dices[-1])) / total)
        return -np.average(dices, weights=importance), -np.average(slopes, axis=0, weights=importance) * is_free

    return minimize(loss, list(edges.WEIGHTS.values()), jac=True, options={"gtol": 1e-4}).x


def _importance(crop):
    """Large nodules, large subsolid ones and crops with their real surroundings are few, and matter most."""
    importance = 1.5 if crop.readers_long_mm > 20 else 1.0
    if crop.texture <= 3 and crop.readers_long_mm > 15:
        importance *= 3
    return 3 * importance if crop.is_wide else importance
