"""A table's cells: rounded for the page, and in full precision for CSV."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from nodulekit.stats.estimates import Estimate, NotEstimable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Percent(NamedTuple):
    share: Estimate | float | NotEstimable | None


class Measured(NamedTuple):
    """A value in a feature's own unit, of any magnitude."""

    value: float


class P(NamedTuple):
    value: float | None


Cell = str | int | float | Estimate | Percent | Measured | P | NotEstimable | None


def attempt(
    statistic: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result | NotEstimable:
    """The statistic, or why there is none."""
    try:
        return statistic(*args, **kwargs)
    except NotEstimable as reason:
        return reason


def without_folders(message: str) -> str:
    """A report is passed on, so its messages name files but not where they were kept."""
    return re.sub(r"""(?<![^\s'"(])(?:[A-Za-z]:\\|/)(?:[^\s/\\:][^/\\:]*[/\\])+""", "", message)


def percent(share: float) -> str:
    """A stated share, such as 5% or 5.5%."""
    return f"{100 * share:.3g}%"


def _number(value: float) -> str:
    size = abs(value)
    if math.isinf(value):
        text = "-\N{INFINITY}"[value > 0 :]
    elif size >= 1e6:
        text = f"{value:.2g}"
    else:
        text = f"{value:z,.{3 if size < 10 else 1 if size < 1000 else 0}f}"
    return text.replace("-", "\N{MINUS SIGN}")


def show(cell: Cell) -> str:
    match cell:
        case Percent(Estimate(value, low, high)):
            return f"{value:.1%} ({100 * low:.1f} to {100 * high:.1f})"
        case Percent(float(share)):
            return f"{share:.1%}"
        case Percent(NotEstimable() as reason):
            return show(reason)
        case Percent():
            return "not estimable: no nodule"
        case Measured(value):
            return _number(value) if abs(value) >= 100 else f"{value:.4g}".replace("-", "\N{MINUS SIGN}")
        case P(p):
            return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
        case Estimate(value, low, high):
            return f"{_number(value)} ({_number(low)} to {_number(high)})"
        case NotEstimable():
            return f"not estimable: {cell}"
        case int():
            return f"{cell:,}"
        case float():
            return "" if math.isnan(cell) else _number(cell)
    return cell or ""


def exact(name: str, cell: Cell) -> dict[str, Any]:
    """The cell's CSV columns; an interval takes three."""
    value = cell[0] if isinstance(cell, Percent | Measured | P) else cell
    if isinstance(value, Estimate):
        return dict(zip((name, f"{name} low", f"{name} high"), map(float, value), strict=True))
    return {name: show(value) if isinstance(value, NotEstimable) else value}
