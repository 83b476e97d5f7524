"""The rest of the ELM family. The main road of training does not know it, and meets a variant only as a `Method`."""

from edgeelm.errors import UsageError
from edgeelm.training.options import Method, require_one_of
from edgeelm.variants.chaos import Chaos
from edgeelm.variants.ensemble import Ensemble
from edgeelm.variants.growth import RULES, Incremental
from edgeelm.variants.hinge import Hinge

__all__ = ["Chaos", "Ensemble", "Hinge", "Incremental", "variant_of"]

METHODS: dict[str, Method | None] = {
    "elm": None,
    **{rule: Incremental(rule) for rule in RULES},
    "hinge": Hinge("ovr"),
    "hinge-ovo": Hinge("ovo"),
    "chaos": Chaos(),
}


def variant_of(
    method: str = "elm", ensemble: int = 1, combine: str | None = None, target_error: float | None = None
) -> Method | None:
    """Return the `Settings.variant` that the command line's options name, or None for a plain fit."""
    require_one_of("The method", method, list(METHODS))
    if target_error is not None and method not in RULES:
        raise UsageError(f"--target-error stops growth, so it needs --method {', '.join(RULES[:-1])} or {RULES[-1]}.")
    if ensemble == 1 and combine:
        raise UsageError("--combine needs --ensemble N, with N of 2 or more.")
    if ensemble == 1:
        return METHODS[method] if target_error is None else Incremental(method, target_error=target_error)
    if method != "elm":
        raise UsageError(f"--ensemble cannot be used with --method {method}. Leave out one of them.")
    return Ensemble(ensemble, combine or "average")
