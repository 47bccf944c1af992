"""From simulated DICOM to a scorer, and from raw files to a risk."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nodulekit_radiomics
from nodulekit import SimulatedSample, extract
from nodulekit_radiomics.simulator import simulate, simulated_nodule
from tests.cli.conftest import cli as cli
from tests.plugins.radiomics.helpers import CENTRE, GRID, nifti, save

SAMPLES = [SimulatedSample(f"N{n}", f"P{n}", "AB"[n % 3 % 2], 2.5 * (n % 2) + np.sin(n) / 2) for n in range(40)]


def write_study(folder, rows, options):
    folder.mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(folder / "samples.csv", index=False)
    (folder / "study.toml").write_text(f"[modalities.radiomics]\n{options}")
    return folder


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    config = simulate(folder, SAMPLES, np.random.default_rng(0))["radiomics"]
    assert (config.source, config.options) == (("ct/{sample_id}",), {"mask": "masks/{sample_id}.dcm"})
    return folder


def test_a_scorer_repeats_its_settings_on_raw_files_and_one_bad_scan_costs_one_row(tmp_path, simulated, cli):
    files = f"source = '{simulated}/ct/{{sample_id}}'\noptions.mask = '{simulated}/masks/{{sample_id}}.dcm'\n"
    rows = [{"sample_id": sample.sample_id, "label": n % 2} for n, sample in enumerate(SAMPLES)]
    study = write_study(
        tmp_path / "study", rows, files + "options.params = 'params.yaml'\nmodel = ['impute', 'zscore', 'logistic']"
    )
    (study / "params.yaml").write_text("setting: {binWidth: 40, resampledPixelSpacing: [1.5, 1.5, 1.5]}")
    assert cli("train", study, "-o", tmp_path / "model", "--no-validate", "--jobs", 1).code == 0
    card = (tmp_path / "model/scorer.json").read_text()
    assert str(simulated) not in card
    assert "params.yaml" not in card

    scorer, table = tmp_path / "model/scorer.onnx", tmp_path / "radiomics.csv"
    settings = ("--set", f"mask={simulated}/masks/N1.dcm", "--set", f"params={study}/params.yaml")
    assert cli("extract", "radiomics", simulated / "ct/N1", *settings, "-o", table).code == 0
    assert cli("score", scorer, table, "-o", tmp_path / "from-table.csv").code == 0
    (simulated / "ct/N2/006.dcm").unlink()
    assert cli("score", scorer, write_study(tmp_path / "new", rows[:3], files), "-o", tmp_path / "raw.csv").code == 1
    scores = pd.read_csv(tmp_path / "raw.csv", index_col="sample_id")
    assert scores.risk["N1"] == pytest.approx(pd.read_csv(tmp_path / "from-table.csv").risk[0])
    assert scores.risk["N0"] < 0.5 < scores.risk["N1"]
    assert scores.status["N2"] == "refused"
    assert "a slice is missing" in scores.reason["N2"]


@pytest.mark.parametrize(("clicked", "flagged"), [(range(25, 40), []), (range(0), ["N1"]), (range(40), ["N0"])])
def test_a_kind_of_outline_that_the_study_lacked_is_flagged(tmp_path, cli, clicked, flagged):
    rows = []
    for n in range(40):
        image, mask = simulated_nodule(GRID, SAMPLES[n].signal, np.random.default_rng(n))
        ct, drawn = (save(tmp_path / f"{n}-{at}.nii", nifti(part)) for at, part in enumerate([image, mask]))
        rows.append({"sample_id": f"N{n}", "label": n % 2, "ct": ct, "mask": drawn, "at": "{} {} {}".format(*CENTRE)})

    def study(name, rows, clicked):
        marked = [row | {"mask" if n in clicked else "at": ""} for n, row in enumerate(rows)]
        options = "options = { mask = '{mask}', at = '{at}', parameters = { featureClass = { shape = [] } } }"
        return write_study(tmp_path / name, marked, f"source = '{{ct}}'\nmodel = ['zscore', 'logistic']\n{options}")

    assert cli("train", study("old", rows, clicked), "-o", tmp_path / "model", "--no-validate", "--jobs", 1).code == 0
    written = (tmp_path / "model/scorer.json").read_text()
    assert not json.loads(written)["modalities"]["radiomics"]["options"].keys() & {
        "mask_source",
        "clicks",
        "at",
        "mask",
    }
    assert str(tmp_path) not in written
    done = cli("score", tmp_path / "model/scorer.onnx", study("new", rows[:2], [1]))
    assert [line[:2] for line in done.out.splitlines() if "outline" in line] == flagged


def test_a_pyradiomics_table_loses_its_paths_and_diagnostics(tmp_path):
    (table := tmp_path / "radiomics.csv").write_text(
        "ID,Image,Mask,diagnostics_Mask-original_VoxelNum,original_glcm_Idm,own_score\n"
        "A,/scans/A.nrrd,/masks/A.nrrd,837,0.25,3\nB,/scans/B.nrrd,/masks/B.nrrd,92,0.5,4\n"
    )
    found = extract("radiomics", table)
    assert (found.names, found.values.tolist()) == (["original_glcm_Idm", "own_score"], [[0.25, 3], [0.5, 4]])


def test_the_segment_command(tmp_path, ct, cli):
    done = cli("radiomics", "segment", ct, "--at=-6,48,-46", "-o", tmp_path / "mask.nii.gz")
    assert (done.code, sorted(path.name for path in tmp_path.iterdir())) == (0, ["mask.nii.gz", "mask.png"])
    assert "solid nodule" in done.err
    refused = cli("radiomics", "segment", ct, "--at=6,-48,-46", "-o", tmp_path / "other.nii.gz")
    assert refused.code == 2
    assert "change the signs" in refused.err


def test_kernels_are_cached_outside_an_install_that_cannot_be_written(tmp_path):
    package = tmp_path / "site/nodulekit_radiomics"
    shutil.copytree(Path(nodulekit_radiomics.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "features/__pycache__").touch()  # a file in the folder's place stops even root
    script = (
        "import numpy; from nodulekit_radiomics.features.distributions import sum_of_squares as kernel;"
        "print(kernel(numpy.arange(4)), sum(kernel.stats.cache_hits.values()))"
    )
    environment = os.environ | {
        "PYTHONPATH": str(package.parent),
        "XDG_CACHE_HOME": str(tmp_path),
        "HOME": str(tmp_path),
    }
    environment.pop("NUMBA_CACHE_DIR", None)
    runs = [subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) for _ in range(2)]
    assert [run.split() for run in runs] == [["14.0", "0"], ["14.0", "1"]]
