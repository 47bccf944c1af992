"""A methods text that can go into a paper, with the scorer's parts, versions and references."""

from collections.abc import Iterator
from importlib.metadata import version

from nodulekit.advice.band_rules import low_band_rules
from nodulekit.cohort.parts import SampleSheet
from nodulekit.evaluation.inputs import handling
from nodulekit.evaluation.shortcuts import ALPHA, SHORTCUT_AUC
from nodulekit.evaluation.telling_gaps import has_gaps
from nodulekit.registry import registry
from nodulekit.report import audit
from nodulekit.report.cells import percent, without_folders
from nodulekit.report.data import CROSS_VALIDATION, ReportData
from nodulekit.report.document import Block, Contents, Points, Row, Section, Table
from nodulekit.report.sections.statistics import STARD, TRIPOD, References, statistics_used
from nodulekit.schema.study import StepConfig

_LIBRARIES = "nodulekit", "numpy", "scipy", "statsmodels", "matplotlib", "onnxruntime"
_MOST_KEPT = 30


def methods_section(data: ReportData, contents: Contents) -> Section:
    references = References()
    blocks: list[Block] = [
        " ".join(_design(data)),
        " ".join(_inputs(data)),
        " ".join(statistics_used(data, contents, references)),
        f"The audit reports a grouping that alone gives a cross-validated AUC of {SHORTCUT_AUC} or more with P "
        f"< {ALPHA}; detection limits that give {audit.LIMIT_AUC} or more among the lowest values, a column "
        f"whose empty cells give {SHORTCUT_AUC} or more, and a feature that gives {audit.TOO_GOOD_AUC} or more, all "
        "allowing for the number of features; and fewer than "
        f"{audit.FEWEST_EVENTS} patients in a class. Reporting follows TRIPOD+AI {references.cite(TRIPOD)} and STARD "
        f"{references.cite(STARD)} as far as the data tells.",
        Table("models", "The scorer's base models.", list(_models(data))),
        Table(
            "selection",
            "The features that each selector kept in the final scorer.",
            list(_selections(data)),
            "Each fold of a cross-validation selected its own. The selectors' scores are in scorer.json.",
        ),
        Points("Steps", list(_steps(data))),
        Points("Software", list(_software(data))),
    ]
    for text in (
        *data.card.provenance.citations,
        *(text for own in data.comparators.values() for text in own.citations),
    ):
        references.cite(text)
    blocks.append(Points("References", references.numbered()))
    return Section("methods", "Methods", blocks)


def _patients(sheet: SampleSheet) -> str:
    if sheet.inferred:
        return f"The data did not identify patients. Rows were grouped as one patient from {sheet.inferred.evidence}."
    if sheet.patient_basis == "stated":
        return "The data identified each nodule's patient."
    return "The data did not identify patients, so each row was taken for a different patient."


def _step(config: StepConfig) -> str:
    settings = ", ".join(f"{name} = {value}" for name, value in config.parameters.items())
    return f"{config.step} ({settings})" if settings else config.step


def _design(data: ReportData) -> Iterator[str]:
    card = data.card
    if not data.is_training:
        name = f" {card.name}" if card.published else ""
        yield f"The frozen scorer{name} was applied with no refitting or recalibration."
    if card.integrator:
        recipe = f" under the recipe {card.provenance.recipe}" if card.provenance.recipe else ""
        yield (
            f"The scorer was developed with nodulekit{recipe}. Its base models were fused by the integrator "
            f"{_step(card.integrator)}, fitted on their out-of-fold risks. Each combination of modalities was "
            "calibrated apart, to one prevalence, so that a missing modality is never evidence. Thresholds were set "
            "on out-of-fold risks, with a finite-sample correction that counts patients."
        )
    if data.is_training and has_gaps(data.cohort, card.modalities):
        yield (
            "So that an empty cell is no evidence either, each base model was fitted after values had been withheld "
            "at random until every column was empty equally often in both classes. Its steps then dealt with the "
            "gaps, and held-out rows were scored as measured."
        )
    if data.is_training and (size := data.cohort.study.panel):
        yield (
            f"A panel of at most {size} assay markers was chosen across modalities, by forward selection of three "
            "times as many and then backward elimination, in a ridge logistic regression on their normal scores, "
            "beside the out-of-fold log-odds of any free modalities. The choice was repeated within every fold, the "
            "inner ones too."
        )
    if data.is_training and (prevalence := data.everyone.study.prevalence):
        yield (
            f"As the study was sampled by diagnosis, risks and thresholds were then moved by Bayes' rule to a stated "
            f"prevalence of {percent(prevalence)}, which assumes that its cancers and benign nodules are like the "
            "population's."
        )
    if card.has_low_band:
        yield from low_band_rules(card)
    if card.parent:
        yield f"Before this evaluation it had been adapted to another population. {' '.join(card.parent.changes)}"
    if validation := data.sets.get(CROSS_VALIDATION):
        how = "taken from the sample sheet" if "fold" in data.everyone.sheet.columns else "stratified by diagnosis"
        if data.everyone.sheet.patient_basis != "unknown":
            how += ", with all of a patient's nodules in one fold"
        yield (
            f"It was validated by nested cross-validation in {len(set(validation.folds or ()))} folds, {how}. "
            "Preparation, selection, fitting, fusion, calibration and thresholds "
            "were repeated within each fold, and the held-out risks pooled."
        )
    if data.is_training and set(data.sets) - {CROSS_VALIDATION}:
        yield "Test sets touched no fit, and were scored once by the final scorer."


def _inputs(data: ReportData) -> Iterator[str]:
    """What was assumed or refused."""
    scored = {name: list(handling(evaluation.scores)) for name, evaluation in data.sets.items()}
    scored |= {f"The comparator {name}": list(own.handling) for name, own in data.comparators.items()}
    for name, clauses in scored.items():
        if clauses:
            yield without_folders(f"{name}: {'; '.join(clauses)}.")
        elif name in data.sets:
            yield f"{name}: no value was assumed, and no nodule was refused."


def _models(data: ReportData) -> Iterator[Row]:
    card = data.card
    for name, model in card.models.items():
        inputs = [card.modalities[modality] for modality in model.modalities]
        yield {
            "Model": name,
            "Read by": ", ".join(dict.fromkeys(f"{own.plugin} (version {own.version})" for own in inputs)),
            "Features": "records" if inputs[0].records else sum(len(own.features) for own in inputs),
            "Steps": ", ".join(map(_step, model.steps)) or "published formula",
        }


def _selections(data: ReportData) -> Iterator[Row]:
    for name, model in data.card.models.items():
        for step, facts in model.fitted.items():
            if isinstance(facts, dict) and isinstance(kept := facts.get("kept"), list):
                names = [str(feature) for feature in kept[:_MOST_KEPT]]
                if len(kept) > _MOST_KEPT:
                    names.append(f"and {len(kept) - _MOST_KEPT:,} more")
                count = f"{len(kept):,} of {facts['candidates']}" if "candidates" in facts else f"{len(kept):,}"
                yield {"Model": name, "Selector": step, "Kept": count, "Features": ", ".join(names) or "none"}


def _steps(data: ReportData) -> Iterator[str]:
    """As the installed plugins describe them."""
    card = data.card
    names = dict.fromkeys(config.step for model in card.models.values() for config in model.steps)
    yield from (f"{name}: {registry().steps[name].summary}." for name in names if name in registry().steps)
    if card.integrator and (name := card.integrator.step) in registry().integrators:
        yield f"{name} (integrator): {registry().integrators[name].summary}."


def _software(data: ReportData) -> Iterator[str]:
    provenance = data.card.provenance
    if provenance.versions:
        versions = ", ".join(f"{name} {own}" for name, own in provenance.versions.items())
        yield f"Training: {versions}; seed {provenance.seed}."
    yield f"This report: {', '.join(f'{name} {version(name)}' for name in _LIBRARIES)}."
    if provenance.data_sha256:
        yield f"SHA-256 of the training data: {provenance.data_sha256}."
