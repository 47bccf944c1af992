"""From files to a scorer, and back to files."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nodulekit
from nodulekit import SimulatedSample
from nodulekit_methylation.bam import reading
from nodulekit_methylation.simulation import simulate

STUDY = """
[modalities.haplotypes]
plugin = "methylation"
source = "methylation/{sample_id}.bam"
options = { regions = "methylation/panel.bed", reference = "methylation/reference.fa", features = "haplotypes" }
model = ["malignancy_score", "impute", "svm"]
[modalities.sites]
plugin = "methylation"
source = "methylation/{sample_id}.bam"
options.regions = "methylation/panel.bed"
options.reference = "methylation/reference.fa"
options.features = "sites"
options.min_depth = 100
model = ["methylation_blocks", "impute", "svm"]
"""
SCORE = """
import sys
import nodulekit
print(*nodulekit.Scorer(sys.argv[1]).score(sys.argv[2]).risk, "torch" in sys.modules)
"""


def write_study(folder, patients):
    rng, y = np.random.default_rng(0), np.arange(patients) % 2
    samples = [SimulatedSample(f"P{n}", f"P{n}", "A", rng.normal(3 * label)) for n, label in enumerate(y)]
    configs = simulate(folder, samples, rng)
    ids = [sample.sample_id for sample in samples]
    pd.DataFrame({"sample_id": ids, "patient_id": ids, "label": y}).to_csv(folder / "samples.csv", index=False)
    return configs, y


def test_the_simulators_study_trains_with_the_default_model(tmp_path):
    configs, _ = write_study(tmp_path, 50)
    trained = nodulekit.train(tmp_path, config=nodulekit.Study(modalities=configs), validate=False, jobs=1)
    table = tmp_path / "new/methylation.csv"
    table.parent.mkdir()
    options = {name: tmp_path / path for name, path in configs["methylation"].options.items()}
    found = nodulekit.extract("methylation", tmp_path / "methylation/P0.bam", options, jobs=1)
    rows = {"quiet": [0.1, 0.3, 0.03, 0.1, 0.03, 0.03, 0.04, 0.03, 0.03], "impossible": [25] * 9}
    rows["tumour"] = [0.9, 0.3, 0.03, 0.9, 0.03, 0.03, 0.22, 0.03, 0.03]
    pd.DataFrame(rows, found.names).T.to_csv(table)
    scores = trained.scorer.score(table)
    assert scores.risk[0] < 0.3 < 0.7 < scores.risk[2]
    assert scores.status[1] == "refused"


def test_one_file_scores_a_bam_without_torch_panel_or_reference(tmp_path, monkeypatch):
    pytest.importorskip("torch", reason="the transformer extra is absent")
    _, y = write_study(tmp_path, 40)
    (tmp_path / "study.toml").write_text(STUDY)
    passes, open_records = [], reading.open_records
    monkeypatch.setattr(reading, "open_records", lambda *given: passes.append(given) or open_records(*given))
    trained = nodulekit.train(tmp_path, validate=False, jobs=1)
    assert len(passes) == len(y)
    assert "chrSim:" in json.dumps(trained.scorer.card.models["sites"].fitted)
    assert str(tmp_path).encode() not in trained.scorer.content
    (tmp_path / "scorer.onnx").write_bytes(trained.scorer.content)
    for name in ("panel.bed", "reference.fa"):
        (tmp_path / "methylation" / name).unlink()
    (tmp_path / "study.toml").write_text(
        "\n".join(line for line in STUDY.splitlines() if not line.startswith(("options", "model")))
    )
    command = [sys.executable, "-c", SCORE, tmp_path / "scorer.onnx", tmp_path]
    *risks, imported_torch = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert imported_torch == "False"
    risks = pd.Series(map(float, risks), [f"P{n}" for n in range(len(y))])
    np.testing.assert_allclose(
        risks[list(trained.cohort.sheet.sample_ids)], trained.fitted.predict(trained.cohort)["risk"], atol=1e-9
    )
    assert risks[y == 1].mean() > risks[y == 0].mean() + 0.3


def test_the_tcga_matrix_trains(data, tmp_path):
    sheet = pd.read_csv(data / "matrices/tcga_luad_labels.tsv", sep="\t")
    sheet.assign(label=sheet["label"].eq("tumour") * 1).to_csv(tmp_path / "samples.csv", index=False)
    source = data / "matrices/tcga_luad_450k_beta.tsv.gz"
    (tmp_path / "study.toml").write_text(f'[modalities.methylation]\nsource = "{source}"\n')
    trained = nodulekit.train(tmp_path, validate=False, jobs=1)
    risk = trained.scorer.score(source).to_frame().set_index("sample_id")["risk"]
    assert len(trained.scorer.card.modalities["methylation"].features) == 1417
    assert np.mean((risk[sheet["sample"]].to_numpy() > 0.5) == sheet["label"].eq("tumour")) > 0.95


def test_a_scorer_on_a_matrix_and_a_panel_takes_the_matrix_alone(tmp_path):
    y, ids = np.arange(40) % 2, [f"P{n}" for n in range(40)]
    betas = pd.DataFrame(np.random.default_rng(0).beta(2 + y, 4, (3, 40)), ["chr1:5", "chr1:9", "chr1:30"], ids)
    betas.to_csv(tmp_path / "methylation.csv")
    pd.DataFrame({"sample_id": ids, "label": y}).to_csv(tmp_path / "samples.csv", index=False)
    (tmp_path / "panel.bed").write_text("chr1\t0\t20\tA\nchr1\t20\t40\tB\n")
    (tmp_path / "study.toml").write_text(
        '[modalities.methylation]\nsource = "methylation.csv"\noptions.regions = "panel.bed"\nmodel = ["impute", "svm"]'
    )
    scorer = nodulekit.train(tmp_path, validate=False, jobs=1).scorer
    means = pd.DataFrame({"sample_id": ids, "A": betas[:2].mean(), "B": betas.iloc[2]})
    np.testing.assert_allclose(scorer.score(tmp_path / "methylation.csv").risk, scorer.score(means).risk)
    assert str(tmp_path).encode() not in scorer.content


def test_a_thin_sample_is_flagged_from_its_file_and_from_its_csv(tmp_path):
    y, rng = np.arange(40) % 2, np.random.default_rng(0)
    (tmp_path / "panel.bed").write_text("chr1\t0\t20\tA\nchr1\t20\t40\tB\n")

    def write(path, depth, level):
        counts = {position: rng.binomial(depth, level) for position in (5, 9, 30)}
        path.write_text("chr\tpos\tN\tX\n" + "".join(f"chr1\t{at}\t{depth}\t{n}\n" for at, n in counts.items()))

    for n, label in enumerate(y):
        write(tmp_path / f"P{n}.dss", rng.integers(500, 900), 0.2 + 0.1 * label)
    pd.DataFrame({"sample_id": [f"P{n}" for n in range(40)], "label": y}).to_csv(tmp_path / "samples.csv", index=False)
    study = '[modalities.methylation]\nsource = "{sample_id}.dss"\n'
    (tmp_path / "study.toml").write_text(study + 'options.regions = "panel.bed"\nmodel = ["impute", "svm"]')
    scorer = nodulekit.train(tmp_path, validate=False, jobs=1).scorer
    (new := tmp_path / "new").mkdir()
    (new / "samples.csv").write_text("sample_id\nthin\ndeep\n")
    (new / "study.toml").write_text(study)
    write(new / "thin.dss", 100, 0.22)
    write(new / "deep.dss", 9000, 0.22)
    raw = scorer.score(new).to_frame().set_index("sample_id")
    assert raw["status"].to_dict() == {"thin": "flagged", "deep": "ok"}
    assert "depth" in raw["reason"]["thin"]
    extracted = nodulekit.extract("methylation", sorted(new.glob("*.dss")), {"regions": tmp_path / "panel.bed"})
    nodulekit.write_features(extracted, tmp_path / "extracted.csv")
    saved = scorer.score(tmp_path / "extracted.csv").to_frame().set_index("sample_id").loc[raw.index]
    pd.testing.assert_frame_equal(saved[["risk", "status"]], raw[["risk", "status"]])
    (tmp_path / "percent.csv").write_text("sample_id,A,B\nalone,22,21\n")
    assert list(scorer.score(tmp_path / "percent.csv").status) == ["refused"]
