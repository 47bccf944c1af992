"""Which modalities and features the held-out risks rest on."""

from collections.abc import Iterator, Sequence

from nodulekit.evaluation.importance import MOST_FEATURES, TOP, Importance
from nodulekit.report.cells import Cell
from nodulekit.report.document import Block, Figure, Table
from nodulekit.report.marker_charts import importance_chart

_DRAWN = 15


def importance_blocks(results: Sequence[Importance]) -> Iterator[Block]:
    modalities = [result for result in results if result.feature is None]
    features = [result for result in results if result.feature is not None]
    drawn = {"Modalities": modalities if len(modalities) > 1 else [], "Features": features[:_DRAWN]}
    if any(drawn.values()):
        yield Figure(
            "importance",
            "The fall in held-out AUC when a modality or a feature is shuffled between nodules. Bars are means, and "
            "dots are folds. Features that carry the same information cover for each other, so each can look small.",
            importance_chart({title: own for title, own in drawn.items() if own}),
        )
    yield Table(
        "importance-modalities",
        "Importance of the modalities.",
        [{"Modality": result.modality, **_row(result, "Folds in which first")} for result in modalities],
        "This is what the fitted scorer rests on. What a modality adds, once the others can be refitted, is less.",
    )
    yield Table(
        "importance-features",
        "Importance of the features, and its stability over the folds.",
        [
            {
                "Modality": result.modality,
                "Feature": result.feature,
                **_row(result, f"Folds in top {TOP}"),
                "Folds tried": sum(fall is not None for fall in result.by_fold),
            }
            for result in features
        ],
        f"Each fold tries the {MOST_FEATURES} features, at most, that its scorer uses most. The others count as 0.",
        shown=TOP,
    )


def _row(result: Importance, leading: str) -> dict[str, Cell]:
    return {
        "Fall in AUC": result.mean,
        "SD over folds": result.sd,
        leading: result.folds_in_top,
        "Folds": len(result.by_fold),
    }
