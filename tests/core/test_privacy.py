"""A scorer holds no patient's reading, and no member of staff's name."""

import numpy as np
import onnx
import pandas as pd
import pytest

import nodulekit
from nodulekit import Feature
from nodulekit.training.staff import names_staff
from nodulekit_learners.ranks import Ranks
from tests.studies import quick, simulated_frames


def test_the_knots_are_the_same_for_many_other_readings():
    """So no way of decoding them can tell what the readings were."""
    rng = np.random.default_rng(0)
    readings, patient = rng.normal(50, 20, (60, 1)).round(2), np.arange(60)
    knots, unchanged = Ranks.fit(readings, patient).knots, 0
    for row in range(60):
        others = (readings + step * (patient == row)[:, None] for step in (-0.01, 0.01))
        unchanged += any(np.array_equal(Ranks.fit(other, patient).knots, knots) for other in others)
    assert unchanged == 60


def test_the_card_holds_readings_no_more_often_than_another_cohorts():
    rng = np.random.default_rng(0)
    own, other = rng.lognormal(-1, 0.5, (2, 20, 200)).round(2)
    frames = {"samples": pd.DataFrame({"label": np.arange(20) % 2}), "lab": pd.DataFrame(own).add_prefix("m")}
    modality = nodulekit.train(frames, config=quick("lab"), validate=False).scorer.card.modalities["lab"]
    stated = np.array([(f.low, f.high) for f in modality.features]).T
    hits = [np.mean([(readings == ends).any(axis=0) for ends in stated]) for readings in (own, other)]
    assert hits[0] < hits[1] + 0.1


def test_no_number_in_the_default_graph_is_a_reading(trained):
    nodes = onnx.load_from_string(trained.scorer.content).graph.node
    arrays = [onnx.numpy_helper.to_array(a.t) for node in nodes for a in node.attribute if a.type == a.TENSOR]
    numbers = np.concatenate([array.ravel() for array in arrays if array.dtype == float])
    assert not np.isin(simulated_frames()["lab"].iloc[:, 1:], numbers).any()


def test_staff_are_no_predictors_even_where_they_tell_the_label():
    frames = simulated_frames(120)
    frames["scan"]["Thoracic surgeon"] = np.where(
        frames["samples"].label | (np.arange(120) < 3), "Okonkwo", "Lindqvist"
    )
    trained = nodulekit.train(frames, config=quick(), validate=False)
    assert b"Okonkwo" not in trained.scorer.content
    assert b"Lindqvist" not in trained.scorer.content
    assert any("seems to name staff" in text for text in trained.metrics.warnings)


@pytest.mark.parametrize(
    ("name", "levels", "expected"),
    [
        ("radiologist", ("A", "B"), True),
        ("reader_2", ("A", "B"), True),
        ("ReferringPhysicianName", ("A", "B"), True),
        ("Surgeon's initials", ("A", "B"), True),
        ("consultant in charge", ("A", "B"), True),
        ("reported by", ("A", "B"), True),
        ("operator_id", None, True),
        ("team", ("Dr. Ames", "Prof Bell"), True),
        ("radiologist_score", None, False),
        ("physician estimate (%)", None, False),
        ("histology", ("A", "B"), False),
        ("HLA-DR", None, False),
        ("GP73", None, False),
    ],
)
def test_which_columns_name_staff(name, levels, expected):
    assert names_staff(Feature(name=name, categories=levels)) == expected
