import pytest

from nodulekit import IntegratorSpec, Modality, Recipe, ScorerSpec, StepSpec, Writer
from nodulekit.errors import PluginError
from nodulekit.testing import ContractError, contract_checks
from tests.authoring import broken
from tests.studies import QUICK

HERE = "tests.authoring.broken"
DETERMINISTIC, INDEPENDENT = "is deterministic", "is independent of other samples"
ORDER, MISSING, BAD_INPUT = "ignores row and column order", "handles missing values", "raises input error on bad input"
PARITY, PRIVATE = "onnx equals python", "export holds no training row"


def assay(extractor, **fields):
    fields = {"simulator": f"{HERE}:simulate", "model": QUICK, "extractor": f"{HERE}:{extractor}"} | fields
    fields.setdefault("extracts_tables", True)
    return {"nodulekit_modalities": [Modality(name="assay", summary="", **fields)]}


def traces(extractor):
    return assay(extractor, simulator=f"{HERE}:simulate_traces")


def step(name):
    return {"nodulekit_steps": [StepSpec(name="mine", summary="", estimator=f"{HERE}:{name}")]}


def integrator(name):
    return {"nodulekit_integrators": [IntegratorSpec(name="mine", summary="", estimator=f"{HERE}:{name}")]}


def run(name, plugin="toy"):
    [check] = [check for check in contract_checks(plugin) if check.name == name]
    return check()


@pytest.mark.parametrize(
    "hooks", [assay("sound"), step("Centre"), integrator("Sum")], ids=["assay", "step", "integrator"]
)
def test_the_sound_variant_passes_every_check(plug, hooks):
    plug(**hooks)
    assert [check.name for check in contract_checks("toy") if check()] == ["imports nothing heavy"]


@pytest.mark.parametrize(
    ("kind", "variant", "check", "message"),
    [
        (assay, "absent", "references resolve", "cannot load tests.authoring.broken:absent"),
        (assay, "simulate", "references resolve", r"must be a function of \(files, options\)"),
        (assay, "noisy", DETERMINISTIC, "again changes 'level'"),
        (assay, "centred", INDEPENDENT, "leaving other samples out"),
        (traces, "against_its_neighbours", INDEPENDENT, "without the sample sheet and others' files"),
        (traces, "reading_the_labels", INDEPENDENT, "needs the sample sheet.*samples.csv"),
        (traces, "trusting_the_first_row", ORDER, "order of the rows in CHECK000.csv"),
        (assay, "sorting_ids", ORDER, "order of the rows in plate.csv"),
        (assay, "by_position", ORDER, "order of the columns in plate.csv"),
        (assay, "zero_filling", MISSING, "is read as 0"),
        (assay, "crashing", BAD_INPUT, "an empty file raises EmptyDataError"),
        (assay, "accepting_anything", BAD_INPUT, "an empty file is accepted"),
        (assay, "telling", "trains and scores", "holds a sample's id"),
        (assay, "telling_paths", "trains and scores", "holds a local path"),
        (step, "Absent", "references resolve", "cannot load"),
        (step, "Unseeded", DETERMINISTIC, "context.seed"),
        (step, "RefitsOnEachBatch", INDEPENDENT, "rows beside it"),
        (step, "HidesItsLabels", "declares its use of labels", "remove `uses_labels = False`"),
        (step, "WantsRecords", DETERMINISTIC, r"trial=Trial\(modality=NAME\)"),
        (step, "FirstRows", ORDER, "order of the rows"),
        (step, "FirstColumn", ORDER, "order of the columns"),
        (step, "ForgetsAnInput", "declares the inputs it needs", "leaves out changes its output"),
        (step, "PlainMean", MISSING, "make its output NaN"),
        (step, "FillsOnlyInTheGraph", MISSING, "with missing values, to_onnx and Python differ"),
        (step, "WrongSign", PARITY, "to_onnx and Python differ"),
        (step, "ClipsOnlyInPython", PARITY, "on unusual rows"),
        (step, "KeepsRows", PRIVATE, "graph holds training rows"),
        (step, "KeepsScaledRows", PRIVATE, "graph holds training rows"),
        (step, "DescribesARow", PRIVATE, "describe"),
        (step, "Asserts", BAD_INPUT, "negative values raises AssertionError"),
        (step, "InPlace", DETERMINISTIC, "changes X"),
        (integrator, "NeedsEveryModel", MISSING, "only some risks"),
        (integrator, "TrustsTheFirstModel", ORDER, "order of the columns"),
        (integrator, "Centre", DETERMINISTIC, "no classifier"),
    ],
)
def test_a_broken_variant_is_caught(plug, kind, variant, check, message):
    plug(**kind(variant))
    with pytest.raises(ContractError, match=message):
        run(check)


def test_an_extractor_that_remembers_an_earlier_file_is_caught(plug, monkeypatch):
    monkeypatch.setattr(broken, "_first_seen", [broken.np.zeros(1)])
    plug(**assay("remembering"))
    with pytest.raises(ContractError, match="a new process"):
        run(INDEPENDENT)


@pytest.mark.parametrize(
    ("hooks", "check", "message"),
    [
        (assay("sound", model=["logistik"]), "references resolve", "no installed plugin has the step 'logistik'"),
        (assay("sound", model=["zscore"]), "trains and scores", "one classifier"),
        (assay("sound", extracts_tables=False), DETERMINISTIC, "set extracts_tables=True"),
        (assay("sound", simulator=None), DETERMINISTIC, "no simulator"),
        (
            {"nodulekit_recipes": [Recipe(name="mine", summary="", inputs={"protein": {"options": {"typo": 1}}})]},
            "references resolve",
            "protein has no option 'typo'",
        ),
        (
            {"nodulekit_scorers": [ScorerSpec(name="mine", summary="", build=f"{HERE}:build_nothing")]},
            "passes its self test",
            "not a usable ONNX model",
        ),
        (
            {"nodulekit_writers": [Writer(name="mine", summary="", write=f"{HERE}:write_scored_rows", suffix=".x")]},
            "writes every sample",
            "leaves out 'CHECK002'",
        ),
        ({"nodulekit_modalities": [Modality(name="protein", summary="")]}, "loads", "each claim"),
    ],
)
def test_a_broken_spec_is_caught(plug, hooks, check, message):
    plug(**hooks)
    with pytest.raises(ContractError, match=message):
        run(check)


def test_a_heavy_import_and_a_forgotten_decorator_are_caught(install):
    install("heavy", "import numpy\ndef nodulekit_steps(): return []")
    with pytest.raises(ContractError, match="registering it imports 'numpy',"):
        run("imports nothing heavy", "heavy")
    with pytest.raises(ContractError, match="put @hookimpl"):
        run("loads", "nodulekit-heavy")


def test_the_command_shows_each_verdict_and_fails(plug, cli):
    plug(**step("WrongSign"))
    code, out, _ = cli("plugins", "check", "toy")
    assert code == 1
    assert "FAILED  step mine: onnx equals python: to_onnx and Python differ" in out
    assert out.endswith("9 passed, 2 failed, 1 skipped\n")


def test_a_package_means_all_its_plugins_and_a_step_only_itself():
    assert {"modality protein", "step lasso"} < {check.subject for check in contract_checks("nodulekit")}
    assert {check.subject for check in contract_checks("lasso")} == {"plugin learners", "step lasso"}


def test_a_model_serves_records_too_unless_they_have_their_own():
    assert Modality(name="cells", summary="", model=["mean", "logistic"]).record_model == ("mean", "logistic")
    assert Modality(name="cells", summary="", record_model=["logistic"]).model == ("ensemble",)


def test_an_unknown_plugin_is_no_pass():
    with pytest.raises(PluginError, match="pip install -e"):
        contract_checks("nowhere")
