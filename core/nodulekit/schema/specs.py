"""What plugins register. Code is named as `"module:attribute"` and imported on first use."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, JsonValue, model_validator

from nodulekit import __version__
from nodulekit.errors import PluginError
from nodulekit.schema.base import Frozen
from nodulekit.schema.study import Level, ModalityConfig, ModelConfig, StepConfig, Steps, Thresholds

Reference = Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")]

API_VERSION = 1
"""The version of the plugin API. It rises when a plugin written for the last one could break."""


class Spec(Frozen):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$")]
    summary: str
    api: int = 1
    """The version of the plugin API that it was written for."""

    @model_validator(mode="before")
    @classmethod
    def _is_for_this_api(cls, fields: Any) -> Any:
        """Before all else, since another version's fields may be unknown here."""
        needed = fields.get("api", 1) if isinstance(fields, dict) else API_VERSION
        if str(needed) != str(API_VERSION):
            mend = "the plugin" if isinstance(needed, int) and needed < API_VERSION else "nodulekit"
            raise PluginError(
                f"{fields.get('name')!r} needs version {needed} of the plugin API, and nodulekit {__version__} has "
                f"version {API_VERSION}; upgrade {mend}"
            )
        return fields


class Modality(Spec):
    """An assay: how its files become features, and how those are modelled by default."""

    version: str = "1"
    """Raise it whenever the same files and options would give other values."""
    extractor: Reference | None = None
    """`(files: Sequence[Path], options) -> Features`. It sees no labels and learns nothing."""
    options: Reference = "nodulekit.schema.options:Options"
    table_reader: Reference = "nodulekit.tables:read_features"
    """`(table: Table, options) -> Features`, for ready-made tables, DataFrames and Sample JSON."""
    extracts_tables: bool = False
    """Whether vendor files look like tables. If so the extractor gets those too, and passes ready-made ones on."""
    joins_files: bool = False
    """Whether one call gets all files. Otherwise each gets one file, or those of one sample, in parallel."""
    measures: tuple[str, ...] = ()
    """The concepts that its extractor measures, such as `diameter`. They feed any scorer that wants them."""
    level: Level = "nodule"
    model: Steps = ("ensemble",)
    record_model: Steps = ("ensemble",)
    """The default base model of a record table, for an extractor that can return either kind. Otherwise `model`."""
    simulator: Reference | None = None
    """`(folder, samples: Sequence[SimulatedSample], rng) -> dict[str, ModalityConfig]`: writes raw files."""
    commands: Reference | None = None
    """A `typer.Typer`, run as `nodulekit NAME ...`."""

    @model_validator(mode="before")
    @classmethod
    def _model_serves_records_too(cls, fields: Any) -> Any:
        return {"record_model": fields["model"]} | fields if isinstance(fields, dict) and "model" in fields else fields


class SimulatedSample(NamedTuple):
    """One nodule for a simulator to write. A patient-level simulator gets one per patient."""

    sample_id: str
    patient_id: str
    site: str
    signal: float
    """How malignant it should look in this modality: unit normal about 0 if benign, about 1.5 if malignant."""


class Trial(Frozen):
    """How the contract checks try a step or an integrator."""

    parameters: dict[str, JsonValue] = {}
    """Such as fewer repeats than a study would use."""
    modality: str | None = None
    """The modality whose simulated data it needs. By default it gets a table of positive numbers."""
    options: dict[str, JsonValue] = {}
    """For that modality's extractor."""


class EstimatorSpec(Spec):
    estimator: Reference
    """A class of `nodulekit.steps`, a scikit-learn class, or a function that returns an instance of either."""
    trial: Trial = Trial()


class StepSpec(EstimatorSpec):
    """A transformer or classifier for base models."""

    requires: dict[str, str] = {}
    """Modules that fitting needs, each with the requirement that installs it. Checked before any work."""


class IntegratorSpec(EstimatorSpec):
    """A classifier over one column of risk per base model (NaN where absent), then the features it names."""

    joint_model: Steps = ()
    """Modalities whose base model is exactly these steps also get one such model over all their columns."""


class Recipe(Spec):
    """A study template."""

    inputs: dict[str, ModalityConfig]
    """The modalities that it needs; the study supplies their files."""
    models: dict[str, ModelConfig] = {}
    integrator: StepConfig | str = "stack"
    thresholds: Thresholds = Thresholds()


class ScorerSpec(Spec):
    """A ready-made scorer."""

    build: Reference
    """`(name: str) -> bytes`, usually through `nodulekit.export.write_scorer`."""


class Guideline(Spec):
    """Rules that give a nodule's next step."""

    title: str
    """Its name for readers, with its edition."""
    source: str
    """The citation that goes with every answer."""
    rules: Reference
    """`(case: Case) -> Recommendation`, for one nodule."""
    inputs: tuple[str, ...]
    """Columns such as `diameter_mm`. The rules get them by concept and in these units, however a table has them."""
    setting: Literal["screening", "incidental"] | None = None
    """How the nodule must have been found; None for any way."""
    caveat: str = ""
    """Shown with its advice."""
    modality: str = "clinical"
    """The modality whose table reader knows the inputs."""
    options: dict[str, JsonValue] = {"for_formula": True}
    """For that reader. The default refuses a size with no unit, and a code with no meaning."""


class Writer(Spec):
    """A format for results."""

    write: Reference
    """`(scores: Scores, stream: BinaryIO) -> None`."""
    suffix: str
    several_files: bool = False
    """If so, `write` gets an empty folder in place of the stream, and returns notes on what it left out."""
    read: Reference | None = None
    """`(document: JsonValue, card: ModelCard) -> list[Sample] | None`: JSON as input; None if of another format."""
    write_assessment: Reference | None = None
    """As `write`, for the `Assessment` that `assess` returns. Without it, `assess` does not offer the format."""
