"""`assess`: from one patient's CT to each nodule's measures, risks and next steps."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from nodulekit.assessment.assessment import Assessment
from nodulekit.assessment.facts import Facts
from nodulekit.assessment.given import Given, read_given
from nodulekit.assessment.next_steps import advice_for
from nodulekit.assessment.nodules import MeasuredNodule, Sighting, repeated_marks, sight, sight_each
from nodulekit.assessment.pointing import Pointer, Position, pointers_on
from nodulekit.assessment.prior import with_growth
from nodulekit.assessment.results import AssessedNodule
from nodulekit.assessment.risks import risk_of
from nodulekit.errors import InputError
from nodulekit.files import stem
from nodulekit.guidelines.results import Advice, worst_of
from nodulekit.imaging.header import Header
from nodulekit.imaging.marking import ScanFiles
from nodulekit.registry import registry
from nodulekit.schema.findings import Finding
from nodulekit.schema.specs import Guideline
from nodulekit.scoring.scorer import Scorer
from nodulekit.workflows.advise import advise

File = Path | str


def assess(
    ct: File,
    *,
    at: Sequence[Position] = (),
    pixel: Sequence[Position] = (),
    mask: File | Sequence[File] = (),
    marks: File | Sequence[File] = (),
    given: Mapping[str, Any] | None = None,
    prior: File | None = None,
    prior_at: Sequence[Position] = (),
    prior_mask: File | Sequence[File] = (),
    days: float | None = None,
    scorers: Sequence[Scorer | File] = (),
    guidelines: Sequence[str] = (),
    segments: Sequence[str] = (),
    series: str | None = None,
    prior_series: str | None = None,
) -> Assessment:
    """Measure the nodules that are pointed at on one CT, and give each its risks and next steps.

    Parameters
    ----------
    ct
        A DICOM folder, archive or DICOMDIR, or a NIfTI, NRRD or MetaImage file.
    at, pixel, mask, marks
        The nodules: (x, y, z) in LPS mm; (column, row, InstanceNumber); masks; files of marks. One or a list of each.
    given
        What a scan cannot supply, such as `{"smoking": "former"}`. A name such as `2:lobe` is for one nodule.
    prior, prior_at, prior_mask, days
        An earlier CT, the same nodules on it in the same order, and the days since, if the headers do not say.
    scorers, guidelines
        By default, all that are installed. One that lacks an input says which.
    segments, series, prior_series
        The choice, where a mask has several segments or a folder several series.

    Returns
    -------
    Assessment
        An `AssessedNodule` for each nodule, which `write` puts in a table, a page or a record.

    Examples
    --------
    >>> found = assess("ct/", pixel=(316, 367, 43), given={"age": 66, "spiculation": "yes"})  # doctest: +SKIP
    >>> found.write("patient.html")  # doctest: +SKIP
    """
    scan, loaded = ScanFiles(ct), _load(_each(scorers) or list(registry().scorers))
    stated = read_given(given or {}, [scorer.card for scorer in loaded.values()])
    chosen = _guidelines(_each(guidelines), stated.setting)
    pointers = pointers_on(
        scan, series, _positions(at), _positions(pixel), _files(marks), _files(mask), _each(segments)
    )
    if not pointers:
        raise InputError(
            f"{ct}: nodulekit finds no nodules itself; point at each with --at, --pixel, --mask or --marks"
        )
    earlier = _on_prior(prior, prior_series, _positions(prior_at), _files(prior_mask), days, len(pointers))
    found, notes = _measured(scan, pointers, earlier, days)
    measured = [own for own in found if isinstance(own, MeasuredNodule)]
    count = _count(stated, len(found), len(measured))
    nodules = [
        _assessed(Facts(own, count, stated.of(number)), scan.path, loaded, chosen, stated.setting)
        if isinstance(own, MeasuredNodule)
        else own
        for number, own in enumerate(found, 1)
    ]
    examination = {
        name: worst_of([own.advice.get(name) or Advice(own.sample_id, None, tuple(own.findings)) for own in nodules])
        for name in chosen
    }
    order = sorted(chosen, key=lambda name: _caution(examination[name]), reverse=True)
    today = measured[0].today
    return Assessment(
        patient_id=today.header.patient_id or today.marked.scan.sample_id,
        header=today.header,
        nodules=nodules,
        scorers=[name for name in loaded if scorers or any(name in own.scores for own in nodules)],
        guidelines={name: chosen[name] for name in order},
        examination={name: examination[name] for name in order},
        notes=[*notes, *_notes_on_given(stated, today.header, len(found))],
    )


def _each(given: Any) -> list[Any]:
    return [given] if isinstance(given, Path | str | Scorer) else list(given)


def _files(given: File | Sequence[File]) -> list[Path]:
    return [Path(file) for file in _each(given)]


def _positions(given: Any) -> list[Position]:
    """Three numbers are one position."""
    items = _each(given)
    return [items] if items and not hasattr(items[0], "__len__") else items


def _load(scorers: Sequence[Scorer | File]) -> dict[str, Scorer]:
    """By the name of their columns: a ready-made scorer's own, or a file's."""
    loaded: dict[str, Scorer] = {}
    for source in scorers:
        scorer = source if isinstance(source, Scorer) else Scorer(source)
        name = scorer.card.name if isinstance(source, Scorer) else stem(Path(source))
        name = name if isinstance(source, Scorer) or Path(source).is_file() else name.lower()
        if loaded.setdefault(name, scorer).sha256 != scorer.sha256:
            raise InputError(f"two scorers are called {name!r}, and would share their columns; rename one's file")
    return loaded


def _guidelines(names: Sequence[str], setting: str | None) -> dict[str, Guideline]:
    installed = registry().guidelines
    if names:
        return {name.lower(): installed[name.lower()] for name in names}
    return {
        name: installed[name] for name in installed if setting is None or installed[name].setting in (None, setting)
    }


def _on_prior(
    prior: File | None,
    series: str | None,
    at: Sequence[Position],
    masks: Sequence[Path],
    days: float | None,
    marks: int,
) -> list[Sighting]:
    if prior is None:
        if at or masks or series or days is not None:
            raise InputError("--prior-at, --prior-mask and --days describe an earlier scan; give it with --prior")
        return []
    scan = ScanFiles(prior)
    pointers = pointers_on(scan, series, at=at, masks=masks)
    if len(pointers) != marks:
        raise InputError(
            f"{prior}: has {len(pointers)} nodule(s) marked, and today's scan {marks}; point at each with --prior-at "
            "or --prior-mask, in the same order. Assess a new nodule apart, with --given new=yes"
        )
    return [sight(scan, pointer) for pointer in pointers]


def _measured(
    ct: ScanFiles, pointers: Sequence[Pointer], earlier: Sequence[Sighting], days: float | None
) -> tuple[list[MeasuredNodule | AssessedNodule], list[str]]:
    """Each distinct nodule, or the refused row of a mark that could not be measured; and notes on the marks."""
    outcomes = sight_each(ct, pointers)
    repeated = repeated_marks(outcomes)
    kept = [at for at in range(len(outcomes)) if at not in repeated]
    scan_name = next(own.marked.scan.sample_id for own in outcomes if isinstance(own, Sighting))
    failures = sum(isinstance(own, InputError) for own in outcomes)
    found: list[MeasuredNodule | AssessedNodule] = []
    for number, at in enumerate(kept, 1):
        outcome, sample_id = outcomes[at], scan_name if len(kept) == 1 else f"{scan_name}-{number}"
        if isinstance(outcome, InputError):
            refusal = Finding(sample_id, "; ".join(outcome.problems), refuses=True, code="not-measured")
            found.append(AssessedNodule(sample_id, pointers[at].label, [refusal]))
            continue
        nodule = MeasuredNodule(sample_id, outcome)
        if failures:
            why = f"{failures} other mark(s) could not be measured, so the number of nodules is in doubt"
            nodule = nodule.with_finding("count-in-doubt", why)
        found.append(with_growth(nodule, earlier[at], days) if earlier else nodule)
    notes = [
        f"{pointers[at].label} marks the same nodule as {pointers[larger].label}, whose larger outline is used"
        for at, larger in sorted(repeated.items())
    ]
    return found, notes


def _count(stated: Given, rows: int, measured: int) -> int:
    if beyond := [number for number in stated.values if number is not None and not 1 <= number <= rows]:
        raise InputError(f"--given {beyond[0]}:...: there is no such nodule; they are numbered from 1 to {rows}")
    given = stated.of(1).get("nodule_count")
    if given is None or not isinstance(given.value, float):
        return measured
    if given.value < measured or not given.value.is_integer():
        raise InputError(
            f"--given {given.name}={given.text}: must be a whole number, and at least the {measured} marked"
        )
    return int(given.value)


def _assessed(
    facts: Facts, ct: Path, scorers: Mapping[str, Scorer], guidelines: Mapping[str, Guideline], setting: str | None
) -> AssessedNodule:
    nodule = facts.nodule
    return AssessedNodule(
        nodule.sample_id,
        nodule.today.pointer.label,
        [*facts.measure_findings(), *nodule.findings],
        facts,
        {name: risk_of(scorer, facts, ct) for name, scorer in scorers.items()},
        {name: advice_for(guideline, facts, setting, advise) for name, guideline in guidelines.items()},
    )


def _caution(advice: Advice) -> tuple[Any, ...]:
    """Guidelines without an answer come last."""
    return advice.recommendation.caution[:3] if advice.recommendation else ()


def _notes_on_given(stated: Given, header: Header, rows: int) -> Iterator[str]:
    for_all = stated.values.get(None, {})
    for concept, in_header in (("age", header.age_years), ("sex", header.sex)):
        if concept in for_all and in_header not in (None, for_all[concept].value):
            yield f"the {concept} that was given is used, though the scan's header says {in_header}"
    if rows > 1 and for_all:
        yield f"what was given holds for all {rows} nodules, unless written for one, as in 2:spiculation=yes"
