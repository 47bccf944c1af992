"""The chance that one more test puts a patient in the low or the high band."""

from bisect import bisect
from statistics import NormalDist

from nodulekit.advice.odds import logit
from nodulekit.schema.card import ModelCard, Subset
from nodulekit.schema.combination import Combination
from nodulekit.schema.explanation import NextTest
from nodulekit.schema.summaries import Forecast

_NORMAL = NormalDist()


def next_tests(card: ModelCard, done: Combination, risk: float, flagged: bool = False) -> tuple[NextTest, ...]:
    """For each absent modality; the likeliest to decide first. No test takes a flag away, and so none gives `low`."""
    now, tests = card.thresholds[done - 1], []
    for at, (name, modality) in enumerate(card.modalities.items()):
        if not done.has(at):
            low, high = _chances(now, card.thresholds[done.plus(at) - 1], name, risk)
            if flagged and low is not None:
                low = 0
            tests.append(NextTest(modality=name, chance_low=low, chance_high=high, cost=modality.cost))
    return tuple(sorted(tests, key=lambda test: -(test.chance_low or 0) - (test.chance_high or 0)))


def _chances(now: Subset, then: Subset, added: str, risk: float) -> tuple[float | None, float | None]:
    """The next score is a mixture of the benign and the malignant forecast, weighted by the present risk."""
    if added not in now.forecasts:
        return None, None

    def below(threshold: float) -> float:
        benign, malignant = (_share_below(f, _score(now, risk), _score(then, threshold)) for f in now.forecasts[added])
        return min((1 - risk) * benign + risk * malignant, 1)

    return 0 if then.rule_out is None else below(then.rule_out), 0 if then.rule_in is None else 1 - below(then.rule_in)


def _score(subset: Subset, risk: float) -> float:
    return (float(logit(risk)) - subset.intercept) / subset.slope


def _share_below(forecast: Forecast, before: float, limit: float) -> float:
    """Linear in normal scores between the quantiles; a tail carries on as its whole half runs."""
    quantiles, rest = forecast.quantiles, limit - forecast.slope * before
    count, passed = len(quantiles), bisect(quantiles, rest)
    tails = {0: (0, count // 2), count: ((count - 1) // 2, count - 1)}
    lower, upper = tails.get(passed, (passed - 1, passed))
    start, end = (_NORMAL.inv_cdf((at + 1) / (count + 1)) for at in (lower, upper))
    along = (rest - quantiles[lower]) / max(quantiles[upper] - quantiles[lower], 1e-9)
    return _NORMAL.cdf(start + along * (end - start))
