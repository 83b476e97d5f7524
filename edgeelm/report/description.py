"""A model's facts, as plain data and in words, for `train`, `info` and the report."""

import shlex
from collections.abc import Mapping
from statistics import mean, stdev
from typing import Any

import numpy as np

from edgeelm.features import Counts, WindowFeatures
from edgeelm.features.base import JointFamily
from edgeelm.features.spectra import Spectral
from edgeelm.model import Classify, Detect, Forecast, Inputs, Model, Regress
from edgeelm.model.monitor import settings_of
from edgeelm.runtime.steady import has_monitor, monitor_of
from edgeelm.scoring.score import CONFIDENCE, Score, upper_bound
from edgeelm.wording import counted, duration, how_often, listed, names_of, percent, quoted

# ---- A monitor's false alarms in words, for `evaluate` and the report alike.


Figures = Mapping[str, Any]


def length_in_words(rows: int, hours: float | None, noun: str) -> str:
    """Return the calendar time that some rows stand for or, if that is unknown, their number."""
    return duration(3600 * hours) if hours else counted(rows, noun)


def healthy_running(steady: Figures, noun: str) -> str:
    """Return how much healthy running was tested, with the share of it in alarm, which a count of alarms hides."""
    length, share = length_in_words(steady["healthy_rows"], steady["healthy_hours"], noun), steady["false_alarm_rate"]
    return f"{length} of healthy running" + (f", {percent(share, 1)} of it in alarm" if share else "")


def false_alarm_rate(steady: Figures) -> str:
    """Return their rate in brackets, or nothing if it is zero or unknown."""
    if not steady["false_alarms_per_hour"]:
        return ""
    how = ", counting each hour that one stayed on" if steady["false_alarm_reminders"] else ""
    return f" ({how_often(steady['false_alarms_per_hour'])}{how})"


def false_alarm_bound(steady: Figures, noun: str) -> str:
    """Return the upper bound of their rate, as a clause."""
    if not steady["armed_rows"]:
        return "the rate cannot be measured, as no alarm could be raised in that time"
    bound, wait = steady["false_alarms_per_hour_bound"], int(steady["armed_rows"] / upper_bound(steady["false_alarms"]))
    most = how_often(bound) if bound else f"one in {counted(max(wait, 1), noun)}"
    return f"with {CONFIDENCE:.0%} confidence, at most {most}"


# ---- What a window model computes, and what it takes to keep up with the signal, as plain data and in words.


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
    """Describe the features that were kept. The text is empty unless they were chosen."""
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


# ---- A model's monitor, intervals and drift, as plain data and in words.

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
    """Describe the intervals, with one width for each target, or each step of a forecast."""
    if not (intervals := facts["intervals"]):
        return ""
    coverages = intervals["coverage"]
    average = "on average, as the width follows the prediction: " if intervals.get("follows_prediction") else ""
    return average + "; ".join(
        f"{100 * coverage:g}%: {listed((f'±{width:.4g}' for width in widths), 4)}"
        for coverage, widths in zip(coverages, intervals["half_width"], strict=True)
        if coverage in (*SHOWN_COVERAGES, coverages[-1])
    )


# ---- What growth, an ensemble or a search of the hidden weights found, in words.


STOPS = {
    "target": "reached the target error",
    "width": "reached the greatest width allowed",
    "plateau": "stopped where more neurons no longer helped on held-out rows",
}


def method_in_words(facts: Facts) -> str:
    """Return one line for the facts of `describe`; empty for a plain model."""
    wordings = {"growth": _growth, "ensemble": _ensemble, "search": _search, "solver": _solver}
    return "; ".join(filter(None, (wording(facts) for key, wording in wordings.items() if key in facts)))


def _growth(facts: Facts) -> str:
    if not (errors := facts["growth"]["training_error"][: facts["n_hidden"]]):
        return ""
    fall = f"the training error fell from {errors[0]:.3f} to {errors[-1]:.3f}"
    return f"{STOPS[facts['growth']['stop']]}; {fall}"


def _ensemble(facts: Facts) -> str:
    ensemble = facts["ensemble"]
    if len(scores := ensemble["scores"]) < 2 or "validation" not in facts:
        return ""
    centre, deviation, low, high = (_figure(facts, of(scores)) for of in (mean, stdev, min, max))
    words = f"one seed alone scores {centre} ± {deviation} ({low} to {high})"
    if facts["task"] != "classify" and ensemble.get("output_deviation"):
        words += f", and its predictions vary by {ensemble['output_deviation']:.3f} σ"
    return words + (
        "; the best was picked on the validation rows, which flatters its score" * (ensemble["combine"] == "best")
    )


def _search(facts: Facts) -> str:
    search = facts["search"]
    if search.get("start_score") is None or "validation" not in facts:
        return ""
    start, end = _figure(facts, search["start_score"]), _figure(facts, facts["validation"]["score"])
    return f"{search['trials']:,} trials took the score from {start} to {end}, on rows that the search never saw"


def _solver(facts: Facts) -> str:
    return f"solver {facts['solver']}" + (", minimum-norm solution" if facts.get("C") is None else "")


def _figure(facts: Facts, value: float) -> str:
    return Score(facts["validation"]["metric"], value).figure


# ---- What a model was made from, in words.


def command_line(facts: Facts) -> str:
    """Return the command that repeats the training. It is empty unless the command line made the model."""
    if "options" not in facts:
        return ""
    paths = [f"./{path}" if path.startswith("-") else path for path in facts.get("data", {}).get("paths", ())]
    options = [
        word for flag, texts in facts["options"].items() for word in [w for t in texts for w in (flag, t)] or [flag]
    ]
    return shlex.join(["edgeelm", "train", *paths, *options])


def sources_in_words(sources: Facts | None) -> str:
    if not sources or not sources["files"]:
        return ""
    size, files = size_in_words(sources["bytes"]), sources["files"]
    if len(files) == 1:
        return f"{files[0]['name']}, {size}, SHA-256 {files[0]['sha256'][:16]}…"
    return f"{listed(sources['paths'], 3)}: {counted(sources['n_files'], 'file')}, {size}"


def versions_in_words(facts: Facts) -> str:
    return ", ".join(f"{name} {version}" for name, version in facts.get("versions", {}).items())


def differences_in_words(found: Facts, name: object) -> str:
    """Describe the object that `jobs.origin.differences` returns."""
    kinds = [
        f"{counted(len(found[kind]), 'file')} {kind} ({listed(found[kind], 3)})"
        for kind in ("changed", "added", "removed")
        if found[kind]
    ]
    how = "; ".join(kinds) or "its order or its number of files"
    versions = "; ".join(f"{library} was {old} and is {new}" for library, (old, new) in found["versions"].items())
    sentences = [
        f"The data is that of {name}." if found["same_data"] else f"The data differs from that of {name}: {how}.",
        f"{versions}." * bool(versions),
        "The model is identical." if found["same_model"] else "The model differs.",
    ]
    return " ".join(filter(None, sentences))


BASELINES = {"classify": "always the commonest class", "regress": "always the mean", "forecast": "the last value"}


def describe(model: Model) -> dict[str, Any]:
    """Return the object that `edgeelm info --json` prints."""
    from edgeelm.export.c import constant_bytes
    from edgeelm.export.identity import model_id
    from edgeelm.report.learning import learning_facts

    inputs, head = model.inputs, model.head
    facts: dict[str, Any] = {
        "task": model.task,
        "model_id": model_id(model),
        "integer_model_id": model_id(model, "int"),
        "n_inputs": model.n_inputs,
        "n_hidden": model.n_hidden,
        "n_outputs": model.n_outputs,
        "n_parameters": model.n_parameters,
        "float32_bytes": constant_bytes(model, "float32"),
        "activation": dict(model.activation.runs),
        "stages": [stage.kind for stage in model.stages],
        "inputs": [
            {"name": column.name, "categories": list(column.categories), "gaps_allowed": bool(gaps)}
            for column, gaps in zip(inputs.columns, model.gaps_allowed, strict=False)
        ],
    }
    if inputs.source != "table":
        facts |= {"window": inputs.window, "hop": inputs.hop, "sample_rate": inputs.sample_rate}
        facts |= {"full_scale": inputs.full_scale, "units": inputs.scale_in_words or None}
    if isinstance(head, Classify):
        facts |= {"targets": [head.target], "labels": list(head.labels)}
    elif isinstance(head, Regress):
        facts |= {"targets": list(head.targets), "sigma": head.sigma.tolist()}
    elif isinstance(head, Detect):
        facts |= {"threshold": head.threshold, "false_alarm_rate": head.false_alarm_rate}
    elif isinstance(head, Forecast):
        facts |= {"targets": [inputs.columns[0].name], "horizon": head.horizon, "recursive": head.recursive}
        facts |= {"sigma": [head.sigma]}
    if isinstance(stage := model.stages[0], WindowFeatures):
        facts |= feature_facts(stage, inputs)
    return {**model.training, **facts, **service_facts(model), "learning": learning_facts(model)}


def validation_in_words(facts: Mapping[str, Any]) -> tuple[str, str]:
    """Return the score beside its baseline, and how it was measured."""
    validation = facts.get("validation")
    if not validation:
        return "not measured", ""
    achieved = Score(validation["metric"], validation["score"])
    verdict = f"{'class-balanced ' if validation.get('weighted') else ''}{achieved}"
    if achieved.metric == "rmse_sigma" and len(facts.get("sigma", ())) == 1:
        verdict += f" = {achieved.value * facts['sigma'][0]:.4g}"
    if validation.get("baseline") is not None and facts["task"] in BASELINES:
        rivals = {f"baseline, {BASELINES[facts['task']]}": validation["baseline"], "linear": validation.get("linear")}
        figures = [
            f"{name}: {Score(achieved.metric, value).figure}" for name, value in rivals.items() if value is not None
        ]
        verdict += f" ({'; '.join(figures)})"
    unit = "windows" if "window" in facts else "rows"
    method = f"{validation['rows']:,} held-out {unit}, split by {validation['method']}"
    if validation.get("forward"):
        method += ", each scored from those before it"
    if learned := (facts.get("learning") or {}).get("rows"):
        method += f", before it learned {learned:,} more"
    return verdict, method


def rare_classes_in_words(facts: Mapping[str, Any]) -> str:
    """Return the recall of each rare class, which the accuracy hides, the worst first."""
    validation = facts.get("validation", {})
    rare = [each for each in validation.get("rare_classes", ()) if each["rows"]]
    if not rare:
        return ""
    rare.sort(key=lambda each: each["found"] / each["rows"])
    found = ", ".join(
        f"found {each['found']:,} of {each['rows']:,} {quoted(each['label'])} ({each['found'] / each['rows']:.0%})"
        for each in rare
    )
    misses = any(each["found"] < each["rows"] for each in rare) and not validation.get("weighted")
    advice = ". To find more of them, at the cost of more false alarms, train with --balanced" if misses else ""
    return f"recall of rare classes: {found}{advice}"


def budget_in_words(budget: Mapping[str, Any]) -> str:
    flash, ram = (f"{budget[f'{kind}_bytes']:,} of {budget[f'{kind}_limit']:,} bytes" for kind in ("flash", "ram"))
    if "window_bytes" in budget:
        ram += f" ({budget['ram_bytes'] + budget['window_bytes']:,} with the caller's window)"
    by = f"by {budget['compiler']} " if "compiler" in budget else ""
    proof = f"as compiled {by}with -O2" if budget["compiled"] else "by a safe estimate"
    return f"{budget['board']}, --precision {budget['precision']}: flash {flash}, RAM {ram}, {proof}"


def size_in_words(size: int) -> str:
    return f"{size:,} bytes" if size < 10_240 else f"{size / 1024:,.1f} KB"
