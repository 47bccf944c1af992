"""More disease never gets a milder step."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nodulekit

GUIDELINES = ["lung-rads", "fleischner", "bts"]
ORDER = ["not_applicable", "none", "optional_ct", "ct", "pet_ct", "work_up"]
RARELY = st.sampled_from([0, 0, 0, 1])
PATIENTS = st.fixed_dictionaries(
    {
        "age_years": st.integers(35, 90),
        "sex": st.sampled_from(["male", "female"]),
        "smoking": st.sampled_from(["never", "former", "current"]),
        "nodule_type": st.sampled_from(["solid", "part_solid", "non_solid"]),
        "nodule_count": st.sampled_from([1, 1, 2, 8]),
        "prior_extrathoracic_cancer": RARELY,
        "pet_uptake": st.sampled_from([None, None, None, "absent", "faint", "intense"]),
        **dict.fromkeys(
            ["family_history_lung_cancer", "emphysema", "upper_lobe", "spiculation", "perifissural", "calcification"],
            RARELY,
        ),
    }
)
MEASURES = st.sampled_from([("diameter", "short_diameter"), ("diameter",), ("diameter", "short_diameter", "volume")])
SHAPES = st.tuples(st.floats(0.6, 1), st.floats(0.1, 0.9), MEASURES)


def sizes(patient, long, shape, prefix=""):
    roundness, solid_share, measures = shape
    known = {"diameter": long, "short_diameter": long * roundness, "volume": np.pi / 6 * long**3 * roundness**2}
    row = {f"{prefix}{name}_{'mm3' if name == 'volume' else 'mm'}": round(known[name], 1) for name in measures}
    if patient["nodule_type"] == "part_solid":
        row[f"{prefix}solid_diameter_mm"] = round(long * solid_share, 1)
    return row


def strictness(advice):
    """Restated here, so that the test does not rest on the product's own order."""
    return ORDER.index(advice.action), -advice.months[1] if advice.months else -np.inf


@pytest.mark.parametrize("guideline", GUIDELINES)
@given(patient=PATIENTS, shape=SHAPES)
def test_a_larger_nodule_on_a_first_scan_is_never_milder(guideline, patient, shape):
    lengths = [*np.arange(2, 13, 0.1), *np.arange(13, 45, 1.0)]
    advised = nodulekit.advise(guideline, [patient | sizes(patient, long, shape) for long in lengths])
    assert all(strictness(smaller) <= strictness(larger) for smaller, larger in pairwise(advised))


@pytest.mark.parametrize("guideline", GUIDELINES)
@given(patient=PATIENTS, shape=SHAPES, days=st.integers(20, 2000), rise=st.floats(0.1, 8))
def test_a_growing_nodule_is_never_milder_than_a_stable_one(guideline, patient, shape, days, rise):
    def row(before, now, **more):
        both = sizes(patient, before, shape, "previous_") | sizes(patient, now, shape)
        return patient | both | {"scan_interval_days": days} | more

    lengths = [*np.arange(3, 11, 0.7), 14, 16, 29, 31]
    stable = nodulekit.advise(guideline, [row(long, long) for long in lengths])
    grown = nodulekit.advise(guideline, [row(long, long + rise) for long in lengths])
    said_to_grow = nodulekit.advise(guideline, [row(long, long, growing="yes") for long in lengths])
    for unchanged, *growing in zip(stable, grown, said_to_grow, strict=True):
        assert all(strictness(unchanged) <= strictness(advice) for advice in growing)


@pytest.mark.parametrize("guideline", ["lung-rads", "fleischner"])
def test_an_unchanged_nodule_passes_no_limit(guideline):
    """Its diameters and its volume may lie on either side of one, and its mean may round either way."""
    patient = {"age_years": 64, "nodule_type": "solid", "nodule_count": 1, "spiculation": 0}
    patient |= {"prior_extrathoracic_cancer": 0, "scan_interval_days": 183}
    rows = []
    for long, short, volume in [(6.2, 6.0, 95), (5.4, 5.2, 120), (6.0, 5.9, 110), (5.6, 5.2, 90), (7.9, 7.6, 280)]:
        now = {"diameter_mm": long, "short_diameter_mm": short, "volume_mm3": volume}
        before = {f"previous_{name}": value for name, value in now.items()}
        rows.append({"sample_id": f"n{len(rows)}", **patient, **now, **before})
    for advice in nodulekit.advise(guideline, rows):
        assert advice.action in ("ct", "optional_ct", "work_up")
        assert "enlarged" not in advice.rule
        assert "passed a size limit" not in advice.reason
