"""What a step is: anything that learns from labels or other patients, and can write itself as ONNX."""

from nodulekit.steps.blurring import blurred_quantiles
from nodulekit.steps.contract import MIN_PATIENTS, Classifier, Context, CrossFitting, Step, Transformer
from nodulekit.steps.logistic import PlattScaling, fit_logistic
from nodulekit.steps.order import CanonicalOrder

__all__ = [
    "MIN_PATIENTS",
    "CanonicalOrder",
    "Classifier",
    "Context",
    "CrossFitting",
    "PlattScaling",
    "Step",
    "Transformer",
    "blurred_quantiles",
    "fit_logistic",
]
