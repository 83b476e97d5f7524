"""A model's monitor, intervals and drift, as plain data and in words."""

from collections.abc import Mapping
from typing import Any

from edgeelm.ir import Model
from edgeelm.ir.monitor import settings_of
from edgeelm.ir.steady import has_monitor, monitor_of
from edgeelm.wording import how_often, listed, names_of

Facts = Mapping[str, Any]
SHOWN_COVERAGES = (0.5, 0.9, 0.99)


def service_facts(model: Model) -> dict[str, Any]:
    facts: dict[str, Any] = {"monitor": None, "intervals": None}
    if has_monitor(model):
        monitor = monitor_of(model)
        settings = {name: getattr(monitor, name) for name in settings_of(model.task)}
        facts["monitor"] = {
            "settings": settings,
            "looks_for": monitor.looks_for,
            "alarms_per_hour": monitor.alarms_per_hour,
        }
    if intervals := model.intervals:
        facts["intervals"] = {"coverage": intervals.coverage.tolist(), "half_width": intervals.half_width.tolist()}
        facts["intervals"]["follows_prediction"] = intervals.widening is not None
    return facts


def monitor_in_words(facts: Facts) -> str:
    if not (monitor := facts["monitor"]):
        return ""
    said = [", ".join(f"{name} = {value:g}" for name, value in monitor["settings"].items())]
    if monitor["looks_for"]:
        said.append(f"looks for {' and '.join(monitor['looks_for'])}")
    if monitor["alarms_per_hour"]:
        said.append(f"set for false alarms of at most {how_often(monitor['alarms_per_hour'])}")
    return "; ".join(said)


def monitor_cost_in_words(budget: Facts) -> str:
    """Say that a budget's figures include the monitor, if they do. A stored table's may have left it out."""
    return "with the monitor" if budget.get("monitor_fits") and "monitor_adds" not in budget else ""


def drift_in_words(facts: Facts) -> str:
    """A detector takes whatever has wandered beyond its training for a fault, which no fold of that log can show."""
    validation = facts.get("validation") or {}
    if validation.get("metric") != "false_alarms" or not (names := validation.get("wandering")):
        return ""
    return (
        f"This rate is no promise: wander in {names_of(names, 3)} can make single predictions raise false alarms "
        "many times as often later on. Act on the monitor (--steady), which allows for wander."
    )


def intervals_in_words(facts: Facts) -> str:
    """With one width for each target, or each step of a forecast."""
    if not (intervals := facts["intervals"]):
        return ""
    coverages = intervals["coverage"]
    average = "on average, as the width follows the prediction: " if intervals.get("follows_prediction") else ""
    return average + "; ".join(
        f"{100 * coverage:g}%: {listed((f'±{width:.4g}' for width in widths), 4)}"
        for coverage, widths in zip(coverages, intervals["half_width"], strict=True)
        if coverage in (*SHOWN_COVERAGES, coverages[-1])
    )
