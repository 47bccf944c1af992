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
    return [
        Writer(
            name="html",
            summary="A sheet per patient",
            write="nodulekit.scoring.page:write_html",
            write_assessment="nodulekit.assessment.sheet:write_html",
            suffix=".html",
        ),
        Writer(
            name="csv",
            summary="One row per sample",
            write="nodulekit.scoring.writers:write_csv",
            write_assessment="nodulekit.assessment.writers:write_csv",
            suffix=".csv",
        ),
        Writer(
            name="json",
            summary="A list of results",
            write="nodulekit.scoring.writers:write_json",
            write_assessment="nodulekit.assessment.writers:write_json",
            suffix=".json",
        ),
        Writer(
            name="jsonl", summary="One result per line", write="nodulekit.scoring.writers:write_jsonl", suffix=".jsonl"
        ),
    ]
