"""Builds the ready-made scorers. After a change, run `python -m nodulekit_clinical.published.scorers`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from spox import Var

from nodulekit import ModelCard
from nodulekit.export import Graph, columns, const, op, write_scorer
from nodulekit.schema import CardModality, CardModel, Provenance, SizeCheck, Subset
from nodulekit_clinical import nodulekit_modalities
from nodulekit_clinical.published.conditions import GROWING, NO_RECENT_CANCER
from nodulekit_clinical.published.models import MODELS
from nodulekit_clinical.published.nodes import Node

_YOUNGEST_TO_QUIT = 10


_GROWTH_MM, _GROWTH_IN_VOLUME, _SLOWEST_DOUBLING_DAYS = 1.5, 1.25, 600
"""What Lung-RADS and the BTS guideline count as growth."""
_AGAINST_VOLUME = SizeCheck.of(("clinical", "diameter_mm"), ("clinical", "volume_mm3"), "volume")


class _Input:
    """The scorer's features and conditions, as a formula's patient."""

    def __init__(self, x: Var, modality: CardModality, graph: Graph) -> None:
        self.x = op.concat([x, *graph.conditions.values()], axis=1)
        self.columns, self.graph = modality.columns, graph
        self.positions = {column.concept: at for at, column in enumerate(self.columns)}

    def __contains__(self, concept: str) -> bool:
        return concept in self.positions

    def __getitem__(self, concept: str) -> Node:
        return Node(columns(self.x, self.positions[concept]))

    def among(self, concept: str, *levels: str) -> Node:
        codes = const([(self.columns[self.positions[concept]].categories or ()).index(level) for level in levels])
        matches = op.cast(op.equal(columns(self.x, [self.positions[concept]]), codes), to=np.float64)
        return Node(op.matmul(matches, const(np.ones(len(levels)))))

    def only_if(self, condition: Node, concept: str) -> Node:
        value = self[concept].or_zero_unless(condition)
        why = f"{concept} is missing, and this model needs it for a former smoker"
        self.graph.refuse(op.isnan(value.var), why, "needed-value")
        why = f"{concept} is ignored, as this is no former smoker"
        self.graph.flag(self[concept] > value, why, "columns-contradict")
        return value


def _guard_history(patient: _Input, graph: Graph) -> None:
    """Values of one row that cannot all be right, or that together put it outside the population."""
    if "pack_years" in patient:  # `Smoker: no` may mean not now, and taken as never it lowers the risk
        has_smoked = op.or_(patient["pack_years"] > 0, patient["years_since_quit"] > 0)
        why = "smoking was read as never, yet there are pack-years or years since quitting; write former if so"
        graph.flag(op.and_(patient.among("smoking", "never") > 0, has_smoked), why, "columns-contradict")
    if "years_since_cancer" in patient:
        is_recent = op.and_(patient["years_since_cancer"] < 5, patient["prior_extrathoracic_cancer"] > 0)
        graph.flag(is_recent, NO_RECENT_CANCER.message, "outside-conditions")


def _guard_size(patient: _Input, graph: Graph) -> None:
    diameter, doubling_time = patient["diameter"], patient["volume_doubling_time"]
    why = "diameter_mm is less than the short diameter; give the longest"
    graph.flag(diameter < patient["short_diameter"], why, "columns-contradict")
    is_wider = diameter - patient["previous_diameter"] > _GROWTH_MM
    is_larger = patient["volume"] > patient["previous_volume"] * (_GROWTH_IN_VOLUME - 1e-9)
    is_doubling = op.and_(doubling_time > 0, doubling_time < _SLOWEST_DOUBLING_DAYS)
    graph.flag(op.or_(op.or_(is_wider, is_larger), is_doubling), GROWING, "outside-conditions")


def build(name: str) -> bytes:
    model, [plugin] = MODELS[name], nodulekit_modalities()
    modality = CardModality(
        plugin=plugin.name,
        version=plugin.version,
        options={"for_formula": True},
        features=model.features,
        conditions=model.conditions,
    )
    card = ModelCard(
        name=name,
        published=True,
        modalities={"clinical": modality},
        models={"clinical": CardModel(modalities=("clinical",))},
        thresholds=(
            Subset(modalities=("clinical",), rule_out=model.rule_out, rule_in=model.rule_in, cutoff=model.cutoff),
        ),
        size_checks=(_AGAINST_VOLUME,) if any(own.concept == "volume" for own in model.conditions) else (),
        population=model.population,
        provenance=Provenance(citations=model.citations),
    )

    def log_odds(inputs: Mapping[str, Var], graph: Graph) -> tuple[Var, dict[str, Var]]:
        x = inputs["clinical"]
        whole = const([feature.unit is None for feature in modality.features], np.bool_)
        graph.refuse(op.and_(op.greater(x, op.floor(x)), whole), "{feature} must be a whole number", "impossible-value")
        patient = _Input(x, modality, graph)
        if any(feature.concept == "years_since_quit" for feature in modality.features):
            # A code for missing, such as 99, would all but erase the risk.
            too_young = patient["age"] - patient["years_since_quit"] < _YOUNGEST_TO_QUIT
            why = "years_since_quit is too long for this age; correct it or clear it"
            graph.refuse(too_young, why, "impossible-value")
        _guard_history(patient, graph)
        if "diameter" in patient:
            _guard_size(patient, graph)
        score = model.formula(patient).var
        return score, {"clinical": op.sigmoid(score)}

    return write_scorer(card, log_odds)


if __name__ == "__main__":
    for scorer in MODELS:
        Path(__file__).with_name(f"{scorer}.onnx").write_bytes(build(scorer))
