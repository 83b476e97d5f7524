from pathlib import Path
from typing import Any

import click

from edgeelm.cli.options import (
    PATH,
    data_argument,
    hop_option,
    json_option,
    keep_examples_option,
    normal_option,
    reading_options,
)
from edgeelm.cli.terminal import show
from edgeelm.wording import counted


@click.command()
@click.argument("model_path", metavar="MODEL", type=PATH)
@data_argument
@click.option("-o", "--output", type=PATH, help="The model file to write. Default: MODEL is replaced.")
@click.option(
    "--force",
    is_flag=True,
    help="Update MODEL even if the data seems in another unit or makes it much worse, or replace any file at -o.",
)
@click.option("--afresh", is_flag=True, help="A detector first drops its scaling, normal and threshold.")
@hop_option
@normal_option
@reading_options
@keep_examples_option
@json_option
def command(model_path: Path, data: tuple[Path, ...], output: Path | None, as_json: bool, **chosen: Any) -> None:
    """Teach a learnable model new data, without the old.

    New labels become new classes. A detector learns the healthy or unlabelled rows, and its threshold too.
    Outliers and the rows of a stuck sensor are left out.

    \b
    Example:
      edgeelm train january.csv --learnable
      edgeelm update model.elm february.csv -o newer.elm
    """
    from edgeelm.jobs.update import update_file
    from edgeelm.report.learning import change_facts, change_lines, effect_facts

    before, after, effect = update_file(model_path, data, output, **chosen)
    facts = {"model": output or model_path, **change_facts(before, after), "effect": effect_facts(effect)}
    learned = counted(facts["rows"], before.inputs.noun)
    show(facts, [f"Learned from {learned}.", *change_lines(facts)], as_json)
