"""Ready-made tables: a row per sample, or a matrix with a row per probe or CpG."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulekit import Feature, Features, InputError, wanted_columns
from nodulekit.tables import MatrixLayout, Table, parse_matrix, read_features, read_table, write_csv
from nodulekit.vocabulary import name_key, split_unit
from nodulekit_methylation.betas import BETA_NAME, as_betas, beta_feature, depth_feature, region_columns, share
from nodulekit_methylation.formats.arrays import CBIOPORTAL, PROBES, array_features, read_array
from nodulekit_methylation.formats.contexts import is_cpg_context
from nodulekit_methylation.options import MethylationOptions
from nodulekit_methylation.panel import Panel, contig_name

_CONTIG, _POSITION = "chr(?:om(?:osome)?)?|contig|seqnames", "pos(?:ition)?"


def read_table_file(path: Path, layout: MatrixLayout | None, options: MethylationOptions) -> Features:
    features = read_array(path, layout, options)
    return read_betas(read_table(path), options) if features is None else _for_panel(features, options, str(path))


def read_betas(table: Table, options: MethylationOptions) -> Features:
    """A column's name, the panel or the scorer says whether it holds betas, and only `scale` how they are written."""
    features = _by_probe(table, options)
    return _for_panel(_by_sample(table, options) if features is None else features, options, table.source)


def _by_sample(table: Table, options: MethylationOptions) -> Features:
    features = read_features(table)
    known = _known_betas(options)
    columns = [_beta_column(name, known) for name in features.names]
    for own, beta in zip(features.columns, columns, strict=True):
        if beta and own.categories is not None:
            raise InputError(f"{table.source}, column {own.name!r}: holds text; give betas from 0 to 1")
    if options.features == "depth":
        pairs = zip(columns, features.columns, strict=True)
        return replace(features, columns=tuple(depth_feature(site) if site else own for site, own in pairs))
    features = _with_stated_percentages(features, columns, table.source, options.scale)
    return as_betas(features, columns, options.scale, table.source)


def _known_betas(options: MethylationOptions) -> dict[str, Feature]:
    """The panel's regions, and the columns that were betas in training, by name and by name key."""
    trained = [
        beta_feature(column.name)
        for column in wanted_columns() or ()
        if (column.minimum, column.maximum, column.unit, column.categories) == (0, 1, None, None)
        and not BETA_NAME.fullmatch(column.name)
    ]
    panel = options.load_panel() if options.features in ("regions", "comethylation") else None
    known = {column.name: column for column in (*trained, *(region_columns(panel) if panel else ()))}
    return {name_key(name): column for name, column in known.items()} | known


def _beta_column(name: str, known: dict[str, Feature]) -> Feature | None:
    if name in known:
        return known[name]
    if BETA_NAME.fullmatch(name):
        return beta_feature(name)
    bare, unit = split_unit(name)
    name = bare if unit == "%" else name
    return beta_feature(name) if name_key(name) in known else None


def _with_stated_percentages(
    features: Features, columns: list[Feature | None], source: str, scale: str | None
) -> Features:
    stated = [at for at, own in enumerate(features.columns) if own.unit == "%" and columns[at]]
    if stated and scale == "m-value":
        raise InputError(f"{source}, column {features.names[stated[0]]!r}: is in percent; remove the option `scale`")
    if not stated or scale == "percent":
        return features
    values = features.matrix.copy()
    values[:, stated] /= 100
    return replace(features, values=values)


def _by_probe(table: Table, options: MethylationOptions) -> Features | None:
    """None for a table with a row per sample."""
    header = list(table.columns)
    probes = next((name for name in header[:4] + header[-1:] if _names_probes(table, name)), None)
    if probes and BETA_NAME.fullmatch(probes):
        raise InputError(f"{table.source}: its first row is the probe {probes!r}; add a header that names the samples")
    is_cbioportal = CBIOPORTAL.fits(header)
    names = table.text(probes) if probes else _loci(table)
    if not (names or is_cbioportal):
        return None
    for line, fault in table.faults.items():
        raise InputError(f"{table.source}, row {line} {fault}")
    if context := table.find("context"):
        rows = np.flatnonzero([is_cpg_context(cell) is not False for cell in table.text(context)])
        table, names = table.take(rows), [names[row] for row in rows]
    # Beside a column of probes, pandas' and R's unnamed first column is only the row number.
    cells = {name: table.text(name) for name in header if is_cbioportal or name not in (probes, "sample_id")}
    text = io.BytesIO()
    write_csv(cells if is_cbioportal else {"ID_REF": names, **cells}, text)
    layout = CBIOPORTAL if is_cbioportal else PROBES
    return array_features(parse_matrix(text.getvalue().decode(), table.source, layout), options)


def _for_panel(features: Features, options: MethylationOptions, source: str) -> Features:
    panel = options.load_panel() if options.features == "regions" else None
    return _region_means(features, panel, source) if panel else features


def _region_means(features: Features, panel: Panel, source: str) -> Features:
    """A matrix has no counts, so a region's CpGs weigh equally. A table of the regions themselves stays as it is."""
    places = {at: c.annotations for at, c in enumerate(features.columns) if "position" in c.annotations}
    if not places or set(features.names) & {region.name for region in panel.regions}:
        return features
    loci = np.array([panel.origin(str(p["contig"])) + int(str(p["position"])) - 1 for p in places.values()])
    betas = features.matrix.T[list(places)][np.argsort(loci)]
    bounds = [(panel.origin(r.contig) + r.start, panel.origin(r.contig) + r.end) for r in panel.regions]
    first, stop = np.searchsorted(np.sort(loci), np.array(bounds).T)
    if not (stop > first).any():
        raise InputError(f"{source}: none of its CpGs lies in the panel; check that both are of one genome build")
    parts = [betas[low:high] for low, high in zip(first, stop, strict=True)]
    sums, measured = [np.nansum(part, axis=0) for part in parts], [np.isfinite(part).sum(axis=0) for part in parts]
    means = share(np.array(sums), np.array(measured)).T
    sites = {features.columns[at].name for at in places}
    findings = [f._replace(message=f.text, feature=None) if f.feature in sites else f for f in features.findings]
    others = [at for at in range(len(features.columns)) if at not in places]
    columns = (*region_columns(panel), *(features.columns[at] for at in others))
    values = np.hstack([means, features.matrix[:, others]])
    return replace(features, columns=columns, values=values, censoring=None, findings=findings, ready_made=False)


def _loci(table: Table) -> list[str]:
    """The name of each row, if columns give its place. `pos` is 1-based; two bases from `start` are a BED's CpG."""
    contig, position, start, end = (
        next((name for name in table.columns if re.fullmatch(pattern, name_key(name))), None)
        for pattern in (_CONTIG, _POSITION, "start", "end")
    )
    if not (contig and (first := position or start)):
        return []
    low, high = (table.numbers(name).values for name in (first, position or end or first))
    for row in np.flatnonzero(~((low % 1 == 0) & (high % 1 == 0) & (high >= low))).tolist():
        raise InputError(f"{table.where(row, first)}: is no position; correct it")
    if ((high - low != 0) & (high - low != 2)).any():
        raise InputError(
            f"{table.source}: its intervals could be counted from 0 or from 1; "
            "name each row in one column instead, such as chr3:119527857 by its 1-based C"
        )
    return [f"{contig_name(c)}:{p:.0f}" for c, p in zip(table.text(contig), low + (high > low), strict=True)]


def _names_probes(table: Table, column: str) -> bool:
    cells = table.take(np.arange(min(len(table), 100))).text(column)
    return 2 * sum(bool(BETA_NAME.fullmatch(cell)) for cell in cells) > len(cells)
