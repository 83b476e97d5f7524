"""Scores and a monitor's decisions in words, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from edgeelm.scoring.score import CONFIDENCE, upper_bound
from edgeelm.wording import counted, duration, how_often, number, percent, quoted

Facts = Mapping[str, Any]
Entries = list[tuple[str, str]]  # each a heading and its text. One with no text is not shown

NOT_KNOWN = "Not known"
LEAST_HOURS = 1  # of healthy running, below which a rate for each hour would be an extrapolation
LEAST_ROWS = 300  # where their time is unknown: with no alarm, so many show that under one row in 100 raises one

BASELINES = {
    "classify": "always answering the commonest class",
    "regress": "always answering the average",
    "forecast": "repeating the last value",
}


def in_units(facts: Facts, score: float) -> str:
    """Return a `Score`'s value as a percentage, or as an error in the target's own unit if there is one target."""
    if "sigma" not in facts:
        return percent(score, 1)
    if len(facts["sigma"]) > 1:
        return f"{percent(score, 1)} of each target's spread"
    return f"{number(score * facts['sigma'][0])} {facts['target_units'][0]}".strip()


def score_in_words(facts: Facts, score: float, baseline: float | None, rows: str) -> str:
    """Say how well a model did on `rows`, which names them, and how well one could do with no model."""
    task = facts["task"]
    if task == "anomaly":
        return f"It wrongly flags {percent(score, 1)} of {rows}."
    if task == "classify":
        said = f"It is right on {percent(score, 1)} of {rows}."
        rival = "is right on"
    else:
        target = f" in {quoted(facts['targets'][0])}" if len(facts["targets"]) == 1 else ""
        said = f"Its typical error (RMSE){target} is {in_units(facts, score)}, on {rows}."
        rival = "has an error of"
    if baseline is None:
        return said
    return f"{said} With no model, {BASELINES[task]} {rival} {in_units(facts, baseline)}."


def is_too_short(rows: int, hours: float | None) -> bool:
    """Return whether so little healthy running says nothing about how often false alarms will come."""
    return hours < LEAST_HOURS if hours else rows < LEAST_ROWS


def false_alarms_in_words(count: int, share: float, rows: int, hours: float | None, noun: str) -> str:
    """Say how many false alarms some healthy running raised, with the `share` of it in alarm, which a count hides."""
    length = duration(3600 * hours) if hours else counted(rows, noun)
    if is_too_short(rows, hours) and not count and not share:
        verb = "was" if length.startswith("1 ") else "were"
        return f"{NOT_KNOWN}: only {length} of healthy running {verb} tested, with no alarm."
    found = counted(count, "false alarm") if count else "No false alarm"
    in_alarm = f", {percent(share, 1)} of it in alarm" if share else ""
    return f"{found} in {length} of healthy running{in_alarm}."


def tested_false_alarms(steady: Facts, noun: str) -> str:
    """Describe the false alarms among a monitor's figures. The text is empty unless the data has healthy running."""
    count = steady.get("false_alarms")
    if count is None:
        return ""
    rows, hours = steady["healthy_rows"], steady["healthy_hours"]
    sentences = [false_alarms_in_words(count, steady["false_alarm_rate"], rows, hours, noun)]
    if not steady["armed_rows"]:
        sentences.append("The rate cannot be measured, as no alarm could be raised in that time.")
    elif not is_too_short(rows, hours):
        if rate := steady["false_alarms_per_hour"]:
            how = ", counting each hour that one stayed on" if steady["false_alarm_reminders"] else ""
            sentences.append(f"That is {how_often(rate)}{how}.")
        bound, wait = steady["false_alarms_per_hour_bound"], max(1, int(steady["armed_rows"] / upper_bound(count)))
        most = how_often(bound) if bound else f"one in {counted(wait, noun)}"
        sentences.append(f"With {CONFIDENCE:.0%} confidence, the true rate is at most {most}.")
    return " ".join(sentences)


def monitor_entries(steady: Facts, noun: str) -> Entries:
    """Return what a monitor decided over some data. `noun` is "row" or "window"."""
    entries = _alarms(steady, noun) if "alarms" in steady else _labels(steady, noun)
    entries.append(("False alarms", tested_false_alarms(steady, noun)))
    if share := steady["sensor_fault_rate"]:
        entries.append(("Sensors", f"A sensor fault in {counted(round(share * steady['rows']), noun)}."))
    if share := steady["stopped_rate"]:
        entries.append(("Stopped", f"The machine stood for {counted(round(share * steady['rows']), noun)}."))
    return entries


def _alarms(steady: Facts, noun: str) -> Entries:
    alarms = f"{steady['alarms']:,}" if steady["alarms"] else "None"
    if steady["alarms"]:
        alarms += f", on for {percent(steady['alarm_rate'], 1)} of the time"
    if steady["first_alarm"]:
        alarms += f". The first came at {steady['first_alarm']}"
    entries = [("Alarms", f"{alarms}.")]
    if steady["faults"]:
        caught = f"{steady['faults_caught']:,} of {steady['faults']:,} caught{_delay(steady, noun)}"
        share = percent(steady["detection_rate"], 1)
        entries.append(("Faults", f"{caught}. The alarm was on for {share} of the faulty running."))
    return entries


def _labels(steady: Facts, noun: str) -> Entries:
    changes = f"Its answer changed {counted(steady['label_changes'], 'time')}"
    changes += f" ({steady['label_changes_alone']:,} without the monitor). "
    if steady["true_changes"]:
        changes += f"It followed {steady['changes_followed']:,} of {counted(steady['true_changes'], 'true change')}"
        changes += f"{_delay(steady, noun)}."
    else:
        changes += "The true class never changed."
    shares = {"taught classes": steady["unknown_rate"], "classes never taught": steady["untaught_unknown_rate"]}
    unknown = [f"{percent(share, 1)} of the {noun}s of {kind}." for kind, share in shares.items() if share is not None]
    return [
        ("Right", f"{percent(steady['accuracy'], 1)} of the time."),
        ("Changes", changes),
        ("Unknown", " ".join(unknown)),
    ]


def _delay(steady: Facts, noun: str) -> str:
    def text(key: str) -> str:
        rows, seconds = steady[f"{key}_rows"], steady[f"{key}_seconds"]
        return duration(seconds) if seconds is not None else f"{rows:g} {noun}{'s' * (rows != 1)}"

    if steady["delay_rows"] is None:
        return ""
    if not steady["longest_delay_rows"]:
        return f", at the first {noun}"
    if steady["delay_rows"] == steady["longest_delay_rows"]:
        return f", after {text('longest_delay')}"
    return f", after a median of {text('delay')} and at most {text('longest_delay')}"
