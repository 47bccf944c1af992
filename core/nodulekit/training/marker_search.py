"""Forward selection of markers in a ridge logistic regression, beside inputs that are always in it."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri
from sklearn.linear_model import LogisticRegression

from nodulekit.schema.features import Floats, Ints

PENALTY = 5.0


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

    def design(self, markers: list[int]) -> Floats:
        return np.hstack([self.free, self.Z[:, np.isin(self.marker, markers)]])

    def forward(self, count: int, group: Ints, quotas: Ints) -> list[int]:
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

    def gains(self, chosen: list[int]) -> Floats:
        """Per column, Rao's score statistic for adding it to the regression, with the ridge in the information."""
        design = self.design(chosen)
        risk = regression(design, self.y, self.weights).predict_proba(design)[:, 1]
        variance = self.weights * risk * (1 - risk)
        design = np.column_stack([np.ones(len(design)), design])
        ridge = np.diag([0.0] + [PENALTY] * (design.shape[1] - 1))
        shared = (design.T * variance) @ self.Z
        explained = np.sum(shared * np.linalg.solve((design.T * variance) @ design + ridge, shared), axis=0)
        information = np.einsum("i,ij,ij->j", variance, self.Z, self.Z) - explained + PENALTY
        return np.asarray(((self.weights * (self.y - risk)) @ self.Z) ** 2 / information)
