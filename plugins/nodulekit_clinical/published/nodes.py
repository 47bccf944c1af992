"""Arithmetic on graph nodes, so that a formula reads as it was published."""

from collections.abc import Callable

from spox import Var

from nodulekit.export import const, op


def _var(value: "Node | float") -> Var:
    return value.var if isinstance(value, Node) else const(value)


def _operator(apply: Callable[[Var, Var], Var], swapped: bool = False) -> Callable[["Node", "Node | float"], "Node"]:
    def method(self: "Node", other: "Node | float") -> "Node":
        var = _var(other)
        return Node(apply(var, self.var) if swapped else apply(self.var, var))

    return method


class Node:
    """A `double[N]` in the graph."""

    def __init__(self, var: Var) -> None:
        self.var = var

    __add__ = __radd__ = _operator(op.add)
    __mul__ = __rmul__ = _operator(op.mul)
    __sub__, __rsub__ = _operator(op.sub), _operator(op.sub, swapped=True)
    __pow__, __rpow__ = _operator(op.pow), _operator(op.pow, swapped=True)
    __truediv__ = _operator(op.div)

    def __gt__(self, other: "Node | float") -> Var:
        """bool[N]; false where either is missing."""
        return op.greater(self.var, _var(other))

    def __lt__(self, other: "Node | float") -> Var:
        return op.less(self.var, _var(other))

    def or_zero_unless(self, condition: "Node") -> "Node":
        return Node(op.where(op.equal(condition.var, const(0)), const(0), self.var))
