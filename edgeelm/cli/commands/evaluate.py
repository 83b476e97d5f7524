from pathlib import Path

import click

from edgeelm.cli.options import PATH, data_argument, hop_option, json_option
from edgeelm.cli.terminal import show


@click.command()
@click.argument("model_path", metavar="MODEL", type=PATH)
@data_argument
@hop_option
@json_option
def command(model_path: Path, data: tuple[Path, ...], hop: int | None, as_json: bool) -> None:
    """Score a model on data with known answers.

    \b
    Example:
      edgeelm evaluate model.elm last_week.csv
    """
    from edgeelm.cli.scorecards import scorecard
    from edgeelm.ir import load
    from edgeelm.report.evaluation import evaluate

    figures = evaluate(load(model_path), data, hop=hop)
    show(figures, scorecard(figures), as_json)
