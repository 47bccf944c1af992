"""Balls of known size in a simulated lung, as DICOM series and masks."""

import io

import numpy as np
from bs4 import BeautifulSoup

from nodulekit_radiomics.simulator import ct_slices
from tests.plugins.radiomics.helpers import axial_grid, nifti, save

GRID = axial_grid((32, 70, 130), (1.25, 0.8, 0.7), origin=(-45.0, 12.0, -120.0))
RIGHT, MIDDLE, LEFT = (-26.1, 36.0, -100.0), (0.5, 44.0, -100.0), (27.1, 40.0, -102.5)
"""Each is a voxel's centre. RIGHT is column 27 and row 30 of slice 16."""
NOW, THEN = {RIGHT: 12, MIDDLE: 5, LEFT: 8.5}, {RIGHT: 9, MIDDLE: 5, LEFT: 7.6}
PATIENT = {
    "smoking": "former",
    "prior_extrathoracic_cancer": "no",
    "family_history_lung_cancer": "no",
    "emphysema": "no",
    "lobe": "RLL",
    "spiculation": "no",
}


def distances(centre):
    return np.linalg.norm(GRID.points(np.moveaxis(np.indices(tuple(GRID.shape)), 0, -1)) - centre, axis=-1)


def ball(centre, diameter):
    return distances(centre) <= diameter / 2


def lung(balls):
    inside = sum((1 + np.tanh((diameter / 2 - distances(centre)) / 0.4)) / 2 for centre, diameter in balls.items())
    return (-850 + 880 * inside + np.random.default_rng(0).normal(0, 12, GRID.shape)).round().astype(np.int16)


def write_ct(folder, balls, patient="P1", **header):
    """Images are numbered from the head down, from 101, as scanners often do."""
    folder.mkdir(parents=True)
    datasets = ct_slices(lung(balls), GRID, patient, str(folder))
    for at, dataset in enumerate(datasets):
        dataset.update({"PatientAge": "064Y", "PatientSex": "F", "StudyDate": "20250601", **header})
        dataset.InstanceNumber = 101 + len(datasets) - 1 - at
        dataset.save_as(folder / f"{at}.dcm", enforce_file_format=True)
    return folder


def write_mask(path, balls):
    labels = sum(number * ball(*own) for number, own in enumerate(balls.items(), 1))
    return save(path, nifti(labels.astype(np.uint8), GRID))


def written(results, format):
    results.write(stream := io.BytesIO(), format)
    return stream.getvalue()


def soup_of(results):
    """The page, which must run nothing and load nothing."""
    soup = BeautifulSoup(written(results, "html"), "html.parser")
    assert not soup.select("script, link, [src]")
    assert all(own["href"].startswith(("#", "data:image/png")) for own in soup.select("[href]"))
    return soup


def words(element):
    return " ".join(element.get_text(" ").split())
