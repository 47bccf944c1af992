"""How a scorer dealt with a study's inputs: what was assumed, outside its population, or refused."""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from nodulekit.schema.findings import reason_of
from nodulekit.scoring.scores import Scores

_OUTSIDE = ("outside-population", "outside-conditions")
_MOST_REASONS = 3


def outside_population(scores: Scores) -> tuple[int, Counter[str]]:
    """How many nodules got a risk though the scorer is not meant for them, and why."""
    return _found(scores, _OUTSIDE)


def refusals(scores: Scores) -> Counter[str]:
    """How many nodules were refused for each reason, without the flags that they also had."""
    rows = np.flatnonzero(scores.status == "refused").tolist()
    return Counter(reason_of(own for own in scores.findings(row) if own.refuses) or scores.reason[row] for row in rows)


def handling(scores: Scores) -> Iterator[str]:
    """What Methods must say of these scores, as clauses."""
    total = len(scores)
    for text, count in _found(scores, ["assumed"])[1].most_common():
        yield f"a missing input was filled in for {count:,} of {total:,} nodules ({text})"
    if scores.card.published and (outside := outside_population(scores)[0]):
        yield f"{outside:,} of {total:,} nodules were outside the formula's population, and were flagged but analysed"
    if reasons := refusals(scores):
        commonest = "; ".join(f"{count:,} for {reason}" for reason, count in reasons.most_common(_MOST_REASONS))
        yield f"{reasons.total():,} of {total:,} nodules were refused, and left out of the analysis ({commonest})"


def _found(scores: Scores, codes: Collection[str]) -> tuple[int, Counter[str]]:
    """Among the rows with a risk, how many have a finding of these codes, and how many have each text."""
    rows, texts = 0, Counter[str]()
    for status, findings in zip(scores.status, scores.found, strict=False):  # pooled folds keep no findings
        if status != "refused" and (own := [finding for finding in findings or () if finding.code in codes]):
            rows += 1
            texts.update(dict.fromkeys((finding._replace(modality=None).text for finding in own), 1))
    return rows, texts
