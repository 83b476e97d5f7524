"""The text that `train` and `info` print about a model."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from edgeelm.cli.terminal import aligned
from edgeelm.model.record import frontier_metric
from edgeelm.report.description import (
    budget_in_words,
    drift_in_words,
    false_alarms_in_words,
    intervals_in_words,
    kept_in_words,
    method_in_words,
    monitor_cost_in_words,
    monitor_in_words,
    rare_classes_in_words,
    size_in_words,
    speed_in_words,
    validation_in_words,
)
from edgeelm.report.learning import learning_text
from edgeelm.scoring.score import Score
from edgeelm.wording import counted, percent

Facts = Mapping[str, Any]


def labelled(entries: Iterable[tuple[str, str]]) -> list[str]:
    """Return lines with each heading in the margin and its text wrapped beside it. Empty texts are left out."""
    return [
        textwrap.fill(text, 110, initial_indent=f"{heading:<12}", subsequent_indent=" " * 12, break_on_hyphens=False)
        for heading, text in entries
        if text
    ]


def model_lines(facts: Facts) -> list[str]:
    neurons = " + ".join(f"{width} {name}" for name, width in facts["activation"].items())
    settings = [
        f"{name} = {float(f'{facts[key]:.3g}'):g}"
        for name, key in (("C", "C"), ("weight scale", "weight_scale"))
        if facts.get(key)
    ]
    chain = [
        counted(facts["n_inputs"], "input"),
        *(
            [f"{counted(facts['n_features'], 'feature')} ({', '.join(facts['features'])})"]
            if "features" in facts
            else []
        ),
        f"{neurons} neuron{'s' * (facts['n_hidden'] > 1)}",
        counted(facts["n_outputs"], "output"),
    ]
    verdict, method = validation_in_words(facts)
    return labelled(
        [
            ("Model", " → ".join(chain)),
            ("Kept", kept_in_words(facts)),
            ("Units", facts.get("units") or ""),
            ("Made by", "; ".join(filter(None, [", ".join(facts.get("steps", ())), ", ".join(settings)]))),
            ("Method", method_in_words(facts)),
            (
                "Size",
                f"{facts['n_parameters']:,} weights; {size_in_words(facts['float32_bytes'])} of float32 constants",
            ),
            ("Fits", budget_in_words(facts["budget"]) if "budget" in facts else ""),
            ("", monitor_cost_in_words(facts.get("budget", {}))),
            ("Speed", speed_in_words(facts)),
            ("Learning", learning_text(facts["learning"])),
            ("Validation", verdict),
            ("", method),
            ("", rare_classes_in_words(facts)),
            ("Alarms", false_alarms_in_words(facts)),
            ("", drift_in_words(facts)),
        ]
    )


def interface_lines(facts: Facts) -> list[str]:
    def column(entry: Facts) -> str:
        codes = ", ".join(f"{code} = {category}" for code, category in enumerate(entry["categories"]))
        remarks = "; ".join(filter(None, [codes, "may be empty" * entry["gaps_allowed"]]))
        return f"{entry['name']} ({remarks})" if remarks else entry["name"]

    window = ""
    if "window" in facts:
        window = f"{facts['window']:,} samples, oldest first"
        window += f", at {facts['sample_rate']:g} Hz" if facts["sample_rate"] else ""
    threshold = facts.get("threshold") if (facts["learning"] or {}).get("ready", True) else None
    return labelled(
        [
            (
                "Task",
                facts["task"]
                + (f", trained on {counted(facts['rows'], 'window' if window else 'row')}" if "rows" in facts else ""),
            ),
            ("Window", window),
            ("Inputs", ", ".join(map(column, facts["inputs"]))),
            ("Target", ", ".join(facts.get("targets", ()))),
            ("Labels", ", ".join(map(str, facts.get("labels", ())))),
            (
                "Threshold",
                f"{threshold:.4g}, for {percent(facts['false_alarm_rate'])} false alarms" if threshold else "",
            ),
            ("Monitor", monitor_in_words(facts)),
            ("Intervals", intervals_in_words(facts)),
        ]
    )


def frontier_lines(facts: Facts) -> list[str]:
    if "frontier" not in facts:
        return []
    metric = frontier_metric(facts)
    heading = "decoys caught" if metric == "decoys_caught" else "validation"
    timed = "instructions" in facts["frontier"][0]
    has_margins = "margin" in facts["frontier"][0]
    rows = [
        [
            f"{point['flash_bytes']:,}",
            *[f"{point.get('instructions', 0):,}"] * timed,
            point["n_features"],
            point["n_hidden"],
            Score(metric, point["score"]).figure,
            *([f"{point.get('margin', 0):.2f}"] if has_margins else []),
            "chosen" if point["chosen"] else "" if point["fits"] else "too large",
        ]
        for point in facts["frontier"]
    ]
    headings = ["flash bytes", *[facts.get("budget", {}).get("unit")] * timed, "features", "neurons", heading]
    table = aligned([[*headings, *(["margin"] if has_margins else []), ""], *rows], left=0)
    if has_margins and len(rows) > 1:
        table.append("Among scores within noise of the best, the widest margin is chosen: it bears the most drift.")
    table += _ram_advice(facts)
    return ["", "Score against estimated size, as the search saw it:", *(f"  {line}" for line in table)]


def _ram_advice(facts: Facts) -> list[str]:
    """Return a line that names RAM as the limit, if it is: the table shows no column for it."""
    budget = facts.get("budget", {})
    limit = budget.get("ram_limit")
    if not limit or all(point["fits"] or point.get("ram_bytes", 0) <= limit for point in facts["frontier"]):
        return []
    remedy = ", or free the monitor's with --monitor off" if budget.get("monitor_fits") else ""
    return [f"Larger models need more than {limit:,} bytes of RAM. Allow more with --ram{remedy}."]
