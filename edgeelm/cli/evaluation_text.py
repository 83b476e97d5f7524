"""The text that `evaluate` and `train --test` print."""

import math
from collections.abc import Mapping
from typing import Any

from edgeelm.cli.model_text import labelled
from edgeelm.cli.terminal import aligned
from edgeelm.model import Model
from edgeelm.report.description import false_alarm_bound, false_alarm_rate, healthy_running
from edgeelm.wording import counted, duration, percent

# ---- The text that `evaluate` adds for the monitor and for --interval.


Figures = Mapping[str, Any]


def steady_lines(steady: Figures, unit: str) -> list[str]:
    """Return the lines that describe the monitor's decisions. `unit` is "row" or "window"."""
    entries = _alarms(steady, unit) if "alarms" in steady else _labels(steady, unit)
    if faults := steady["sensor_fault_rate"]:
        entries.append(("Sensors", f"a sensor fault in {counted(round(faults * steady['rows']), unit)}"))
    if stopped := steady["stopped_rate"]:
        entries.append(("Stopped", f"for {counted(round(stopped * steady['rows']), unit)}, which are not scored"))
    length = counted(steady["rows"], unit) + (f" ({duration(3600 * steady['hours'])})" if steady["hours"] else "")
    histories = f", in {steady['histories']:,} separate histories" if steady["histories"] > 1 else ""
    return ["", f"The monitor's decisions over {length}{histories}", *labelled(entries)]


def interval_lines(interval: Figures) -> list[str]:
    widths = interval["half_width"]
    size = f"±{widths[0]:.4g}" if len(widths) == 1 else f"from ±{min(widths):.4g} to ±{max(widths):.4g}"
    asked, found = interval["asked"], interval["coverage"]
    return ["", f"The {asked * 100:g}% interval, {size} on average, holds {found:.1%} of the true values."]


def _alarms(steady: Figures, unit: str) -> list[tuple[str, str]]:
    alarms = f"{steady['alarms']:,}"
    if steady["alarms"] and not steady["healthy_rows"]:
        alarms += f", on for {percent(steady['alarm_rate'], 1)} of the time"
    if steady["first_alarm"]:
        alarms += f"; the first at {steady['first_alarm']}"
    entries = [("Alarms", alarms)]
    if steady["faults"]:
        caught = f"{steady['faults_caught']:,} of {steady['faults']:,} caught{_delay(steady, unit)}"
        entries.append(("Faults", caught))
    if (false := steady["false_alarms"]) is not None:
        found = f"{false:,}{false_alarm_rate(steady)} in {healthy_running(steady, unit)}"
        entries.append(("False", f"{found}; {false_alarm_bound(steady, unit)}"))
        shares = f"{steady['false_alarm_rate']:.1%} of healthy {unit}s"
        if steady["faults"]:
            shares += f" and {steady['detection_rate']:.1%} of faulty ones; F1 {steady['f1']:.3f}"
        entries.append(("Raised on", shares))
    return entries


def _labels(steady: Figures, unit: str) -> list[tuple[str, str]]:
    changes = f"{steady['label_changes']:,} ({steady['label_changes_alone']:,} without the monitor)"
    followed = f", {steady['changes_followed']:,} of them followed{_delay(steady, unit)}" * bool(steady["true_changes"])
    shares = {"taught classes": steady["unknown_rate"], "classes never taught": steady["untaught_unknown_rate"]}
    unknown = [f"{share:.1%} of the {unit}s of {kind}" for kind, share in shares.items() if share is not None]
    return [
        ("Accuracy", f"{steady['accuracy']:.2%}"),
        ("Changes", f"{changes}; {steady['true_changes']:,} are real{followed}"),
        ("Unknown", "; ".join(unknown)),
    ]


def _delay(steady: Figures, unit: str) -> str:
    def text(key: str) -> str:
        rows, seconds = steady[f"{key}_rows"], steady[f"{key}_seconds"]
        return duration(seconds) if seconds is not None else f"{rows:g} {unit}{'s' * (rows != 1)}"

    if steady["delay_rows"] is None:
        return ""
    if steady["delay_rows"] == steady["longest_delay_rows"]:
        return f", after {text('longest_delay')}"
    return f", after a median of {text('delay')} and at most {text('longest_delay')}"


def scorecard(figures: Figures, model: Model) -> list[str]:
    unit = model.inputs.noun
    return [
        *SCORECARDS[figures["task"]](figures, f"{unit}s"),
        *(steady_lines(figures["steady"], unit) if "steady" in figures else ()),
        *(interval_lines(figures["interval"]) if "interval" in figures else ()),
    ]


def _classification(figures: Figures, unit: str) -> list[str]:
    labels = figures["labels"]
    short = all(len(label) <= 6 for label in labels)
    headings = labels if short else [f"({i})" for i in range(len(labels))]
    rows = [
        [
            label if short else f"({i}) {label}",
            f"{sum(counts):,}",
            "–" if math.isnan(recall := figures["recall"][label]) else f"{recall:.1%}",
            *(count or "." for count in counts),
        ]
        for i, (label, counts) in enumerate(zip(labels, figures["confusion"], strict=True))
    ]
    return [
        f"Accuracy {figures['accuracy']:.2%} on {figures['rows']:,} {unit} "
        f"(baseline, always the commonest class: {figures['baseline_accuracy']:.2%})",
        "",
        *aligned([["actual ↓  predicted →", unit, "recall", *headings], *rows]),
    ]


def _regression(figures: Figures, unit: str) -> list[str]:
    rows = [
        [name, f"{scores['rmse']:.5g}", f"{scores['rmse_sigma']:.3f}", f"{scores['mae']:.5g}", f"{scores['r2']:.4f}"]
        for name, scores in figures["targets"].items()
    ]
    return aligned([[f"{figures['rows']:,} {unit}", "RMSE", "RMSE/σ", "MAE", "R²"], *rows])


def _detection(figures: Figures, unit: str) -> list[str]:
    rates = [
        text.format(figures[key])
        for key, text in (
            ("detection_rate", "{:.2%} of faults flagged"),
            ("false_alarm_rate", "{:.2%} false alarms"),
            ("auc", "AUC {:.4f}"),
        )
        if figures[key] is not None
    ]
    rows = [
        [
            label + " (healthy)" * (label in figures["normal"] and label.lower() != "healthy"),
            ", ".join(f"{name} {share:.0%}" for name, share in tally["top_features"].items()) or "–",
            f"{tally['rows']:,}",
            f"{tally['flagged_rate']:.1%}",
            f"{tally['mean_score']:,.2f}",
        ]
        for label, tally in (figures["labels"] or {"all": figures}).items()
    ]
    return [
        f"Flagged {figures['flagged']:,} of {figures['rows']:,} {unit}, at a threshold of {figures['threshold']:.4g}",
        *([", ".join(rates)] if rates else []),
        "",
        *aligned([["label", "what drove its alarms", unit, "flagged", "mean score"], *rows], left=2),
    ]


def _forecast(figures: Figures, _unit: str) -> list[str]:
    horizon = figures["horizon"]
    steps = sorted({1, (horizon + 1) // 2, horizon}) if horizon > 1 else []
    forecasts = {"model": figures, "linear": figures["linear"], "naive (the last value)": figures["naive"]}
    if seasonal := figures["seasonal"]:
        forecasts[f"seasonal (the last {seasonal['period']} again)"] = seasonal
    rows = [
        [
            name,
            f"{errors['rmse']:.5g}",
            f"{errors['rmse_sigma']:.3f}",
            f"{errors['mae']:.5g}",
            *(f"{errors['rmse_by_step'][step - 1]:.5g}" for step in steps),
        ]
        for name, errors in forecasts.items()
        if errors
    ]
    return [
        f'Backtest of "{figures["target"]}": {figures["rows"]:,} forecasts of {horizon} step{"s" * (horizon > 1)}',
        "",
        *aligned([["", "RMSE", "RMSE/σ", "MAE", *(f"RMSE at +{step}" for step in steps)], *rows]),
    ]


SCORECARDS = {"classify": _classification, "regress": _regression, "anomaly": _detection, "forecast": _forecast}
