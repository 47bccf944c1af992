"""Two ridge regressions on rank levels: a linear one, and one with a Gaussian kernel that stores no patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd
from spox import Var

from nodulekit.export import const, linear, op
from nodulekit.schema import Floats, Ints
from nodulekit.steps import MIN_PATIENTS
from nodulekit_learners.ranks import TOP, Levels

Splits = Sequence[tuple[Ints, Ints]]

_NORMAL_SCORES = ndtri((np.arange(TOP + 1) + 0.7) / (TOP + 1.4))
_FREQUENCIES = 256
_MOST_COMPONENTS = 64
_KERNEL_GAMMA = 0.35
"""In units of one over the total variance."""


def _ridge_path(Z: Floats, gram: Floats | None, target: Floats, penalties: Sequence[float], adaptive: bool) -> Floats:
    """Weights for centred Z, a column per penalty; a penalty is in units of the total variance.

    If `adaptive`, each column is first scaled by its squared correlation with the target, which favours the few
    that matter among thousands.
    """
    squares, products = np.einsum("ij,ij->j", Z, Z), Z.T @ target
    scale = products**2 / (squares * (target @ target) + 1e-12) + 1 / len(Z) if adaptive else np.ones(Z.shape[1])
    unit = squares @ scale**2 / len(Z) + 1e-12
    system = (Z * scale**2) @ Z.T if gram is None else gram * np.outer(scale, scale)
    solutions = []
    for penalty in penalties:
        penalised = system.copy()
        penalised.flat[:: len(system) + 1] += penalty * unit
        factor = cho_factor(penalised.T, lower=True, overwrite_a=True, check_finite=False)
        solutions.append(cho_solve(factor, target if gram is None else products * scale, check_finite=False))
    return np.asarray((scale**2)[:, None] * (Z.T @ np.transpose(solutions)) if gram is None else (scale * solutions).T)


def cross_fit_ridge(
    Z: Floats,
    y: Ints,
    splits: Splits,
    penalties: Sequence[float],
    adaptive: bool = False,
    measured: Floats | None = None,
) -> tuple[Floats, float, Floats]:
    """Weights, intercept and out-of-fold scores at the best penalty, roughly as log-odds above the base rate.

    Held-out rows are scored from `measured`, if that differs from Z.
    """
    means, target = Z.mean(axis=0), (y - y.mean()) / y.var()
    Z = Z - means
    gram = Z.T @ Z if Z.shape[1] <= len(Z) else None  # with more columns than rows, the dual form is smaller
    scores = np.empty((len(y), len(penalties)))
    for fitting, held_out in splits:
        inside, outside = Z[fitting], Z[held_out]
        centre = inside.mean(axis=0)
        own = None if gram is None else gram - outside.T @ outside - len(fitting) * np.outer(centre, centre)
        path = _ridge_path(inside - centre, own, target[fitting] - target[fitting].mean(), penalties, adaptive)
        scores[held_out] = ((outside if measured is None else measured[held_out] - means) - centre) @ path
    best = int(np.argmin(((scores - target[:, None]) ** 2).sum(axis=0)))
    weights = _ridge_path(Z, gram, target, penalties[best : best + 1], adaptive)[:, 0]
    return weights, float(-means @ weights), scores[:, best]


@dataclass(frozen=True)
class LinearRidge:
    weights: Floats
    intercept: float

    @classmethod
    def cross_fit(cls, levels: Levels, measured: Levels, y: Ints, splits: Splits) -> tuple[Self, Floats]:
        Z, other = levels.T.astype(float), None if measured is levels else measured.T.astype(float)
        weights, intercept, scores = cross_fit_ridge(Z, y, splits, (0.3, 1, 3, 10, 30), True, other)
        return cls(weights, intercept), scores

    def __call__(self, levels: Levels) -> Floats:
        return self.weights @ levels + self.intercept

    def to_onnx(self, levels: Var) -> Var:
        return linear(op.cast(levels, to=np.float64), self.weights[:, None], self.intercept)


@dataclass(frozen=True)
class KernelRidge:
    """Ridge on orthogonal random Fourier features (Yu et al., NeurIPS 2016) of the leading principal components."""

    components: Floats
    frequencies: Floats
    phases: Floats
    amplitudes: Floats
    intercept: float

    @classmethod
    def cross_fit(
        cls, levels: Levels, measured: Levels, y: Ints, splits: Splits, patients: int, seed: int
    ) -> tuple[Self, Floats]:
        Z, rng = _NORMAL_SCORES[levels.T], np.random.default_rng(seed)
        width = max(min(Z.shape[1], _MOST_COMPONENTS, patients // MIN_PATIENTS), 1)
        _, singular, axes = randomized_svd(Z - Z.mean(axis=0), width, n_iter=4, random_state=seed)
        blocks = np.linalg.qr(rng.standard_normal((-(-_FREQUENCIES // width), width, width)))[0]
        lengths = np.sqrt(
            rng.chisquare(width, _FREQUENCIES) * 2 * _KERNEL_GAMMA / max(singular @ singular / len(Z), 1e-3)
        )
        frequencies = blocks.reshape(-1, width)[:_FREQUENCIES].T * lengths

        def waves(normal_scores: Floats) -> Floats:
            angles = normal_scores @ axes.T @ frequencies
            return np.hstack([np.sin(angles), np.cos(angles)])

        other = None if measured is levels else waves(_NORMAL_SCORES[measured.T])
        weights, intercept, scores = cross_fit_ridge(waves(Z), y, splits, (0.5, 2, 8), measured=other)
        of_sine, of_cosine = np.split(weights, 2)  # a sin t + b cos t is one shifted sine
        return cls(axes.T, frequencies, np.arctan2(of_cosine, of_sine), np.hypot(of_sine, of_cosine), intercept), scores

    def __call__(self, levels: Levels) -> Floats:
        angles = _NORMAL_SCORES[levels.T] @ self.components @ self.frequencies
        return np.asarray(np.sin(angles + self.phases) @ self.amplitudes + self.intercept)

    def to_onnx(self, levels: Var) -> Var:
        reduced = op.matmul(op.gather(const(_NORMAL_SCORES), levels), const(self.components))
        return linear(op.sin(linear(reduced, self.frequencies, self.phases)), self.amplitudes[:, None], self.intercept)
