"""`study.toml`."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from nodulekit.schema.base import Frozen

Level = Annotated[Literal["nodule", "patient"], BeforeValidator(lambda value: str(value).lower())]
Share = Annotated[float, Field(gt=0, lt=1)]
_FALSE_IS_OFF = BeforeValidator(lambda value: None if value is False else value)
Target = Annotated[Share | None, _FALSE_IS_OFF]

MOST_MISSED = 0.05
"""The share of cancers that `confidence` is about."""


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def as_share(text: str) -> float:
    """A share that is written as 0.05 or as 5%."""
    number = text.strip().replace(",", ".")
    return float(number.removesuffix("%")) / 100 if number.endswith("%") else float(number)


def _prevalence(value: Any) -> Any:
    share = as_share(value) if isinstance(value, str) else value
    if isinstance(share, int | float) and not 0 < share < 1:
        raise ValueError(f"{share:g} must lie between 0 and 1; for 5%, give 0.05")
    return share


def _split_at_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Item = TypeVar("Item")
Several = Annotated[tuple[Item, ...], BeforeValidator(_as_list)]
Names = Several[str]


class StepConfig(Frozen):
    """A registered step or integrator: its name alone, or `{ step = NAME, PARAMETER = VALUE }`."""

    model_config = ConfigDict(extra="allow")
    step: str

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"step": value} if isinstance(value, str) else value

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


Steps = Several[StepConfig | str]


def step_config(step: StepConfig | str) -> StepConfig:
    return StepConfig.model_validate(step)


class ModalityConfig(Frozen):
    """Where one modality's files are, and how they are read and modelled."""

    source: Names = ()
    """Files or glob patterns. `{sample_id}`, or any other sample-sheet column in braces, makes it per sample."""
    assay: str | None = None
    """In a recipe: the study's modality that has the files, if it has another name."""
    plugin: str | None = None
    """By default the plugin of the modality's name, else `table`."""
    options: dict[str, JsonValue] = {}
    """The extractor's options; text may hold sample-sheet columns in braces."""
    columns: Names | None = None
    """The features to use, by name, concept or `*` pattern; by default all."""
    level: Level | None = None
    """Whether a row describes a nodule or, like a blood result, its patient. By default as the plugin says."""
    model: Steps | None = None
    """The base model's steps; by default the plugin's. An empty list leaves it to `models` or the integrator."""
    cost: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """What the test costs per patient, in any one currency. With costs, the report shows a staged policy."""


class ModelConfig(Frozen):
    """A base model over one or more modalities. It is absent for a sample that lacks any of them."""

    modalities: Annotated[Names, Field(min_length=1)]
    steps: Annotated[Steps, Field(min_length=1)]


class Thresholds(Frozen):
    """The targets that set the bands; `false` switches one off."""

    rule_out_sensitivity: Target = 0.98
    """The share of cancers that stay out of the low band, on average over cohorts."""
    confidence: Target = 0.95
    """How sure it must be that this very scorer's low band misses at most 5% of cancers."""
    rule_out_max_risk: Target = 0.10
    """No risk of this or more is `low`. The default is the British Thoracic Society's limit for CT surveillance."""
    rule_in_specificity: Target = 0.90
    call: Annotated[Literal["youden", "balanced_accuracy"] | Share | None, _FALSE_IS_OFF] = None
    """Adds a positive or negative `call`: at Youden's cut-off, or at this specificity."""


def _as_texts(values: Any) -> Any:
    return [str(value) if isinstance(value, int | float) else value for value in _as_list(values)]


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


class ColumnRoles(Frozen):
    """What the columns are, in a study that is one table."""

    label: str | None = None
    """The outcome's column; by default `label`."""
    malignant: Texts = ()
    """The outcome's values that are cancers. Rows whose value is in neither class are left out."""
    benign: Texts = ()
    id: str | None = None
    """The column that names each nodule. Without one, the rows are numbered."""
    patient: str | None = None
    exclude: Names = ()
    """Columns that are not used."""
    confirm: Names = ()
    """Columns that are known before the diagnosis, though they do not look it."""
    subgroups: Names = ()
    """Columns for the report to divide by. They are no predictors."""
    modalities: dict[str, Names] = {}
    """Each modality's columns. By default they are sorted by what their headers mean."""


class Study(Frozen):
    """A study's files, models and targets. Relative paths start at the folder of `study.toml`."""

    name: Annotated[str, Field(pattern=r"^\S[^\r\n]*$", max_length=200)] | None = None
    """The scorer's name, in its card, its results and the report's title."""
    samples: Path = Path("samples.csv")
    """The sample sheet."""
    table: ColumnRoles | None = None
    """Says that `samples` is the whole study, with the predictors too."""
    recipe: str | None = None
    """A registered template; whatever the study states overrides it."""
    modalities: dict[str, ModalityConfig] = {}
    """By default every table beside the sample sheet."""
    models: dict[str, ModelConfig] = {}
    integrator: StepConfig | str = "stack"
    """Its `features` parameter names raw covariates, as `modality.feature`."""
    thresholds: Thresholds = Thresholds()
    training_splits: Names = ("train", "training", "discovery", "development")
    """The values of the `split` column that may touch a fit."""
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    """Outer folds, unless the sample sheet has a `fold` column."""
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    """How many times the validation is run, each on another split of the patients."""
    prevalence: Annotated[Share | None, BeforeValidator(_prevalence)] = None
    """For a study that was sampled by diagnosis: the share of malignant nodules in the population that it is for."""
    subsets: Names = ()
    """Rows that get results of their own, each stated as `COLUMN=VALUE` or `COLUMN=VALUE,VALUE`."""
    baseline: Annotated[Names | None, BeforeValidator(_split_at_commas)] = None
    """The modalities to which the others must add value; by default the clinical and imaging ones."""
    panel: Annotated[int, Field(ge=1)] | None = None
    """The most assay markers that the scorer may use, beside the clinical, imaging and costless modalities."""
    simulated: bool = False
    """Marks every output as resting on simulated data."""
