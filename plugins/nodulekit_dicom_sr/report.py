"""One nodule's measurements and risk as a measurement report (DICOM PS3.16, TID 1500)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

import nodulekit
from nodulekit import Result, Scores
from nodulekit_dicom_sr.outline import new_series, new_uid

_OWN_SCHEME = "99NODULEKIT"
_LONGEST_MEANING = 64
_MM = Code("mm", "UCUM", "millimeter")
_MEASUREMENTS = {
    ("diameter", "mm"): (codes.SCT.LongAxis, _MM, None),
    ("short_diameter", "mm"): (codes.SCT.ShortAxis, _MM, None),
    ("mean_diameter", "mm"): (codes.SCT.Diameter, _MM, codes.SCT.Mean),
    ("volume", "mm3"): (codes.SCT.Volume, Code("mm3", "UCUM", "cubic millimeter"), None),
    ("mean_attenuation", "HU"): (
        codes.DCM.AttenuationCoefficient,
        Code("[hnsf'U]", "UCUM", "Hounsfield unit"),
        codes.SCT.Mean,
    ),
}
"""By concept and unit: the name, unit and derivation."""

Measured = Mapping[tuple[str | None, str | None], float]


class Content(NamedTuple):
    """What a report says of one nodule."""

    measured: Measured
    risks: Sequence[tuple[Scores, Result]]
    verdicts: Sequence[tuple[str, str, str | None]]
    """Each one's own code, its meaning and its value."""
    comments: Sequence[str]


def verdicts_of(result: Result, scorer: str = "") -> list[tuple[str, str, str | None]]:
    """Where a report has several scorers, each one's name follows the code and the meaning."""
    verdicts = (
        ("status", "Scoring status", result.status),
        ("band", "Risk band", result.band),
        ("call", "Call at the cut-off, which is no rule-out", result.call),
    )
    return (
        [(f"{code}.{scorer}", f"{name}: {scorer}", value) for code, name, value in verdicts] if scorer else [*verdicts]
    )


def measurement_report(content: Content, images: list[Dataset], segmentation: Dataset) -> sr.Comprehensive3DSR:
    segment = segmentation.SegmentSequence[0]
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(segment.TrackingUID, segment.TrackingID),
        referenced_segment=sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            segment.SegmentNumber,
            source_images=[sr.SourceImageForSegmentation.from_source_image(image) for image in images],
        ),
        finding_type=codes.SCT.Nodule,
        finding_sites=[sr.FindingSite(codes.SCT.Lung)],
        measurements=[
            *_measurements(content.measured),
            *(own for scores, result in content.risks for own in _probability(scores, result)),
        ],
        qualitative_evaluations=[
            sr.QualitativeEvaluation(_own(code, meaning), _own(value, value))
            for code, meaning, value in content.verdicts
            if value
        ],
    )
    for text in content.comments:
        group[0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, _printable(text), "CONTAINS"))
    observer = sr.ObserverContext(codes.DCM.Device, sr.DeviceObserverIdentifyingAttributes(new_uid(), "nodulekit"))
    report = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=observer),
        procedure_reported=Code("24627-2", "LN", "CT Chest"),
        imaging_measurements=[group],
        title=codes.DCM.ImagingMeasurementReport,
    )
    return sr.Comprehensive3DSR(
        [*images, segmentation],
        report[0],
        **new_series(9002, "Nodule risk (research)"),
        is_complete=True,
        coding_schemes=[CodingSchemeIdentificationItem(_OWN_SCHEME, "nodulekit result codes")],
    )


def _measurements(measured: Measured) -> Iterator[sr.Measurement]:
    algorithm = sr.AlgorithmIdentification("nodulekit", nodulekit.__version__)
    for key, (name, unit, derivation) in _MEASUREMENTS.items():
        if key in measured:
            yield sr.Measurement(name, measured[key], unit, algorithm_id=algorithm, derivation=derivation)


def _probability(scores: Scores, result: Result) -> Iterator[sr.Measurement]:
    if result.risk is not None:
        parameters = [f"scorer SHA-256 {scores.scorer_sha256}"] if scores.scorer_sha256 else None
        algorithm = sr.AlgorithmIdentification(_printable(scores.card.name), nodulekit.__version__, parameters)
        percent = Code("%", "UCUM", "Percent")
        yield sr.Measurement(codes.DCM.ProbabilityOfCancer, 100 * result.risk, percent, algorithm_id=algorithm)


def _own(value: str, meaning: str) -> Code:
    return Code(value, _OWN_SCHEME, meaning[:_LONGEST_MEANING])


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
