import tomllib

import pandas as pd
import pytest

import nodulekit
from nodulekit import InputError


def files_in(folder):
    return {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}


def test_the_demo_goes_from_raw_files_to_scores_and_says_it_is_simulated(tmp_path, plug):
    plug(nodulekit_modalities=[nodulekit.Modality(name="other", summary="Broken.", simulator="not_installed:simulate")])
    trained, scores = nodulekit.run_demo(tmp_path, jobs=1, patients=36)
    study = tmp_path / "study"
    assert {".dcm", ".bam", ".vcf", ".txt", ".csv"} <= {path.suffix for path in files_in(study)}
    assert not list(study.glob(".*"))
    plugins = {modality.plugin for modality in trained.scorer.card.modalities.values()}
    assert plugins == {"clinical", "metabolomics", "methylation", "mutation", "protein", "radiomics"}
    sheet = pd.read_csv(study / "samples.csv")
    assert (sheet.site.nunique(), sheet.patient_id.value_counts().max()) == (3, 2)
    assert not all(assay.present.all() for assay in trained.cohort.assays.values())
    assert trained.scorer.card.population.simulated
    assert not any("left out" in text or "no file for" in text for text in trained.metrics.warnings)
    assert tomllib.loads((study / "study.toml").read_text())["simulated"]
    assert "simulated" in (tmp_path / "report.html").read_text()
    written = pd.read_csv(tmp_path / "scores.csv")
    assert written.risk.between(0, 1).all() and len(written) == len(scores) == 7
    assert written.filter(like="risk_").iloc[0].notna().all()
    assert not set(written.sample_id) & set(sheet.sample_id)


def test_a_seed_gives_the_same_tables_and_a_rerun_leaves_no_old_file(tmp_path):
    nodulekit.simulate_study(tmp_path / "a", 6, seed=1, jobs=1)
    first, second = (files_in(nodulekit.simulate_study(tmp_path / name, 4, jobs=1)) for name in "ab")
    assert first.keys() == second.keys()
    # DICOM files get new UIDs, and the mark lists their checksums.
    repeatable = [name for name in first if name.suffix != ".dcm" and name.name != "SIMULATED"]
    assert all(first[name].read_bytes() == second[name].read_bytes() for name in repeatable)


@pytest.mark.parametrize("name", ["scorer.onnx", "study/samples.csv"])
def test_the_demo_overwrites_nothing_but_an_earlier_demo(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("real work")
    with pytest.raises(InputError, match="choose another folder"):
        nodulekit.run_demo(tmp_path)
    assert [path.read_text() for path in files_in(tmp_path).values()] == ["real work"]
