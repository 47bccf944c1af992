"""Rows of one patient are grouped where no patient_id says so, and rows that merely coincide are not."""

import numpy as np
import pandas as pd
import pytest

import nodulekit
from nodulekit.cohort.inferred_patients import with_inferred_patients


def inferred(sheet=None, **tables):
    rows = len(next(iter(tables.values())))
    samples = pd.DataFrame({"sample_id": [f"n{row}" for row in range(rows)], "label": 0} | (sheet or {}))
    frames = {name: frame.assign(sample_id=samples.sample_id.to_numpy()) for name, frame in tables.items()}
    return with_inferred_patients(nodulekit.assemble({"samples": samples, **frames}))


def same_groups(cohort, patient):
    return (
        len(set(zip(cohort.sheet.patients, patient, strict=True)))
        == len(set(patient))
        == len(set(cohort.sheet.patients))
    )


def people(rng, count):
    height, weight = rng.normal(170, 8, count).round(), rng.normal(75, 10, count).round()
    sizes = {"height": height, "weight": weight, "bmi": (weight / (height / 100) ** 2).round(1)}
    return pd.DataFrame({"age": rng.integers(50, 80, count), "sex": rng.choice(["M", "F"], count), **sizes})


@pytest.mark.parametrize(("markers", "nodule_columns", "blank"), [(20, 0, 0), (4, 6, 0), (8, 100, 0), (12, 3, 0.15)])
def test_a_repeated_block_is_one_patient(markers, nodule_columns, blank):
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.repeat(np.arange(120), rng.integers(1, 4, 120)))
    blood = np.where(rng.random((120, markers)) < blank, np.nan, rng.normal(size=(120, markers)).round(2))
    values = np.hstack([blood[patient], rng.normal(size=(len(patient), nodule_columns)).round(3)])
    cohort = inferred(lab=pd.DataFrame(values).add_prefix("m"))
    assert cohort.sheet.patient_basis == "inferred"
    assert same_groups(cohort, patient)
    assert "rows were grouped" in cohort.notes[-1]


def test_a_block_may_lie_across_modalities_and_joins_one_fold():
    rng = np.random.default_rng(1)
    patient = np.repeat(np.arange(100), 2)
    blood = pd.DataFrame({"marker": rng.lognormal(size=100).round(2)}).iloc[patient]
    cohort = inferred({"fold": np.arange(200) % 5}, clinical=people(rng, 100).iloc[patient], lab=blood)
    assert same_groups(cohort, patient)
    assert cohort.sheet.columns["fold"][::2] == cohort.sheet.columns["fold"][1::2]


def test_ids_that_differ_in_case_are_one_patient():
    cohort = inferred({"sample_id": ["a1", "B2", "A1", "c3"]}, lab=pd.DataFrame({"x": [1, 2, 3, 4]}))
    assert cohort.sheet.patient_ids == ["A1", "B2", "A1", "c3"]


@pytest.mark.parametrize("seed", range(5))
def test_values_that_coincide_are_not_grouped(seed):
    rng = np.random.default_rng(seed)
    answers = pd.DataFrame(rng.random((1500, 30)) < rng.beta(1, 4, (1500, 1))).astype(int).add_prefix("q")
    counts = pd.DataFrame(rng.poisson(20, (1500, 40))).add_prefix("c")
    found = rng.random((1500, 50)) < rng.beta(2, 1, (1500, 1))
    sparse = pd.DataFrame(found * rng.lognormal(size=found.shape)).add_prefix("s")
    cohort = inferred(clinical=people(rng, 1500), answers=answers, counts=counts, sparse=sparse)
    assert cohort.sheet.patient_basis == "unknown"


def test_stated_patients_stand():
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 9)).repeat(2, axis=0)).add_prefix("m")
    cohort = inferred({"patient_id": [f"p{row}" for row in range(40)]}, lab=values)
    assert cohort.sheet.patient_basis == "stated"
    assert len(set(cohort.sheet.patients)) == 40
