from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import spox
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nodulekit import Feature, InputError, Records
from nodulekit.export import Graph, RecordVars
from nodulekit.steps import Context
from nodulekit_methylation.betas import beta_feature
from nodulekit_methylation.steps import malignancy
from nodulekit_methylation.steps.blocks import MethylationBlocks
from nodulekit_methylation.steps.malignancy import MalignancyScore, fit_regions
from nodulekit_methylation.steps.tokens import Reads
from tests.plugins.methylation.helpers import features, stacked, write_pattern_cohort

Y = np.arange(100) % 2


def context_for(columns, y):
    return replace(Context.for_arrays(np.zeros((len(y), 0)), y), features=tuple(columns))


def run_graph(step, X):
    """The exported step's output, and which rows it refuses."""
    feed = {"x": X}
    if isinstance(X, Records):
        feed = {"samples": np.array([len(X)]), "index": X.sample_index, "count": X.count, **X.columns}
    inputs = {
        name: spox.argument(spox.Tensor(array.dtype, (1,) if name == "samples" else (None, *array.shape[1:])))
        for name, array in feed.items()
    }
    x, graph = inputs.get("x"), Graph({})
    x = x or RecordVars(inputs["samples"], inputs["index"], {name: inputs[name] for name in X.columns}, inputs["count"])
    outputs = [step.to_onnx(x, graph), *(check.found for check in graph.checks)]
    model = spox.build(inputs, {f"out{at}": output for at, output in enumerate(outputs)})
    output, *guards = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    return output, np.any(guards, axis=0)


def test_blocks_link_close_neighbours_that_correlate_in_both_classes():
    rng = np.random.default_rng(0)
    one, two, three, noise = rng.random((4, 100))
    in_cases_only = np.where(Y, two, noise)
    sites = {"chr1:30": one, "chr1:10": one**1.1, "chr1:130": one / 2, "chr1:231": one, "chr2:232": one}
    sites |= {"chr3:1": two, "chr3:5": two, "chr3:9": in_cases_only, "chr3:12": two}
    sites |= {f"chr4:{at}": three for at in (2, 4, 6, 8)} | {f"chr5:{at}": Y * 0.1 for at in (2, 4, 6)}
    X = np.column_stack([*sites.values(), 30 * noise])
    X[0, 0] = X[1, :3] = X[2] = np.nan
    context = context_for([*map(beta_feature, sites), Feature(name="yield")], Y)
    step = MethylationBlocks().fit(X, Y, context)
    assert [f.name for f in step.output_features(context.features)] == ["chr1:10-130", "chr4:2-8", "yield"]
    frame = pd.DataFrame(X)
    expected = np.column_stack([frame[[0, 1, 2]].mean(axis=1), frame[[9, 10, 11, 12]].mean(axis=1), X[:, -1]])
    exported, refused = run_graph(step, X)
    np.testing.assert_allclose(step.transform(X, context), expected)
    np.testing.assert_allclose(exported, expected)
    assert np.flatnonzero(refused).tolist() == [2]
    assert np.flatnonzero(step.needed_inputs(X.shape[1], np.array([True, False, True]))).tolist() == [0, 1, 2, 16]
    step = MethylationBlocks().fit(rng.random((100, 3)), Y, context_for(context.features[:3], Y))
    assert (step.output_features(()), step.transform(X[:, :3], context).shape) == ((), (100, 0))
    assert "min_correlation" in step.describe()["warnings"][0]


@pytest.mark.parametrize("step", [MethylationBlocks(), MalignancyScore()])
def test_a_step_names_the_features_that_it_needs(step):
    with pytest.raises(InputError, match="set features"):
        step.check((Feature(name="region_1"),))


def test_region_models_equal_scikit_learns():
    rng = np.random.default_rng(0)
    values, weights = rng.random((100, 3, 4)) + 0.3 * Y[:, None, None], rng.integers(0, 3, (100, 3)) * 1.0
    slopes, intercepts = fit_regions(values, Y, weights, penalty=1)
    for region in range(3):
        x, weight = values[:, region], weights[:, region]
        mean = np.average(x, 0, weight)
        scaled = (x - mean) / np.sqrt(np.average((x - mean) ** 2, 0, weight) + malignancy.LEAST_SPREAD**2)
        design = np.column_stack([scaled, np.ones(100)])
        model = LogisticRegression(fit_intercept=False, tol=1e-10).fit(design, Y, weight)
        np.testing.assert_allclose(x @ slopes[region] + intercepts[region], model.decision_function(design), atol=1e-5)


@pytest.fixture(scope="module")
def network():
    return pytest.importorskip("nodulekit_methylation.steps.network", reason="the transformer extra is absent")


@pytest.fixture(scope="module")
def cohort(tmp_path_factory, network):
    """Simulated haplotypes, their columns, and the same samples' region means."""
    folder = tmp_path_factory.mktemp("cohort")
    options = write_pattern_cohort(folder, Y)
    found = [features(folder / f"P{n}.bam", features="haplotypes", **options) for n in range(len(Y))]
    means = np.vstack([features(folder / f"P{n}.bam", **options).matrix for n in range(len(Y))])
    return stacked([one.values for one in found]), found[0].columns, means


def held_out_auc(X, columns, y):
    """The step and a model on its out-of-fold scores, fitted on one half and judged on the other, both ways."""
    risk = np.empty(len(y))
    for train, test in (np.split(np.arange(len(y)), 2), np.split(np.arange(len(y)), 2)[::-1]):
        step, context = MalignancyScore(), context_for(columns, y[train])
        context = replace(context, folds=context.folds % 2)
        model = LogisticRegression(class_weight="balanced").fit(
            step.fit_out_of_fold(X[train], y[train], context), y[train]
        )
        risk[test] = model.decision_function(step.transform(X[test], context))
    return roc_auc_score(y, risk)


def test_the_transformer_finds_a_pattern_that_region_means_miss(cohort):
    X, columns, means = cohort
    assert held_out_auc(X, columns, Y) > 0.9
    by_means = cross_val_predict(
        make_pipeline(StandardScaler(), LogisticRegression()), means, Y, method="decision_function"
    )
    assert roc_auc_score(Y, by_means) < 0.65


def test_shuffled_labels_give_chance(cohort):
    assert held_out_auc(*cohort[:2], np.random.default_rng(0).permutation(Y)) == pytest.approx(0.5, abs=0.15)


def test_a_held_out_score_ignores_its_own_fold(cohort):
    X, context = cohort[0], context_for(cohort[1], Y)
    context = replace(context, folds=context.folds % 2)
    flipped = np.where(context.folds == 0, 1 - Y, Y)
    one, other = (MalignancyScore().fit_out_of_fold(X, y, context)[context.folds == 0] for y in (Y, flipped))
    np.testing.assert_array_equal(one, other)


def test_the_graph_equals_torch_and_guards_itself(cohort):
    X, columns, _ = cohort
    sizes = [70, 2, *columns[0].annotations["cpgs"][2:]]
    columns = (columns[0].model_copy(update={"annotations": {"cpgs": sizes}}), *columns[1:])
    step = MalignancyScore(counts=True, layers=2).fit(X, Y, context_for(columns, Y))
    assert [f.name for f in step.output_features(columns)] == [f"region_{n}" for n in (1, 3, 4, 5, 6)]
    usable = np.flatnonzero(X.columns["region"] != 1)
    X = Records(len(X), X.sample_index[usable], {k: v[usable] for k, v in X.columns.items()}, X.count[usable])
    rows = [(0, 35, 2**32 - 1, 2**31 + 5), (0, 69, 0b11, 0), (0, 0, 0b01, 0b10), (1, 0, 0b11, 0)]
    odd = [
        Records(1, np.zeros(1, int), dict(zip(X.columns, np.array([row]).T, strict=True)), np.ones(1, int))
        for row in rows
    ]
    X = stacked([*(X[np.array([row])] for row in range(20)), *odd, X[np.array([-1])]])
    exported, refused = run_graph(step, X)
    np.testing.assert_allclose(exported, step.transform(X, None), atol=1e-12)
    assert np.isnan(exported[20]).tolist() == [False, True, True, True, True]
    assert np.flatnonzero(refused).tolist() == [21, 22, 23, 24]
    assert np.isnan(run_graph(step, X[np.array([-1, -1])])[0]).all()


def test_weighted_haplotypes_learn_the_share_of_their_reads(network):
    reads = Reads(np.array([0, 0, 1]), np.zeros(3, int), np.full(3, 0b11111), np.array([0, 0b11111, 0b11111]))
    benign, malignant = np.array([90.0, 1, 6]), np.array([60.0, 9, 2])
    trained = network.train(reads, benign, malignant, network.Shape(2), 3, 0, network.best_device())
    np.testing.assert_allclose(expit(trained.logits(reads)), malignant / (benign + malignant), atol=0.01)


def test_the_network_fits_real_labelled_reads(data, network):
    """One sample a class, so this shows that it learns, and is no measure of accuracy."""
    table = pd.read_csv(data / "reads/methylbert_train_seq.tsv.gz", sep="\t", dtype={"methyl_seq": str})
    calls = table["methyl_seq"].str.replace("2", "").str[:32]
    table, calls = table[calls != ""], calls[calls != ""]
    masks = np.array([(2 ** len(text) - 1, int(text[::-1], 2)) for text in calls]).T
    reads, y = (
        Reads(table["dmr_label"].to_numpy(), np.zeros(len(table), int), *masks),
        table["ctype"].eq("T").to_numpy(),
    )
    logits = network.train(reads, 1.0 - y, 1.0 * y, network.Shape(10), 3, 0, "cpu").logits(reads)
    assert np.mean(np.logaddexp(0, logits) - y * logits) < 0.8 * np.log(2)
