"""Our parsers on mutated copies of our simulators' files: each gives features or our own error, and never crashes.

NODULEKIT_FUZZ_ROUNDS raises the number of mutations per file.
"""

import gzip
import os
import random
import re

import numpy as np
import pytest

import nodulekit
from nodulekit import NodulekitError, SimulatedSample
from nodulekit.cohort.parts import SampleSheet
from nodulekit.cohort.sources import Source
from nodulekit.registry import registry, resolve
from tests.studies import simulated_frames, write_study

ROUNDS = int(os.environ.get("NODULEKIT_FUZZ_ROUNDS", 40))
TOKENS = [
    b"",
    b"-1",
    b"0",
    b"1e999",
    b"NaN",
    b".",
    b'"',
    b"\t",
    b";",
    b",",
    b"\n",
    b"\xff",
    b"\0",
    b"<",
    b"9" * 30,
    b"[]",
]


def mutated(content, rng):
    """A token replaced, a line dropped or doubled, a byte changed, or the end cut off; mostly near the start."""
    at = int(len(content) * rng.random() ** 3)
    start, end = content.rfind(b"\n", 0, at) + 1, content.find(b"\n", at) + 1 or len(content)
    token = re.compile(rb"[\w.]+|\Z").search(content, at)
    return rng.choice(
        [
            *[content[: token.start()] + rng.choice(TOKENS) + content[token.end() :]] * 3,
            content[:start] + content[end:],
            content[:end] + content[start:],
            content[:at] + bytes([rng.randrange(256)]) + content[at + 1 :],
            content[:at],
        ]
    )


def survives(path, attempt):
    rng, original = random.Random(path.name), path.read_bytes()
    attempt()
    is_packed = path.suffix == ".gz"
    for _ in range(ROUNDS):
        content = mutated(gzip.decompress(original) if is_packed else original, rng)
        path.write_bytes(gzip.compress(content, 1) if is_packed else content)
        try:
            attempt()
        except NodulekitError as error:
            assert "plugin failed" not in str(error)
    path.write_bytes(original)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("plugin", [name for name in registry().modalities if registry().modalities[name].simulator])
def test_a_modalitys_files(plugin, tmp_path):
    spec, ids = registry().modalities[plugin], ["A", "B", "C"]
    samples = [SimulatedSample(key, key, "north", 1.0) for key in ids]
    for name, config in resolve(spec.simulator)(tmp_path, samples, np.random.default_rng(0)).items():
        job = Source.find(name, config, spec, tmp_path, SampleSheet.unlabelled(ids)).jobs[0]
        options = [path for paths in job.options().paths().values() for path in paths]
        for path in [job.files[0], *options]:
            survives(sorted(path.iterdir())[len(list(path.iterdir())) // 2] if path.is_dir() else path, job.run)


@pytest.mark.parametrize("name", ["samples.csv", "scan.csv", "study.toml"])
def test_a_study(name, tmp_path):
    frames = simulated_frames(30)
    frames["samples"] = frames["samples"].assign(patient_id=np.arange(30) // 2, fold=np.arange(30) // 6, split="train")
    toml = '[modalities.scan]\nsource = "scan.csv"\nmodel = ["impute", { step = "svm" }]\n[thresholds]\ncall = 0.8'
    survives(write_study(tmp_path, frames, toml) / name, lambda: nodulekit.check(tmp_path))


@pytest.mark.parametrize("name", ["t.csv", "t.json", "t.xlsx", "t.parquet"])
def test_input_for_scoring(name, trained, tmp_path):
    table = simulated_frames(4)["scan"]
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_excel(tmp_path / "t.xlsx", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    sample = nodulekit.Sample(sample_id="a", modalities={"scan": table.iloc[0, 1:].to_dict()})
    (tmp_path / "t.json").write_text(sample.model_dump_json(indent=1))
    survives(tmp_path / name, lambda: trained.scorer.score(tmp_path / name))
