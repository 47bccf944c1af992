"""Builds the ready-made scorers. After a change, run `python -m nodulekit_clinical.published.scorers`."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path

import numpy as np
from spox import Var

from nodulekit import ModelCard
from nodulekit.export import Graph, columns, const, op, write_scorer
from nodulekit.schema import CardModality, CardModel, Provenance, SizeCheck, Subset
from nodulekit_clinical import nodulekit_modalities
from nodulekit_clinical.published.conditions import GROWING, GROWTH_MM, NEVER_SMOKED, NO_RECENT_CANCER
from nodulekit_clinical.published.models import MODELS
from nodulekit_clinical.published.nodes import Node

_YOUNGEST_TO_QUIT = 10
_GROWTH_IN_VOLUME, _SLOWEST_DOUBLING_DAYS = 1.25, 600
"""What the BTS guideline counts as growth."""
_ROUNDING = 1e-9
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
    if "never_smoker" in patient:
        only_pack_years_tell = op.isnan(patient["smoking"].var)
        graph.flag(op.and_(only_pack_years_tell, patient["pack_years"] < _ROUNDING), NEVER_SMOKED, "outside-conditions")
    if "years_since_quit" in patient:  # `Smoker: no` may mean not now, and taken as never it lowers the risk
        has_smoked = op.or_(patient["pack_years"] > 0, patient["years_since_quit"] > 0)
        why = "smoking was read as never, yet there are pack-years or years since quitting; write former if so"
        graph.flag(op.and_(patient.among("smoking", "never") > 0, has_smoked), why, "columns-contradict")
    if "years_since_cancer" in patient:
        is_recent = op.and_(patient["years_since_cancer"] < 5, patient["prior_extrathoracic_cancer"] > 0)
        graph.flag(is_recent, NO_RECENT_CANCER.message, "outside-conditions")


def _guard_size(patient: _Input, graph: Graph) -> None:
    diameter = patient["diameter"]
    why = "diameter_mm is less than the short diameter; give the longest"
    graph.flag(diameter < patient["short_diameter"], why, "columns-contradict")
    is_too_small = op.or_(*(patient[other] - diameter > GROWTH_MM for other in ("mean_diameter", "solid_diameter")))
    why = "diameter_mm is less than the mean or the solid diameter; check them, and their units"
    graph.flag(is_too_small, why, "columns-contradict")


def _guard_growth(patient: _Input, graph: Graph) -> None:
    """A doubling time that only restates two sizes, as the one from `extract` does, leaves it to those sizes."""
    doubling_time = patient["volume_doubling_time"]
    factor = 2 ** (patient["scan_interval"] / doubling_time)
    by_volume = patient["volume"] / patient["previous_volume"]
    by_diameter = (patient["diameter"] / patient["previous_diameter"]) ** 3
    restates_sizes = op.or_(*((factor / ratio - 1) ** 2 < _ROUNDING**2 for ratio in (by_volume, by_diameter)))
    is_fast = op.and_(doubling_time > 0, doubling_time < _SLOWEST_DOUBLING_DAYS)
    signs = (
        patient["diameter"] - patient["previous_diameter"] > GROWTH_MM,
        patient["solid_diameter"] - patient["previous_solid_diameter"] > GROWTH_MM,
        by_volume > _GROWTH_IN_VOLUME - _ROUNDING,
        op.and_(is_fast, op.not_(restates_sizes)),
    )
    graph.flag(reduce(op.or_, signs), GROWING, "outside-conditions")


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
            _guard_growth(patient, graph)
        score = model.formula(patient).var
        return score, {"clinical": op.sigmoid(score)}

    return write_scorer(card, log_odds)


if __name__ == "__main__":
    for scorer in MODELS:
        Path(__file__).with_name(f"{scorer}.onnx").write_bytes(build(scorer))
