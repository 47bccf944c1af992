"""What a VCF's caller decided about each allele: whether it passed, and whether it is somatic."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit_mutation.fields import Fields, map_text, per_text
from nodulekit_mutation.formats.reads import Alleles, Values

_SS = {"0": "Reference", "1": "Germline", "2": "Somatic", "3": "LOH", "4": "Modification", "5": "SS unknown"}
_NO_FAULT = ("", ".", "PASS", "SITE", "NA")


def read_verdicts(filters: pa.Array, info: Fields, tumour: Values | None, alleles: Alleles) -> dict[str, pa.Array]:
    """Each allele's `filter` and `status`. A record that passed can still fail for one allele, or in one sample."""
    filters = filters.take(alleles.record)
    if tumour and tumour.has("FT"):
        own = tumour.text("FT")
        is_stated = per_text(own, lambda text: text not in ("", "."))
        filters = pc.if_else(pa.array(_unfailed(filters) & is_stated), own, filters)
    if info.has("AS_FilterStatus"):
        filters = _with_allele_filters(filters, info.value_of("AS_FilterStatus").text().take(alleles.record), alleles)
    return {"filter": filters, "status": _somatic_status(info, tumour, alleles)}


def _somatic_status(info: Fields, tumour: Values | None, alleles: Alleles) -> pa.Array:
    """VarDict's STATUS; or in words, the SS of VarScan's INFO or of SomaticSniper's sample."""
    statuses = []
    if info.has("STATUS"):
        statuses.append(info.value_of("STATUS").text().take(alleles.record))
    if info.has("SS"):
        statuses.append(map_text(info.value_of("SS").text(), _in_words).take(alleles.record))
    if tumour and tumour.has("SS"):
        statuses.append(map_text(tumour.text("SS"), _in_words))
    status = statuses.pop() if statuses else pa.repeat("", len(alleles.record))
    for preferred in reversed(statuses):
        status = pc.if_else(pc.equal(preferred, ""), status, preferred)
    return status


def _in_words(number: str) -> str:
    return _SS.get(number, "")


def _unfailed(filters: pa.Array) -> np.ndarray:
    return np.asarray(per_text(filters, lambda text: text.upper() in _NO_FAULT))


def _with_allele_filters(filters: pa.Array, statuses: pa.Array, alleles: Alleles) -> pa.Array:
    doubtful = _unfailed(filters) & ~_unfailed(statuses)
    if not doubtful.any():
        return filters
    rows = np.flatnonzero(doubtful)
    faults = map(_allele_fault, statuses.take(rows).to_pylist(), alleles.number[rows], alleles.siblings[rows])
    merged = [fault or site for fault, site in zip(faults, filters.take(rows).to_pylist(), strict=True)]
    return pc.replace_with_mask(filters, pa.array(doubtful), pa.array(merged, pa.string()))


def _allele_fault(status: str, number: int, siblings: int) -> str:
    """FilterMutectCalls puts `|` between alleles and `,` between filters; ApplyVQSR puts `,` between alleles."""
    parts = status.strip("[]").split("|" if "|" in status or siblings == 1 else ",")
    # A record that was split afterwards still lists its former alleles, and any of them may be this one.
    own = [parts[number]] if len(parts) == siblings else parts
    faults = [name.strip() for part in own for name in part.split(",")]
    return "" if any(name.upper() in _NO_FAULT for name in faults) else ";".join(faults)


def filter_descriptions(header: str) -> dict[str, str]:
    return dict(re.findall(r'^##FILTER=<ID=([^,>]+),.*?Description="([^"]*)', header, re.M))
