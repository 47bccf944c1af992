"""The panel's markers, how often the folds agreed on them, and what other sizes would give."""

from collections.abc import Iterator

from nodulekit.evaluation.interval import Interval
from nodulekit.evaluation.scored import Evaluation
from nodulekit.report.document import Block, Figure, Row, Table
from nodulekit.report.marker_charts import panel_chart


def panel_blocks(evaluation: Evaluation, scorer_auc: Interval | None) -> Iterator[Block]:
    if (panel := evaluation.panel) is None:
        return
    folds = len(set(evaluation.folds or ()))
    own = [marker for marker in panel.markers if marker.rank]
    yield (
        f"The scorer takes {len(own)} assay marker(s) beside the free inputs. Each fold chose a panel of its own, and "
        f"{sum(2 * marker.folds > folds for marker in own)} of the scorer's markers were in most of them. The "
        "validated AUC is that of choosing a panel in this way; markers that few folds chose are interchangeable, or "
        "are noise."
    )
    yield Figure(
        "panel",
        "(A) Held-out AUC by the number of markers, with its 95% interval, from the logistic regression that chooses "
        "them; the diamond is the scorer. Choosing a size from this curve makes its AUC a little optimistic. "
        "(B) How many folds chose each marker.",
        panel_chart(panel, scorer_auc, folds),
    )
    yield Table(
        "panel-markers",
        "The markers that the scorer or a fold chose.",
        [
            {"Modality": m.modality, "Marker": m.marker, "Place in the scorer's panel": m.rank, "Folds": m.folds}
            for m in sorted(panel.markers, key=lambda marker: marker.rank or panel.size + 1)
        ],
        "The file also has the markers that only folds chose.",
        shown=len(own),
    )
    rows: list[Row] = [{"Markers": size, "AUC": auc.estimate} for size, auc in panel.auc_by_size.items()]
    yield Table("panel-sizes", "Held-out AUC by the size of the panel.", rows, shown=0)
