"""Whom a CT is of and when it was taken, as far as its DICOM header says."""

import re
import warnings
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from pydicom import Dataset

from nodulekit.imaging.dicom_files import DicomFile, patient_of, read_header, text
from nodulekit.imaging.geometry import Box
from nodulekit.imaging.scan import Scan, reading

_DAYS_PER_YEAR = 365.25
_YEARS_IN = {"Y": 1, "": 1, "M": 1 / 12, "W": 7 / _DAYS_PER_YEAR, "D": 1 / _DAYS_PER_YEAR}
_OLDEST = 120
_PLACEHOLDER_YEAR = 1901  # anonymisers write 0001, 1800, 1900 or 1901 for a date that they removed
_DATES = ("StudyDate", "SeriesDate", "AcquisitionDate", "ContentDate")


class Header(NamedTuple):
    """What is unknown is empty or None, as everything is for a scan that is not DICOM."""

    patient_id: str = ""
    patient_name: str = ""
    birth_date: date | None = None
    age_years: int | None = None
    sex: str | None = None
    scan_date: date | None = None


def header_of(scan: Scan, box: Box) -> Header:
    """That of the first slice in the box."""
    source: dict[str, Any] = scan.source(box)
    if "slices" not in source:
        return Header()
    path, member = Path(source["slices"][0]["path"]), source["slices"][0].get("member")
    with reading(path, "DICOM"), ExitStack() as stack:
        file = DicomFile(path)
        if member:
            archive = stack.enter_context(ZipFile(path))
            file = DicomFile(path, archive, archive.getinfo(member))
        return _from_dataset(read_header(file) or Dataset())


def _from_dataset(dataset: Dataset) -> Header:
    scan_date = next(filter(None, (_date(text(dataset, keyword)) for keyword in _DATES)), None)
    birth_date = _date(text(dataset, "PatientBirthDate"))
    with warnings.catch_warnings(action="ignore"):
        name = str(dataset.get("PatientName") or "")
    return Header(
        patient_id=patient_of(dataset),
        patient_name=", ".join(filter(None, name.partition("=")[0].split("^")[:2])),
        birth_date=birth_date,
        age_years=_age(text(dataset, "PatientAge"), birth_date, scan_date),
        sex={"M": "male", "F": "female"}.get(text(dataset, "PatientSex").upper()),
        scan_date=scan_date,
    )


def _date(written: str) -> date | None:
    """Old files part the year, month and day with dots."""
    try:
        parsed = date.fromisoformat(written.replace(".", ""))
    except ValueError:
        return None
    return parsed if parsed.year > _PLACEHOLDER_YEAR else None


def _age(written: str, born: date | None, scanned: date | None) -> int | None:
    """In completed years. An age of nothing is an anonymiser's, and two that disagree are both in doubt."""
    ages = []
    if (stated := re.fullmatch(r"(\d{1,3}) ?([YMWD]?)", written.upper())) and int(stated[1]):
        ages.append(int(int(stated[1]) * _YEARS_IN[stated[2]]))
    if born and scanned and born < scanned:
        is_before_birthday = (scanned.month, scanned.day) < (born.month, born.day)
        ages.append(scanned.year - born.year - int(is_before_birthday))
    ages = [age for age in ages if age <= _OLDEST]
    return ages[0] if ages and max(ages) - min(ages) <= 1 else None
