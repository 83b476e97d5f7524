"""What `info`, `update` and `merge` say about a model that learns."""

from collections.abc import Mapping
from typing import Any

from edgeelm.export.state import saved_bytes, state_bytes, state_id
from edgeelm.model import Classify, Detect, Model
from edgeelm.model.model import learning_of
from edgeelm.runtime.learning_start import rows_until_ready
from edgeelm.scoring.score import Score
from edgeelm.wording import counted, examples_in_words


def learning_facts(model: Model) -> dict[str, Any] | None:
    if (learning := model.learning) is None:
        return None
    return {
        "forgetting": learning.forgetting,
        "spare_classes": learning.spare_classes,
        "rows": learning.rows,
        "left_out": _left_out(model),
        "ready": learning.ready,
        "rows_until_ready": rows_until_ready(model),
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
        f"{facts['left_out']:,} left out" if facts["left_out"] else "",
        "" if facts["ready"] else f"not ready: it needs {facts['rows_until_ready']:,} more healthy examples",
    ]
    return "; ".join(filter(None, parts))


def change_facts(before: Model, after: Model) -> dict[str, Any]:
    """Return what was learned between two versions of a model."""
    facts: dict[str, Any] = {"rows": _rows_seen(after) - _rows_seen(before), "learning": learning_facts(after)}
    facts |= {"left_out": _left_out(after) - _left_out(before), "was_ready": learning_of(before).ready}
    if isinstance(before.head, Classify) and isinstance(after.head, Classify):
        facts["new_labels"] = after.head.texts[before.n_outputs :]
    if isinstance(before.head, Detect) and isinstance(after.head, Detect):
        facts |= {"previous_threshold": before.head.threshold, "threshold": after.head.threshold}
    return facts


def change_lines(facts: Mapping[str, Any]) -> list[str]:
    lines = [f"New class: {label}" for label in facts.get("new_labels", ())]
    if effect := facts.get("effect"):
        was, now = (Score(effect["metric"], effect[f"kept_examples_{when}"]) for when in ("before", "after"))
        if effect["new_rows_before"] is not None:
            lines.append(f"On the new data, before learning it: {Score(effect['metric'], effect['new_rows_before'])}")
        lines.append(f"On {examples_in_words(effect['generated_examples'])}: {was} → {now.figure}")
    if not facts["learning"]["ready"]:
        wanted = facts["learning"]["rows_until_ready"]
        return [*lines, f"Saved {facts['model']}. It is not ready: update it with {wanted:,} more healthy examples."]
    if not facts["was_ready"]:
        lines.append("It is ready to raise alarms.")
    elif facts.get("threshold") != facts.get("previous_threshold"):
        lines.append(f"Threshold: {facts['previous_threshold']:.4g} → {facts['threshold']:.4g}")
    return [*lines, f"Saved {facts['model']}. Export it again for devices; their older states do not fit it."]


def _left_out(model: Model) -> int:
    gate = learning_of(model).gate
    return gate.outliers + gate.stuck if gate else 0


def _rows_seen(model: Model) -> int:
    return int(model.training.get("rows", 0)) + learning_of(model).rows
