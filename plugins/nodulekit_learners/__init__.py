"""Steps for base models."""

from nodulekit import StepSpec, Trial, hookimpl

_STEPS = {
    "ensemble": (
        "ensemble:Ensemble",
        "The default: linear, kernel, forest and boosted models of the ranks",
    ),
    "log2": ("preparation:Log2", "log2(x + 1), for amounts that are not logs already"),
    "impute": ("preparation:Impute", "Fill missing values with the training median"),
    "zscore": ("preparation:ZScore", "Centre and scale to unit variance"),
    "benign_scale": ("preparation:BenignScale", "Scale by the median and IQR of each site's benign samples"),
    "decorrelate": ("selection.correlation:Decorrelate", "Drop one of each highly correlated pair"),
    "vote": ("selection.vote:Vote", "Keep what passes four of six univariate tests"),
    "recursive_elimination": (
        "selection.elimination:RecursiveElimination",
        "Keep what most runs of cross-validated SVM elimination keep",
    ),
    "lasso": ("selection.lasso:Lasso", "Keep what a cross-validated logistic lasso keeps"),
    "stability_selection": (
        "selection.lasso:StabilitySelection",
        "Keep what the lasso keeps in most subsamples",
    ),
    "significance": (
        "selection.significance:Significance",
        "Keep what is significant in a multivariable logistic regression",
    ),
    "forward_bic": (
        "selection.forward:ForwardBic",
        "Rank by forward selection with BIC over many splits, and cut at the elbow",
    ),
    "forest_importance": (
        "selection.importance:ForestImportance",
        "Rank by a forest's out-of-bag permutation importance, and cut at the elbow",
    ),
    "logistic": ("logistic:Logistic", "Logistic regression, with odds ratios"),
    "svm": ("svm:LinearSvm", "Linear support vector machine, C by grid search"),
    "network": ("network:Network", "The mean of five fold networks with layers of 32, 16 and 8"),
    "forest": ("forest:TunedForest", "Class-weighted random forest, tuned by out-of-bag error"),
}
_TRIALS = {"stability_selection": Trial(parameters={"subsamples": 20})}


@hookimpl
def nodulekit_steps() -> list[StepSpec]:
    return [
        StepSpec(
            name=name, estimator=f"nodulekit_learners.{reference}", summary=summary, trial=_TRIALS.get(name, Trial())
        )
        for name, (reference, summary) in _STEPS.items()
    ]
