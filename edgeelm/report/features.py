"""What a window model computes, and what it takes to keep up with the signal, as plain data and in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edgeelm.ir import Counts, Inputs, WindowFeatures
from edgeelm.ir.features import JointFamily
from edgeelm.ir.spectral_families import Spectral
from edgeelm.wording import counted, listed

Facts = Mapping[str, Any]


def feature_facts(stage: WindowFeatures, inputs: Inputs) -> dict[str, Any]:
    families: list[dict[str, Any]] = []
    for family, n_features in zip(stage.families, np.bincount(stage.family_of).tolist(), strict=True):
        used = [use.channel for use in stage.uses if use.family is family]
        channels = np.unique(family.sources) if isinstance(family, JointFamily) else used
        facts: dict[str, Any] = {"name": family.option, "n_features": n_features}
        facts["channels"] = [inputs.columns[i].name for i in channels]
        if isinstance(family, Counts):
            facts["n_kernels"] = len(family.channels)
        if isinstance(family, Spectral):
            facts["fft"] = family.n_fft
        families.append(facts)
    return {"features": [each["name"] for each in families], "n_features": stage.n_out, "families": families}


def kept_in_words(facts: Facts) -> str:
    """Empty unless the features were chosen."""
    if "unwatched" in facts:
        return f"to fit the budget, it no longer watches {facts['unwatched']}"
    if "chosen features" not in facts.get("steps", ()):
        return ""
    every, families = [entry["name"] for entry in facts["inputs"]], facts["families"]

    def in_words(family: Facts) -> str:
        text = counted(family["n_features"], f"{family['name']} feature")
        text += f" from {counted(family['n_kernels'], 'kernel')}" if "n_kernels" in family else ""
        text += f" from a {family['fft']}-point FFT" if "fft" in family else ""
        if len(every) == 1:
            return text
        return f"{text} on {'every channel' if family['channels'] == every else listed(family['channels'])}"

    unread = [name for name in every if not any(name in family["channels"] for family in families)]
    return "; ".join(map(in_words, families)) + f". Not used: {listed(unread, 12)}" * bool(unread)


def speed_in_words(facts: Facts) -> str:
    budget = facts.get("budget", {})
    if "instructions" not in budget:
        return ""
    count, unit, is_window = budget["instructions"], budget.get("unit", "instructions"), "window_bytes" in budget
    limit = f" of {budget['instructions_limit']:,}" if "instructions_limit" in budget else ""
    text = f"{count:,}{limit} {unit} {'a window, features included' if is_window else 'a prediction'}, as emulated"
    if is_window and facts.get("sample_rate"):
        rate = float(f"{count * facts['sample_rate'] / facts['hop']:.3g}")
        text += f"; {rate:,.0f} a second keep up with {facts['sample_rate']:,g} Hz at a hop of {facts['hop']:,}"
    return text
