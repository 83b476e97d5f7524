"""From arrays to a Model: scaling, honest validation, the choice of settings, and the final fit.

The estimators and `edgeelm train` both come here. It does not import scikit-learn, which takes a second to load.
"""

from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings

__all__ = ["Settings", "fit_model"]
