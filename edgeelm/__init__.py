"""From sensor data to a verified ONNX graph or C header, with Extreme Learning Machines."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use: scikit-learn takes seconds to import, and a device may not have it.
_HOMES = {
    "ELMClassifier": "estimators.elm",
    "ELMRegressor": "estimators.elm",
    "OnlineELMClassifier": "estimators.online",
    "OnlineELMRegressor": "estimators.online",
    "ELMAnomalyDetector": "estimators.detector",
    "ELMForecaster": "estimators.forecaster",
    "WindowTransformer": "estimators.windows",
    "IncrementalELMClassifier": "variants.estimators",
    "IncrementalELMRegressor": "variants.estimators",
    "HingeELMClassifier": "variants.estimators",
    "EnsembleELMClassifier": "variants.estimators",
    "EnsembleELMRegressor": "variants.estimators",
    "ChaosELMClassifier": "variants.estimators",
    "ChaosELMRegressor": "variants.estimators",
    "GraphELMClassifier": "variants.graph",
    "ConvELMClassifier": "variants.convolution",
    "RandomConvFeatures": "variants.convolution",
    "train": "jobs.train",
    "evaluate": "report.evaluation",
    "export_model": "harness.exporting",
    "tune": "search.study",
    "write_report": "report.page",
    "update": "jobs.update",
    "blank": "jobs.blank",
    "merge": "jobs.merge",
    "DataOptions": "data",
    "with_reading": "data",
    "Settings": "training.options",
    "SignalOptions": "training.options",
    "Learnable": "training.learnable",
    "chip_budget": "firmware.budget",
    "EdgeElmError": "errors",
    "EdgeElmWarning": "errors",
    "Model": "model",
    "load": "runtime.loading",
    "Steady": "runtime.steady",
    "Stream": "live.stream",
    "with_monitor": "runtime.steady",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgeelm' has no attribute {name!r}")
    return getattr(import_module(f"edgeelm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
