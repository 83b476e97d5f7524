"""What `info`, `update` and `merge` say about a model that learns."""

from collections.abc import Mapping
from typing import Any

from edgeelm.export.state import saved_bytes, state_bytes, state_id
from edgeelm.ir import Classify, Detect, Model
from edgeelm.ir.model import learning_of
from edgeelm.wording import counted


def learning_facts(model: Model) -> dict[str, Any] | None:
    if (learning := model.learning) is None:
        return None
    return {
        "forgetting": learning.forgetting,
        "spare_classes": learning.spare_classes,
        "rows": learning.rows,
        "state_bytes": state_bytes(model),
        "saved_bytes": saved_bytes(model),
        "state_id": state_id(model).hex(),
    }


def learning_text(facts: Mapping[str, Any] | None) -> str:
    if facts is None:
        return ""
    forgetting, spare = facts["forgetting"], facts["spare_classes"]
    parts = [
        f"{facts['state_bytes']:,} bytes of state on a device",
        f"remembers about {1 / (1 - forgetting):,.0f} rows" if forgetting < 1 else "forgets nothing",
        counted(spare, "spare class slot") if spare else "",
        f"{facts['rows']:,} rows learned since training" if facts["rows"] else "",
    ]
    return "; ".join(filter(None, parts))


def change_facts(before: Model, after: Model) -> dict[str, Any]:
    """What was learned between two versions of a model."""
    facts: dict[str, Any] = {"rows": _rows_seen(after) - _rows_seen(before), "learning": learning_facts(after)}
    if isinstance(before.head, Classify) and isinstance(after.head, Classify):
        facts["new_labels"] = after.head.texts[before.n_outputs :]
    if isinstance(before.head, Detect) and isinstance(after.head, Detect):
        facts |= {"previous_threshold": before.head.threshold, "threshold": after.head.threshold}
    return facts


def change_lines(facts: Mapping[str, Any]) -> list[str]:
    lines = [f"New class: {label}" for label in facts.get("new_labels", ())]
    if facts.get("threshold") != facts.get("previous_threshold"):
        lines.append(f"Threshold: {facts['previous_threshold']:.4g} → {facts['threshold']:.4g}")
    return [*lines, f"Saved {facts['model']}. Export it again for devices; their older states do not fit it."]


def _rows_seen(model: Model) -> int:
    return int(model.training.get("rows", 0)) + learning_of(model).rows
