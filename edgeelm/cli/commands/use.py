"""The commands that show what a model is and what it answers: info, predict, evaluate and report."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import edgeelm
from edgeelm.cli import options
from edgeelm.cli.options import PATH
from edgeelm.cli.terminal import headed, labelled, show
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.files import atomic_writer
from edgeelm.progress import note
from edgeelm.wording import listed


@click.command()
@options.optional_model
@options.as_json
def info(model_path: Path, as_json: bool) -> None:
    """Show a model's inputs, size and score, and how it was made.

    \b
    Example:
      edgeelm info pump.elm
    """
    from edgeelm.cli.tables import frontier_lines
    from edgeelm.report.description import describe
    from edgeelm.report.model_text import command_line, interface, making, summary

    facts = describe(edgeelm.load(model_path))
    ids = f"{facts['model_id']} in float32, and {facts['integer_model_id']} with --precision int"
    lines = [
        *labelled(summary(facts)),
        "",
        *labelled([*interface(facts), ("Model id", ids)]),
        "",
        "How it was made",
        *labelled(making(facts)),
        *headed("Command", [command_line(facts)]),
        *frontier_lines(facts),
    ]
    show(facts, lines, as_json)


@click.command()
@options.model
@options.data
@click.option("-o", "--output", type=PATH, help="Write the CSV here instead of to stdout.")
@options.proba
@options.explain
@click.option(
    "--steady", is_flag=True, help="Add a classifier's steady decision and status. A detector always has them."
)
@options.monitor
@options.interval
@click.option("--extrapolate", is_flag=True, help="Answer even if most of the data lies outside that of training.")
@options.hop
@options.precision
@options.reading
@options.force
def predict(model_path: Path, data: tuple[Path, ...], output: Path | None, force: bool, **chosen: Any) -> None:
    """Write a model's answers as CSV, one row for each input row or window.

    Columns are matched by name. The target column may be present or absent.

    A detector also gives its monitor's decision, status, level and severity. Files that are named by their time, or
    whose clocks follow on, are then answered as one history, in order of time.

    A forecaster continues the series, one row a step. With --hop it forecasts from every Nth window instead.

    \b
    Examples:
      edgeelm predict model.elm today.csv --proba -o answers.csv
      edgeelm predict detector.elm today.wav --explain
      edgeelm predict activity.elm today.csv --steady
      edgeelm predict life.elm engines.csv --interval 0.9
    """
    from edgeelm.data import csv_text
    from edgeelm.jobs.predict import predictions
    from edgeelm.outputs import check_output

    if output:
        check_output(output, "table of predictions", [model_path, *data], force)
    model, others = _loaded(model_path, **chosen)
    with atomic_writer(output) if output else nullcontext(sys.stdout.buffer) as stream:
        for number, columns in enumerate(predictions(model, data, **others)):
            stream.write(csv_text(columns, header=number == 0).encode())
        stream.flush()


@click.command()
@options.model
@options.data
@click.option("--steady", is_flag=True, help="Also score a classifier's monitor. A detector's is always scored.")
@options.monitor
@click.option("--interval", type=float, metavar="P", help="Also count the true values inside an interval of share P.")
@click.option(
    "--require",
    multiple=True,
    metavar="EXPRESSION",
    help="Exit with 1 unless this holds: 'accuracy>=0.95', 'steady.f1>0.8'. Names are the keys of --json.",
)
@click.option("--extrapolate", is_flag=True, help="Score the data even if most of it lies outside that of training.")
@options.hop
@options.normal
@options.precision
@options.reading
@options.as_json
def evaluate(model_path: Path, data: tuple[Path, ...], require: tuple[str, ...], as_json: bool, **chosen: Any) -> None:
    """Score a model on data with known answers.

    A detector needs no labels. A forecaster is backtested beside the naive and the linear forecast.

    \b
    Examples:
      edgeelm evaluate model.elm last_week.csv
      edgeelm evaluate detector.elm recordings/ --normal "new bearing"
      edgeelm evaluate detector.elm runs/ --require 'false_alarms_per_hour<0.5'
    """
    from edgeelm.cli.tables import scorecard
    from edgeelm.jobs.origin import trained_on
    from edgeelm.scoring.requirements import Requirement

    requirements = [Requirement.parse(text) for text in require]
    model, others = _loaded(model_path, **chosen)
    if seen := trained_on(model, data):
        cause = f"The model was trained on {listed(seen, 3)}, so its score there says nothing of new data."
        if requirements:
            raise UsageError(f"{cause} Give --require data that training has not seen, or leave it out.")
        note(cause)
    figures = edgeelm.evaluate(model, data, **others)
    failures = [failure for each in requirements if (failure := each.failure(figures))]
    show(figures, scorecard(figures, model), as_json)
    if failures:
        raise EdgeElmError(" ".join(["Not as required:", *failures]))


def _loaded(
    path: Path, reading: dict[str, Any], monitor: dict[str, float], steady: bool, **others: Any
) -> tuple["edgeelm.Model", dict[str, Any]]:
    """Return the model with the options that change it, and the other options. Any --monitor implies --steady."""
    model = edgeelm.with_reading(edgeelm.load(path), **reading)
    return edgeelm.with_monitor(model, **monitor), {"steady": steady or bool(monitor), **others}


@click.command()
@options.optional_model
@click.option(
    "--data", multiple=True, type=PATH, metavar="DATA", help="Test data with known answers. Repeat for several files."
)
@options.output("report.html", "The file to write.")
@options.hop
@click.option("--normal", multiple=True, metavar="LABEL", help="A label that means healthy, to compare others with.")
@click.option("--name", metavar="NAME", help="The title, and the start of the C symbols (default: the model file's).")
@click.option("--board", "boards", multiple=True, metavar="NAME", help="Measure this board only. Repeat for several.")
@click.option("--quick", is_flag=True, help="Leave out what needs a compiler: parity, latency and the boards.")
@options.force
@options.reading
@options.as_json
def report(model_path: Path, data: tuple[Path, ...], output: Path, force: bool, as_json: bool, **chosen: Any) -> None:
    """Write one HTML file on a model, or on the machine that it watches.

    It says how good the model is, how that is known, and which boards it fits. The charts of its answers and mistakes
    need --data. For a detector with dated data, it opens with the machine's state, since when, and the cause.

    \b
    Examples:
      edgeelm report
      edgeelm report pump.elm --data last_week.csv -o pump.html
    """
    from edgeelm.outputs import check_output

    check_output(output, "report", [model_path, *data], force)
    model = edgeelm.with_reading(edgeelm.load(model_path), **chosen.pop("reading"))
    chosen["boards"] = chosen["boards"] or None
    figures = edgeelm.write_report(model, output, data, model_file=model_path, **chosen)
    entries = []
    for machine in figures["machines"]:
        name = f"{machine['machine']}: " if machine["machine"] else ""
        state = f"{name}{machine['state'].capitalize()} since {machine['since']}. {machine['cause']}"
        entries.append(("State", state.strip()))
    entries += [("Verdict", figures["verdict"]), *(("Caution", text) for text in figures["cautions"])]
    show(figures, labelled([*entries, ("Saved", str(output))]), as_json)
