"""Each line of each guideline. The expected steps are model-labelled from the guidelines' tables."""

import pandas as pd
import pytest

import nodulekit
from tests.plugins.guidelines.nodules import LOW_RISK, NON_SOLID, advice_for, earlier, part_solid, size, volumes

NEW, SPICULATED, PERIFISSURAL, SEVERAL = {"new": 1}, {"spiculation": 1}, {"perifissural": 1}, {"nodule_count": 3}
OK, FLAGGED = "ok", "flagged"


@pytest.mark.parametrize(
    ("row", "category", "status"),
    [
        (size(6.5, 5.3), "2", OK),
        (size(6.5, 5.5), "3", OK),
        (size(6.5, 5.4), "3", FLAGGED),
        (size(6.1, 4.4), "2", OK),
        ({"mean_diameter_mm": 8}, "4A", OK),
        (size(15), "4B", OK),
        ({"volume_mm3": 112.4}, "2", OK),
        ({"volume_mm3": 112.5}, "3", OK),
        (size(7.5) | {"volume_mm3": 270}, "4A", FLAGGED),
        (size(5) | SPICULATED, "2", OK),
        (size(6) | SPICULATED, "4X", OK),
        (size(6) | {"suspicious_features": 1}, "4X", OK),
        (size(4) | NEW, "3", OK),
        (size(6) | {"previous_diameter_mm": 0}, "4A", OK),
        (size(8) | NEW | {"scan_interval_days": 91}, "4B", FLAGGED),
        (size(9) | NEW | PERIFISSURAL, "2", OK),
        (size(9) | PERIFISSURAL | SPICULATED, "4X", FLAGGED),
        (size(7) | PERIFISSURAL | earlier(5, 12), "4A", FLAGGED),
        (size(5.5) | earlier(4, 12), "2", OK),
        (size(5.6) | earlier(4, 12), "4A", OK),
        (size(5.6) | earlier(4, 24), "4A", FLAGGED),
        (size(8.2) | earlier(7.5, 6), "4A", OK),
        (size(7) | earlier(7, 6), "2", OK),
        (size(7) | earlier(7, 3), "3", FLAGGED),
        (size(5) | earlier(9, 3), "3", OK),
        (size(9) | earlier(9, 12), "3", FLAGGED),
        (size(16) | earlier(16, 12), "4B", FLAGGED),
        (size(16) | earlier(16, 12) | {"proven_benign": 1}, "2", OK),
        (size(7) | earlier(7, 12, core=0), "4B", FLAGGED),
        (size(7) | {"slow_growth": 1}, "4B", OK),
        (size(16) | earlier(10, 6) | {"proven_benign": 1}, "4B", FLAGGED),
        (size(5) | {"Growth (mm)": 2}, "4A", OK),
        (size(7) | {"Growth (mm)": 0, "scan_interval_days": 183}, "2", OK),
        ({"mean_diameter_mm": 5.5, "Previous mean diameter (mm)": 3.9}, "4A", OK),
        (size(7.5, 6.5) | {"previous_mean_diameter_mm": 7, "scan_interval_days": 183}, "2", OK),
        (size(7) | {"new": 0, "growing": 0}, "3", OK),
        (size(7) | {"new": 0, "growing": 0, "scan_interval_days": 365}, "2", OK),
        (size(7) | {"new": 0, "growing": 1}, "4A", OK),
        (volumes(50, 150, 365), "4A", FLAGGED),
        (part_solid(20, 5.9), "3", OK),
        (part_solid(20, 8), "4B", OK),
        (part_solid(5.5, 2) | NEW, "3", OK),
        (part_solid(5.5, 4) | NEW, "4B", FLAGGED),
        (part_solid(10, 1) | earlier(10, 12, core=0), "4A", OK),
        (part_solid(10, 4) | earlier(10, 6, core=4), "2", OK),
        (part_solid(13, 4) | earlier(10, 6, core=4), "3", FLAGGED),
        (size(25) | NON_SOLID | earlier(15, 12), "2", OK),
        (size(32) | NON_SOLID | NEW, "3", OK),
        (size(32) | NON_SOLID | earlier(32, 6), "2", OK),
        (size(35) | NON_SOLID | earlier(32, 6), "3", FLAGGED),
        (size(35) | NON_SOLID | {"slow_growth": 1}, "2", OK),
        (size(20) | {"benign_calcification": "popcorn"}, "1", OK),
        (size(20) | {"calcification": 1, "benign_calcification": "eccentric"}, "4B", OK),
        (size(20) | {"fat_in_nodule": 1} | earlier(15, 12), "4B", FLAGGED),
        ({"nodule_count": 0}, "1", OK),
        ({"airway_nodule": "subsegmental"}, "2", OK),
        ({"airway_nodule": "segmental"}, "4A", OK),
        (size(5) | {"airway_nodule": "segmental"} | earlier(5, 3), "4B", OK),
        ({"atypical_cyst": "thick-walled", "nodule_type": None}, "4A", OK),
        ({"atypical_cyst": "multilocular", "nodule_type": None, "growing": 1}, "4B", OK),
        (size(7) | {"possible_infection": 1}, "0", OK),
        (size(20) | {"incomplete_exam": 1}, "4B", FLAGGED),
        (size(5) | {"significant_finding": 1}, "2S", OK),
    ],
)
def test_lung_rads(row, category, status):
    advice = advice_for("lung-rads", row)
    assert (advice.category, advice.status) == (category, status)
    months = {"0": (1, 3), "1": (12, 12), "2": (12, 12), "2S": (12, 12), "3": (6, 6), "4A": (3, 3)}.get(category)
    assert (advice.action, advice.months) == ("ct" if months else "work_up", months)


@pytest.mark.parametrize(
    ("row", "step", "status"),
    [
        (size(5) | LOW_RISK, "discharge", OK),
        (size(5), "optional_ct at 12 months", OK),
        (size(5) | LOW_RISK | {"lobe": "RUL"}, "optional_ct at 12 months", FLAGGED),
        (size(5) | LOW_RISK | NEW, "optional_ct at 12 months", FLAGGED),
        (size(5.5), "ct at 6-12 months", OK),
        (size(5.6, 4.6), "ct at 6-12 months", FLAGGED),
        (size(8.4), "ct at 6-12 months", OK),
        (size(8.5), "work_up", OK),
        (size(5) | {"volume_mm3": 100}, "ct at 6-12 months", FLAGGED),
        (size(12) | SEVERAL, "ct at 3-6 months", OK),
        (size(12) | SEVERAL | SPICULATED, "work_up", FLAGGED),
        (size(31) | SEVERAL, "work_up", FLAGGED),
        (size(4) | LOW_RISK | {"slow_growth": 1}, "work_up", FLAGGED),
        (size(4) | LOW_RISK | {"mean_diameter_mm": 12}, "optional_ct", FLAGGED),
        (size(9) | PERIFISSURAL, "discharge", OK),
        (size(10) | PERIFISSURAL, "work_up", FLAGGED),
        (size(4) | NON_SOLID, "discharge", OK),
        (size(5) | NON_SOLID, "optional_ct at 24 months", FLAGGED),
        (size(4) | NON_SOLID | SEVERAL, "ct at 3-6 months", OK),
        (size(20) | NON_SOLID, "ct at 6-12 months", OK),
        (part_solid(14, 8), "ct at 3-6 months", OK),
        (part_solid(14, 9), "work_up", OK),
        (size(7) | earlier(7, 9), "ct at 9-15 months", OK),
        (size(7) | earlier(7, 9) | LOW_RISK, "optional_ct at 9-15 months", OK),
        (size(7) | earlier(7, 24), "discharge", OK),
        (size(7) | earlier(5, 12), "work_up", FLAGGED),
        (size(10) | earlier(10, 3), "work_up", FLAGGED),
        (size(9) | NON_SOLID | earlier(9, 12), "ct at 24 months", OK),
        (size(9) | NON_SOLID | earlier(9, 60), "discharge", OK),
        (size(4) | NON_SOLID | SEVERAL | earlier(4, 6), "optional_ct at 18 months", OK),
        (part_solid(12, 4) | earlier(12, 6, core=4), "ct at 12 months", OK),
        (part_solid(12, 4) | earlier(12, 6, core=2), "work_up", OK),
        (part_solid(12, 7) | earlier(12, 6, core=7), "work_up", OK),
    ],
)
def test_fleischner(row, step, status):
    advice = advice_for("fleischner", row)
    assert (advice.recommendation.summary, advice.status) == (step, status)


@pytest.mark.parametrize(
    ("row", "step", "status"),
    [
        (size(4.9), "discharge", OK),
        (size(4.9) | {"prior_extrathoracic_cancer": 1}, "optional_ct", FLAGGED),
        (size(4.9) | NEW, "ct at 3 months", FLAGGED),
        (size(5, 3), "ct at 12 months", OK),
        (size(6, 3), "ct at 3 months", OK),
        (size(6) | {"volume_mm3": 79}, "discharge", OK),
        (size(20) | {"volume_mm3": 4.2}, "optional_ct", FLAGGED),
        (size(12) | {"volume_mm3": 70}, "optional_ct", FLAGGED),
        (size(12) | earlier(8, 12) | volumes(490, 500, 365), "optional_ct", FLAGGED),
        (size(4.9) | {"years_since_cancer": 2}, "optional_ct", FLAGGED),
        (size(4.9) | {"slow_growth": 1}, "work_up", OK),
        (size(4.9) | {"diameter_change_mm": 2.5}, "work_up", OK),
        (size(20) | {"benign_calcification": 1, "pet_uptake": "intense"}, "work_up", FLAGGED),
        (part_solid(20, 9) | {"benign_calcification": 1}, "ct at 3 months", FLAGGED),
        (size(9.9) | PERIFISSURAL, "discharge", OK),
        (size(15), "ct at 3 months", OK),  # Brock 8.2%
        (size(17), "pet_ct", OK),  # Brock 10.4%
        (size(15) | LOW_RISK, "ct at 3 months", FLAGGED),
        (size(31) | LOW_RISK | {"age_years": 20}, "pet_ct", FLAGGED),
        ({"volume_mm3": 4000}, "pet_ct", OK),
        (size(18) | {"pet_uptake": "absent"}, "ct at 3 months", OK),
        (size(18) | {"pet_uptake": "intense"}, "work_up", OK),
        (size(7) | {"pet_uptake": "intense"}, "work_up", FLAGGED),
        (volumes(100, 130, 91), "work_up", OK),
        (volumes(100, 120, 91), "work_up", FLAGGED),
        (volumes(100, 110, 91), "ct at 9 months", OK),
        (volumes(100, 200, 400), "work_up", FLAGGED),
        (volumes(100, 200, 600), "ct at 12 months", OK),
        (volumes(100, 200, 601), "optional_ct", OK),
        (volumes(100, 124, 365), "discharge", OK),
        (volumes(200, 150, 365), "ct at 12 months", FLAGGED),
        (size(7) | {"volume_doubling_time_days": 200}, "work_up", FLAGGED),
        (size(7) | earlier(7, 24), "discharge", OK),
        (size(7) | earlier(6, 24), "ct at 12 months", FLAGGED),
        (size(7) | earlier(5, 24), "work_up", FLAGGED),
        (size(7) | earlier(7, 24, core=0), "work_up", FLAGGED),
        (part_solid(25, 15), "ct at 3 months", OK),
        (size(9) | NON_SOLID | earlier(9, 24), "ct at 24 months", OK),
        (size(9) | NON_SOLID | earlier(9, 48), "discharge", OK),
        (size(9) | NON_SOLID | earlier(9, 48) | LOW_RISK, "optional_ct", FLAGGED),
        (part_solid(9, 1) | earlier(9, 12, core=0), "work_up", OK),
        (part_solid(9, 3) | earlier(9, 12, core=2), "ct at 6 months", FLAGGED),
        (part_solid(25, 5) | earlier(25, 3, core=5), "work_up", OK),
    ],
)
def test_bts(row, step, status):
    advice = advice_for("bts", row)
    assert (advice.recommendation.summary, advice.status) == (step, status)


@pytest.mark.parametrize(
    ("guideline", "row", "why"),
    [
        ("lung-rads", {"prior_lung_cancer": 1}, "lung cancer"),
        ("fleischner", {"age_years": 34}, "under 35"),
        ("fleischner", {"prior_extrathoracic_cancer": 1}, "primary cancer"),
        ("fleischner", {"Immunocompromised": "Yes"}, "immunosuppressed"),
        ("bts", {"age_years": 17}, "under 18"),
        ("bts", {"proven_malignant": 1}, "proven malignant"),
    ],
)
def test_an_excluded_patient_needs_no_size_and_is_told_why(guideline, row, why):
    advice = advice_for(guideline, row)
    assert advice.action == "not_applicable"
    assert why in advice.reason


@pytest.mark.parametrize("guideline", ["lung-rads", "fleischner", "bts"])
def test_the_worked_cases(reference_data, guideline):
    cases = pd.read_csv(reference_data / "reference/guideline-cases.csv", dtype={"category": str})
    cases = cases[cases.guideline == guideline].fillna({"category": ""}).reset_index(drop=True)
    advised = nodulekit.advise(guideline, cases).to_frame()
    columns = ["sample_id", "category", "action", "months_min", "months_max"]
    pd.testing.assert_frame_equal(advised[columns], cases[columns], check_dtype=False)
    assert set(advised.status) == {"ok"}
