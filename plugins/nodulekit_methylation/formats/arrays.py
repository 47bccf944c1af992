"""Matrices with a row per probe, CpG or gene, as arrays' programs and public archives write them."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from nodulekit import Features, Finding, InputError
from nodulekit.errors import listed
from nodulekit.files import read_text, stem
from nodulekit.schema import Floats
from nodulekit.tables import WORKBOOKS, Matrix, MatrixLayout, find_matrix_layout, parse_matrix, read_matrix
from nodulekit_methylation.betas import BETA_NAME, as_betas, beta_features, share
from nodulekit_methylation.options import MethylationOptions

MAX_DETECTION_P = 0.01
SOME_FAILED, MANY_FAILED = 0.05, 0.25
"""Shares of a sample's probes."""
SIGNAL_OFFSET = 100
"""Illumina's beta is M / (M + U + 100)."""

_GAP = r"[ ._:-]"
_P_VALUE = rf"p{_GAP}*val(?:ue)?s?"
_DETECTION = rf"(?:(?:detect(?:ion)?|det){_GAP}*(?:{_P_VALUE}|p)|poobah)"
# After its sample's column, perhaps numbered by R or pandas; or with the sample's name before or after.
_DETECTION_P = "|".join(
    [
        rf"(?:{_DETECTION}|detection|pval)(?:\.+\d+)?",
        rf"(?!adj)(.+?){_GAP}+(?:{_DETECTION}|detection|{_P_VALUE})",
        rf"{_DETECTION}{_GAP}+(.+)",
        rf"{_P_VALUE}{_GAP}+(?!adj|\d+$)(.+)",
    ]
)
_BARE_P = rf"p(?:{_GAP}+val(?:ue)?|value)(?:\.+\d+)?"
"""Of detection if every sample has one; else of a test between groups."""
_BETA = rf"(?:avg{_GAP}?)?beta(?:{_GAP}?values?)?"
_METHYLATED = rf"(?:methylated(?:{_GAP}(?:signal|intensity))?|signal{_GAP}?b)"
_UNMETHYLATED = rf"(?:unmethylated(?:{_GAP}(?:signal|intensity))?|signal{_GAP}?a)"
_ABOUT_PROBES = (
    rf"chr(om(osome)?)?|contig|seqnames|pos(ition)?|start|end|width|strand|mapinfo|index|context"
    rf"|gene({_GAP}?(id|symbol))?|genomic{_GAP}coordinate|probe{_GAP}?id{_GAP}[ab]|adj{_GAP}p{_GAP}+val(ue)?"
    rf"|(.+{_GAP})?(intensity|{_METHYLATED}|{_UNMETHYLATED}|(avg_nbeads|bead_stderr)_[ab])"
)
_PROBE_IDS = ("TargetID", "ID_REF", "IlmnID", "Composite Element REF", "Composite Element")
_UNNAMED = re.compile(rf"value|{_BETA}", re.I)

PROBES = MatrixLayout(
    name="a matrix of betas",
    samples=(rf"(?!avg{_GAP}?beta)(.+?){_GAP}+{_BETA}", rf"({_BETA})", "(.+)"),
    ignored=_ABOUT_PROBES,
    companions={"detection": _DETECTION_P, "p-value": _BARE_P},
)
"""GenomeStudio's `S1.AVG_Beta` and `S1.Detection Pval`, GEO's `S1` and `Detection Pval`, or betas alone."""
SIGNALS = MatrixLayout(
    name="a matrix of an array's signals",
    samples=(rf"(.+?){_GAP}+{_METHYLATED}",),
    companions={**PROBES.companions, "unmethylated": rf"(.+?){_GAP}+{_UNMETHYLATED}"},
)
CBIOPORTAL = MatrixLayout(
    name="cBioPortal's methylation matrix",
    ids=("ENTITY_STABLE_ID", "Hugo_Symbol", "Entrez_Gene_Id"),
    ignored="name|description|url|transcript_id|cytoband|composite.element.ref",
)
_NAMED = (replace(PROBES, ids=_PROBE_IDS), CBIOPORTAL)

_TABLE_START = re.compile(r'(?im)^"?(?:\[(?:sample|group) methylation profile\]|!series_matrix_table_begin).*\n')
_TABLE_END = re.compile(r'\n"?(?:\[|!series_matrix_table_end)')
_PROBE_ROW = re.compile(rf'(?im)^"?(?:{BETA_NAME.pattern})"?(?P<separator>[\t,;])')
_OPENING_ROWS = 20


def named_layout(path: Path) -> MatrixLayout | None:
    """The layout that a file's header shows, if any."""
    return None if path.suffix.lower() == ".parquet" else find_matrix_layout(path, _NAMED)


def read_array(path: Path, layout: MatrixLayout | None, options: MethylationOptions) -> Features | None:
    """None unless its `named_layout`, or probes in its first column, show that the file is such a matrix."""
    if path.suffix.lower() == ".parquet":
        return None
    if path.suffix.lower() in WORKBOOKS:
        return array_features(read_matrix(path, layout), options) if layout else None
    text = _table_alone(read_text(path))
    if layout is None:
        opening = _first_rows(text)
        probe_rows = [found for row in opening if (found := _PROBE_ROW.match(row))]
        if 2 * len(probe_rows) < len(opening) or not probe_rows:
            return None
        text, layout = _with_header(text, opening, probe_rows[-1]["separator"], path), PROBES
    if _has_signals_only(text):
        layout = replace(SIGNALS, ids=layout.ids)
    return array_features(parse_matrix(text, str(path), layout), options)


def _table_alone(text: str) -> str:
    """The betas of GenomeStudio's final report or GEO's series matrix, on the same line numbers."""
    start = _TABLE_START.search(text) if text.lstrip('\r\n"').startswith(("[", "!")) else None
    if not start:
        return text
    end = _TABLE_END.search(text, start.end() - 1)
    return "\n" * text.count("\n", 0, start.end()) + text[start.end() : end.start() if end else None]


def _first_rows(text: str) -> list[str]:
    rows = (found[0] for found in re.finditer(r"[^\r\n]+", text) if not found[0].startswith("#"))
    return list(islice(rows, _OPENING_ROWS))


def _with_header(text: str, opening: list[str], separator: str, path: Path) -> str:
    """The GDC's file of one sample has no header, and R's has no cell above the row names."""
    header, last = opening[0], opening[-1]
    if first_probe := _PROBE_ROW.match(header):
        if len(re.findall(r"\t|;", header)) > 1 or (separator == "," and header.count(",") > 1):
            raise InputError(f"{path}: its first row is the probe {first_probe[0][:-1]!r}; add a header of samples")
        return f"probe{separator}value\n{text}"
    if header.count(separator) == last.count(separator) - 1 and _PROBE_ROW.match(opening[1]):
        return text.replace(header, f"probe{separator}{header}", 1)
    return text


def _has_signals_only(text: str) -> bool:
    """Whether the header has unmethylated signals, and nothing else that could be a sample's betas."""
    header = next((row for row in _first_rows(text) if re.search(_GAP + _UNMETHYLATED, row, re.I)), None)
    if header is None:
        return False
    no_betas = re.compile("|".join([_ABOUT_PROBES, _DETECTION_P, _BARE_P, *_PROBE_IDS, ""]), re.I)
    return all(no_betas.fullmatch(cell.strip('" ')) for cell in re.split(r"[\t,;]", header)[1:])


def array_features(matrix: Matrix, options: MethylationOptions) -> Features:
    """A probe that failed detection is missing: its level is that of noise."""
    if len(matrix.sample_ids) == 1 and _UNNAMED.fullmatch(matrix.sample_ids[0]):
        matrix = replace(matrix, sample_ids=[stem(Path(matrix.source))])
    values, scale, findings = matrix.values, options.scale, list[Finding]()
    if matrix.layout.name == SIGNALS.name:
        methylated, unmethylated = np.maximum(values, 0), np.maximum(_companion(matrix, "unmethylated"), 0)
        values, scale = share(methylated, methylated + unmethylated + SIGNAL_OFFSET), None
        raw = "its betas were computed from raw signals, with no normalisation; give the processed betas if you can"
        findings += [Finding(sample, raw, code="raw-signals") for sample in matrix.sample_ids]
    if (p_values := _detection_p_values(matrix)) is not None:
        if ((p_values < 0) | (p_values > 1)).any():
            raise InputError(f"{matrix.source}: has detection p-values outside 0 to 1; check that no column is shifted")
        limit = MAX_DETECTION_P if options.max_detection_p is None else options.max_detection_p
        detected = p_values <= limit
        failed = (p_values > limit) | ~(detected | np.isnan(values))
        values[~detected] = np.nan
        findings += _detection_findings(matrix.sample_ids, failed.mean(axis=1), limit)
    columns = beta_features(matrix.feature_ids)
    findings += [
        Finding(matrix.sample_ids[row], why, matrix.feature_ids[at], refuses=True, code="unreadable-cell")
        for (row, at), why in matrix.unread.items()
    ]
    features = Features(matrix.sample_ids, columns, values, findings=findings, notes=matrix.notes, ready_made=True)
    return as_betas(features, columns, scale, matrix.source)


def _detection_p_values(matrix: Matrix) -> Floats | None:
    if "detection" in matrix.companions:
        return _companion(matrix, "detection")
    bare = matrix.companions.get("p-value")
    return None if bare is None or np.isnan(bare).all(axis=1).any() else bare


def _companion(matrix: Matrix, key: str) -> Floats:
    """Every sample that has values needs one, or a failed probe would pass unseen."""
    values = matrix.companions[key] if key in matrix.companions else np.full_like(matrix.values, np.nan)
    lacking = np.isnan(values).all(axis=1) & ~np.isnan(matrix.values).all(axis=1)
    if lacking.any():
        header = {"detection": "Detection Pval", "unmethylated": "Unmethylated Signal"}[key]
        samples = [matrix.sample_ids[row] for row in np.flatnonzero(lacking)]
        raise InputError(
            f"{matrix.source}: has no {key} column for {listed(samples)}; "
            f"give each sample one, named like '{samples[0]} {header}'"
        )
    return values


def _detection_findings(samples: list[str], failed: Floats, limit: float) -> list[Finding]:
    findings = []
    for sample, own in zip(samples, failed.tolist(), strict=True):
        message = f"{own:.0%} of its probes failed detection (p over {limit:g}) and are missing; repeat the array"
        if own == 1:
            findings.append(Finding(sample, message, refuses=True, code="no-probe-detected"))
        elif own > SOME_FAILED:
            findings.append(
                Finding(sample, message, code="many-probes-failed" if own > MANY_FAILED else "probes-failed")
            )
    return findings
