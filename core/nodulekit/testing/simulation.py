"""A small study from one modality's simulator, and copies of it with altered files."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from nodulekit.cohort.extraction import Job
from nodulekit.cohort.parts import SampleSheet
from nodulekit.cohort.sources import Source
from nodulekit.registry import resolve
from nodulekit.schema.features import Features
from nodulekit.schema.specs import Modality, SimulatedSample
from nodulekit.schema.study import ModalityConfig
from nodulekit.tables import write_csv
from nodulekit.testing.check import DoesNotApply, require

PATIENTS = 24
ID_PREFIX = "CHECK"
_SIGNAL = 2.4


class Simulation:
    def __init__(self, spec: Modality, patients: int = PATIENTS) -> None:
        self.spec = spec
        ids, sites = [f"{ID_PREFIX}{number:03}" for number in range(patients)], ["north", "north", "south", "south"]
        self.sheet = SampleSheet(ids, np.resize([0.0, 1.0], patients), {"site": np.resize(sites, patients).tolist()})

    @cached_property
    def scratch(self) -> Path:
        scratch = Path(tempfile.mkdtemp(prefix="nodulekit-check-"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        return scratch

    @property
    def folder(self) -> Path:
        return self.scratch / "study"

    @cached_property
    def configs(self) -> dict[str, ModalityConfig]:
        """The study's modalities, once its files are written."""
        if self.spec.simulator is None:
            require(self.spec.extractor is None, "it has no simulator, so nothing can be checked; give its spec one")
            raise DoesNotApply("it has no simulator")
        self.folder.mkdir(exist_ok=True)
        rng, sheet = np.random.default_rng(0), self.sheet
        rows = zip(sheet.sample_ids, sheet.column("site"), rng.normal(_SIGNAL * sheet.labels).tolist(), strict=True)
        samples = [SimulatedSample(key, key, site, signal) for key, site, signal in rows]
        configs = resolve(self.spec.simulator)(self.folder, samples, rng)
        require(
            isinstance(configs, Mapping) and configs, "its simulator must return {name: ModalityConfig(source=...)}"
        )
        stated = {name: config.model_dump(mode="json", exclude_defaults=True) for name, config in configs.items()}
        (self.folder / "study.toml").write_text(tomli_w.dumps({"simulated": True, "modalities": stated}), "utf-8")
        with (self.folder / "samples.csv").open("wb") as stream:
            write_csv({"sample_id": sheet.sample_ids, "label": sheet.labels, **sheet.columns}, stream)
        return dict(configs)

    def source(self, name: str, folder: Path | None = None, options: Mapping[str, Any] | None = None) -> Source:
        config = self.configs[name]
        config = config.model_copy(update={"options": {**config.options, **(options or {})}})
        return Source.find(name, config, self.spec, folder or self.folder, self.sheet)

    def files_of_others(self, job: Job, found: Features) -> list[Path]:
        """The sample sheet, and each file that is named after a sample which this job does not read."""
        own = " ".join([*found.sample_ids, *map(str, job.files)])
        others = [key for key in self.sheet.sample_ids if key not in own]
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        return [self.folder / "samples.csv", *(path for path in files if any(key in str(path) for key in others))]

    def run_altered(self, job: Job, contents: Mapping[Path, bytes | None]) -> Features:
        """A job on a copy of the study in which these files have other content, or with None are gone."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as scratch:
            copy = shutil.copytree(self.folder, Path(scratch) / "study")
            moved = {path: copy / path.relative_to(self.folder) for path in (*job.files, *contents)}
            for path, content in contents.items():
                moved[path].unlink()
                if content is not None:
                    moved[path].write_bytes(content)
            files = tuple(moved[path] for path in job.files if moved[path].exists())
            return job._replace(files=files, root=copy).run()
