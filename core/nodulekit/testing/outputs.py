"""Checks of ready-made scorers and of writers."""

import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from nodulekit.errors import InputError, listed
from nodulekit.schema.specs import ScorerSpec, Writer
from nodulekit.schema.study import ModalityConfig, StepConfig, Study
from nodulekit.scoring.scorer import Scorer
from nodulekit.scoring.scores import Scores
from nodulekit.testing.check import DoesNotApply, require
from nodulekit.testing.routes import require_one_answer, trial_samples
from nodulekit.workflows.train import train


class ScorerChecks:
    NAMES = ("passes_its_self_test", "gives_one_answer_by_every_route")

    def __init__(self, spec: ScorerSpec) -> None:
        self.spec = spec

    def passes_its_self_test(self) -> None:
        faults = Scorer(self.spec.name).verify()
        require(not faults, listed(faults, 1))

    def gives_one_answer_by_every_route(self) -> None:
        scorer = Scorer(self.spec.name)
        if not (samples := trial_samples(scorer)):
            raise DoesNotApply("it takes only records, which only raw files give")
        with tempfile.TemporaryDirectory() as scratch:
            require_one_answer(scorer, samples, Path(scratch))


class WriterChecks:
    NAMES = ("writes_every_sample",)

    def __init__(self, spec: Writer) -> None:
        self.spec = spec

    def writes_every_sample(self) -> None:
        """The refused one too: a patient who is left out looks like one with nothing to report."""
        with tempfile.TemporaryDirectory() as scratch:
            try:
                _scores().write(target := Path(scratch) / "out", self.spec.name)
            except InputError as error:
                raise DoesNotApply(f"it takes no scores from a plain table: {error}") from None
            if target.is_dir():
                raise DoesNotApply("it writes several files")
            with suppress(UnicodeDecodeError):
                text = target.read_text("utf-8")
                lacking = [key for key in _scores().sample_ids if key not in text]
                require(not lacking, f"it leaves out {listed(lacking)}; write every result, with its status")


@cache
def _scores() -> Scores:
    """Two results with a risk, and one that is refused."""
    ids, label = [f"CHECK{number:03}" for number in range(40)], np.arange(40) % 2
    table = pd.DataFrame({"sample_id": ids, "marker": np.random.default_rng(0).normal(label)})
    model = StepConfig.model_validate({"step": "sklearn", "estimator": "LogisticRegression"})
    study = {"samples": pd.DataFrame({"sample_id": ids, "label": label}), "assay": table}
    scorer = train(study, config=Study(modalities={"assay": ModalityConfig(model=(model,))}), validate=False).scorer
    return scorer.score(table[:3].assign(marker=[-1, 2, np.inf]))
