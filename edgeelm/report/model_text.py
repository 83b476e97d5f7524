"""A model's facts in words, for `train`, `info` and the report alike.

`summary` is for every user, and assumes no machine learning. `interface` and `making` hold the details.
"""

import shlex
from pathlib import PurePath
from statistics import mean, stdev

from edgeelm.report.evaluation_text import NOT_KNOWN, Entries, Facts, false_alarms_in_words, score_in_words
from edgeelm.report.learning import learning_text
from edgeelm.scoring.score import Score
from edgeelm.wording import (
    counted,
    duration,
    how_often,
    listed,
    names_of,
    number,
    percent,
    quoted,
    samples_in_time,
    size_in_words,
    steps_in_time,
)

SHOWN_COVERAGES = (0.5, 0.9, 0.99)
MOSTLY_RECORDED = 0.5  # of the calendar time. With less, "42 hours" alone would overstate a test on snapshots
SETTINGS = (("C", "C"), ("weight scale", "weight_scale"))  # each name, and its key among the facts
STOPS = {
    "target": "reached the target error",
    "width": "reached the greatest width allowed",
    "plateau": "stopped where more neurons no longer helped on held-out rows",
}


def summary(facts: Facts) -> Entries:
    """Return what a user needs to know of a model."""
    return [
        ("Model", purpose_in_words(facts)),
        ("Units", facts.get("units") or ""),
        ("Causes", _causes(facts)),
        *_quality(facts),
        ("Fits", _fit(facts)),
        ("", _ram_advice(facts)),
        ("Speed", _speed(facts)),
        ("Learning", learning_text(facts["learning"])),
    ]


def purpose_in_words(facts: Facts) -> str:
    """Say what the model answers, and what it reads to do so."""
    task, names = facts["task"], [entry["name"] for entry in facts["inputs"]]
    if task == "classify":
        does = f"tells apart {counted(facts['n_outputs'], 'class')}: {listed(facts['labels'], 10)}"
    elif task == "anomaly":
        does = "raises an alarm when the machine differs from its healthy running"
    elif task == "forecast":
        ahead = steps_in_time(facts["horizon"], facts.get("spacing"))
        does = f"forecasts {names_of(facts['targets'])} up to {ahead} ahead"
    else:
        does = f"estimates {names_of(facts['targets'])}"
    if facts["source"] == "table":
        reads = f"a row of {counted(len(names), 'input')}"
    elif facts["source"] == "series":
        reads = f"the last {steps_in_time(facts['window'], facts.get('spacing'))} of {counted(len(names), 'input')}"
    else:
        time = samples_in_time(facts["window"], facts["sample_rate"])
        lasting = f" ({time} at {number(facts['sample_rate'], 6)} Hz)" if time else ""
        reads = f"a window of {counted(facts['window'], 'sample')}{lasting} from {counted(len(names), 'channel')}"
    context = f" With each window it takes one value of {names_of(facts['context'])}." if "context" in facts else ""
    if following := facts.get("features_following_context"):
        context += f" In healthy running {counted(following, 'feature')} moved with that, which it allows for."
    return f"It {does}. Each answer comes from {reads}: {listed(names)}.{context}"


def _causes(facts: Facts) -> str:
    """Name the faults that the model can tell by their frequency, and the speeds at which it can."""
    if "orders" not in facts:
        return ""
    rpm, (slowest, fastest) = facts["rpm_trained"], facts["rpm_followed"]
    faults = []
    for order in facts["orders"]:
        hertz = f", or {number(order['multiple'] * rpm / 60)} Hz at {number(rpm)} rpm" if rpm else ""
        kind = "impacts" if order["in_envelope"] else "a hum"
        faults.append(f"{quoted(order['name'])} by {kind} at {order['multiple']:g} times the speed{hertz}")
    return f"It names {'; '.join(faults)}. That works from {number(slowest)} to {number(fastest)} rpm."


def _quality(facts: Facts) -> Entries:
    if not (validation := facts.get("validation")):
        return [("Quality", f"{NOT_KNOWN}: it has not been scored on any data.")]
    method = f"Those {_noun(facts)}s were set aside from the training data, split by {validation['method']}"
    if validation.get("forward"):
        method += ", each scored from those before it"
    scored = f"{validation_in_words(facts)} {method}{_learned_since(facts)}."
    if facts["task"] != "anomaly":
        return [("Quality", scored), ("", rare_classes_in_words(facts))]
    return [
        ("Faults", f"{NOT_KNOWN}: it learned from healthy running only, so test it on faults if you have any."),
        ("", drift_in_words(facts)),
        ("", _unwatched(facts)),
        ("False alarms", trial_in_words(facts) or scored),
    ]


def validation_in_words(facts: Facts) -> str:
    """Say how the model did on the rows that training held out."""
    validation = facts["validation"]
    kind = "healthy held-out" if facts["task"] == "anomaly" else "held-out"
    rows = counted(validation["rows"], f"{kind} {_noun(facts)}")
    if validation.get("weighted") and facts["task"] == "classify":
        rows += ", with every class weighed alike"
    return score_in_words(facts, validation["score"], validation.get("baseline"), rows)


def trial_in_words(facts: Facts) -> str:
    """Say how a detector's monitor did on the last healthy rows of training, which it was not fitted to."""
    trial = (facts.get("validation") or {}).get("monitor")
    if not trial or not facts["monitor"]:
        return ""
    per_hour = facts["monitor"]["rows_per_hour"]
    hours = trial["rows"] / per_hour if per_hour else None
    found = false_alarms_in_words(trial["alarms"], trial["alarm_rate"], trial["rows"], hours, _noun(facts))
    said = f"{found} That was the last part of the training data, set aside for this test{_learned_since(facts)}."
    if hours and facts.get("sample_rate"):
        recorded = trial["rows"] * facts["hop"] / facts["sample_rate"]
        if recorded < MOSTLY_RECORDED * 3600 * hours:
            said += f" Its recordings hold only {duration(recorded)} of signal."
    return said


def _learned_since(facts: Facts) -> str:
    learned = (facts["learning"] or {}).get("rows")
    return f", before it learned {learned:,} more" if learned else ""


def drift_in_words(facts: Facts) -> str:
    """Name the features in which a detector allows for drift, and so sees only a large change."""
    if facts["task"] != "anomaly" or "wandering" not in facts:
        return ""
    return (
        f"In training, {names_of(facts['wandering'], 3)} drifted with time, so it sees only large changes there. "
        "If the machine was still warming up, train on data from after that."
    )


def _unwatched(facts: Facts) -> str:
    return f"To fit the budget, it no longer watches {facts['unwatched']}." if "unwatched" in facts else ""


def rare_classes_in_words(facts: Facts) -> str:
    """Say how many rows of each rare class it found, which the accuracy hides. The worst comes first."""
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
    advice = " To find more of them, at the cost of more false alarms, train with --balanced." if misses else ""
    return f"Of the rare classes, it {found}.{advice}"


def _fit(facts: Facts) -> str:
    if not (budget := facts.get("budget")):
        size = size_in_words(facts["float32_bytes"])
        return f"It was not sized for a chip. Its numbers take {size} as floats, and its code comes on top."
    flash, ram = (f"{budget[f'{kind}_bytes']:,} of {budget[f'{kind}_limit']:,} bytes" for kind in ("flash", "ram"))
    monitor = ", with the monitor" if budget.get("monitor_fits") and "monitor_adds" not in budget else ""
    how = "as compiled" if budget["compiled"] else "by a safe estimate"
    sentences = [
        f"Yes, on {budget['board']} with --precision {budget['precision']}.",
        f"It takes {flash} of flash and {ram} of RAM{monitor}, {how}.",
    ]
    if "queue_bytes" in budget:
        sentences.append(f"The queue of samples is about {budget['queue_bytes']:,} bytes of that RAM.")
    elif "window_bytes" in budget:
        sentences.append(f"Your window of samples takes {budget['window_bytes']:,} more bytes of RAM.")
    return " ".join(sentences)


def _ram_advice(facts: Facts) -> str:
    """Name RAM as the limit, if it shut out a larger model."""
    budget = facts.get("budget", {})
    limit, points = budget.get("ram_limit"), facts.get("frontier", ())
    if not limit or all(point["fits"] or point.get("ram_bytes", 0) <= limit for point in points):
        return ""
    remedy = ", or free the monitor's with --monitor off" if budget.get("monitor_fits") else ""
    return f"Larger models need more than {limit:,} bytes of RAM. Allow more with --ram{remedy}."


def _speed(facts: Facts) -> str:
    budget = facts.get("budget", {})
    if "instructions" not in budget:
        return ""
    count, unit = budget["instructions"], budget.get("unit", "instructions")
    limit = f" of {budget['instructions_limit']:,}" if "instructions_limit" in budget else ""
    text = f"One answer takes {count:,}{limit} {unit}, as emulated."
    if facts["source"] == "recording" and facts["sample_rate"]:
        each_sample = count / facts["hop"] + facts.get("reduction_instructions", 0) * (budget["precision"] == "int")
        rate = float(f"{each_sample * facts['sample_rate']:.3g}")
        text += f" To keep up with the signal, the chip must run {rate:,.0f} a second."
    return text


def next_steps(facts: Facts) -> Entries:
    """Return what to do with the model that was just saved, as each aim and its command."""
    name = shlex.quote(_as_argument(str(facts["model"])))
    steps = []
    if facts["learning"] and not facts["learning"]["ready"]:
        steps.append(("Teach it from files", f"edgeelm update {name} HEALTHY_DATA"))
    elif "test" not in facts:
        steps.append(("Test it on new data", f"edgeelm report {name} --data NEW_DATA"))
    if "fits" in facts:
        weights = shlex.quote(_as_argument(str(PurePath(facts["model"]).with_suffix(".weights"))))
        steps.append(("Write its weights for the old firmware", f"edgeelm export {name} --weights {weights}"))
    elif "budget" in facts:
        steps.append((f"Build it for {facts['budget']['board']}", f"edgeelm firmware {name}"))
    else:
        steps.append(("Write it as C and ONNX", f"edgeelm export {name}"))
        if "options" in facts:
            steps.append(("Or size it for a chip", f"edgeelm train --like {name} --flash 16k -o small.elm"))
    return [*steps, ("See how it was made", f"edgeelm info {name}")]


def _noun(facts: Facts) -> str:
    return "row" if facts["source"] == "table" else "window"


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def interface(facts: Facts) -> Entries:
    """Return the model's inputs and outputs in order, and the settings that turn its answers into decisions."""

    def column(entry: Facts) -> str:
        codes = ", ".join(f"{code} = {category}" for code, category in enumerate(entry["categories"]))
        remarks = "; ".join(filter(None, [codes, "may be empty" * entry["gaps_allowed"]]))
        return f"{entry['name']} ({remarks})" if remarks else entry["name"]

    order = "Each sample of the window, oldest first: " if "window" in facts else ""
    return [
        ("Inputs", order + ", ".join(map(column, facts["inputs"]))),
        ("Context", ", ".join(facts.get("context", ()))),
        ("Target", ", ".join(facts.get("targets", ()))),
        ("Labels", ", ".join(map(str, facts.get("labels", ())))),
        ("Monitor", _monitor(facts)),
        ("Threshold", _threshold(facts)),
        ("Intervals", _intervals(facts)),
    ]


def _monitor(facts: Facts) -> str:
    if not (monitor := facts["monitor"]):
        return ""
    said = [", ".join(f"{name} = {value:g}" for name, value in monitor["settings"].items())]
    if monitor["looks_for"]:
        said.append(f"looks for {', '.join(monitor['looks_for'])}")
    if monitor["alarms_per_hour"]:
        said.append(f"set for false alarms of at most {how_often(monitor['alarms_per_hour'])}")
    if adds := facts.get("budget", {}).get("monitor_adds"):
        said.append(f"the budget does not count it, and it would add {adds['flash_bytes']:,} bytes of flash")
    return "; ".join(said)


def _threshold(facts: Facts) -> str:
    if "threshold" not in facts or not (facts["learning"] or {}).get("ready", True):
        return ""
    text = (
        f"A single {_noun(facts)} is flagged above a score of {facts['threshold']:.4g}, "
        f"which was set for {percent(facts['false_alarm_rate'])} false alarms."
    )
    return f"{text} The alarm does not follow that, but the monitor's severity." if facts["monitored"] else text


def _intervals(facts: Facts) -> str:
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


def making(facts: Facts) -> Entries:
    """Return how the model was made, in the terms of machine learning."""
    settings = [f"{name} = {number(facts[key])}" for name, key in SETTINGS if facts.get(key)]
    methods = {"growth": _growth, "ensemble": _ensemble, "search": _search, "solver": _solver}
    return [
        ("Network", _network(facts)),
        ("Kept", _kept_features(facts)),
        ("Made by", "; ".join(filter(None, [", ".join(facts.get("steps", ())), ", ".join(settings)]))),
        ("Method", "; ".join(filter(None, (wording(facts) for key, wording in methods.items() if key in facts)))),
        ("Validation", _validation(facts)),
        ("Trained on", _trained_on(facts)),
        ("Versions", _versions(facts)),
    ]


def _network(facts: Facts) -> str:
    neurons = " + ".join(f"{width} {name}" for name, width in facts["activation"].items())
    chain = [counted(facts["n_inputs"], "input")]
    if "features" in facts:
        chain.append(f"{counted(facts['n_features'], 'feature')} ({', '.join(facts['features'])})")
    chain += [f"{neurons} neuron{'s' * (facts['n_hidden'] > 1)}", counted(facts["n_outputs"], "output")]
    return f"{' → '.join(chain)}; {facts['n_parameters']:,} weights"


def _kept_features(facts: Facts) -> str:
    """Describe the features that were kept. The text is empty unless they were chosen."""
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


def _validation(facts: Facts) -> str:
    if not (validation := facts.get("validation")):
        return ""
    parts = [str(Score(validation["metric"], validation["score"]))]
    for name, key in (("baseline", "baseline"), ("linear model", "linear")):
        if validation.get(key) is not None:
            parts.append(f"{name} {_figure(facts, validation[key])}")
    return f"{', '.join(parts)}; split by {validation['method']}"


def _trained_on(facts: Facts) -> str:
    parts = [counted(facts["rows"], _noun(facts)) if "rows" in facts else "", sources_in_words(facts.get("data"))]
    return " from ".join(filter(None, parts))


def _versions(facts: Facts) -> str:
    versions = [f"{name} {version}" for name, version in facts.get("versions", {}).items()]
    if compiler := facts.get("budget", {}).get("compiler"):
        versions.append(f"sized by {compiler} with -O2")
    return ", ".join(versions)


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


def command_line(facts: Facts) -> str:
    """Return the command that repeats the training. It is empty unless the command line made the model."""
    if "options" not in facts:
        return ""
    words = ["edgeelm", "train", *map(_as_argument, facts.get("data", {}).get("paths", ()))]
    for flag, texts in facts["options"].items():
        if not texts:  # a switch
            words.append(flag)
        for text in texts:
            words += [flag, text]
    return shlex.join(words)


def sources_in_words(sources: Facts | None) -> str:
    if not sources or not sources["files"]:
        return ""
    size, files = size_in_words(sources["bytes"]), sources["files"]
    if len(files) == 1:
        return f"{files[0]['name']}, {size}, SHA-256 {files[0]['sha256'][:16]}…"
    return f"{listed(sources['paths'], 3)}: {counted(sources['n_files'], 'file')}, {size}"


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
