"""`extract`: one modality's features from files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from nodulekit.cohort.assemble import assay_of
from nodulekit.cohort.extraction import Job, jobs_for, run_jobs
from nodulekit.errors import InputError, listed
from nodulekit.features.merging import failed, merge_features
from nodulekit.files import stem
from nodulekit.registry import registry
from nodulekit.schema.card import CardModality, ModelCard
from nodulekit.schema.features import Feature, Features
from nodulekit.schema.study import ModalityConfig
from nodulekit.scoring.settings import extraction_of, require_same_extraction, with_extraction


def extract(
    modality: str,
    files: Sequence[Path | str] | Path | str,
    options: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scorer: Any = None,
) -> Features:
    """One plugin's features for some files. A file that fails, among others that do not, is a refusing finding.

    With a `scorer`, or its file or name, they are made with the settings in its card, and may lack the columns that
    it does not use. `modality` is then one of its modalities, or a plugin that measures something which it wants.
    """
    paths = [Path(files)] if isinstance(files, Path | str) else [Path(file) for file in files]
    if scorer is None:
        work, trained = jobs_for(registry().modalities[modality], paths, options or {}), None
    else:
        work, trained = _jobs_for_scorer(scorer, modality, paths, options or {})
    if not work[0].reads_table:
        work[0].options()  # a wrong option is one error, not one per file
    outcomes = run_jobs(work, jobs)
    errors = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
    if len(errors) == len(outcomes):
        raise InputError(*(problem for error in errors for problem in error.problems))
    features = merge_features(
        [
            failed(stem(job.files[0]), outcome) if isinstance(outcome, InputError) else outcome
            for job, outcome in zip(work, outcomes, strict=True)
        ]
    )
    assay = assay_of(features, work[0], ModalityConfig())
    if trained and trained.options is not None and (made := extraction_of(assay)):
        require_same_extraction(made, trained)
    return with_extraction(assay)


def _jobs_for_scorer(
    scorer: Any, modality: str, paths: list[Path], options: Mapping[str, Any]
) -> tuple[list[Job], CardModality | None]:
    from nodulekit.scoring.measures import wanted_measures
    from nodulekit.scoring.scorer import Scorer  # onnxruntime
    from nodulekit.scoring.study_inputs import pinned

    card = (scorer if isinstance(scorer, Scorer) else Scorer(scorer)).card
    if trained := _modality_in(card, modality):
        config = pinned(ModalityConfig(source=tuple(map(str, paths)), options=to_jsonable_python(options)), trained)
        if overruled := [
            key for key, value in options.items() if str(config.options.get(key)).lower() != str(value).lower()
        ]:
            raise InputError(f"the scorer has its own {listed(overruled)}; leave that option out, or --scorer")
        work = jobs_for(registry().modalities[config.plugin or ""], paths, config.options)
        wanted: tuple[Feature, ...] = trained.columns
    elif wanted := wanted_measures(card, modality):
        work = jobs_for(registry().modalities[modality], paths, options)
    else:
        raise InputError(f"the scorer has no modality {modality!r}; it has {listed(card.modalities, 12)}")
    return [job._replace(wanted=wanted) for job in work], trained


def _modality_in(card: ModelCard, name: str) -> CardModality | None:
    """By its name, or else by its plugin's."""
    fitting = {own: modality for own, modality in card.modalities.items() if modality.plugin == name}
    if name not in card.modalities and len(fitting) > 1:
        raise InputError(f"the scorer has several modalities of the plugin {name!r}; name one of {listed(fitting)}")
    return card.modalities.get(name) or next(iter(fitting.values()), None)
