"""The tables that `evaluate`, `train --test` and `info` print."""

import math

from edgeelm.cli.terminal import aligned, labelled
from edgeelm.model import Model
from edgeelm.model.record import frontier_metric
from edgeelm.report.description import describe
from edgeelm.report.evaluation_text import Facts, monitor_entries, score_in_words
from edgeelm.report.feature_text import FeatureLabels
from edgeelm.scoring.score import Score
from edgeelm.wording import counted, duration, number, percent

N_CAUSES = 2  # the features that are named for each label, which is as many as fit a line


def scorecard(figures: Facts, model: Model) -> list[str]:
    """Return the figures of `evaluate` as text. A detector's monitor comes first, since the device acts on it."""
    parts = [SCORECARDS[figures["task"]](figures, model)]
    if "steady" in figures:
        parts.insert(0 if model.task == "anomaly" else 1, _monitor(figures["steady"], model.inputs.noun))
    if "interval" in figures:
        parts.append(_interval(figures["interval"]))
    return [line for part in parts for line in ("", *part)][1:]


def _monitor(steady: Facts, noun: str) -> list[str]:
    length = counted(steady["rows"], noun) + (f" ({duration(3600 * steady['hours'])})" if steady["hours"] else "")
    histories = f", in {steady['histories']:,} separate runs" if steady["histories"] > 1 else ""
    return [f"The monitor's decisions over {length}{histories}", *labelled(monitor_entries(steady, noun))]


def _interval(interval: Facts) -> list[str]:
    widths = interval["half_width"]
    size = f"±{widths[0]:.4g}" if len(widths) == 1 else f"from ±{min(widths):.4g} to ±{max(widths):.4g}"
    asked, found = interval["asked"], interval["coverage"]
    return [f"The {asked * 100:g}% interval, {size} on average, holds {found:.1%} of the true values."]


def _headline(figures: Facts, model: Model, score: float, baseline: float | None) -> str:
    return score_in_words(describe(model), score, baseline, counted(figures["rows"], model.inputs.noun))


def _classification(figures: Facts, model: Model) -> list[str]:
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
        _headline(figures, model, figures["accuracy"], figures["baseline_accuracy"]),
        "",
        *aligned([["true class ↓  its answer →", f"{model.inputs.noun}s", "found", *headings], *rows]),
    ]


def _regression(figures: Facts, model: Model) -> list[str]:
    rows = [
        [name, number(scores["rmse"], 4), number(scores["mae"], 4), percent(scores["r2"], 1).replace("nan%", "–")]
        for name, scores in figures["targets"].items()
    ]
    headings = ["target", "typical error (RMSE)", "mean error", "variation explained (R²)"]
    return [_headline(figures, model, figures["rmse_sigma"], None), "", *aligned([headings, *rows])]


def _detection(figures: Facts, model: Model) -> list[str]:
    unit, label_of = f"{model.inputs.noun}s", FeatureLabels(model)
    shares = {"faulty": figures["detection_rate"], "healthy": figures["false_alarm_rate"]}
    flagged = " and ".join(f"{percent(share, 1)} of the {kind}" for kind, share in shares.items() if share is not None)
    tallies = figures["labels"] or {"all": figures}
    rows = [
        [
            label + " (healthy)" * (label in figures["normal"] and label.lower() != "healthy"),
            f"{tally['rows']:,}",
            f"{tally['flagged_rate']:.1%}",
        ]
        for label, tally in tallies.items()
    ]
    causes = [_what_stands_out(tally, label_of) for tally in tallies.values()]
    table = zip(aligned([["label", unit, "flagged"], *rows]), ["what stands out", *causes], strict=True)
    lines = [
        f"Flagged as unusual, each by itself: {figures['flagged']:,} of {figures['rows']:,} {unit}"
        + (f", which is {flagged}." if flagged else "."),
        "",
        *(f"{line}  {cause}".rstrip() for line, cause in table),
    ]
    fallen = (name for tally in tallies.values() for name in _named(tally) if name in tally["lower_features"])
    if any(label_of(name).startswith("band ") for name in fallen):
        lines.append("A band is measured as its share of the signal's energy, so it falls when another band rises.")
    return lines


def _named(tally: Facts) -> list[str]:
    return list(tally["top_features"])[:N_CAUSES]


def _what_stands_out(tally: Facts, label_of: FeatureLabels) -> str:
    ways = dict.fromkeys(tally["higher_features"], " higher") | dict.fromkeys(tally["lower_features"], " lower")
    return "; ".join(label_of(name) + ways.get(name, "") for name in _named(tally))


def _forecast(figures: Facts, model: Model) -> list[str]:
    horizon = figures["horizon"]
    steps = sorted({1, (horizon + 1) // 2, horizon}) if horizon > 1 else []
    forecasts = {"this model": figures, "a linear model": figures["linear"], "the last value": figures["naive"]}
    if seasonal := figures["seasonal"]:
        forecasts[f"the last {seasonal['period']} values again"] = seasonal
    rows = [
        [
            name,
            number(errors["rmse"], 4),
            number(errors["mae"], 4),
            *(number(errors["rmse_by_step"][step - 1], 4) for step in steps),
        ]
        for name, errors in forecasts.items()
        if errors
    ]
    return [
        _headline(figures, model, figures["rmse_sigma"], figures["naive"]["rmse_sigma"]),
        "",
        *aligned([["forecast by", "RMSE", "mean error", *(f"RMSE {step} ahead" for step in steps)], *rows]),
    ]


SCORECARDS = {"classify": _classification, "regress": _regression, "anomaly": _detection, "forecast": _forecast}


def frontier_lines(facts: Facts) -> list[str]:
    """Return the table of the candidates that the search compared under a budget."""
    if "frontier" not in facts:
        return []
    points, metric = facts["frontier"], frontier_metric(facts)
    columns = {"flash bytes": [f"{point['flash_bytes']:,}" for point in points]}
    if "instructions" in points[0]:
        columns[facts.get("budget", {}).get("unit")] = [f"{point.get('instructions', 0):,}" for point in points]
    columns["features"] = [point["n_features"] for point in points]
    columns["neurons"] = [point["n_hidden"] for point in points]
    heading = "decoys caught" if metric == "decoys_caught" else "validation"
    columns[heading] = [Score(metric, point["score"]).figure for point in points]
    if "margin" in points[0]:
        columns["margin"] = [f"{point.get('margin', 0):.2f}" for point in points]
    columns[""] = ["chosen" if point["chosen"] else "" if point["fits"] else "too large" for point in points]
    table = aligned([list(columns), *zip(*columns.values(), strict=True)], left=0)
    if "margin" in columns and len(points) > 1:
        table.append("Among scores within noise of the best, the widest margin is chosen: it bears the most drift.")
    if metric == "decoys_caught":
        table.append("Decoys are faults that training simulates, only in order to compare these networks.")
    return ["", "Score against estimated size, as the search saw it:", *(f"  {line}" for line in table)]
