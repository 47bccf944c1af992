"""Guards that look beyond one value: conditions, columns that follow from others, and the sizes of one nodule."""

from collections.abc import Mapping

import numpy as np
from spox import Var

from nodulekit.export.graph import Check, Graph, columns, const, op
from nodulekit.features.relations import BALL, implied_by_level, size_factor, sources_of
from nodulekit.schema.card import CardModality, Guard, ModelCard


def guard_conditions(name: str, modality: CardModality, limits: Var, graph: Graph) -> None:
    """`limits` is double[2, C]: an initialiser, so that `adapt` can widen it."""
    given = graph.conditions[name]
    low, high = (op.gather(limits, const(row, np.int64)) for row in (0, 1))
    outside = op.cast(op.or_(op.less(given, low), op.greater(given, high)), to=np.int32)
    for at, condition in enumerate(modality.conditions):
        if condition.is_limited:
            message = condition.message.replace("{feature}", condition.name)
            guard = Guard(
                action="flag", modality=name, message=message, code="outside-conditions", condition=condition.name
            )
            graph.checks.append(Check(guard, columns(outside, [at]), (name,)))


def _column(name: str, modality: CardModality, at: int, x: Var, graph: Graph) -> Var:
    """double[N, 1]: one of the modality's `columns`, which is a feature or a condition."""
    width = len(modality.features)
    return columns(x, [at]) if at < width else columns(graph.conditions[name], [at - width])


def with_implied(name: str, modality: CardModality, x: Var, graph: Graph) -> Var:
    """With the gaps filled in each feature that follows from others, as the plugin's reader fills them."""
    for at, feature in enumerate(modality.features):
        if not feature.follows or not (sources := sources_of(feature, modality.columns)):
            continue
        first, *others = (_column(name, modality, source, x, graph) for source in sources)
        is_it = const(np.arange(len(modality.features)) == at, np.bool_)
        if feature.follows.levels:
            source = modality.columns[sources[0]]
            implied = _looked_up(first, implied_by_level(feature, source))
            differs = op.greater(op.abs(op.sub(columns(x, [at]), implied)), const(0))
            why = f"{source.name!r} and {{feature}} disagree; correct one"
            graph.refuse(op.and_(differs, is_it), why, "columns-contradict")
        else:
            implied = op.mul(first, const(feature.follows.factor))
            for other in others:
                implied = op.mul(implied, other)
        x = op.where(op.and_(op.isnan(x), is_it), implied, x)
    return x


def _looked_up(codes: Var, table: np.ndarray) -> Var:
    """The table's last entry serves a code that is missing or unknown."""
    last = const(len(table) - 1)
    is_known = op.and_(op.greater_or_equal(codes, const(0)), op.less(codes, last))
    return op.gather(const(table), op.cast(op.where(is_known, codes, last), to=np.int64))


def guard_sizes(card: ModelCard, inputs: Mapping[str, Var], graph: Graph) -> None:
    def diameter(name: str, column_name: str) -> Var:
        modality, column = card.modalities[name], card.column(name, column_name)
        size = _column(name, modality, modality.columns.index(column), inputs[name], graph)
        size = op.where(op.greater(size, const(0)), op.mul(size, const(size_factor(column) or np.nan)), const(np.nan))
        return op.pow(op.mul(size, const(BALL)), const(1 / 3)) if column.concept == "volume" else size

    for check in card.size_checks:
        ratio = op.div(diameter(*check.diameter), diameter(*check.other))
        contradict = op.or_(op.less(ratio, const(check.low)), op.greater(ratio, const(check.high)))
        modalities = dict.fromkeys([check.diameter[0], check.other[0]])
        one, other = (".".join(pair) if len(modalities) > 1 else pair[1] for pair in (check.diameter, check.other))
        why = f"{one} and {other} cannot both be this nodule's; check them, and their units"
        graph.within(*modalities).refuse(contradict, why, "sizes-contradict")
