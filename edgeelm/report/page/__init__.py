"""The HTML report: one file that says how good a model is, how that is known, and where it fits.

`evidence` reads the rows, the other modules work out what each section shows, and `report/templates` lays it out.
"""

import os
import re
import shlex
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from edgeelm import __version__, progress
from edgeelm.errors import EdgeElmError
from edgeelm.export.board_file import Board, board_names, load_board
from edgeelm.export.c import c_prefix
from edgeelm.export.c.queue import reduces_window
from edgeelm.export.identity import model_id
from edgeelm.files import PathLike, write_file
from edgeelm.firmware.sizing import main_call
from edgeelm.model import Model
from edgeelm.report.description import describe
from edgeelm.report.evaluation_text import BASELINES, in_units, monitor_entries
from edgeelm.report.learning import learning_text
from edgeelm.report.model_text import command_line, making, purpose_in_words, sources_in_words, trial_in_words
from edgeelm.report.page import verdict
from edgeelm.report.page.answers import class_answers, forecast_answers, value_answers
from edgeelm.report.page.capacity import capacity
from edgeelm.report.page.charts import rounded
from edgeelm.report.page.deployment import feature_costs, for_precision, input_ranges, integer_cost, on_boards, on_host
from edgeelm.report.page.evidence import Evidence, TimeScale, monitors_over_time
from edgeelm.report.page.inputs import contrast, influence, spectra
from edgeelm.report.page.monitoring import alarm_answers, alarm_rule, machine_states, timeline
from edgeelm.runtime.learning_start import rows_until_ready
from edgeelm.search import grid as landscape
from edgeelm.solvers.cores import one_blas_thread
from edgeelm.wording import counted, duration, how_often, listed, number, percent, size_in_words

ANSWERS = {"classify": class_answers, "regress": value_answers, "anomaly": alarm_answers, "forecast": forecast_answers}


def write_report(
    model: Model,
    path: PathLike = "report.html",
    data: PathLike | Sequence[PathLike] = (),
    *,
    model_file: PathLike = "model.elm",
    name: str | None = None,
    hop: int | None = None,
    normal: Sequence[str] = (),
    boards: Sequence[Board | PathLike] | None = None,
    quick: bool = False,
) -> dict[str, Any]:
    """Write one HTML file that says how good a model is, how that is known, and where it fits.

    For a detector with dated data, it opens with the machine's state, since when, and the cause.

    Parameters
    ----------
    model : Model
        A model from `train`, `load` or an estimator's `to_model`.
    path : path
        The file to write.
    data : path or list of paths
        Data with known answers, which should be new to the model.
    model_file : path
        The file that the report's export command names.
    name : str, optional
        The title, which also starts the C symbols. By default it is the stem of `model_file`.
    hop : int, optional
        The samples from one window's start to the next one's. By default it is that of training.
    normal : list of str
        For a detector, the labels that mean healthy. By default they are those of training, and any that read like
        "normal" or "ok".
    boards : list, optional
        The boards to build for. By default they are all that ship with edgeelm.
    quick : bool
        Compiles, times and emulates nothing.

    Returns
    -------
    dict
        The object that `edgeelm report --json` prints.

    Examples
    --------
    >>> facts = write_report(load("pump.elm"), "pump.html", "later.csv", quick=True)
    """
    if model.is_blank:
        raise EdgeElmError(
            f"This detector is not ready: it needs {rows_until_ready(model):,} more healthy examples. Teach it from "
            f"files with edgeelm update {shlex.quote(os.fspath(model_file))} HEALTHY_DATA, or take in what a device "
            "has learned with edgeelm merge. Then it can have a report."
        )
    name = name or Path(model_file).stem
    targets = [load_board(board) for board in (board_names() if boards is None else boards)]
    facts, prefix = describe(model), c_prefix(name)
    sections: dict[str, Any] = {}
    with one_blas_thread():
        evidence = Evidence(model, data, hop, normal)
        precision = evidence.figures["precision"]
        studies = {
            "answers": ANSWERS[model.task],
            "timeline": timeline,
            "contrast": contrast,
            "spectra": spectra,
            "influence": influence,
            "capacity": capacity,
            "integer": integer_cost,
        }
        # These would mislead if they were drawn from generated rows. A forecaster's errors were recorded in training.
        left_out = {"answers", "timeline", "contrast", "spectra"} if evidence.generated else set()
        if model.task == "forecast" and "validation" in model.training:
            left_out.discard("answers")
        for key, study in studies.items():
            progress.advance("Studying the model", len(sections), len(studies))
            sections[key] = None if key in left_out else study(model, evidence)
        sections["exports"] = [] if quick else on_host(model, prefix)
        sections["boards"] = [] if quick else on_boards(model, prefix, targets, precision)
    progress.advance("Writing the report", 1, 1)

    states = machine_states(model, evidence.timeline)
    figures = {
        "report": os.fspath(path),
        "model_id": model_id(model, precision),
        "task": model.task,
        "machines": [state.as_figures() for state in states],
        "verdict": verdict.headline(facts, evidence),
        "false_alarms": verdict.false_alarms(facts, evidence),
        "cautions": verdict.cautions(facts, evidence, sections),
        "validation": facts.get("validation"),
        "test": evidence.figures if evidence.held_out else None,
        "steady": evidence.steady if evidence.held_out else None,
        "interval": evidence.interval if evidence.held_out else None,
        **{key: sections[key] for key in ("integer", "exports", "boards")},
    }
    templates, in_counts = _templates(), main_call(model, precision) == "predict_i16"
    context = {
        **sections,
        **figures,
        "name": name,
        "model_file": Path(model_file).name,
        "prefix": prefix,
        "precision": precision,
        "facts": facts,
        "model": model,
        "source": model.inputs.source,
        "evidence": evidence,
        "inputs": model.inputs,
        "timing": TimeScale(model.inputs, facts.get("spacing")),
        "in_counts": in_counts,
        "is_reduced": reduces_window(model, in_counts),
        "is_frozen_as_integers": model.learning is not None and for_precision(model, "int").learning is None,
        "ranges": input_ranges(model, evidence, in_counts),
        "families": feature_costs(model, facts.get("families", [])),
        "states": states,
        "rule": alarm_rule(model),
        "monitored": monitors_over_time(model),
        "unit": evidence.unit,
        "tested": verdict.tested(facts, evidence),
        "validated": verdict.validated(facts),
    }
    in_c = templates.overlay(autoescape=False, trim_blocks=True).get_template("example.c.j2")
    example = in_c.render(context)
    text = templates.get_template("report.html").render(context, example=example)
    write_file(path, text.encode(errors="replace"))  # a file's name need not be valid text
    return figures


def _headings(page: str) -> list[tuple[str, str]]:
    """Return the id and the title of each section in some HTML. A user's text is escaped there, so it cannot match."""
    return re.findall(r'<section id="(\w+)".*?<h2>(.*?)</h2>', page, re.DOTALL)


def _templates() -> Environment:
    templates = Environment(loader=PackageLoader("edgeelm.report"), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {
        "number": number,
        "percent": lambda share, decimals=1: percent(share, decimals),
        "whole": lambda value: "–" if value is None else f"{value:,.0f}",
        "size": size_in_words,
        "quoted": shlex.quote,
        "rounded": rounded,
        "headings": _headings,
        "counted": counted,
        "duration": duration,
        "how_often": how_often,
        "listed": listed,
    }
    templates.globals |= {
        "version": __version__,
        "today": date.today().isoformat(),
        "baselines": BASELINES,
        "landscape": landscape,
        "in_units": in_units,
        "learning_text": learning_text,
        "making": making,
        "purpose_in_words": purpose_in_words,
        "command_line": command_line,
        "sources_in_words": sources_in_words,
        "trial_in_words": trial_in_words,
        "monitor_entries": monitor_entries,
        "zip": zip,
    }
    return templates
