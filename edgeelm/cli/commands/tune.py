from pathlib import Path
from typing import Any

import click

from edgeelm.cli.options import (
    PATH,
    data_argument,
    data_options,
    features_option,
    force_option,
    json_option,
    reading_options,
    seed_option,
)
from edgeelm.cli.terminal import show


class CommaSeparated(click.ParamType):
    name = "list"

    def __init__(self, number: click.ParamType) -> None:
        self.number = number

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        return [self.number.convert(word.strip(), param, ctx) for word in str(value).split(",")]


@click.command()
@data_argument
@click.option(
    "-o", "--output", type=PATH, default="tune.png", show_default=True, help="The heat maps: .png, .svg or .pdf."
)
@data_options
@features_option
@click.option(
    "--hidden", "widths", type=CommaSeparated(click.INT), metavar="N,N...", help="Default: 20,50,100,200,500."
)
@click.option(
    "--C", "Cs", type=CommaSeparated(click.FLOAT), metavar="X,X...", help="Default: each power of 10, 1e-5 to 1e3."
)
@click.option("--activation", metavar="A[,A...]", help="Of every cell, as in train. Default: relu.")
@click.option("--weight-scale", type=click.FLOAT, metavar="X", help="The steepness of random neurons. Default: 1.")
@click.option("--seeds", "n_seeds", type=click.INT, metavar="N", help="Seeds to average, from --seed up. Default: 3.")
@click.option("--balanced", is_flag=True, help="Give rare classes as much weight as common ones.")
@click.option("--compare", is_flag=True, help="Add a back-propagation network of the best width, an SVM and a forest.")
@seed_option
@force_option
@reading_options
@json_option
def command(
    data: tuple[Path, ...],
    output: Path,
    balanced: bool,
    compare: bool,
    force: bool,
    as_json: bool,
    reading: dict[str, Any],
    **chosen: Any,
) -> None:
    """Cross-validate a grid of widths and values of C.

    It shows where a plain ELM underfits and overfits, and gives the train command for the best cell.

    \b
    Examples:
      edgeelm tune pumps.csv
      edgeelm tune pumps.csv --group pump_id --hidden 10,50,100,200 --activation sigmoid --compare
    """
    from dataclasses import fields

    from edgeelm.cli.study_text import study_lines
    from edgeelm.data import DataOptions
    from edgeelm.outputs import check_output
    from edgeelm.report.heat_maps import image_format, save_heat_maps
    from edgeelm.search.grid import Grid
    from edgeelm.search.study import tune

    image_format(output)
    check_output(output, "heat map", data, force)
    grid = Grid(**{field.name: value for field in fields(Grid) if (value := chosen.pop(field.name)) is not None})
    features = chosen.pop("features")
    study = tune(data, DataOptions(**chosen, **reading), grid, balanced=balanced, features=features, compare=compare)
    save_heat_maps(study, output)
    show({**study, "image": output}, [*study_lines(study), f"The heat maps are in {output}."], as_json)
