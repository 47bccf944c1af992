"""Files of every format version stay readable, and give the results that they gave when they were written."""

import json
from pathlib import Path

import h5py
import pytest

import nodulekit
from nodulekit.cohort.mudata_writing import COHORT_FORMAT_VERSION
from nodulekit.schema.card import FORMAT_VERSION

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


def cohort_format(folder):
    with h5py.File(folder / "cohort.h5mu") as file:
        return json.loads(file["uns/nodulekit"][()])["format_version"]


def test_every_version_of_both_formats_is_frozen():
    scorer_formats = {nodulekit.Scorer(folder / "scorer.onnx").card.format_version for folder in FOLDERS}
    assert scorer_formats == set(range(1, FORMAT_VERSION + 1))
    assert set(map(cohort_format, FOLDERS)) == set(range(1, COHORT_FORMAT_VERSION + 1))


def test_the_frozen_scorer_gives_the_frozen_results_on_the_frozen_cohort(folder):
    scorer = nodulekit.Scorer(folder / "scorer.onnx")
    assert scorer.verify() == []
    frozen = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    for result, stated in zip(scorer.score(folder / "cohort.h5mu"), frozen, strict=True):
        close = {key: pytest.approx(stated[key], abs=1e-9) for key in ("risk", "risks")}
        assert result.model_dump(include=set(stated)) == stated | close


def test_the_frozen_files_are_small_and_use_each_kind_of_input(folder):
    assert all(file.stat().st_size < 100_000 for file in folder.iterdir())
    modalities = nodulekit.Scorer(folder / "scorer.onnx").card.modalities.values()
    assert {modality.records for modality in modalities} == {True, False}
    assert any(feature.categories for modality in modalities for feature in modality.features)
