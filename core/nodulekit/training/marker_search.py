"""Stepwise selection of markers in a ridge logistic regression, beside inputs that are always in it."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri
from sklearn.linear_model import LogisticRegression

from nodulekit.schema.features import Floats, Ints

PENALTY = 5.0
_POOL = 3
"""Forward selection takes this many times the markers wanted, since some only tell beside another."""


def normal_scores(X: Floats, reference: Floats) -> Floats:
    """Each value's mid-rank in its column of `reference`, as a normal quantile. A gap gets 0."""
    scores = np.zeros(X.shape, order="F")
    for at, (column, ordered) in enumerate(zip(X.T, np.sort(reference.T, axis=1), strict=True)):
        known = ordered[~np.isnan(ordered)]
        rank = (np.searchsorted(known, column, "left") + np.searchsorted(known, column, "right") + 1) / 2
        scores[:, at] = np.where(np.isnan(column), 0, ndtri(rank / (len(known) + 1)))
    return scores


def regression(design: Floats, y: Ints, weights: Floats) -> LogisticRegression:
    return LogisticRegression(C=1 / PENALTY, tol=1e-6, max_iter=1000).fit(design, y, sample_weight=weights)


class _Fit(NamedTuple):
    design: Floats
    """With the intercept's column first, and the markers' last."""
    coefficients: Floats
    risk: Floats
    information: Floats


class Search(NamedTuple):
    free: Floats
    """The columns that are always in the regression; at least one."""
    Z: Floats
    """The markers' columns, as normal scores."""
    marker: Ints
    """Each column's marker. The indicators of a text column share one."""
    y: Ints
    weights: Floats

    def take(self, rows: Ints) -> Self:
        return self._replace(free=self.free[rows], Z=self.Z[rows], y=self.y[rows], weights=self.weights[rows])

    def ranking(self, size: int, length: int, group: Ints) -> list[int]:
        """At least `length` markers if there are so many, of which the first `size` are the panel."""
        entered = self._forward(max(_POOL * size, length), group, np.bincount(group))
        pool, others = entered[: _POOL * size], entered[_POOL * size :]
        return self._backward(pool, group, np.zeros(group.max() + 1, np.int64))[::-1] + others

    def panel_with(self, quotas: Ints, group: Ints) -> list[int]:
        """The panel that has so many markers of each group."""
        pool = self._forward(_POOL * int(quotas.sum()), group, _POOL * quotas)
        dropped = self._backward(pool, group, quotas)
        return [marker for marker in pool if marker not in dropped]

    def _forward(self, count: int, group: Ints, quotas: Ints) -> list[int]:
        """Up to `count` markers, each the best addition to those before it, and of each group at most its quota."""
        chosen: list[int] = []
        while len(chosen) < count:
            is_open = (np.bincount(group[chosen], minlength=len(quotas)) < quotas)[group]
            is_open[chosen] = False
            if not is_open.any():
                break
            gains = np.where(is_open[self.marker], self.gains(chosen), -1)
            chosen.append(int(self.marker[gains.argmax()]))
        return chosen

    def _backward(self, pool: list[int], group: Ints, quotas: Ints) -> list[int]:
        """The markers that are dropped, the weakest by Wald's test first, until no group is over its quota."""
        kept, dropped = sorted(pool), []
        while (is_over := np.bincount(group[kept], minlength=len(quotas)) > quotas).any():
            fit, markers = self._fit(kept), self.marker[np.isin(self.marker, kept)]
            wald = (fit.coefficients**2 / np.linalg.inv(fit.information).diagonal())[-len(markers) :]
            strength = np.bincount(markers, wald)
            dropped.append(min((marker for marker in kept if is_over[group[marker]]), key=strength.__getitem__))
            kept.remove(dropped[-1])
        return dropped

    def gains(self, chosen: list[int]) -> Floats:
        """Per column, Rao's score statistic for adding it to the regression, with the ridge in the information."""
        design, _, risk, known = self._fit(chosen)
        variance = self.weights * risk * (1 - risk)
        shared = (design.T * variance) @ self.Z
        explained = np.sum(shared * np.linalg.solve(known, shared), axis=0)
        information = np.einsum("i,ij,ij->j", variance, self.Z, self.Z) - explained + PENALTY
        return np.asarray(((self.weights * (self.y - risk)) @ self.Z) ** 2 / information)

    def _fit(self, chosen: list[int]) -> _Fit:
        columns = np.hstack([self.free, self.Z[:, np.isin(self.marker, chosen)]])
        model = regression(columns, self.y, self.weights)
        risk, design = model.predict_proba(columns)[:, 1], np.column_stack([np.ones(len(columns)), columns])
        ridge = np.diag([0.0] + [PENALTY] * columns.shape[1])
        information = (design.T * (self.weights * risk * (1 - risk))) @ design + ridge
        return _Fit(design, np.append(model.intercept_, model.coef_), risk, information)
