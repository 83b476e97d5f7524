import shlex
from contextlib import chdir
from pathlib import Path

import click

from edgeelm.cli.options import force_option

STEPS = (
    "train wine.csv --test wine_test.csv -o wine.elm",
    "export wine.elm --onnx --c-header",
    "check wine.onnx",
    "bench wine.onnx",
)


@click.command()
@click.argument("directory", metavar="[DIR]", default="edgeelm-demo", type=click.Path(file_okay=False, path_type=Path))
@force_option
@click.pass_context
def command(context: click.Context, directory: Path, force: bool) -> None:
    """Run the whole path on a small public table, and leave the files in DIR.

    The table is the UCI Wine data by Forina et al., as bundled with scikit-learn.

    \b
    Example:
      edgeelm demo
    """
    from sklearn.datasets import load_wine

    from edgeelm.outputs import check_replaceable, write_example_data

    wine = load_wine(as_frame=True)
    table = wine.data.assign(cultivar=wine.target_names[wine.target])
    held_out = table.index % 4 == 0
    parts = {"wine.csv": table[~held_out], "wine_test.csv": table[held_out]}
    tables = {directory / name: part.to_csv(index=False, lineterminator="\n") for name, part in parts.items()}
    if not force:
        check_replaceable(directory / "wine.elm", "model")
    write_example_data(tables, force)

    click.secho(f"$ cd {shlex.quote(str(directory))}", bold=True)
    edgeelm = context.find_root().command
    with chdir(directory):
        for step in STEPS:
            click.secho(f"\n$ edgeelm {step}", bold=True)
            forced = ["--force"] if force and step.startswith(("train", "export")) else []
            if status := edgeelm.main([*step.split(), *forced], "edgeelm", standalone_mode=False):
                context.exit(status)
    click.echo(f"\nThe files are in {directory}. Open wine.h, then try: edgeelm train YOUR.csv")
