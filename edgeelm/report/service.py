"""A model's monitor, intervals and drift, as plain data and in words."""

from collections.abc import Mapping
from typing import Any

from edgeelm.ir import Model
from edgeelm.ir.monitor import settings_of
from edgeelm.ir.steady import has_monitor, monitor_of
from edgeelm.wording import counted, duration, how_often, listed, names_of, percent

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
            "rows_per_hour": model.inputs.rows_per_hour,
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
        said.append(f"looks for {', '.join(monitor['looks_for'])}")
    if monitor["alarms_per_hour"]:
        said.append(f"set for false alarms of at most {how_often(monitor['alarms_per_hour'])}")
    return "; ".join(said)


def monitor_cost_in_words(budget: Facts) -> str:
    """Say whether a budget's figures include the monitor, and if they do not, what it would add."""
    if adds := budget.get("monitor_adds"):
        return f"a monitor is not counted, and would add {adds['flash_bytes']:,} bytes of flash"
    return "with the monitor" if budget.get("monitor_fits") else ""


def false_alarms_in_words(facts: Facts) -> str:
    """Say how a detector's monitor did on the last healthy rows of training, which it was not fitted to."""
    trial = (facts.get("validation") or {}).get("monitor")
    if not trial or not facts["monitor"]:
        return ""
    rows = counted(trial["rows"], "window" if "window" in facts else "row")
    if per_hour := facts["monitor"]["rows_per_hour"]:
        rows += f" ({duration(3600 * trial['rows'] / per_hour)})"
    share = f", on for {percent(trial['alarm_rate'])} of them" if trial["alarms"] else ""
    return (
        f"{counted(trial['alarms'], 'false alarm')} of the monitor in the last {rows} of training{share}, "
        "with its levels set on those before"
    )


def drift_in_words(facts: Facts) -> str:
    """Name the features in which a detector allows for drift, and so sees only a large change."""
    validation = facts.get("validation") or {}
    if validation.get("metric") != "false_alarms" or not (names := validation.get("wandering")):
        return ""
    return f"The monitor allows for the wander of {names_of(names, 3)} with time, so it sees only large changes there."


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
