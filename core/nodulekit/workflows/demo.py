"""A simulated study, to see the whole job run. Nothing measured on it says anything about accuracy."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomli_w

from nodulekit.cohort.assemble import assemble
from nodulekit.errors import InputError, listed
from nodulekit.files import clear_partial_folders, read_text
from nodulekit.outputs import checksums, unchanged_files
from nodulekit.outputs.writing import is_forced, output_folder
from nodulekit.parallel import ALL_CORES, run_tasks
from nodulekit.registry import registry, resolve
from nodulekit.schema.specs import SimulatedSample
from nodulekit.schema.study import ModalityConfig
from nodulekit.scoring.scores import Scores
from nodulekit.tables import write_csv
from nodulekit.workflows.train import train
from nodulekit.workflows.trained import Trained

PATIENTS, NEW_PATIENTS = 180, 6
_MARK, _NOTICE = "SIMULATED", "Every file here is simulated.\n"
_SITES = ("north", "south", "east")
_SIGNAL = 1.5
_SHARED_NOISE = 0.2
"""The share of the signal's variance that all of a nodule's modalities have in common."""
_INCOMPLETE = 0.15
"""The share of patients who lack one modality."""


class Demo(NamedTuple):
    trained: Trained
    scores: Scores
    """Those of the new patients."""


def simulate_study(
    folder: Path | str, patients: int = PATIENTS, seed: int = 0, jobs: int | None = None, modalities: Sequence[str] = ()
) -> Path:
    """Write a sample sheet, and raw files through the simulators of these modalities, or of all installed.

    Patients come from three sites. Some have two nodules, and some lack a test.
    """
    folder, rng = _unused(Path(folder)), np.random.default_rng(seed)
    second = rng.choice(patients, max(patients // 10, 1), replace=False)
    patient = np.sort(np.concatenate([np.arange(patients), second]))
    is_first = np.diff(patient, prepend=-1) > 0
    label = rng.permutation(np.arange(len(patient)) % 2)
    has_cancer = (np.bincount(patient, weights=label) > 0)[patient]
    patient_ids = np.array([f"SIM{seed}-{number + 1:03d}" for number in patient])
    sheet = {
        "sample_id": np.char.add(patient_ids, np.where(is_first, "A", "B")),
        "patient_id": patient_ids,
        "site": rng.permutation(np.resize(_SITES, patients))[patient],
    }
    shared = rng.normal(0, np.sqrt(_SHARED_NOISE), len(patient))
    specs = [spec for name in modalities or registry().modalities if (spec := registry().modalities[name]).simulator]
    if len(specs) < max(len(modalities), 1):
        raise InputError(f"not each of {listed(modalities or registry().modalities)} has a simulator; choose others")
    lacks = np.where(rng.random(patients) < _INCOMPLETE, rng.integers(len(specs), size=patients), -1)[patient]
    with output_folder(folder, _earlier_simulation(folder)) as scratch:
        tasks = []
        for number, spec in enumerate(specs):
            own = np.random.default_rng([seed, number + 1])
            per_patient = spec.level == "patient"
            signal = own.normal(_SIGNAL * (has_cancer if per_patient else label) + shared, np.sqrt(1 - _SHARED_NOISE))
            tested = (lacks != number) | (patient == 0) | (len(specs) == 1)
            ids = sheet["patient_id" if per_patient else "sample_id"]
            samples = [
                SimulatedSample(str(ids[row]), str(patient_ids[row]), str(sheet["site"][row]), float(signal[row]))
                for row in np.flatnonzero(tested & (is_first | (not per_patient)))
            ]
            tasks.append((str(spec.simulator), scratch, samples, own))
        configs = {
            name: config.model_dump(mode="json", exclude_defaults=True)
            for written in run_tasks(_simulate, tasks, jobs or ALL_CORES, "Simulating raw files")
            for name, config in written.items()
        }
        study = tomli_w.dumps({"simulated": True, "modalities": configs})
        (scratch / "study.toml").write_text(study, encoding="utf-8")
        with (scratch / "samples.csv").open("wb") as stream:
            write_csv(sheet | {"label": label}, stream)
        (scratch / _MARK).write_text(_NOTICE + checksums(scratch), encoding="utf-8")
    return folder


def _simulate(task: tuple[str, Path, list[SimulatedSample], np.random.Generator]) -> dict[str, ModalityConfig]:
    simulator, *arguments = task
    return dict(resolve(simulator)(*arguments))


def _unused(folder: Path, mark: str = _MARK) -> Path:
    for parent in (folder, (folder / mark).parent):
        clear_partial_folders(parent)
    is_taken = folder.is_file() or any(path.is_file() for path in folder.rglob("*"))
    if is_taken and not (folder / mark).exists() and not is_forced():
        raise InputError(f"{folder}: holds something other than an earlier simulation; choose another folder")
    return folder


def _earlier_simulation(folder: Path) -> list[Path]:
    """The files that its mark lists, unless they have been changed since."""
    mark = folder / _MARK
    if not mark.is_file() or not (text := read_text(mark)).startswith(_NOTICE):
        return []
    return [mark, *unchanged_files(folder, text)]


def _built_in_simulators() -> list[str]:
    """The demo is the same whatever else is installed."""
    own = {plugin for plugin, origin in registry().origins.items() if origin.package == "nodulekit"}
    claims = sorted(registry().modalities.claims.items())
    return [name for name, specs in claims if any(spec.simulator for plugin, spec in specs.items() if plugin in own)]


def run_demo(folder: Path | str, jobs: int | None = None, patients: int = PATIENTS) -> Demo:
    """Simulate `study`, train into `folder`, and score the raw files of `new-patients` into `scores.csv`."""
    folder = _unused(Path(folder), f"study/{_MARK}")
    simulate = partial(simulate_study, jobs=jobs, modalities=_built_in_simulators())
    study, new = simulate(folder / "study", patients), simulate(folder / "new-patients", NEW_PATIENTS, seed=1)
    cohort = assemble(study, jobs=jobs, cache=folder / ".cache")
    # Notes on the controls and gaps that the simulators planted would read as faults. `check` lists them.
    trained = train(replace(cohort, notes=()), folder, jobs=jobs)
    scores = trained.scorer.score(new, jobs=jobs)
    scores.write(folder / "scores.csv")
    return Demo(trained, scores)
