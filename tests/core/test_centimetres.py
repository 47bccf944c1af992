"""Sizes in cm that only just pass for sizes in mm."""

import numpy as np
import pytest

import nodulekit
from nodulekit import Feature
from nodulekit.features.relations import is_in_centimetres
from tests.studies import quick, simulated_frames


def test_a_diameter_in_centimetres_is_flagged_though_one_training_nodule_was_tiny():
    frames = simulated_frames(200)
    sizes = np.geomspace(5, 25, 200)
    frames["scan"] = frames["scan"].drop(columns="size_mm").assign(diameter_mm=[1.5, *sizes[1:]])
    scorer = nodulekit.train(frames, config=quick("scan"), validate=False).scorer
    new = frames["scan"][:4].assign(diameter_mm=[2.9, 4.5, 12, 24])
    assert scorer.score({"scan": new}).status.tolist() == ["flagged", "ok", "ok", "ok"]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([0.9, 2.6, 3.2, 3.5, 4.5], True),
        ([2, 2.6, 3.2, 3.5, 4.5], False),
        ([0.9, 4, 5, 6], False),
        ([0.9, 2.6, 4, 5, 14], False),
    ],
)
def test_a_column_of_mostly_masses_is_known_by_its_smallest_values(sizes, expected):
    assert is_in_centimetres(np.array(sizes), Feature(name="size", unit="mm", concept="diameter")) == expected
