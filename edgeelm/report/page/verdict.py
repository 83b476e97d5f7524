"""The plain words that a report opens with."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from edgeelm.harness.precision import NOTABLE_LOSS
from edgeelm.jobs.train import NO_BETTER
from edgeelm.model.record import PRECISIONS
from edgeelm.report.description import BASELINES, drift_in_words, false_alarm_bound, healthy_running
from edgeelm.report.page.charts import number
from edgeelm.report.page.evidence import FEW, Evidence
from edgeelm.scoring.score import CONFIDENCE, upper_bound
from edgeelm.wording import counted, duration, percent

Facts = Mapping[str, Any]

WEAK_RECALL = 0.7
MISCALIBRATED = 0.08
DRIFTED = 1.5  # times the validation error
ENOUGH_ROWS = 100
OFTEN_UNKNOWN = 0.1
OFTEN_OUTSIDE = 0.01


class Result(NamedTuple):
    """A held-out score, in the units of `Score`. A detector's is its share of false alarms."""

    score: float
    baseline: float | None
    rows: int


def validated(facts: Facts) -> Result | None:
    validation = facts.get("validation")
    return Result(validation["score"], validation["baseline"], validation["rows"]) if validation else None


def tested(facts: Facts, evidence: Evidence) -> Result | None:
    """Return the score on the data, or None unless that is new to the model."""
    figures = evidence.figures
    if not evidence.held_out:
        return None
    if facts["task"] == "classify":
        return Result(figures["accuracy"], figures["baseline_accuracy"], figures["rows"])
    if facts["task"] == "anomaly":
        healthy = sum(figures["labels"][label]["rows"] for label in figures["normal"])
        return Result(figures["false_alarm_rate"], None, healthy) if healthy else None
    baseline = figures["naive"]["rmse_sigma"] if facts["task"] == "forecast" else _spread(facts, evidence)
    return Result(figures["rmse_sigma"], baseline, figures["rows"])


def _spread(facts: Facts, evidence: Evidence) -> float:
    """Return the RMSE of always answering the data's own mean."""
    return float((evidence.y.std(axis=0) / facts["sigma"]).mean())


def headline(facts: Facts, evidence: Evidence) -> str:
    test, unit = tested(facts, evidence), evidence.unit
    result = test or validated(facts)
    if result is None:
        return "This model has no score on held-out data, so how good it is cannot be said."
    kind = "test" if test else "held-out"
    rows = f"{result.rows:,} {kind} {unit}"
    if facts["task"] == "anomaly":
        alarms = f"wrongly flags {percent(result.score, 1)} of {result.rows:,} healthy {kind} {unit}"
        if test and (monitor := _monitor_in_words(evidence)):
            return monitor
        if test and (caught := evidence.figures["detection_rate"]) is not None:
            return f"It flags {percent(caught, 1)} of faulty {unit}, and {alarms}."
        return f"It {alarms}. How many faults it catches has not been measured."
    trivial = f"a trivial baseline ({BASELINES[facts['task']]})"
    against = "" if result.baseline is None else f", against {in_units(facts, result.baseline)} for {trivial}"
    if facts["task"] == "classify":
        balanced = " with every class weighed alike" if not test and facts["validation"].get("weighted") else ""
        return f"It is right on {percent(result.score, 1)} of {rows}{balanced}{against}."
    return f"Its root-mean-square error (RMSE) is {in_units(facts, result.score)} on {rows}{against}."


def _monitor_in_words(evidence: Evidence) -> str:
    """Describe the monitor's false alarms. The text is empty unless the data has healthy running."""
    steady, noun = evidence.steady, evidence.timing.inputs.noun
    if not steady or (false := steady["false_alarms"]) is None:
        return ""
    caught = f"catches {steady['faults_caught']:,} of {counted(steady['faults'], 'fault')}, and "
    return (
        f"Its monitor {caught * bool(steady['faults'])}raises "
        f"{counted(false, 'false alarm') if false else 'no false alarm'} in {healthy_running(steady, noun)}; "
        f"{false_alarm_bound(steady, noun)}."
    )


def most_flagged(share: float, independent: int) -> float:
    """Return the Clopper-Pearson upper bound of a share that was found among so many independent rows."""
    from scipy.special import betaincinv

    found = share * independent
    return float(betaincinv(found + 1, independent - found, CONFIDENCE)) if found < independent else 1.0


def in_units(facts: Facts, score: float) -> str:
    if "sigma" not in facts:
        return percent(score, 1)
    return number(score * facts["sigma"][0]) if len(facts["sigma"]) == 1 else f"{score:.3f} σ"


def cautions(facts: Facts, evidence: Evidence, sections: Facts) -> list[str]:
    """Return what a reviewer should know before trusting the headline, gravest first."""
    answers = _on_answers(facts, evidence, sections["answers"]) if evidence.held_out else ()
    return [*_on_exports(facts, sections), *_on_scores(facts, evidence), *answers]


def _on_scores(facts: Facts, evidence: Evidence) -> Iterator[str]:
    test, validation, unit = tested(facts, evidence), validated(facts), evidence.unit

    def error(score: Any) -> float:
        return 1 - score if facts["task"] == "classify" else score

    if evidence.files and not evidence.held_out:
        yield f"The given data holds {unit} that the model was trained on, so it is no test. Give data that is new."
    elif evidence.files and evidence.seen >= FEW:
        yield f"Up to {evidence.seen:.0%} of the test rows repeat training rows exactly, which may flatter the score."
    if (result := test or validation) is None:
        return
    if result.baseline is not None and error(result.score) >= (1 - NO_BETTER) * error(result.baseline) > 0:
        yield "It is no better than the trivial baseline."
    if (independent := evidence.timing.independent(result.rows)) < ENOUGH_ROWS:
        apart = "independent " * (independent < result.rows)
        yield f"The score rests on {independent} {apart}{unit} only, so it may be far off."
    if test and validation and error(test.score) > DRIFTED * error(validation.score) + 3 / test.rows:
        yield (
            f"It does clearly worse on the test data ({in_units(facts, test.score)}) than in validation "
            f"({in_units(facts, validation.score)}). The conditions may differ from those of training."
        )
    if drift := drift_in_words(facts):
        yield drift
    if (learning := facts.get("learning")) and learning["rows"] and not test:
        yield f"It has learned {learning['rows']:,} more {unit} since it was validated, and may score otherwise now."


def _on_answers(facts: Facts, evidence: Evidence, answers: Facts) -> Iterator[str]:
    figures, unit = evidence.figures, evidence.unit
    if facts["task"] == "classify":
        if unknown := answers["unknown"]:
            yield f"Labels that training never saw count as wrong. The data has {len(unknown)}, such as “{unknown[0]}”."
        elif (weakest := answers["weakest"])["recall"] < WEAK_RECALL:
            yield f"It finds only {weakest['recall']:.0%} of the {weakest['rows']:,} {unit} of “{weakest['label']}”."
        if answers["calibration_error"] > MISCALIBRATED and figures["rows"] >= ENOUGH_ROWS:
            yield f"Its probabilities are off by {100 * answers['calibration_error']:.0f} points on average."
    if facts["task"] == "anomaly" and figures["detection_rate"] is not None:
        faults = {label: found for label, found in figures["labels"].items() if label not in figures["normal"]}
        label = min(faults, key=lambda label: faults[label]["flagged_rate"])
        if faults[label]["flagged_rate"] < WEAK_RECALL:
            yield f"It flags only {faults[label]['flagged_rate']:.0%} of the {unit} of “{label}”."
    yield from _on_service(evidence, unit)
    if facts["task"] == "forecast" and figures["linear"] and figures["linear"]["rmse"] < 0.97 * figures["rmse"]:
        yield f"A linear forecast does better on this data: {number(figures['linear']['rmse'])}."


def _on_service(evidence: Evidence, unit: str) -> Iterator[str]:
    steady, interval = evidence.steady or {}, evidence.interval
    if steady.get("false_alarms") == 0 and 0 < (steady["armed_hours"] or 0) < 24 * upper_bound(0):
        needed = duration(86400 * upper_bound(0))
        yield f"The test is too short to show less than one false alarm a day. That takes {needed} with none."
    if (steady.get("unknown_rate") or 0) > OFTEN_UNKNOWN:
        yield f"Its monitor calls {steady['unknown_rate']:.0%} of the {unit} of taught classes unknown."
    if steady.get("sensor_fault_rate"):
        yield f"Its monitor reports a sensor fault in {percent(steady['sensor_fault_rate'], 1)} of the {unit}."
    if interval and 1 - interval["coverage"] > DRIFTED * (1 - interval["asked"]) + 3 / evidence.figures["rows"]:
        yield f"Its {interval['asked']:.0%} interval holds only {interval['coverage']:.0%} of the true values."
    outside = max(evidence.figures["out_of_range_rows"], evidence.figures["saturated_rows"]) / evidence.figures["rows"]
    if outside >= OFTEN_OUTSIDE:
        yield f"Of the test {unit}, {outside:.0%} lie far outside the training data, so their answers are guesses."


def _on_exports(facts: Facts, sections: Facts) -> Iterator[str]:
    wrong = [found["export"] for found in sections["exports"] if found["parity"] and not found["parity"]["passed"]]
    wrong += [
        f"{found['board']}, {found['precision']}" for found in sections["boards"] if found["status"] == "mismatch"
    ]
    if wrong:
        yield f"Do not deploy these, which disagree with the model: {'; '.join(wrong)}."
    integer = sections["integer"]
    if integer["obstacle"] or not integer["rows"] or facts["task"] == "anomaly":
        return
    two_rows = 2 / integer["rows"] if facts["task"] == "classify" else 0
    if integer["loss"] > max(NOTABLE_LOSS[integer["metric"]], two_rows):
        before, after = (in_units(facts, integer[precision]["score"]) for precision in PRECISIONS)
        yield f"As integers it is worse: {after}, against {before} as floats."
