"""A simulated clinical sheet, with CT signs and routine blood, headed as people head theirs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from nodulekit import ModalityConfig, SimulatedSample
from nodulekit.schema import Floats

_BLOOD = {  # the median, the spread of the log, and its shift with the signal
    "Albumin (g/L)": (42, 0.08, -0.02),
    "CRP (mg/L)": (2.5, 0.8, 0.25),
    "SAA (mg/L)": (6, 0.7, 0.15),
    "LDH (U/L)": (180, 0.18, 0.04),
    "Neutrophils (10^9/L)": (3.8, 0.3, 0.06),
    "Lymphocytes (10^9/L)": (1.9, 0.28, -0.05),
    "Platelets (10^9/L)": (240, 0.22, 0.03),
}


def simulate(folder: Path, samples: Sequence[SimulatedSample], rng: np.random.Generator) -> dict[str, ModalityConfig]:
    signal = np.array([sample.signal for sample in samples])
    patient = np.unique([sample.patient_id for sample in samples], return_inverse=True)[1]
    count = np.bincount(patient)
    patients = _patients(np.bincount(patient, signal) / count, rng).assign(**{"Nodule count": count})
    sheet = pd.concat([patients.iloc[patient].reset_index(drop=True), _nodules(signal, rng)], axis=1)
    sheet.insert(0, "sample_id", [sample.sample_id for sample in samples])
    sheet.to_csv(folder / "clinical.csv", index=False)
    return {"clinical": ModalityConfig(source=("clinical.csv",))}


def _grade(signal: Floats, slope: float, cuts: Sequence[float], levels: str, rng: np.random.Generator) -> list[str]:
    """Ordered levels, from a logistic variable that the signal shifts."""
    grades = np.searchsorted(cuts, slope * signal + rng.logistic(size=len(signal)))
    return [levels.split()[grade] for grade in grades]


def _patients(signal: Floats, rng: np.random.Generator) -> pd.DataFrame:
    size = len(signal)
    smoking = _grade(signal, 0.4, [-0.6, 1.0], "never former current", rng)
    blood = {
        name: (median * np.exp(np.clip(shift * signal + rng.normal(0, spread, size), -4 * spread, 4 * spread))).round(2)
        for name, (median, spread, shift) in _BLOOD.items()
    }
    counted = blood["Neutrophils (10^9/L)"] + blood["Lymphocytes (10^9/L)"]
    return pd.DataFrame(
        {
            "Age (years)": np.clip(58 + 4.5 * signal + rng.normal(0, 7, size), 35, 88).round().astype(int),
            "Sex": rng.choice(["M", "F"], size),
            "BMI (kg/m2)": np.clip(rng.normal(25.5, 3.8, size), 16, 45).round(1),
            "Smoking": smoking,
            "Years since quit": np.where(np.array(smoking) == "former", rng.integers(1, 20, size), 0),
            "Alcohol": _grade(signal, 0.1, [0.8], "no yes", rng),
            "Prior extrathoracic cancer": _grade(signal, 0.3, [2.8], "no yes", rng),
            "Family history of lung cancer": (lung := _grade(signal, 0.3, [2.0], "no yes", rng)),
            "Family history of any cancer": np.where(rng.random(size) < 0.2, "yes", lung),
            "Emphysema": _grade(signal, 0.3, [1.3], "no yes", rng),
            "WBC (10^9/L)": (counted + rng.uniform(0.3, 1.0, size)).round(2),
            **blood,
        }
    )


def _nodules(signal: Floats, rng: np.random.Generator) -> pd.DataFrame:
    size = len(signal)
    diameter = np.clip(10 * np.exp(0.25 * signal + rng.normal(0, 0.1, size)), 4, 30)
    kind = _grade(signal, 0.4, [0.9, 2.2], "solid part-solid ground-glass", rng)
    attenuation = {"solid": 20, "part-solid": -300, "ground-glass": -620}
    upper = np.array(_grade(signal, 0.4, [0.2], "no yes", rng)) == "yes"
    return pd.DataFrame(
        {
            "Diameter (mm)": diameter.round(1),
            "Short diameter (mm)": (diameter * rng.uniform(0.65, 1, size)).round(1),
            "Nodule type": kind,
            "Mean attenuation (HU)": (np.array([attenuation[k] for k in kind]) + rng.normal(0, 50, size)).round(),
            "Lobe": np.where(upper, rng.choice(["RUL", "LUL"], size), rng.choice(["RML", "RLL", "LLL"], size)),
            "Spiculation": _grade(signal, 1.0, [1.8], "no yes", rng),
            "Calcification": _grade(signal, -0.6, [1.8], "no yes", rng),
            "Clear border": _grade(signal, -0.9, [-0.5], "no yes", rng),
            "PET uptake": _grade(signal, 0.7, [-0.3, 0.8, 2.0], "absent faint moderate intense", rng),
        }
    )
