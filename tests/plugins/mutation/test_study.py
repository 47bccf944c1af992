import csv
import io

import numpy as np
import pytest
import tomli_w
from scipy.stats import mannwhitneyu
from typer.testing import CliRunner

from nodulekit import InputError, SimulatedSample, extract, train
from nodulekit_cli.main import app as cli
from nodulekit_mutation.commands import app
from nodulekit_mutation.ready_made import FEATURES
from nodulekit_mutation.simulate import simulate
from tests.plugins.mutation.helpers import KRAS, record, write_vcf


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    samples = [SimulatedSample(f"P{at:02}", f"P{at:02}", "", 2.0 * label) for at, label in enumerate(labels)]
    config = simulate(folder, samples, rng)["mutation"]
    rows = "".join(f"{s.sample_id},{s.patient_id},{label}\n" for s, label in zip(samples, labels, strict=True))
    (folder / "samples.csv").write_text("sample_id,patient_id,label\n" + rows)
    modality = {"source": config.source, "model": ["vaf_percent", "zscore", "logistic"]}
    (folder / "study.toml").write_text(tomli_w.dumps({"modalities": {"mutation": modality}}))
    return folder


@pytest.fixture(scope="module")
def trained(study):
    return train(study, validate=False, jobs=1)


def test_a_simulated_study_trains_and_scores_from_raw_files(study, trained):
    scores = trained.scorer.score(study, jobs=1)
    np.testing.assert_allclose(scores.risk, trained.fitted.predict(trained.cohort)["risk"], atol=1e-9)
    assert mannwhitneyu(scores.risk[1::2], scores.risk[::2]).statistic / 40**2 > 0.8
    assert "V600" in trained.scorer.card.modalities["mutation"].options["hotspot_list"]["BRAF"]
    percent = {"sample_id": "x", "modalities": {"mutation": {"level1_count": 1, "level1_max_vaf": 12}}}
    assert trained.scorer.score_one(percent).status == "refused"


@pytest.fixture
def new_patients(tmp_path):
    write_vcf(tmp_path / "deep.vcf", record(KRAS, reads="AD 1000,1000 2500,2500"))
    write_vcf(tmp_path / "shallow.vcf", record(KRAS, reads="AD 1000,1000 150,150"))
    write_vcf(tmp_path / "positive.vcf", record(KRAS, reads="AD 2000,0 4993,14"))
    write_vcf(tmp_path / "empty.vcf")
    (tmp_path / "samples.csv").write_text("sample_id\ndeep\nshallow\npositive\nempty\n")
    (tmp_path / "study.toml").write_text('[modalities.mutation]\nsource = "{sample_id}.vcf"\n')
    return tmp_path


def test_a_depth_far_below_trainings_is_flagged_and_survives_extracts_csv(trained, new_patients):
    raw = trained.scorer.score(new_patients, jobs=1)
    assert list(raw.status) == ["ok", "flagged", "ok", "flagged"]
    assert "depth" in raw.reason[1]
    files, table = [new_patients / f"{sample}.vcf" for sample in raw.sample_ids], new_patients / "mutation.csv"
    CliRunner().invoke(cli, ["extract", "mutation", *map(str, files), "-o", str(table)], catch_exceptions=False)
    direct, read_back = extract("mutation", files, jobs=1), extract("mutation", table)
    assert (read_back.columns, read_back.matrix.tolist()) == (direct.columns, direct.matrix.tolist())
    again = trained.scorer.score(table)
    assert (list(again.risk), list(again.status)) == (list(raw.risk), list(raw.status))


def test_a_percent_sign_in_another_row_changes_no_risk(trained, tmp_path):
    header = "sample_id," + ",".join(feature.name for feature in FEATURES)
    fraction, percent = "a,1,0.004,0,0,1,0.002,1,0.002", "b,1,0.4%,0,0,1,0.002,1,0.002"
    (tmp_path / "alone.csv").write_text(f"{header}\n{fraction}\n")
    (tmp_path / "both.csv").write_text(f"{header}\n{fraction}\n{percent}\n")
    alone, both = (trained.scorer.score(tmp_path / name) for name in ("alone.csv", "both.csv"))
    assert (alone.status[0], both.status[0]) == ("ok", "refused")  # read as a percentage, it would be 100 times less
    assert both.risk[1] == pytest.approx(alone.risk[0])


def test_a_file_whose_header_names_another_patient_is_refused(trained, new_patients):
    (new_patients / "samples.csv").write_text("sample_id,patient_id\ndeep,P1\npositive,P2\n")
    reads = record(KRAS, reads="AD 2000,0 4993,14")
    write_vcf(new_patients / "positive.vcf", reads, header="##tumor_sample=P1", samples="N P1")
    assert list(trained.scorer.score(new_patients, jobs=1).status) == ["ok", "refused"]


def test_commands(tmp_path):
    path = str(write_vcf(tmp_path / "p.vcf", record(KRAS), record(KRAS, pos=5, reads="AD 99,0 99,1")))
    shown = CliRunner().invoke(app, ["variants", path, "--set", "min_alt_reads=2"])
    rows = [(row["protein_change"], row["level"], row["depth"]) for row in csv.DictReader(io.StringIO(shown.stdout))]
    assert rows == [("G12C", "1", "100"), ("G12C", "", "100")]
    assert "1 variant(s) dropped: too few alt reads" in shown.stderr
    CliRunner().invoke(app, ["concordance", path, path, "-o", str(tmp_path / "out.csv")])
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "p,2,2,2,1,1,1"
    with pytest.raises(InputError, match="also an input"):
        CliRunner().invoke(app, ["variants", path, "-o", path], catch_exceptions=False)
