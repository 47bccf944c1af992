"""The model card: all that a scorer says about itself. It holds no patient's row, id or local path."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from nodulekit.schema.base import RESEARCH_USE, Frozen
from nodulekit.schema.extraction import Extraction
from nodulekit.schema.features import Feature
from nodulekit.schema.findings import UNSPECIFIED
from nodulekit.schema.study import Level, StepConfig, Thresholds
from nodulekit.schema.summaries import BandCounts, Distribution, Forecast, Precision

FORMAT_VERSION = 1
RESERVED_NAMES = (
    "risk",
    "band",
    "status",
    "findings",
    "offending",
    "call",
    "site",
    "batch",
    "sample_count",
    "calibration",
    "thresholds",
)
"""The graph's own inputs, outputs and initialisers, which no modality may be named after."""
RATIO_LIMITS = {"diameter": (1 / 3, 3.0), "volume": (0.5, 5.0)}
"""How far a nodule's diameter may be from another measure of it. A volume may be that of its solid part alone."""
SURVEILLANCE = (
    "A published formula's low band means CT surveillance, never discharge. "
    "Many cancers can fall under a guideline's limit."
)


class CardFeature(Feature):
    """One column of an input, with what its guards need."""

    low: float | None = None
    """The usual range in training, as rounded percentiles; or the range of a published model's population."""
    high: float | None = None
    skewed: bool = False
    """Whether distance from that range is measured on a log scale."""
    binary: bool = False
    """Whether training had only 0 and 1."""
    positive: bool = False
    """Whether training had next to no value of 0 or less. Distance under the range is then on a log scale."""
    if_missing: Literal["impute", "flag", "refuse"] = "flag"
    """`impute` only where a missing value was ordinary in training."""

    @property
    def is_yes_no(self) -> bool:
        """Whether yes, no, true and false may stand for its 1 and 0."""
        is_answer = self.low is None and (self.minimum, self.maximum) == (0, 1)
        return self.categories is None and self.unit is None and (self.binary or self.whole or is_answer)


class CardCondition(CardFeature):
    """A fact that no model uses, but that decides whether the scorer applies. Where it is unknown, it passes.

    A number or a category's position outside `low` to `high` is flagged. With neither, it only serves other guards.
    """

    if_missing: Literal["impute", "flag", "refuse"] = "impute"
    message: str = "{feature} is unlike that of the training data"

    @property
    def is_limited(self) -> bool:
        return self.low is not None or self.high is not None


class Novelty(Frozen):
    """A row is unlike the training data when it exceeds any of these."""

    distance: float = 0
    """How far a value may lie outside its usual range, in widths of that range."""
    below: float | None = None
    """How far a positive quantity may lie under its usual range, in widths of that range on a log scale."""
    size_below: float | None = None
    """The same for a length or a volume, which has a limit of its own since it is so often given in the wrong unit."""
    outside: int = 0
    """How many values may lie outside their usual ranges."""
    negatives: int = 0
    """How many values may be negative in columns whose usual range is not."""
    nonbinary: int = 0
    """How many values may be above 1 in binary columns."""


class CardModality(Frozen):
    """One input of the graph; or, for a record table, one per column."""

    plugin: str
    version: str
    package: Annotated[str, Field(pattern=r"^\w[\w.-]*==[\w.+!]+$")] | None = None
    """The release that had this version of the extractor, as pip names it."""
    options: dict[str, JsonValue] | None = None
    """The extractor's settings; null when training read a ready-made table."""
    files: dict[str, str] = {}
    """The SHA-256 of each file that an option named, such as a model's weights."""
    extraction: Extraction | None = None
    """How the training table was made, if `extract` wrote it."""
    assay: str | None = None
    """The study's modality whose files it was extracted from, if that has another name."""
    level: Level = "nodule"
    records: bool = False
    features: tuple[CardFeature, ...]
    conditions: tuple[CardCondition, ...] = ()
    """The columns of the optional input `NAME.conditions`."""
    usual_findings: tuple[str, ...] = ()
    """The codes of the flags that the training cohort commonly had. Here they are notes."""
    novelty: Novelty = Novelty()
    distribution: Distribution | None = None
    cost: float | None = None
    """What the test costs, as the study states it."""

    @model_validator(mode="after")
    def _describes_its_features(self) -> Self:
        if self.distribution and len(self.distribution.knots) != len(self.features):
            raise ValueError("the distribution needs one entry per feature")
        return self

    @property
    def columns(self) -> tuple[CardFeature, ...]:
        """All that a sample may give."""
        return (*self.features, *self.conditions)


class CardModel(Frozen):
    """One base model."""

    modalities: tuple[str, ...]
    steps: tuple[StepConfig, ...] = ()
    fitted: dict[str, JsonValue] = {}
    """What its steps report about their fit, such as the features they kept."""


class Subset(Frozen):
    """The last stage for one combination of modalities: risk = sigmoid(slope * score + intercept)."""

    modalities: tuple[str, ...]
    offered: bool = True
    """False when no model covers this combination; such rows are refused."""
    slope: float = 1
    intercept: float = 0
    rule_out: float | None = None
    """A risk below this is `low`. Null when that band is not offered."""
    low_band_note: str | None = None
    """Why that band is not offered; or, if it is, why it was narrowed."""
    rule_in: float | None = None
    """A risk above this is `high`."""
    cutoff: float | None = None
    """A risk above this is called `positive`."""
    malignant: int | None = None
    """The training patients with a malignant nodule who had these modalities."""
    benign: int | None = None
    staged_rule_out: float | None = None
    """The stricter threshold that keeps the target when a patient is scored after each test in turn."""
    staged_rule_in: float | None = None
    precision: Precision | None = None
    bands: BandCounts | None = None
    forecasts: dict[str, tuple[Forecast, Forecast]] = {}
    """By the modality that is added: for benign nodules, and for malignant ones."""
    recalibrated: Literal["prevalence", "intercept", "intercept and slope"] | None = None
    """What `adapt` changed."""


class Guard(Frozen):
    """One column of the `findings` output: 0 passes, and k points to the modality's k-th feature."""

    action: Literal["flag", "refuse"]
    modality: str | None
    message: str
    """`{feature}` stands for that feature's name."""
    code: str = UNSPECIFIED
    offending: int | None = None
    """Where the modality's features start in the `offending` output, which marks each that is at fault."""
    condition: str | None = None
    """The condition that it checks."""


class SizeCheck(Frozen):
    """Two measures of one nodule, each as its modality and column. A row in which they contradict is refused."""

    diameter: tuple[str, str]
    other: tuple[str, str]
    """Another diameter; or a volume, which stands for the diameter of a ball."""
    low: float
    """With `high`, the limits of the first diameter over the other."""
    high: float

    @classmethod
    def of(cls, diameter: tuple[str, str], other: tuple[str, str], concept: str) -> Self:
        """With the usual limits for another `diameter`, or for a `volume`."""
        low, high = RATIO_LIMITS[concept]
        return cls(diameter=diameter, other=other, low=low, high=high)


class Population(Frozen):
    """On whom the scorer was fitted."""

    description: str = ""
    prevalence: float | None = None
    """The share of malignant nodules that every risk assumes."""
    samples: int | None = None
    patients: int | None = None
    malignant: int | None = None
    simulated: bool = False


class Vectors(Frozen):
    """Synthetic inputs, and the outputs that any runtime must give. Null stands for NaN."""

    inputs: dict[str, JsonValue]
    outputs: dict[str, JsonValue]
    tolerance: float = 1e-9
    with_conditions: "Vectors | None" = None
    """Further vectors, for programs that feed conditions."""


class Provenance(Frozen):
    versions: dict[str, str] = {}
    seed: int | None = None
    data_sha256: str | None = None
    """A digest of the training values and labels."""
    recipe: str | None = None
    citations: tuple[str, ...] = ()


class Parent(Frozen):
    """The scorer that this one was adapted from."""

    name: str
    sha256: str
    """Of its whole file."""
    population: Population
    validation: dict[str, JsonValue] | None = None
    """Its figures, which are not this scorer's."""
    changes: tuple[str, ...] = ()
    """What the adaptation did, in words."""
    local_sha256: str | None = None
    """A digest of the local values and labels that it was adapted on."""
    parent: "Parent | None" = None


class ModelCard(Frozen):
    """In a scorer's metadata under `nodulekit.card`, and again in `scorer.json`."""

    format_version: int = FORMAT_VERSION
    name: str = "nodulekit scorer"
    intended_use: str = RESEARCH_USE
    published: bool = False
    """Whether it is a published formula. Its one modality then takes its columns from all of a study's tables."""
    modalities: dict[str, CardModality]
    optional_inputs: tuple[str, ...] = ()
    models: dict[str, CardModel] = {}
    """Each has an output `risk_<name>`."""
    integrator: StepConfig | None = None
    targets: Thresholds | None = None
    thresholds: tuple[Subset, ...]
    """One per non-empty combination: entry k - 1 has the modalities whose positions are the bits of k."""
    low_means: str | None = None
    """For a published formula, what its low band calls for."""
    audit: tuple[str, ...] = ()
    """The reasons for distrust that were found in the cohorts that it was fitted on."""
    size_checks: tuple[SizeCheck, ...] = ()
    guards: tuple[Guard, ...] = ()
    population: Population = Population()
    validation: dict[str, JsonValue] | None = None
    provenance: Provenance = Provenance()
    parent: Parent | None = None
    test_vectors: Vectors | None = None

    @model_validator(mode="before")
    @classmethod
    def _says_what_low_means(cls, fields: Any) -> Any:
        is_published = isinstance(fields, dict) and fields.get("published")
        return {"low_means": SURVEILLANCE} | fields if is_published else fields

    @field_validator("targets", mode="before")
    @classmethod
    def _claims_no_later_rule(cls, targets: Any) -> Any:
        """The bands of nodulekit 0.1 were set without these rules, and its cards do not name them."""
        return {"confidence": None, "rule_out_max_risk": None} | targets if isinstance(targets, dict) else targets

    @property
    def cautions(self) -> list[str]:
        """What must travel with a result into a patient's record."""
        cautions = [self.intended_use] if self.intended_use else []
        if self.population.simulated:
            cautions.append("This scorer was trained on simulated data. Its risks say nothing about patients.")
        if self.population.prevalence:
            cautions.append(f"The risk assumes a prevalence of malignancy of {self.population.prevalence:.1%}.")
        if self.low_means and self.has_low_band:
            cautions.append(self.low_means)
        return [*cautions, *self.audit]

    @property
    def has_low_band(self) -> bool:
        return any(subset.rule_out is not None for subset in self.thresholds)

    @property
    def flags_can_be_low(self) -> bool:
        """Whether its bare graph can put a flagged row in the low band, as those of nodulekit 0.1 can."""
        return not any(guard.offending is not None or guard.code != UNSPECIFIED for guard in self.guards)

    def column(self, modality: str, name: str) -> CardFeature:
        """A feature or a condition."""
        return next(column for column in self.modalities[modality].columns if column.name == name)

    @property
    def has_call(self) -> bool:
        return any(subset.cutoff is not None for subset in self.thresholds)
