"""The plain words that a report opens with."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from edgeelm.harness.precision import NOTABLE_LOSS
from edgeelm.jobs.train import NO_BETTER
from edgeelm.model.record import PRECISIONS
from edgeelm.report.evaluation_text import NOT_KNOWN, Facts, in_units, score_in_words, tested_false_alarms
from edgeelm.report.model_text import drift_in_words, rare_classes_in_words, trial_in_words, validation_in_words
from edgeelm.report.page.evidence import FEW, Evidence
from edgeelm.scoring.score import upper_bound
from edgeelm.wording import counted, duration, number, percent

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
    if facts["task"] == "forecast":
        baseline = figures["naive"]["rmse_sigma"]
    else:  # the error of always answering the data's own mean
        baseline = float((evidence.y.std(axis=0) / facts["sigma"]).mean())
    return Result(figures["rmse_sigma"], baseline, figures["rows"])


def headline(facts: Facts, evidence: Evidence) -> str:
    """Return the sentences that say how good the model is."""
    test, noun = tested(facts, evidence), evidence.timing.inputs.noun
    if not test and not validated(facts):
        return "This model has no score on held-out data, so how good it is cannot be said."
    if facts["task"] == "anomaly":
        first_sentence = false_alarms(facts, evidence).partition(". ")[0].removesuffix(".")
        alarms = first_sentence.replace(NOT_KNOWN, "How often it raises false alarms is not known")
        return f"{_faults_caught(evidence)} {alarms}."
    if not test:
        return validation_in_words(facts)
    return score_in_words(facts, test.score, test.baseline, counted(test.rows, f"test {noun}"))


def _faults_caught(evidence: Evidence) -> str:
    steady = evidence.steady
    if evidence.held_out and steady and steady["faults"]:
        return f"It catches {steady['faults_caught']:,} of {counted(steady['faults'], 'fault')}."
    if evidence.held_out and not steady and (share := evidence.figures["detection_rate"]) is not None:
        return f"It flags {percent(share, 1)} of the faulty {evidence.unit}."
    return "How many faults it catches has not been measured."


def false_alarms(facts: Facts, evidence: Evidence) -> str:
    """Say what is known of the false alarms of the device. A model with no healthy class has none to speak of."""
    noun, test = evidence.timing.inputs.noun, tested(facts, evidence)
    if evidence.held_out and evidence.steady and (found := tested_false_alarms(evidence.steady, noun)):
        return found
    if facts["task"] == "anomaly":
        if test and not evidence.steady:
            return score_in_words(facts, test.score, None, counted(test.rows, f"healthy test {noun}"))
        if validated(facts):
            return trial_in_words(facts) or validation_in_words(facts)
    elif facts["task"] != "classify" or not evidence.healthy:
        return ""
    elif evidence.held_out and (found := _healthy_taken_for_faults(evidence)):
        return found
    return f"{NOT_KNOWN}: no new healthy running was tested. Give some with --data."


def _healthy_taken_for_faults(evidence: Evidence) -> str:
    """Say how often a classifier with no monitor errs on healthy rows. The text is empty if there are none."""
    is_healthy = np.isin(evidence.figures["labels"], evidence.healthy)
    answers = np.array(evidence.figures["confusion"])[is_healthy]
    if not answers.sum():
        return ""
    healthy = counted(answers.sum(), f"healthy test {evidence.timing.inputs.noun}")
    return f"It takes {answers[:, ~is_healthy].sum():,} of {healthy} for a fault."


def cautions(facts: Facts, evidence: Evidence, sections: Facts) -> list[str]:
    """Return what a reviewer should know before trusting the headline, gravest first."""
    answers = _on_answers(facts, evidence, sections["answers"]) if evidence.held_out else ()
    of_training = [drift_in_words(facts), "" if evidence.held_out else rare_classes_in_words(facts)]
    return [*_on_exports(facts, sections), *_on_scores(facts, evidence), *filter(None, of_training), *answers]


def _on_scores(facts: Facts, evidence: Evidence) -> Iterator[str]:
    test, validation, unit = tested(facts, evidence), validated(facts), evidence.unit

    def error(score: Any) -> float:
        return 1 - score if facts["task"] == "classify" else score

    if evidence.files and not evidence.held_out:
        yield f"The given data holds {unit} that the model was trained on, so it is no test. Give data that is new."
    elif evidence.files and evidence.seen >= FEW:
        yield f"Up to {evidence.seen:.0%} of the test rows repeat training rows exactly, which may flatter the score."
    if (learning := facts.get("learning")) and learning["rows"] and validation and not test:
        yield f"It has learned {learning['rows']:,} more {unit} since it was validated, and may score otherwise now."
    # The device acts on a detector's monitor, whose false alarms are stated with their own limits.
    is_watched = facts["task"] == "anomaly" and (evidence.steady or trial_in_words(facts))
    if (result := test or validation) is None or is_watched:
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


def _on_answers(facts: Facts, evidence: Evidence, answers: Facts) -> Iterator[str]:
    figures, unit = evidence.figures, evidence.unit
    if facts["task"] == "classify":
        if unknown := answers["unknown"]:
            yield f"Labels that training never saw count as wrong. The data has {len(unknown)}, such as “{unknown[0]}”."
        elif (weakest := answers["weakest"])["recall"] < WEAK_RECALL:
            yield f"It finds only {weakest['recall']:.0%} of the {weakest['rows']:,} {unit} of “{weakest['label']}”."
        if answers["calibration_error"] > MISCALIBRATED and figures["rows"] >= ENOUGH_ROWS:
            yield f"Its probabilities are off by {100 * answers['calibration_error']:.0f} points on average."
    if facts["task"] == "anomaly" and evidence.healthy:
        faults = [found for found in answers["labels"] if found["label"] not in evidence.healthy]
        weakest = min(faults, key=lambda found: found["raised"], default=None)
        if weakest and weakest["raised"] < WEAK_RECALL:
            yield f"The alarm is on for only {weakest['raised']:.0%} of the {unit} of “{weakest['label']}”."
    yield from _on_service(evidence, unit)
    if facts["task"] == "forecast" and figures["linear"] and figures["linear"]["rmse"] < 0.97 * figures["rmse"]:
        yield f"A linear forecast does better on this data: {number(figures['linear']['rmse'])}."


def _on_service(evidence: Evidence, unit: str) -> Iterator[str]:
    steady, interval = evidence.steady or {}, evidence.interval
    if steady.get("false_alarms") == 0 and 0 < (steady["armed_hours"] or 0) < 24 * upper_bound(0):
        needed = duration(86400 * upper_bound(0))
        yield f"To show that false alarms are rarer than one a day, test {needed} of healthy running."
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
