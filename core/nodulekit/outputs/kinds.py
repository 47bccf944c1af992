"""Which of our outputs a file is, by its content."""

import mmap
import re
from enum import Enum, auto
from pathlib import Path

_OPENING_BYTES = 1 << 16
_LONGEST_HEADER = 1 << 26


class Kind(Enum):
    SCORES = auto()
    EVALUATION_SCORES = auto()
    VALIDATION_SCORES = auto()
    TEST_SCORES = auto()
    TRAINING_ROWS = auto()
    FEATURES = auto()
    COHORT = auto()
    SCORER = auto()
    ADAPTED_SCORER = auto()
    CARD = auto()
    METRICS = auto()
    REPORT = auto()
    ASSESSMENT = auto()


_SCORE_COLUMNS = (
    rb"sample_id,risk,band,status,reason(,(call|prevalence|top_features|staged_band|interval_\w+"
    rb'|(risk|contribution|chance)_[^,\n]*|"(risk|contribution|chance)_[^"]*"))*'
)
_END = rb"(,likelihood_ratio)?\r?\n"
_OPENINGS = (
    (Kind.SCORES, _SCORE_COLUMNS + _END),
    (Kind.SCORES, rb'(\[\n)?\{"sample_id":[^\n]*?,"risk":[^,]*,"band":[^,]*,"status":'),
    (Kind.SCORES, rb'<!doctype html>\s*<html [^>]*"nodulekit-results"'),
    (Kind.SCORES, rb'\{\s*"resourceType": ?"Bundle".*"nodulekit"'),
    (Kind.SCORES, rb".{128}DICM.*nodulekit"),
    (Kind.EVALUATION_SCORES, _SCORE_COLUMNS + rb",label" + _END),
    (Kind.VALIDATION_SCORES, _SCORE_COLUMNS + rb",label,fold" + _END),
    (Kind.TEST_SCORES, _SCORE_COLUMNS + rb",label(,likelihood_ratio)?,split" + _END),
    (Kind.ASSESSMENT, rb"sample_id,long_diameter_mm,[^\n]*,growing,[^\n]*,mark,status,reason,not_run[^\n]*\n"),
    (Kind.ASSESSMENT, rb'\{\s*"format": "nodulekit-assessment"'),
    (Kind.ASSESSMENT, rb'<!doctype html>\s*<html [^>]*"nodulekit-assessment"'),
    (Kind.TRAINING_ROWS, rb"sample_id,patient_id,digests\n"),
    (Kind.CARD, rb'\{\s*"format_version": \d+,\s*"name": .*"intended_use": '),
    (Kind.METRICS, rb'\{\s*"samples": \d+,\s*"patients": \d+,\s*"malignant": \d+,\s*"auc": '),
    (Kind.REPORT, rb"\s*<!doctype html>.{0,500}img-src data:; .{0,50}<title>[^<]*lung.nodule"),
)
_FEATURES_HEADER = re.compile(rb"(sample|patient)_id,(.*,)?(\w*)status,\3reason,\3findings(,\3extraction)?\n")


def kind_of(path: Path) -> Kind | None:
    with path.open("rb") as stream:
        start = stream.read(_OPENING_BYTES)
    if start.startswith((b"\x89HDF", b"MuData")):
        if _holds(path, b'"unmeasured": '):
            return Kind.COHORT
        return Kind.FEATURES if _holds(path, b'{"features": {"findings": ') else None
    if start[2:13] == b"\x12\x09nodulekit" and _holds(path, b"nodulekit.card"):  # ONNX names its producer first
        return Kind.ADAPTED_SCORER if _holds(path, b'"parent":{') else Kind.SCORER
    if _FEATURES_HEADER.fullmatch(first_line(path)):
        return Kind.FEATURES
    return next((kind for kind, pattern in _OPENINGS if re.match(pattern, start, re.DOTALL)), None)


def first_line(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.readline(_LONGEST_HEADER)


def _holds(path: Path, text: bytes) -> bool:
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(text) >= 0
