"""From a fused score to the outputs: calibration and thresholds for each combination of modalities."""

from collections.abc import Mapping

import numpy as np
from spox import Tensor, Var, argument

from nodulekit.export.graph import Graph, any_column, columns, const, op, stack_columns
from nodulekit.schema.card import ModelCard, Subset
from nodulekit.schema.combination import Combination
from nodulekit.schema.features import Floats

MIN_CALIBRATION_PATIENTS = 5
NO_FINITE_RISK = "the model gives no finite risk for these values"


def last_stage_tables(card: ModelCard) -> dict[str, Floats]:
    """The named initialisers, one row per combination. Row 0 has no modality, and is never used."""
    subsets = [Subset(modalities=()), *card.thresholds]
    unoffered = {"rule_out": -np.inf, "rule_in": np.inf, "cutoff": np.inf}
    limits = [
        [never if getattr(s, name) is None else getattr(s, name) for name, never in unoffered.items()] for s in subsets
    ]
    return {
        "calibration": np.array([[s.slope, s.intercept] for s in subsets], float),
        "thresholds": np.array(limits),
    }


def is_calibrated(subset: Subset) -> bool:
    counts = (subset.malignant, subset.benign)
    return all(count is None or count >= MIN_CALIBRATION_PATIENTS for count in counts)


def last_stage(
    card: ModelCard, score: Var, risks: Mapping[str, Var], graph: Graph
) -> tuple[dict[str, Var], dict[str, Var]]:
    """The graph's outputs, and the arguments that stand for its named initialisers."""
    tables = {name: argument(Tensor(np.float64, table.shape)) for name, table in last_stage_tables(card).items()}
    present = op.cast(stack_columns([graph.present[name] for name in card.modalities]), to=np.int64)
    subset = op.matmul(present, const(1 << np.arange(len(card.modalities)), np.int64))

    def for_subset(values: list[bool]) -> Var:
        return op.gather(const([False, *values], np.bool_), subset)

    calibration, thresholds = (op.gather(table, subset) for table in tables.values())
    log_odds = op.add(op.mul(columns(calibration, 0), score), columns(calibration, 1))
    offered = [entry.offered for entry in card.thresholds]
    graph.refuse(op.not_(for_subset(offered)), "has no modality that this scorer can use", "no-modality")
    if not all(map(is_calibrated, card.thresholds)):
        rare = [not is_calibrated(entry) for entry in card.thresholds]
        graph.flag(
            for_subset(rare),
            "too few training patients had these modalities together to calibrate the risk",
            "uncalibrated",
        )
    findings = _findings(card, graph, subset)
    refuses = const([check.guard.action == "refuse" for check in graph.checks], np.int32)
    refused = any_column(op.mul(findings, refuses))
    failed = op.and_(op.not_(op.less(op.abs(log_odds), const(np.inf))), op.not_(refused))
    graph.refuse(failed, NO_FINITE_RISK, "no-risk")
    findings, refused = op.concat([findings, graph.checks[-1].found], axis=1), op.or_(refused, failed)

    def unless_refused(value: Var) -> Var:
        return op.where(refused, const(np.nan), value)

    def named(names: list[str], index: Var) -> Var:
        """The first name is for refused rows."""
        shifted = op.mul(op.add(index, const(1, np.int64)), _number(op.not_(refused)))
        return op.gather(const(names, np.str_), shifted)

    risk = unless_refused(op.sigmoid(log_odds))
    flagged = any_column(findings)
    not_low = _number(op.or_(flagged, op.greater_or_equal(risk, columns(thresholds, 0))))
    band = op.add(not_low, _number(op.greater(risk, columns(thresholds, 1))))
    outputs = {
        "risk": risk,
        "band": named(["", "low", "intermediate", "high"], band),
        "status": named(["refused", "ok", "flagged"], _number(flagged)),
        "findings": findings,
    }
    if card.has_call:
        has_cutoff = for_subset([entry.cutoff is not None for entry in card.thresholds])
        call = op.mul(
            op.add(_number(op.greater(risk, columns(thresholds, 2))), const(1, np.int64)), _number(has_cutoff)
        )
        outputs["call"] = named(["", "", "negative", "positive"], call)
    return outputs | {f"risk_{name}": unless_refused(value) for name, value in risks.items()}, tables


def _findings(card: ModelCard, graph: Graph, subset: Var) -> Var:
    """Every guard's result, cleared where the row lacks the guard's modalities."""
    every = np.arange(len(card.thresholds) + 1)
    applies = np.column_stack([Combination.of(c.modalities, card.modalities).is_within(every) for c in graph.checks])
    rows = op.shape(op.unsqueeze(subset, const([1], np.int64)))
    # A guard on an optional input that was not fed has a single row.
    found = [op.expand(check.found, rows) if graph.optional_inputs else check.found for check in graph.checks]
    findings = op.concat(found, axis=1)
    if any(allowed := [check.allowed for check in graph.checks]):
        findings = op.max([op.sub(findings, const(allowed, np.int32)), const(0, np.int32)])
    return op.mul(findings, op.gather(const(applies, np.int32), subset))


def _number(where: Var) -> Var:
    return op.cast(where, to=np.int64)
