"""Figures of the data itself. Values are drawn as ranks, so that neither units nor outliers rule them."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse.linalg import svds
from scipy.stats import rankdata

from nodulekit.evaluation.groups import Grouping
from nodulekit.report.drawing import CLASSES, PALETTE, WIDTH, as_svg, canvas, label
from nodulekit.schema.features import Floats, Ints

MOST_COLUMNS = 1000
_COLOURS = colormaps["RdBu_r"].with_extremes(bad="#9aa1ab")


def _percentiles(values: Floats) -> Floats:
    """Of each column, from 0 to 1; NaN stays."""
    known = np.maximum(np.isfinite(values).sum(axis=0), 1)
    return np.asarray((rankdata(values, axis=0, nan_policy="omit") - 0.5) / known)


def _clustered(points: Floats) -> Ints:
    if len(points) < 3:
        return np.arange(len(points))
    return np.asarray(leaves_list(linkage(np.nan_to_num(points, nan=0.5), "ward")))


def _by_class(values: Floats, groups: Sequence[Ints], names: Sequence[str], unit: str, scale: str) -> Figure:
    """One image for each class, with a row for each column of `values`."""
    figure = canvas(max(0.7 + 0.17 * len(names), 1.7))
    widths = [max(len(rows), 0.2 * sum(map(len, groups))) for rows in groups]
    panels: Sequence[Axes] = figure.subplots(1, 2, width_ratios=widths)
    for axes, rows, (title, _) in zip(panels, groups, CLASSES, strict=True):
        shown = values[rows].T if len(rows) else np.full((len(names), 1), np.nan)
        image = axes.imshow(shown, _COLOURS, vmin=0, vmax=1, aspect="auto", interpolation="none")
        axes.set(title=title, xlabel=f"{len(rows):,} {unit}", xticks=[], yticks=[], frame_on=False)
    panels[0].set_yticks(range(len(names)), [label(name, 52) for name in names], fontsize=8)
    panels[0].tick_params(length=0)
    figure.colorbar(image, ax=panels, label=scale, ticks=[0, 0.5, 1], fraction=0.015, pad=0.01)
    return figure


def _thinned(rows: Ints, total: int) -> Ints:
    return rows[:: -(-total // MOST_COLUMNS)]


@as_svg
def heat_map(values: Floats, names: Sequence[str], y: Ints) -> Figure:
    ranks = _percentiles(values)
    order, groups = _clustered(ranks.T), [_thinned(np.flatnonzero(y == k), len(y)) for k in (0, 1)]
    groups = [rows[_clustered(ranks[rows])] for rows in groups]
    return _by_class(ranks[:, order], groups, [names[at] for at in order], "nodules", "Rank in the cohort")


@as_svg
def agreement(risks: Floats, names: Sequence[str], y: Ints) -> Figure:
    """The first column of `risks` orders the patients."""
    order = np.argsort(risks[:, 0], kind="stable")
    return _by_class(risks, [order[y[order] == k] for k in (0, 1)], names, "patients", "Risk")


@as_svg
def principal_components(modalities: Mapping[str, Floats], colouring: Grouping) -> Figure:
    across = min(max(len(modalities), 2), 4 if len(modalities) in (4, 7, 8) else 3)
    down = -(-len(modalities) // across)
    figure, colouring = canvas(0.6 + down * min(WIDTH / across, 3.4)), colouring.with_gaps.largest(len(PALETTE))
    for at, (name, values) in enumerate(modalities.items()):
        # Shuffled, so that no group is drawn over all the others.
        rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(values).any(axis=1)))[:3000]
        centred = np.nan_to_num(_percentiles(values[rows]) - 0.5)
        vectors, lengths, _ = svds(centred, 2, random_state=0)
        (second, first), shares = (vectors * lengths).T, lengths**2 / np.sum(centred**2)
        axes = figure.add_subplot(down, across, at + 1)
        colours = np.array(PALETTE)[colouring.codes[rows]]
        axes.scatter(first, second, 6 if len(rows) > 500 else 16, colours, alpha=0.75, lw=0, rasterized=True)
        axes.set(title=label(name, 28), xticks=[], yticks=[])
        axes.set(xlabel=f"PC1 ({shares[1]:.0%})", ylabel=f"PC2 ({shares[0]:.0%})")
    handles = [axes.scatter([], [], 24, colour) for colour in PALETTE[: len(colouring.levels)]]
    names = [label(level, 20) for level in colouring.levels]
    figure.legend(
        handles,
        names,
        loc="outside lower center",
        ncols=10 if max(map(len, names)) < 10 else 5,
        columnspacing=1,
        handletextpad=0,
    )
    return figure
