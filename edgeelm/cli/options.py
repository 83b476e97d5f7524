"""Options that mean the same in every command."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

model_argument = click.argument("model_path", metavar="[MODEL]", default="model.elm", type=PATH)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")
precision_option = click.option(
    "--precision",
    type=click.Choice(["float32", "int"]),
    default="float32",
    show_default=True,
    help="The arithmetic of the generated C.",
)
