# The public names. Editors and type checkers read this file, and __init__.py loads each name from where it says.

from edgeelm.data import DataOptions as DataOptions
from edgeelm.data import with_reading as with_reading
from edgeelm.errors import EdgeElmError as EdgeElmError
from edgeelm.errors import EdgeElmWarning as EdgeElmWarning
from edgeelm.estimators.detector import ELMAnomalyDetector as ELMAnomalyDetector
from edgeelm.estimators.elm import ELMClassifier as ELMClassifier
from edgeelm.estimators.elm import ELMRegressor as ELMRegressor
from edgeelm.estimators.forecaster import ELMForecaster as ELMForecaster
from edgeelm.estimators.online import OnlineELMClassifier as OnlineELMClassifier
from edgeelm.estimators.online import OnlineELMRegressor as OnlineELMRegressor
from edgeelm.estimators.windows import WindowTransformer as WindowTransformer
from edgeelm.firmware.budget import chip_budget as chip_budget
from edgeelm.harness.exporting import export_model as export_model
from edgeelm.jobs.blank import blank as blank
from edgeelm.jobs.merge import merge as merge
from edgeelm.jobs.train import train as train
from edgeelm.jobs.update import update as update
from edgeelm.live.stream import Stream as Stream
from edgeelm.model import Model as Model
from edgeelm.report.evaluation import evaluate as evaluate
from edgeelm.report.page import write_report as write_report
from edgeelm.runtime.loading import load as load
from edgeelm.runtime.steady import Steady as Steady
from edgeelm.runtime.steady import with_monitor as with_monitor
from edgeelm.search.study import tune as tune
from edgeelm.training.learnable import Learnable as Learnable
from edgeelm.training.options import Settings as Settings
from edgeelm.training.options import SignalOptions as SignalOptions
from edgeelm.variants.convolution import ConvELMClassifier as ConvELMClassifier
from edgeelm.variants.convolution import RandomConvFeatures as RandomConvFeatures
from edgeelm.variants.estimators import ChaosELMClassifier as ChaosELMClassifier
from edgeelm.variants.estimators import ChaosELMRegressor as ChaosELMRegressor
from edgeelm.variants.estimators import EnsembleELMClassifier as EnsembleELMClassifier
from edgeelm.variants.estimators import EnsembleELMRegressor as EnsembleELMRegressor
from edgeelm.variants.estimators import HingeELMClassifier as HingeELMClassifier
from edgeelm.variants.estimators import IncrementalELMClassifier as IncrementalELMClassifier
from edgeelm.variants.estimators import IncrementalELMRegressor as IncrementalELMRegressor
from edgeelm.variants.graph import GraphELMClassifier as GraphELMClassifier

__version__: str
