"""What the core itself registers: plain tables in, scikit-learn, and plain results out."""

from nodulekit.registry.hooks import hookimpl
from nodulekit.schema.specs import Modality, StepSpec, Trial, Writer


@hookimpl
def nodulekit_modalities() -> list[Modality]:
    return [Modality(name="table", summary="Any table of one row per sample; text columns are categories")]


@hookimpl
def nodulekit_steps() -> list[StepSpec]:
    return [
        StepSpec(
            name="sklearn",
            summary="The scikit-learn class that `estimator` names, with its own parameters",
            estimator="nodulekit.scikit:named",
            trial=Trial(parameters={"estimator": "RandomForestClassifier", "n_estimators": 10}),
        )
    ]


@hookimpl
def nodulekit_writers() -> list[Writer]:
    formats = {"csv": "One row per sample", "json": "A list of results", "jsonl": "One result per line"}
    page = Writer(name="html", summary="A page per sample", write="nodulekit.scoring.page:write_html", suffix=".html")
    return [page] + [
        Writer(name=name, summary=summary, write=f"nodulekit.scoring.writers:write_{name}", suffix=f".{name}")
        for name, summary in formats.items()
    ]
