"""Freezes a scorer and a cohort file in the current format: `python -m tests.archives.freeze`.

Run it once whenever either format has a new version. After a release, the frozen files must never change.
"""

import contextlib
import tempfile
from pathlib import Path

import numpy as np

import nodulekit
from nodulekit.registry import registry
from tests.core import toys
from tests.studies import simulated_frames, write_study

STUDY = """
simulated = true
[modalities.scan]
source = "scan.csv"
model = ["impute", "zscore", "logistic"]
[modalities.sensor]
source = "sensor/{sample_id}.dat"
options = { as_records = true }
[thresholds]
rule_out_sensitivity = 0.9
call = "youden"
"""


class Toys:
    nodulekit_modalities = staticmethod(nodulekit.hookimpl(lambda: [toys.SENSOR]))
    nodulekit_steps = staticmethod(nodulekit.hookimpl(lambda: toys.STEPS))


def simulated_cohort(folder):
    """Numbers, a category and a record table. One sample lacks each modality."""
    frames, rng = simulated_frames(60), np.random.default_rng(0)
    write_study(folder, {"samples": frames["samples"], "scan": frames["scan"][1:]}, STUDY)
    (folder / "sensor").mkdir()
    for sample_id, label in frames["samples"].values[:-1]:
        (folder / "sensor" / f"{sample_id}.dat").write_text(" ".join(map(str, rng.poisson(3 + label, 6))))
    return nodulekit.assemble(folder, jobs=1)


def freeze(folder):
    registry().register(Toys(), "toys")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        cohort = simulated_cohort(Path("study"))
    scorer = nodulekit.train(cohort, validate=False, jobs=1).scorer
    folder.mkdir()
    (folder / "scorer.onnx").write_bytes(scorer.content)
    cohort.save(folder / "cohort.h5mu")
    scorer.score(cohort).write(folder / "results.jsonl")


if __name__ == "__main__":
    frozen = list(Path(__file__).parent.glob("format-*"))
    freeze(Path(__file__).with_name(f"format-{len(frozen) + 1}"))
