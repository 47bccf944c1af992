"""Figures of what the risks rest on: importance, and the panel."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from nodulekit.evaluation.importance import Importance
from nodulekit.evaluation.interval import Interval
from nodulekit.evaluation.panel_sizes import PanelResults
from nodulekit.report.drawing import GREY, INK, PALETTE, as_svg, canvas, label

_BAR, _PALE = "#8fc1e3", "#c9ced6"
_MOST_MARKERS = 20


@as_svg
def importance_chart(groups: Mapping[str, Sequence[Importance]]) -> Figure:
    """A panel for each group, one above the other."""
    heights = [0.45 + 0.21 * len(results) for results in groups.values()]
    figure = canvas(sum(heights) + 0.5)
    panels = figure.subplots(len(groups), 1, height_ratios=[len(own) for own in groups.values()], squeeze=False)[:, 0]
    for axes, (title, results) in zip(panels, groups.items(), strict=True):
        names = [label(f"{own.modality}: {own.feature}" if own.feature else own.modality, 60) for own in results]
        axes.barh(range(len(results)), [own.mean for own in results], color=_BAR, height=0.7)
        for place, own in enumerate(results):
            falls = [fall or 0 for fall in own.by_fold]
            axes.plot(falls, np.full(len(falls), place), "o", color=INK, ms=2.6)
        axes.axvline(0, color=GREY, lw=0.8)
        axes.set_yticks(range(len(results)), names)
        axes.set(title=title, ylim=(len(results) - 0.5, -0.5))
    panels[-1].set_xlabel("Fall in held-out AUC")
    return figure


@as_svg
def panel_chart(panel: PanelResults, scorer_auc: Interval | None, folds: int) -> Figure:
    markers = panel.markers[:_MOST_MARKERS]
    figure = canvas(max(3.4, 1.2 + 0.18 * len(markers)))
    by_size, chosen = figure.subplots(1, 2, width_ratios=[3, 2])
    sizes, aucs = list(panel.auc_by_size), panel.auc_by_size.values()
    by_size.fill_between(sizes, [auc.low for auc in aucs], [auc.high for auc in aucs], color=_BAR, alpha=0.35, lw=0)
    by_size.plot(sizes, [auc.value for auc in aucs], "o-", color=PALETTE[0], ms=3, label="Logistic regression")
    if scorer_auc:
        size = sum(marker.rank is not None for marker in panel.markers)
        by_size.plot([size, size], [scorer_auc.low, scorer_auc.high], color=INK)
        by_size.plot(size, scorer_auc.value, "D", color=INK, label="Scorer")
    by_size.set(title="A. Size of the panel", xlabel="Assay markers", ylabel="Held-out AUC")
    by_size.legend(loc="lower right")
    colours = [_PALE if marker.rank is None else PALETTE[0] for marker in markers]
    chosen.barh(range(len(markers)), [marker.folds for marker in markers], color=colours, height=0.7)
    chosen.set_yticks(range(len(markers)), [label(f"{marker.modality}: {marker.marker}", 36) for marker in markers])
    chosen.set(title="B. Markers chosen", xlabel="Folds", xlim=(0, folds), ylim=(len(markers) - 0.5, -0.5))
    kinds = [Patch(color=PALETTE[0], label="In the scorer's panel"), Patch(color=_PALE, label="Only in folds")]
    figure.legend(handles=kinds, loc="outside lower right", ncols=2)
    for axes in (by_size, chosen):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
