"""From arrays to a Model: scaling, honest validation, the choice of settings, and the final fit.

The estimators and `edgeelm train` both come here. It does not import scikit-learn, which takes a second to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeelm.training.fit import fit_model
    from edgeelm.training.options import Settings

__all__ = ["Settings", "fit_model"]

_HOMES = {"Settings": "options", "fit_model": "fit"}


def __getattr__(name: str) -> Any:
    """Load on first use, since `edgeelm run` needs `summary` on a device that has no SciPy."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
