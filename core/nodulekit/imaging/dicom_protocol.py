"""A CT slice's thickness, contrast and kernel, from the many ways in which scanners write them."""

import re

from pydicom import Dataset

from nodulekit.imaging.dicom_files import Frame, text
from nodulekit.imaging.scan import Protocol

_NO_AGENT = re.compile(
    r"^(0( 0+)?|n|n a|na|nil|null|false|saline|nacl)$|\b(no|non|none|not|without|w o|wo|nativ|native|plain|ohne|sans)\b"
    r"|\b(noncontrast|nonenhanced|unenhanced)\b"
)
_NON_IONIC = re.compile(r"\bnon ionic\b")
_BY_MOUTH = re.compile(r"\b(oral|po|rectal|barium|gastrografin|water)\b")
_BY_VEIN = re.compile(r"\b(iv|i v|intravenous)\b")
_DESCRIBED_WITH = re.compile(r"\b(contrast|enhanced|ce|cect|ctpa|cta|angio|arterial|venous|portal)\b|\+ ?c\b|\bc ?\+")
_DESCRIBED_BEFORE = re.compile(r"\b(pre|before)\b")
_AMOUNTS = ("ContrastBolusVolume", "ContrastBolusTotalDose", "ContrastFlowRate")
_KERNEL_SPELLINGS = {"STD": "STANDARD", "STND": "STANDARD", "CHST": "CHEST", "DETL": "DETAIL", "BONE+": "BONEPLUS"}
# Siemens ends a kernel's name with a letter for the scan mode, so that B30f and B30s are one kernel.
_WITH_SCAN_MODE = re.compile(r"([A-Z]{1,2}\d\d)[DFHSU]")


def protocol_of(frame: Frame, slice_spacing: float) -> Protocol:
    """Thin slices that lie far apart show no more than thick ones, so the thickness is at least their spacing."""
    stated = _largest(text(frame.group("PixelMeasuresSequence"), "SliceThickness"))
    return Protocol(max(stated, slice_spacing), _has_contrast(frame), _kernel(frame))


def _kernel(frame: Frame) -> str | None:
    """Any further value is the strength of an iterative reconstruction."""
    written = text(frame.group("CTReconstructionSequence"), "ConvolutionKernel").split("\\")[0]
    name = re.sub(r"[^A-Z0-9+]", "", written.upper())
    if match := _WITH_SCAN_MODE.fullmatch(name):
        return match[1]
    return _KERNEL_SPELLINGS.get(name, name) or None


def _has_contrast(frame: Frame) -> bool:
    """Whether it was given by vein. DICOM requires these attributes if it was (PS3.3 C.7.6.4 and C.7.6.4b)."""
    dataset = frame.dataset
    if text(frame.group("ContrastBolusUsageSequence"), "ContrastBolusAgentAdministered") == "NO":
        return False
    coded_agents = list(dataset.get("ContrastBolusAgentSequence") or ())
    agent = _words(text(dataset, "ContrastBolusAgent"), *(text(item, "CodeMeaning") for item in coded_agents))
    route = _words(*(written for holder in (dataset, *coded_agents) for written in _routes(holder)))
    if _BY_MOUTH.search(route or agent) and not _BY_VEIN.search(f"{agent} {route}"):
        return False
    if any(_largest(text(dataset, keyword)) > 0 for keyword in _AMOUNTS):
        return True
    if agent:
        return not _NO_AGENT.search(_NON_IONIC.sub("", agent))
    # Many scanners write the attributes empty in every scan, and anonymisers empty or remove them.
    description = _words(text(dataset, "SeriesDescription"))
    if _NO_AGENT.search(description) or _DESCRIBED_BEFORE.search(description):
        return False
    return bool(_BY_VEIN.search(route) or _DESCRIBED_WITH.search(description))


def _routes(holder: Dataset) -> list[str]:
    coded = holder.get("ContrastBolusAdministrationRouteSequence") or ()
    return [text(holder, "ContrastBolusRoute"), *(text(item, "CodeMeaning") for item in coded)]


def _words(*texts: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|\+", " ".join(texts).casefold()))


def _largest(written: str) -> float:
    """Of the numbers in a value, or 0. A slip in one of these attributes must not cost the scan."""
    return max(map(float, re.findall(r"\d*\.?\d+(?:[eE][-+]?\d+)?", written.replace(",", "."))), default=0.0)
