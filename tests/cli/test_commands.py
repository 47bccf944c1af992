import io
import json
import subprocess
import sys

import anndata
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.studies import simulated_frames, write_study

SCORE_COLUMNS = ["sample_id", "risk", "band", "status", "reason", "risk_lab", "risk_scan"]


def test_from_a_folder_to_scores(cli, tmp_path):
    study, out = write_study(tmp_path / "study", simulated_frames(80)), tmp_path / "out"
    assert cli("init", study).code == cli("check", study).code == 0
    assert cli("assemble", study, "-o", tmp_path / "cohort.h5mu").code == 0
    assert cli("train", tmp_path / "cohort.h5mu", "-o", out, "--jobs", 1)[:2] == (0, "")
    assert {"scorer.onnx", "scorer.json", "cv-scores.csv", "metrics.json", "report.html"} <= {
        p.name for p in out.iterdir()
    }
    validated = pd.read_csv(out / "cv-scores.csv")
    assert list(validated) == [*SCORE_COLUMNS, "label", "fold", "likelihood_ratio"]
    auc = json.loads((out / "metrics.json").read_text())["auc"]
    assert auc["low"] < auc["value"] == pytest.approx(roc_auc_score(validated.label, validated.risk))
    scored = cli("score", out / "scorer.onnx", study)
    assert (scored.code, list(pd.read_csv(io.StringIO(scored.out)))) == (0, [*SCORE_COLUMNS, "likelihood_ratio"])
    assert cli("verify", out / "scorer.onnx").code == 0
    assert list(json.loads(cli("inspect", out / "scorer.onnx").out)["modalities"]) == ["lab", "scan"]
    assert {path.name for path in study.iterdir()} == {"samples.csv", "lab.csv", "scan.csv", "study.toml"}

    assert cli("train", study, "-o", out, "--no-validate").code == 0
    assert not (out / "cv-scores.csv").exists()


def test_a_refused_row_gives_exit_code_1_and_all_rows(cli, scorer, tmp_path):
    (tmp_path / "lab.csv").write_text("sample_id,CEA (ng/mL),ratio,age\na,-3,5,60\nb,2,5,60\n")
    assert cli("score", scorer, tmp_path / "lab.csv", "-o", tmp_path / "scores.json").code == 1
    assert [row["status"] for row in json.loads((tmp_path / "scores.json").read_text())] == ["refused", "ok"]


def test_unusable_calls_give_exit_code_2_and_lose_nothing(cli, scorer, tmp_path):
    study = write_study(tmp_path / "study", simulated_frames(10))
    before = (study / "lab.csv").read_text()
    for arguments, cause in [
        (("train", study, "-o", tmp_path / "out"), "too few cases"),
        (("train", tmp_path / "nowhere", "-o", tmp_path / "out"), "no such file"),
        (("score", tmp_path / "none.onnx", study), "cannot be read"),
        (("score", "nonesuch", study), "neither a scorer file nor"),
        (("score", scorer, study, "--format", "pdf"), "format 'pdf'"),
        (("score", scorer, study / "lab.csv", "-o", study / "lab.csv"), "would be lost"),
        (("score", scorer, study, "-o", study / "lab.csv"), "would be lost"),
    ]:
        code, out, err = cli(*arguments)
        assert (code, out) == (2, "")
        assert cause in " ".join(err.replace("│", "").split())
    assert (study / "lab.csv").read_text() == before
    assert cli("check", study).code == 1


def test_extract_writes_csv_or_anndata(cli, tmp_path):
    (tmp_path / "t.csv").write_text("Sample ID;x;kind\n007;1,5;a\n")
    assert cli("extract", "table", tmp_path / "t.csv")[:2] == (
        0,
        "sample_id,x,kind,status,reason,findings\n007,1.5,a,ok,,\n",
    )
    assert cli("extract", "table", tmp_path / "t.csv", "-o", tmp_path / "t.h5ad").code == 0
    assert anndata.read_h5ad(tmp_path / "t.h5ad").to_df().loc["007", "x"] == 1.5
    assert cli("extract", "table", tmp_path / "t.csv", "--set", "colour=red").code == 2


def imports_of(*arguments):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nodulekit_cli", *arguments],
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr[-500:]
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}


def test_light_commands_import_nothing_heavy(scorer, tmp_path):
    assert "numpy" not in imports_of("--help") | imports_of("plugins", "list")
    study = write_study(tmp_path / "study", simulated_frames(10))
    assert not imports_of("score", scorer, study) & {"sklearn", "anndata", "numba", "scipy"}
