"""Plugins that are broken, absent, of another version or not allowed."""

import sys

import pandas as pd
import pytest

import nodulekit
from nodulekit import InputError
from nodulekit.registry import registry
from tests.studies import simulated_frames, write_study

SENSOR = """
from nodulekit import Modality, hookimpl

@hookimpl
def nodulekit_modalities():
    return [Modality(name="sensor", summary="", model=["zscore", "logistic"], {})]
"""
RAW = 'extractor="tests.core.toys:extract", options="tests.core.toys:ReadingOptions"'
QUICK = '[modalities.scan]\nmodel = "logistic"\n[modalities.lab]\nmodel = "logistic"\n'


def test_a_plugin_that_raises_on_import_stops_only_what_needs_it(install, cli, tmp_path):
    install("faulty", "raise RuntimeError('no licence server')")
    study, out = write_study(tmp_path / "study", simulated_frames(40), QUICK), tmp_path / "out"
    other = write_study(tmp_path / "other", simulated_frames(120, seed=1))
    (mayo := tmp_path / "mayo").mkdir()
    (mayo / "faulty.csv").write_text("sample_id,x\nA,1\n")
    (mayo / "clinical.csv").write_text(
        "sample_id,age,smoking,prior_extrathoracic_cancer,diameter_mm,spiculation,upper_lobe\nA,60,never,0,12,0,1\n"
    )
    for command in [
        ("--help",),
        ("check", study),
        ("extract", "table", study / "lab.csv"),
        ("assemble", study, "-o", tmp_path / "cohort.h5mu"),
        ("train", study, "-o", out, "--no-validate"),
        ("evaluate", out / "scorer.onnx", other, "-o", tmp_path / "evaluated"),
        ("adapt", out / "scorer.onnx", other, "-o", tmp_path / "adapted.onnx"),
        ("init", other),
        *((name, out / "scorer.onnx") for name in ("inspect", "verify")),
        ("score", out / "scorer.onnx", study),
        ("score", "mayo", mayo),
        ("export", out / "scorer.onnx", "-o", tmp_path / "kit"),
        ("mutation", "--help"),
        ("plugins", "new", "other", "-o", tmp_path),
        ("plugins", "check", "recipes"),
    ]:
        assert cli(*command).code == 0, command
    assert ["FAILED", "faulty", "RuntimeError:", "no", "licence", "server"] in map(
        str.split, cli("plugins", "list").out.splitlines()
    )
    assert cli("plugins", "check", "faulty")[:1] == (1,)
    code, _, err = cli("extract", "faulty", mayo / "faulty.csv")
    assert (code, "no licence server" in err) == (2, True)


@pytest.mark.parametrize(("api", "mend"), [(2, "upgrade nodulekit"), (0, "upgrade the plugin")])
def test_another_api_version_is_a_clear_message_even_with_unknown_fields(install, api, mend):
    install("sensor", SENSOR.format(f"api={api}, telepathy=True"))
    assert registry().faults["sensor"] == (
        f"'sensor' needs version {api} of the plugin API, and nodulekit {nodulekit.__version__} has version 1; {mend}"
    )


LATER_HOOK = "@hookimpl\ndef nodulekit_viewers(): return []"


@pytest.mark.parametrize(
    ("source", "verdict", "message"),
    [
        (SENSOR.format("api=2") + LATER_HOOK, "FAILED", "upgrade nodulekit"),
        (SENSOR.format("") + LATER_HOOK, "FAILED", "no hook 'nodulekit_viewers'; there are 'nodulekit_modalities'"),
        ("from nodulekit import Viewer", "FAILED", "install the nodulekit that it was written for"),
        (SENSOR.format("version=2"), "FAILED", "an invalid Modality (version: Input should be a valid string)"),
        ("raise OSError('no\\nlicence')", "FAILED", "OSError: no licence"),
        ("def nodulekit_steps(): return []", "EMPTY", "put @hookimpl"),
    ],
)
def test_the_list_gives_each_fault_one_line_with_its_mend(install, cli, source, verdict, message):
    install("sensor", source)
    [line] = [line for line in cli("plugins", "list").out.splitlines() if "sensor" in line]
    assert line.startswith(verdict)
    assert message in line


def test_a_banner_on_import_stays_out_of_the_results(install, cli, tmp_path):
    install("loud", "print('Vendor SDK 3')")
    (tmp_path / "lab.csv").write_text("sample_id,x\nA,1.5\n")
    code, out, err = cli("extract", "table", tmp_path / "lab.csv")
    assert (code, out.split()) == (0, ["sample_id,x,status,reason,findings", "A,1.5,ok,,"])
    assert "Vendor SDK 3" in err


def test_a_hook_that_returns_one_spec_is_told_to_return_a_list(install):
    install("sensor", SENSOR.format("").replace("return [", "return (").replace(")]", "))"))
    assert registry().faults["sensor"] == "nodulekit_modalities must return a list of Modality"


def test_the_allow_list_keeps_a_plugin_from_being_imported(install, monkeypatch, cli, tmp_path):
    monkeypatch.setenv("NODULEKIT_PLUGINS", "learners, integrators")
    install("sensor", SENSOR.format(RAW), entry="learners")
    assert list(registry().modalities) == ["table"]
    assert "ensemble" in registry().steps
    assert "nodulekit_sensor" not in sys.modules
    assert "EXCLUDED" in cli("plugins", "list").out
    frames = simulated_frames(40)
    study = write_study(tmp_path / "study", {"samples": frames["samples"], "clinical": frames["lab"]})
    assert "NODULEKIT_PLUGINS does not list it" in cli("check", study).err  # and is not read as a plain table


@pytest.mark.parametrize(
    ("stated", "loaded"),
    [("", set()), ("nodulekit", {"protein"}), ("nodulekit Nodulekit_Sensor", {"protein", "sensor"})],
)
def test_the_allow_list_takes_packages(install, monkeypatch, stated, loaded):
    monkeypatch.setenv("NODULEKIT_PLUGINS", stated)
    install("sensor", SENSOR.format(RAW))
    assert {"protein", "sensor"} & set(registry().modalities) == loaded


@pytest.mark.parametrize("state", ["is not installed", "version 2 is installed", "failed to load"])
def test_a_scorer_says_what_to_install_and_still_scores_features(install, plug, tmp_path, state):
    install("sensor", SENSOR.format(RAW), version="1.4")
    frames = simulated_frames(40)
    study = write_study(tmp_path / "s", {"samples": frames["samples"]}, '[modalities.sensor]\nsource = "*.dat"')
    for sample_id, _, _, texture in frames["scan"].to_numpy():
        (study / f"{sample_id}.dat").write_text(f"{texture} 0")
    scorer = nodulekit.train(study, validate=False).scorer
    nodulekit.write_features(nodulekit.extract("sensor", sorted(study.glob("*.dat"))), tmp_path / "features.csv")
    expected = scorer.score(study).risk

    sys.path.remove(str(tmp_path / "site"))
    registry.cache_clear()
    if "version" in state:  # whose options have other names
        reader = "nodulekit_mutation.ready_made:read_ready_made"
        plug(nodulekit_modalities=[nodulekit.Modality(name="sensor", summary="", version="2", table_reader=reader)])
    elif "failed" in state:
        registry().faults["sensor"] = "ImportError"
    (tmp_path / "vendor.csv").write_text("reading\n1\n2\n")
    for raw in (study, study / "CASE0x0001.dat", tmp_path / "vendor.csv"):
        with pytest.raises(InputError, match=f"{state}.*; install nodulekit-sensor==1.4,") as raised:
            scorer.score(raw)
        assert str(raised.value).count("; install") == 1
    for features in (tmp_path / "features.csv", pd.read_csv(tmp_path / "features.csv", float_precision="round_trip")):
        assert scorer.score(features).risk.tolist() == expected.tolist()
