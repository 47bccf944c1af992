"""Compares a nodule with itself on an earlier scan of the same patient."""

from dataclasses import replace

from nodulekit.assessment.nodules import MeasuredNodule, Sighting
from nodulekit.errors import InputError
from nodulekit.imaging.growth import measure_growth
from nodulekit.imaging.sides import side_of


def with_growth(nodule: MeasuredNodule, earlier: Sighting, days: float | None) -> MeasuredNodule:
    """`days` is the time between the scans, where their headers are not to say it."""
    today = nodule.today
    _require_one_patient(earlier, today)
    by_dates = _days_between(earlier, today)
    days = by_dates if days is None else days
    if days is None:
        raise InputError("the scans' headers do not both have a date; give the time between them with --days")
    if days <= 0:
        raise InputError(
            f"the prior scan must be the earlier one, and the time since it is {days:g} days; swap the scans, or "
            "if their dates were changed, give the true time with --days"
        )
    growth = measure_growth(earlier.measures, today.measures, days, earlier.marked.protocol, today.marked.protocol)
    on_earlier = [
        finding._replace(sample_id=nodule.sample_id, message=f"on the earlier scan, {finding.text}", feature=None)
        for finding in earlier.marked.findings
    ]
    nodule = replace(nodule, earlier=earlier, growth=growth, findings=(*nodule.findings, *on_earlier))
    if growth.growing == "uncertain":
        nodule = nodule.with_finding("growth-uncertain", f"growth is uncertain: {growth.reason}")
    if _specimen(earlier) == _specimen(today):
        nodule = nodule.with_finding("same-scan-twice", "the earlier scan is today's scan again; check --prior")
    if (type_then := earlier.measures.nodule_type) != (type_now := today.measures.nodule_type):
        why = f"the nodule measured as {type_then} on the earlier scan, and is {type_now} now; compare both"
        nodule = nodule.with_finding("type-changed", why)
    side_then, side_now = side_of(earlier.marked.nodule), side_of(today.marked.nodule)
    if side_then and side_now and side_then != side_now:
        why = (
            f"the nodule is on the patient's {side_now}, and the earlier one on the {side_then}, so their growth "
            "means nothing; point at the same nodule on both scans, in the same order"
        )
        nodule = nodule.with_finding("opposite-sides", why)
    if earlier.marked.outline != today.marked.outline:
        why = "one outline is drawn and the other is from a click, so sizes differ by method; mark both alike"
        nodule = nodule.with_finding("outlines-differ", why)
    if not (earlier.header.patient_id and today.header.patient_id):
        why = "a scan names no patient, so it was not checked that both are of the same one"
        nodule = nodule.with_finding("patient-unchecked", why, is_note=True)
    if by_dates is not None and by_dates != days:
        why = f"the {days:g} days that were given are used, though the headers' dates are {by_dates} days apart"
        nodule = nodule.with_finding("days-given", why, is_note=True)
    return nodule


def _require_one_patient(earlier: Sighting, today: Sighting) -> None:
    then, now = earlier.header, today.header
    stated = {
        "PatientID": (then.patient_id.casefold(), now.patient_id.casefold()),
        "birth date": (then.birth_date, now.birth_date),
        "sex": (then.sex, now.sex),
    }
    if differing := [what for what, (one, other) in stated.items() if one and other and one != other]:
        raise InputError(
            f"{earlier.marked.scan.path}: is of another patient than {today.marked.scan.path}, by its "
            f"{' and '.join(differing)}; give this patient's own earlier scan, or anonymise both alike"
        )


def _days_between(earlier: Sighting, today: Sighting) -> int | None:
    then, now = earlier.header.scan_date, today.header.scan_date
    return (now - then).days if then and now else None


def _specimen(sighting: Sighting) -> object:
    return sighting.marked.scan.source(sighting.marked.mask.box)["specimen"]
