"""One example of each hook."""

from nodulekit import Guideline, IntegratorSpec, Modality, Recipe, ScorerSpec, StepSpec, Trial, Writer, hookimpl


@hookimpl
def nodulekit_modalities() -> list[Modality]:
    return [
        Modality(
            name="breath",
            summary="The mean and spread of a sensor's readings",
            level="patient",
            extractor="nodulekit_examples.breath:extract",
            options="nodulekit_examples.breath:BreathOptions",
            model=("mean_impute", "zscore", "logistic"),
            simulator="nodulekit_examples.breath:simulate",
        ),
        Modality(
            name="cells",
            summary="The size of each circulating cell",
            level="patient",
            extractor="nodulekit_examples.cells:extract",
            extracts_tables=True,
            model=("large_cells", "zscore", "logistic"),
            simulator="nodulekit_examples.cells:simulate",
        ),
    ]


@hookimpl
def nodulekit_steps() -> list[StepSpec]:
    return [
        StepSpec(
            name="mean_impute", summary="Fill gaps with the mean", estimator="nodulekit_examples.steps:MeanImpute"
        ),
        StepSpec(name="gaussian_bayes", summary="Gaussian naive Bayes", estimator="sklearn.naive_bayes:GaussianNB"),
        StepSpec(
            name="large_cells",
            summary="Count the cells above the mean size",
            estimator="nodulekit_examples.cells:LargeCells",
            trial=Trial(modality="cells"),
        ),
    ]


@hookimpl
def nodulekit_integrators() -> list[IntegratorSpec]:
    return [
        IntegratorSpec(name="evidence", summary="Add up the evidence", estimator="nodulekit_examples.steps:Evidence")
    ]


@hookimpl
def nodulekit_recipes() -> list[Recipe]:
    inputs = {"breath": {"model": ["gaussian_bayes"]}, "clinical": {"columns": ["age", "diameter"]}}
    return [Recipe(name="breath-and-size", summary="Breath, age and diameter", inputs=inputs, integrator="evidence")]


@hookimpl
def nodulekit_scorers() -> list[ScorerSpec]:
    return [ScorerSpec(name="by-size", summary="An invented formula", build="nodulekit_examples.by_size:build")]


@hookimpl
def nodulekit_guidelines() -> list[Guideline]:
    return [
        Guideline(
            name="size-protocol",
            title="A protocol by size",
            summary="An invented protocol",
            source="This example",
            rules="nodulekit_examples.protocol:rules",
            inputs=("diameter_mm",),
        )
    ]


@hookimpl
def nodulekit_writers() -> list[Writer]:
    return [Writer(name="text", summary="A line per sample", write="nodulekit_examples.text:write", suffix=".txt")]
