"""A command replaces its own earlier output or an empty file, and nothing else without --force."""

import shutil
import stat

import pytest

import nodulekit
from nodulekit.files import staged
from tests.studies import simulated_frames

MINE = "my own notes\n"
STUDY_FILE = '[modalities.lab]\nsource = "../lab/values.csv"\nmodel = ["impute", "logistic"]\n'


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = simulated_frames(60)
    for name, path in (("samples", "study/samples.csv"), ("lab", "lab/values.csv")):
        (tmp_path / path).parent.mkdir()
        frames[name].to_csv(path, index=False)
    (tmp_path / "study/study.toml").write_text(STUDY_FILE)
    return tmp_path


def plant(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(MINE)
    return path


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("score scorer.onnx study -o out.csv", "out.csv"),
        ("score scorer.onnx study --explain -o out.csv", "out.csv"),
        ("score scorer.onnx study -o out.json", "out.json"),
        ("score scorer.onnx study -o out.html", "out.html"),
        ("score scorer.onnx study --format fhir -o out.json", "out.json"),
        ("extract table lab/values.csv -o out.csv", "out.csv"),
        ("extract table lab/values.csv -o out.h5ad", "out.h5ad"),
        ("assemble study -o out.h5mu", "out.h5mu"),
        ("train study -o out --no-validate", "out/scorer.json"),
        ("train study -o out --no-validate", "out/report-tables/flow.csv"),
        ("evaluate scorer.onnx study -o out", "out/scores.csv"),
        ("adapt scorer.onnx --prevalence 0.1 -o out.onnx", "out.json"),
        ("export scorer.onnx -o out", "out/model-card.md"),
    ],
)
def test_only_force_replaces_another_file_and_a_rerun_keeps_permissions(cli, study, scorer, command, written):
    mine = plant(study / written)
    refused = cli(*command.split())
    assert (refused.code, mine.read_text()) == (2, MINE)
    assert "--force" in refused.err
    assert cli(*command.split(), "--force").code == 0
    assert mine.read_bytes() != MINE.encode()
    mine.chmod(0o600)
    values = study / "lab/values.csv"
    values.write_text("\n".join(values.read_text().splitlines()[:-3]))  # so that the output differs
    assert cli(*command.replace("0.1", "0.2").split()).code in (0, 1)
    assert stat.S_IMODE(mine.stat().st_mode) == 0o600


def test_an_empty_file_is_replaced(cli, study, scorer):
    (study / "out.csv").touch()
    assert cli("score", scorer, "study", "-o", "out.csv").code == 0


@pytest.mark.parametrize(
    "target", ["lab/values.csv", "study/samples.csv", "study/study.toml", "scorer.onnx", "link.csv"]
)
def test_not_even_force_replaces_an_input(cli, study, scorer, target):
    (study / "link.csv").hardlink_to(study / "lab/values.csv")
    before = (study / target).read_bytes()
    done = cli("score", scorer, "study", "-o", target, "--force")
    assert (done.code, (study / target).read_bytes()) == (2, before)
    assert "also an input" in done.err


def test_one_command_does_not_replace_anothers_output(cli, study, scorer):
    assert cli("evaluate", scorer, "study", "-o", "out").code == 0
    assert cli("score", scorer, "study", "-o", "out/scores.csv").code == 2


def test_training_again_removes_its_own_stale_files_and_no_others(cli, study):
    mine = [plant(study / "out" / name) for name in ("report-figures/a.svg", "report-tables/b.csv", "test-scores.csv")]
    assert cli("train", "study", "-o", "out", "-j", 1).code == 0
    assert len(list((study / "out/report-figures").iterdir())) > 3
    assert cli("train", "study", "-o", "out", "--no-validate").code == 0
    assert list((study / "out/report-figures").iterdir()) == mine[:1]
    for stale in ("cv-scores.csv", "report-tables/patients.csv", "report-tables/net-benefit.csv"):
        assert not (study / "out" / stale).exists()
    assert [file.read_text() for file in mine] == [MINE] * 3


def test_simulating_again_keeps_what_was_added_or_changed(tmp_path):
    def simulate(patients):
        return nodulekit.simulate_study(tmp_path, patients, jobs=1, modalities=["clinical", "mutation"])

    simulate(6)
    first = sorted(tmp_path.rglob("*.vcf"))
    mine = plant(first[0].with_name("mine.vcf"))
    simulate(3)
    assert mine.read_text() == MINE and not first[-1].exists()
    plant(tmp_path / "samples.csv")
    with pytest.raises(nodulekit.InputError, match=r"samples\.csv.*would be lost"):
        simulate(3)


def test_a_rerun_clears_a_killed_runs_scratch_folder_and_not_a_running_ones(cli, study, scorer):
    with staged(study) as running:
        plant(running / "half.csv")
        killed = shutil.copytree(running, study / ".partial-abcd1234")
        assert cli("score", scorer, "study", "-o", "out.csv").code == 0
        assert running.exists() and not killed.exists()


def test_a_folder_named_as_a_modality_is_no_input(cli, study):
    for _ in range(2):
        assert cli("extract", "table", "lab/values.csv", "-o", "table/features.csv").code == 0


@pytest.mark.parametrize("command", ["evaluate scorer.onnx study -o out", "export scorer.onnx -o out"])
def test_training_keeps_an_evaluation_and_a_kit(cli, study, scorer, command):
    assert cli(*command.split()).code == 0
    refused = cli("train", "study", "-o", "out", "--no-validate")
    assert refused.code == 2 and "would be lost" in refused.err
    assert cli("train", "study", "-o", "out", "--no-validate", "--force").code == 0
