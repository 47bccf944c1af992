"""Figures of performance."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from nodulekit import stats
from nodulekit.report.cells import show
from nodulekit.report.drawing import CLASSES, GREY, INK, PALETTE, WIDTH, as_svg, canvas, label
from nodulekit.schema.features import Floats, Ints
from nodulekit.stats.estimates import Scored
from nodulekit.stats.roc import area

MOST_LINES = 5
"""Beside the scorer's. More cannot be told apart, least of all in print."""
_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 1.5)))
_BAND_COLOURS = {"low": "#009e73", "intermediate": "#b9c0ca", "high": "#d55e00"}
_SQUARE = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}
_RARE = 0.2
"""Under this prevalence, risks and useful thresholds are low, and the axes close in on them."""

Style = dict[str, Any]


class Line(NamedTuple):
    rows: Scored
    is_risk: bool = True


def _styles() -> Iterator[Style]:
    """Each differs in both colour and dashes, so that a grey print still tells them apart."""
    return ({"color": colour, "ls": dashes, "lw": 1.2} for colour, dashes in zip(cycle(PALETTE), cycle(_DASHES)))


@as_svg
def curves(lines: Mapping[str, Line], prevalence: float | None = None, with_roc: bool = True) -> Figure:
    """ROC, calibration and decision curves. The first line is the scorer's; `prevalence` is a stated one."""
    columns = 3 if (longest := max(map(len, lines))) <= 26 else 2 if longest <= 52 else 1
    figure = canvas(3.4 + 0.19 * -(-len(lines) // columns))
    styles = [{"color": INK, "lw": 2, "zorder": 3}, *islice(_styles(), len(lines) - 1)]
    risks = [(line.rows, style) for line, style in zip(lines.values(), styles, strict=True) if line.is_risk]
    panels = figure.subplots(1, 3 if with_roc else 2)
    names = [label(name, 110) for name in lines]
    if with_roc:
        _roc(panels[0], [line.rows for line in lines.values()], styles)
        names = [f"{name}, AUC {area(*line.rows[:2]):.3f}" for name, line in zip(names, lines.values(), strict=True)]
    _calibration(panels[-2], risks, prevalence)
    _decision(panels[-1], risks, prevalence)
    for letter, axes, title in zip(
        "ABC", panels, ["ROC curve", "Calibration", "Decision curve"][-len(panels) :], strict=False
    ):
        axes.set_title(f"{letter}. {title}")
    figure.legend([Line2D([], [], **style) for style in styles], names, loc="outside lower center", ncols=columns)
    return figure


def _roc(axes: Axes, lines: Sequence[Scored], styles: Sequence[Style]) -> None:
    for rows, style in zip(lines, styles, strict=True):
        curve = stats.roc_curve(rows.y, rows.score)
        axes.plot(1 - curve.specificity, curve.sensitivity, **style)
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls=":")
    axes.set(xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity", **_SQUARE)


def _calibration(axes: Axes, lines: Sequence[tuple[Scored, Style]], prevalence: float | None) -> None:
    """With intervals for the first."""
    highest = 0.0
    for at, (rows, style) in enumerate(lines):
        groups = int(np.clip(len(rows.y) // 40, 3, 10))
        points = stats.calibration_curve(*rows, groups=groups, prevalence=prevalence)
        risk, (share, low, high) = [mean for mean, _ in points], np.transpose([share for _, share in points])
        axes.plot(risk, share, marker="o", ms=2.2 * style["lw"], **style)
        if not at:
            axes.vlines(risk, low, high, color=style["color"], lw=0.9)
        highest = max(highest, *risk, *(share if at else high))
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls=":")
    top = highest if (prevalence or lines[0][0].y.mean()) < _RARE else 1
    limits = (-0.02 * top, 1.02 * top)
    axes.set(xlabel="Predicted risk", ylabel="Share malignant", xlim=limits, ylim=limits)


def _decision(axes: Axes, lines: Sequence[tuple[Scored, Style]], stated: float | None) -> None:
    """With a band around the first, whose prevalence serves for all."""
    y, risk, patient = lines[0][0]
    prevalence = stated or float(y.mean())
    top = 0.5 if prevalence < _RARE else 1
    thresholds = top * np.linspace(0.01, 0.99, 99)
    for rows, style in lines:
        benefit = stats.net_benefit(rows.y, rows.score, thresholds, prevalence)
        axes.plot(thresholds, benefit.standardised, **style)
    _, low, high = np.transpose(stats.net_benefit_intervals(y, risk, thresholds, patient, stated, standardised=True))
    axes.fill_between(thresholds, low, high, color=INK, alpha=0.13, lw=0)
    references = axes.plot(thresholds, benefit.treat_all / prevalence, color=GREY, lw=1, ls="--")
    references += axes.plot([0, 1], [0, 0], color=GREY, lw=0.8, ls=":")
    axes.legend(references, ["Treat all", "Treat none"], loc="upper right", fontsize=8, borderaxespad=0)
    axes.set(xlabel="Risk threshold", ylabel="Standardised net benefit", xlim=(0, top), ylim=(-0.08, 1.05))


@as_svg
def roc_by_level(groupings: Mapping[str, Mapping[str, Scored]]) -> Figure:
    """A panel for each grouping, with a curve for each of its levels."""
    figure = canvas(4.0)
    for axes, (name, levels) in zip(
        figure.subplots(1, len(groupings), squeeze=False)[0], groupings.items(), strict=True
    ):
        styles: list[Style] = [style | {"lw": 1.5} for style in islice(_styles(), len(levels))]
        _roc(axes, list(levels.values()), styles)
        names = [
            f"{label(level, 24)} (n = {len(y):,}), AUC {area(y, risk):.2f}" for level, (y, risk, _) in levels.items()
        ]
        axes.legend([Line2D([], [], **style) for style in styles], names, loc="lower right", fontsize=8)
        axes.set(title=f"By {label(name)}", aspect="equal")
    return figure


@as_svg
def risks_by_level(benign: Floats, groupings: Mapping[str, Mapping[str, Floats]]) -> Figure:
    """A panel for each grouping, with a box for the benign nodules and one for each level of the cancers."""
    heights = [1.0 + 0.27 * (len(levels) + 1) for levels in groupings.values()]
    figure = canvas(sum(heights))
    panels = figure.subplots(len(groupings), 1, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (name, levels) in zip(panels, groupings.items(), strict=True):
        boxes = [(CLASSES[0][0], benign), *levels.items()]
        for at, (_, risks) in enumerate(boxes):
            colour = CLASSES[min(at, 1)][1]
            least, lower, median, upper, most = np.quantile(risks, [0, 0.25, 0.5, 0.75, 1])
            axes.plot([least, most], [at, at], color=colour, lw=0.9)
            axes.add_patch(Rectangle((lower, at - 0.3), upper - lower, 0.6, fc="white", ec=colour, lw=1.2, zorder=3))
            axes.plot([median, median], [at - 0.3, at + 0.3], color=colour, lw=2.2, solid_capstyle="butt", zorder=4)
        axes.set_yticks(range(len(boxes)), [f"{label(level, 36)} (n = {len(risks):,})" for level, risks in boxes])
        axes.set(title=f"By {label(name)}", xlabel="Risk", xlim=(0, 1), ylim=(len(boxes) - 0.4, -0.6))
    return figure


@as_svg
def bands_over_splits(counts: Ints, y: Ints) -> Figure:
    """`counts` has, for each patient, how many splits gave each band. Patients alike are drawn as one step."""
    figure = canvas(3.0)
    panels = figure.subplots(1, 2, sharey=True)
    for outcome, axes in enumerate(panels):
        kinds, patients = np.unique(counts[y == outcome], axis=0, return_counts=True)
        order = np.argsort(kinds[:, 2] - kinds[:, 0], kind="stable")
        edges, top = np.append(0, np.cumsum(patients[order])), np.zeros(len(kinds))
        for (name, colour), splits in zip(_BAND_COLOURS.items(), kinds[order].T, strict=True):
            if len(splits):
                axes.stairs(top + splits, edges, baseline=top, fill=True, color=colour, label=f"{name} band")
            top = top + splits
        axes.set(title=f"{CLASSES[outcome][0]} (n = {edges[-1]:,})", xlabel="Patients", xlim=(0, max(edges[-1], 1)))
    panels[1].set(ylim=(0, counts.sum(axis=1).max()))
    panels[0].set_ylabel("Splits")
    panels[0].yaxis.get_major_locator().set_params(integer=True)
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


@as_svg
def risks_by_band(rows: Scored, band: np.ndarray, thresholds: Mapping[str, float], offered: Collection[str]) -> Figure:
    """A histogram for each class, each bar divided by the bands that its nodules were given."""
    figure, edges = canvas(3.7), np.linspace(0, 1, 51)
    colours = {name: colour for name, colour in _BAND_COLOURS.items() if name in offered}
    panels = figure.subplots(2, 1, sharex=True)
    for y, axes in enumerate(panels):
        top = np.zeros(len(edges) - 1)
        for name, colour in colours.items():
            counts = np.histogram(rows.score[(rows.y == y) & (band == name)], edges)[0]
            axes.stairs(top + counts, edges, baseline=top, fill=True, color=colour, label=f"{name} band")
            top = top + counts
        for risk in thresholds.values():
            axes.axvline(risk, color=INK, lw=0.9, ls="--")
        axes.set(title=f"{CLASSES[y][0]} (n = {int(top.sum()):,})", ylabel="Nodules", xlim=(0, 1))
        axes.yaxis.get_major_locator().set_params(integer=True, nbins=4)
    panels[1].set_xlabel("Risk")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


class ForestRow(NamedTuple):
    group: str
    level: str
    malignant: int
    benign: int
    auc: stats.Estimate | stats.NotEstimable


@as_svg
def forest(rows: Sequence[ForestRow], overall: float) -> Figure:
    lines: list[ForestRow | str] = []
    for at, row in enumerate(rows):
        lines += [row] if at and row.group == rows[at - 1].group else [row.group, row]
    height = 0.75 + 0.21 * len(lines)
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((0.44, 0.5 / height, 0.36, 1 - 0.75 / height))

    def write(x: float, y: float, text: str, **style: Any) -> None:
        axes.text((x - 0.44) / 0.36, y, text, transform=axes.get_yaxis_transform(), va="center", **style)

    for x, heading in ((0.35, "Malignant"), (0.42, "Benign"), (0.99, "AUC (95% CI)")):
        write(x, -1, heading, ha="right", weight="bold")
    lows = [row.auc.low for row in rows if isinstance(row.auc, stats.Estimate)]
    for y, line in enumerate(lines):
        if isinstance(line, str):
            write(0.005, y, label(line), weight="bold")
            continue
        write(0.02, y, label(line.level))
        write(0.35, y, f"{line.malignant:,}", ha="right")
        write(0.42, y, f"{line.benign:,}", ha="right")
        if isinstance(line.auc, stats.Estimate):
            axes.plot(line.auc[1:], [y, y], color=PALETTE[0])
            axes.plot(line.auc.value, y, "s", color=PALETTE[0], ms=4.5)
            write(0.99, y, show(line.auc), ha="right")
        else:
            write(0.99, y, show(line.auc), ha="right", color="#566170", style="italic", backgroundcolor="white", size=8)
    axes.axvline(overall, color=INK, lw=0.8, ls="--")
    axes.axvline(0.5, color=GREY, lw=0.8, ls=":")
    axes.set(xlim=(min([0.5, *lows]) - 0.02, 1.005), ylim=(len(lines) - 0.4, -0.6), yticks=[], xlabel="AUC")
    axes.spines["left"].set_visible(False)
    return figure


@as_svg
def flow(stages: Sequence[tuple[str, str, bool]]) -> Figure:
    """Boxes from top to bottom, each with what was left out on the way, and whether it branches from the first."""
    figure = Figure((WIDTH, 0.85 * len(stages) - 0.2))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(len(stages) - 0.6, -0.4))
    axes.set_axis_off()

    def box(x: float, y: float, width: float, text: str, colour: str) -> None:
        """Lines are placed one by one, so that they stay centred in any font."""
        lines = text.split("\n")
        height = 0.14 + 0.21 * len(lines)
        axes.add_patch(Rectangle((x - width / 2, y - height / 2), width, height, fc=colour, ec=INK, lw=0.8, zorder=2))
        for at, line in enumerate(lines):
            axes.text(x, y + 0.21 * (at - (len(lines) - 1) / 2), label(line, 80), ha="center", va="center")

    line: dict[str, Any] = {"color": INK, "lw": 0.8, "zorder": 1}
    for y, (text, left_out, from_top) in enumerate(stages):
        box(0.42, y, 0.5, text, "#f2f4f7")
        if from_top:
            axes.plot([0.17, 0.12, 0.12, 0.164], [0, 0, y, y], marker=">", markevery=[3], ms=5, **line)
        elif y:
            axes.plot([0.42, 0.42], [y - 0.75, y - 0.33], marker="v", markevery=[1], ms=5, **line)
        if left_out:
            level = y if from_top else y - 0.55
            axes.plot([0.42, 0.72], [level, level], **line)
            box(0.84, level, 0.24, left_out, "white")
    return figure
