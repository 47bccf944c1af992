"""Rows for the guidelines' tests, which differ from an ordinary one only in what a test names."""

import nodulekit

SMOKER = {
    "age_years": 62,
    "sex": "male",
    "smoking": "current",
    "pack_years": 40,
    "family_history_lung_cancer": 0,
    "emphysema": 0,
    "prior_extrathoracic_cancer": 0,
    "nodule_type": "solid",
    "lobe": "right_lower",
    "spiculation": 0,
    "nodule_count": 1,
    "benign_calcification": 0,
    "perifissural": 0,
}
LOW_RISK = {"age_years": 40, "smoking": "never", "pack_years": 0}
NON_SOLID = {"nodule_type": "non_solid"}


def size(long, short=None):
    return {"diameter_mm": long, "short_diameter_mm": short or long}


def part_solid(whole, core):
    return size(whole) | {"nodule_type": "part_solid", "solid_diameter_mm": core}


def earlier(mm, months, core=None):
    return {
        "previous_diameter_mm": mm,
        "previous_short_diameter_mm": mm,
        "previous_solid_diameter_mm": core,
        "scan_interval_days": round(months * 30.44),
    }


def volumes(before, now, days):
    return {"previous_volume_mm3": before, "volume_mm3": now, "scan_interval_days": days}


def advice_for(guideline, row, *doubts):
    return nodulekit.advise(guideline, {"sample_id": "n"} | SMOKER | row, doubts=doubts)[0]
