"""Which pathways hold more of the panel's genes than chance would give them."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, hypergeom

from nodulekit import InputError
from nodulekit.files import read_text
from nodulekit_methylation.genome.columns import read_columns
from nodulekit_methylation.genome.regions import read_intervals

PROMOTER = 2000
"""A region or CpG counts for a gene when it lies within this many bases of it."""


def read_genes(path: Path) -> pd.DataFrame:
    columns = read_columns(path)
    if columns.width < 4:
        raise InputError(f"{path}: has no fourth column; put each gene's name there")
    genes = pd.DataFrame(read_intervals(columns), columns=["contig", "start", "end"])
    return genes.assign(name=[name.upper() for name in columns.text(columns.named("gene", "name") or 4)])


def read_gene_sets(path: Path) -> dict[str, set[str]]:
    """GMT: a name, a description and the genes on each line, separated by tabs."""
    rows = [[cell.strip() for cell in line.split("\t")] for line in read_text(path).splitlines() if line.strip()]
    sets = {row[0]: {gene.upper() for gene in row[2:] if gene} for row in rows if len(row) > 2}
    if not sets:
        raise InputError(f"{path}: has no gene set; a GMT line is a name, a description and genes, between tabs")
    return sets


def genes_near(genes: pd.DataFrame, places: pd.DataFrame) -> set[str]:
    """`places` are sorted, disjoint BED intervals."""
    found: set[str] = set()
    for contig, here in places.groupby("contig"):
        own = genes[genes["contig"] == contig]
        begun = np.searchsorted(here["start"], own["end"] + PROMOTER)
        found.update(own["name"][begun > np.searchsorted(here["end"], own["start"] - PROMOTER, side="right")])
    return found


def over_representation(
    panel: pd.DataFrame, sites: pd.DataFrame, genes: pd.DataFrame, sets: dict[str, set[str]]
) -> pd.DataFrame:
    """Hypergeometric tests. The background is the genes that are in some set and near a tested CpG."""
    tested = genes_near(genes, sites.assign(start=sites["position"] - 1, end=sites["position"] + 1))
    background = tested & set().union(*sets.values())
    if not background:
        raise InputError(
            "no gene near a tested CpG is in any gene set; the gene BED must be on the counts' genome build, "
            "and name genes as the GMT file does"
        )
    chosen = genes_near(genes, panel) & background
    rows = [
        (name, len(members & background), len(members & chosen), " ".join(sorted(members & chosen)))
        for name, members in sets.items()
        if members & background
    ]
    table = pd.DataFrame(rows, columns=["pathway", "size", "in_panel", "genes"])
    table.insert(3, "expected", table["size"] * len(chosen) / len(background))
    table.insert(4, "p_value", hypergeom.sf(table["in_panel"] - 1, len(background), table["size"], len(chosen)))
    table.insert(5, "fdr", false_discovery_control(table["p_value"].clip(0, 1)))
    return table.sort_values("p_value", kind="stable")
