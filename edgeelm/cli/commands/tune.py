"""The command `tune`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import edgeelm
from edgeelm.cli import options
from edgeelm.cli.options import list_of
from edgeelm.cli.terminal import show


@click.command()
@options.data
@options.output("tune.png", "The heat maps: .png, .svg or .pdf.")
@options.data_layout
@options.features
@click.option("--hidden", "widths", type=list_of(click.INT), metavar="N,N...", help="Default: 20,50,100,200,500.")
@click.option("--C", "Cs", type=list_of(click.FLOAT), metavar="X,X...", help="Default: each power of 10, 1e-5 to 1e3.")
@click.option("--activation", metavar="A[,A...]", help="Of every cell, as in train. Default: relu.")
@click.option("--weight-scale", type=click.FLOAT, metavar="X", help="The steepness of random neurons. Default: 1.")
@click.option("--seeds", "n_seeds", type=click.INT, metavar="N", help="Seeds to average, from --seed up. Default: 3.")
@options.balanced
@click.option("--compare", is_flag=True, help="Add a back-propagation network of the best width, an SVM and a forest.")
@options.seed
@options.force
@options.reading
@options.as_json
def tune(data: tuple[Path, ...], output: Path, force: bool, as_json: bool, **chosen: Any) -> None:
    """Cross-validate a grid of widths and values of C.

    It shows where a plain ELM underfits and overfits, and gives the train command for the best cell.

    \b
    Examples:
      edgeelm tune pumps.csv
      edgeelm tune pumps.csv --group pump_id --hidden 10,50,100,200 --activation sigmoid --compare
    """
    from edgeelm.cli.study_text import study_lines
    from edgeelm.outputs import check_output
    from edgeelm.report.heat_maps import image_format, save_heat_maps
    from edgeelm.search.grid import Grid

    image_format(output)
    check_output(output, "heat map", data, force)
    of_grid = options.take(chosen, *(field.name for field in fields(Grid)))
    grid = Grid(**{name: value for name, value in of_grid.items() if value is not None})
    others, reading = options.take(chosen, "balanced", "features", "compare"), chosen.pop("reading")
    study = edgeelm.tune(data, edgeelm.DataOptions(**chosen, **reading), grid, **others)
    save_heat_maps(study, output)
    show({**study, "image": output}, [*study_lines(study), f"The heat maps are in {output}."], as_json)
