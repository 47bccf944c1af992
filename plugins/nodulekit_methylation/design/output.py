"""A design's files."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage

from nodulekit.outputs import checksums, output_folder, unchanged_files
from nodulekit.tables import write_csv
from nodulekit_methylation.design.panel_design import Design

MOST_ROWS_DRAWN = 2000
_HEAT_MAP, _STAMP = "heatmap.png", "A nodulekit panel design, with these files:\n"


def write_design(design: Design, pathways: pd.DataFrame | None, folder: Path) -> None:
    filters = pd.DataFrame(design.filters.items(), columns=["filter", "regions_left"])
    tables = {"sites": design.sites, "regions": design.regions, "filters": filters, "pathways": pathways}
    with output_folder(folder, _earlier_design(folder)) as scratch:
        for name, table in tables.items():
            if table is not None:
                with (scratch / f"{name}.csv").open("wb") as stream:
                    write_csv({column: table[column].to_numpy() for column in table.columns}, stream)
        rows = design.panel[["contig", "start", "end", "name"]].itertuples(index=False)
        (scratch / "panel.bed").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")
        _heat_map(design).savefig(scratch / _HEAT_MAP, dpi=150, metadata={"Comment": _STAMP + checksums(scratch)})


def _earlier_design(folder: Path) -> list[Path]:
    """The heat map lists the files written with it, so that a panel which someone has since edited is kept."""
    picture = folder / _HEAT_MAP
    text = picture.read_bytes().decode("latin-1") if picture.is_file() else ""
    return [picture, *unchanged_files(folder, text)] if _STAMP in text else []


def _heat_map(design: Design) -> Figure:
    """The strongest regions, clustered, by sample within group."""
    figure = Figure((8, 7), layout="constrained")
    strongest = np.argsort(-design.panel["area"].abs().to_numpy())[:MOST_ROWS_DRAWN]
    betas = design.betas.iloc[strongest]
    if betas.empty:
        figure.text(0.5, 0.5, "No region passed the filters", ha="center")
        return figure
    if len(betas) > 2:
        betas = betas.iloc[leaves_list(linkage(betas.fillna(0), "average"))]
    groups = list(dict.fromkeys(betas.columns.get_level_values(0)))
    widths = [betas[group].shape[1] for group in groups]
    panels = figure.subplots(1, len(groups), sharey=True, width_ratios=widths)
    for axes, group in zip(panels, groups, strict=True):
        image = axes.imshow(betas[group], aspect="auto", vmin=0, vmax=1, interpolation="nearest")
        axes.set(title=group, xticks=[], yticks=[])
        if betas.shape[1] <= 60:
            axes.set_xticks(range(betas[group].shape[1]), betas[group].columns, rotation=90, size=7, parse_math=False)
    if len(betas) <= 50:
        panels[0].set_yticks(range(len(betas)), betas.index, size=7, parse_math=False)
    figure.colorbar(image, ax=panels, label="beta", shrink=0.5)
    return figure
