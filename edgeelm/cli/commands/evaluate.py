from pathlib import Path
from typing import Any

import click

from edgeelm.cli.options import (
    PATH,
    data_argument,
    hop_option,
    json_option,
    monitor_option,
    normal_option,
    precision_option,
    reading_options,
)
from edgeelm.cli.terminal import show
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.progress import note
from edgeelm.wording import listed


@click.command()
@click.argument("model_path", metavar="MODEL", type=PATH)
@data_argument
@click.option("--steady", is_flag=True, help="Also score a classifier's monitor. A detector's is always scored.")
@monitor_option
@click.option("--interval", type=float, metavar="P", help="Also count the true values inside an interval of share P.")
@click.option(
    "--require",
    multiple=True,
    metavar="EXPRESSION",
    help="Exit with 1 unless this holds: 'accuracy>=0.95', 'steady.f1>0.8'. Names are the keys of --json.",
)
@click.option("--extrapolate", is_flag=True, help="Score the data even if most of it lies outside that of training.")
@hop_option
@normal_option
@precision_option
@reading_options
@json_option
def command(
    model_path: Path,
    data: tuple[Path, ...],
    monitor: dict[str, float],
    steady: bool,
    require: tuple[str, ...],
    as_json: bool,
    reading: dict[str, Any],
    **chosen: Any,
) -> None:
    """Score a model on data with known answers.

    A detector needs no labels. A forecaster is backtested beside the naive and the linear forecast.

    \b
    Examples:
      edgeelm evaluate model.elm last_week.csv
      edgeelm evaluate detector.elm recordings/ --normal "new bearing"
      edgeelm evaluate detector.elm runs/ --require 'false_alarms_per_hour<0.5'
    """
    from edgeelm.cli.tables import scorecard
    from edgeelm.data import with_reading
    from edgeelm.jobs.origin import trained_on
    from edgeelm.report.evaluation import evaluate
    from edgeelm.runtime.loading import load
    from edgeelm.runtime.steady import with_monitor
    from edgeelm.scoring.requirements import Requirement

    requirements = [Requirement.parse(text) for text in require]
    model = with_monitor(with_reading(load(model_path), **reading), **monitor)
    if seen := trained_on(model, data):
        cause = f"The model was trained on {listed(seen, 3)}, so its score there says nothing of new data."
        if requirements:
            raise UsageError(f"{cause} Give --require data that training has not seen, or leave it out.")
        note(cause)
    figures = evaluate(model, data, steady=steady or bool(monitor), **chosen)
    failures = [failure for each in requirements if (failure := each.failure(figures))]
    show(figures, scorecard(figures, model), as_json)
    if failures:
        raise EdgeElmError(" ".join(["Not as required:", *failures]))
