import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from edgeelm.cli.options import (
    PATH,
    data_argument,
    force_option,
    hop_option,
    monitor_option,
    precision_option,
    reading_options,
)
from edgeelm.files import atomic_writer


@click.command()
@click.argument("model_path", metavar="MODEL", type=PATH)
@data_argument
@click.option("-o", "--output", type=PATH, help="Write the CSV here instead of to stdout.")
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--explain", is_flag=True, help="Add each feature's part of a detector's score.")
@click.option(
    "--steady", is_flag=True, help="Add a classifier's steady decision and status. A detector always has them."
)
@monitor_option
@click.option("--interval", type=float, metavar="P", help="Add low and high, which hold this share of true values.")
@click.option("--extrapolate", is_flag=True, help="Answer even if most of the data lies outside that of training.")
@hop_option
@precision_option
@reading_options
@force_option
def command(
    model_path: Path,
    data: tuple[Path, ...],
    output: Path | None,
    monitor: dict[str, float],
    steady: bool,
    force: bool,
    reading: dict[str, Any],
    **chosen: Any,
) -> None:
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
    from edgeelm.data import csv_text, with_reading
    from edgeelm.jobs.predict import predictions
    from edgeelm.outputs import check_output
    from edgeelm.runtime.loading import load
    from edgeelm.runtime.steady import with_monitor

    if output:
        check_output(output, "table of predictions", [model_path, *data], force)
    blocks = predictions(
        with_monitor(with_reading(load(model_path), **reading), **monitor),
        data,
        steady=steady or bool(monitor),
        **chosen,
    )
    with atomic_writer(output) if output else nullcontext(sys.stdout.buffer) as stream:
        for number, columns in enumerate(blocks):
            stream.write(csv_text(columns, header=number == 0).encode())
        stream.flush()
