"""The one way to say that something is wrong with a sample, and how that is put into words."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

Severity = Literal["note", "flag", "refusal"]
Status = Literal["ok", "flagged", "refused"]

UNSPECIFIED = "unspecified"
MOST_NAMED = 100
"""A reason counts any further features, since a whole panel in a wrong unit has thousands."""


class Finding(NamedTuple):
    """A note on one sample, or a reason to flag or refuse it. A flagged sample is never `low`.

    With a `feature`, it counts only for scorers that use that column, and one that `refuses` stops training.
    One that refuses with no feature is a failed sample, which training reports and treats as absent.
    """

    sample_id: str
    message: str
    """The cause and the mend. `{feature}` stands for the features of all the sample's findings with this message."""
    feature: str | None = None
    refuses: bool = False
    code: str = UNSPECIFIED
    """Its kind, such as `low-depth`. A flag whose code was common in a scorer's training cohort becomes a note."""
    is_note: bool = False
    modality: str | None = None
    """Filled in when the sample is scored."""

    @property
    def severity(self) -> Severity:
        return "refusal" if self.refuses else "note" if self.is_note else "flag"

    @property
    def text(self) -> str:
        return sentences([self])[0]


def status_of(findings: Iterable[Finding]) -> Status:
    severities = {finding.severity for finding in findings}
    return "refused" if "refusal" in severities else "flagged" if "flag" in severities else "ok"


def reason_of(findings: Iterable[Finding]) -> str:
    """Why a sample is flagged or refused."""
    return "; ".join(sentences(finding for finding in findings if not finding.is_note))


def sentences(findings: Iterable[Finding]) -> list[str]:
    """One sample's findings in words. Those that differ only in their feature share a sentence."""
    named: dict[tuple[str | None, str], dict[str, None]] = {}
    for finding in findings:
        features = named.setdefault((finding.modality, finding.message), {})
        if finding.feature is not None:
            features[finding.feature] = None
    return [
        (f"{modality}: " if modality else "") + message.replace("{feature}", _joined(list(features)))
        for (modality, message), features in named.items()
    ]


def _joined(names: Sequence[str]) -> str:
    if len(names) < 2:
        return names[0] if names else "a feature"
    if len(names) > MOST_NAMED:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return f"each of {', '.join(names[:-1])} and {names[-1]}"
