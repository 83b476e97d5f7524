"""The commands for trying edgeelm without data of one's own: demo and simulate."""

import shlex
import signal
from collections import Counter
from contextlib import chdir, suppress
from pathlib import Path

import click

from edgeelm.cli import options
from edgeelm.wording import counted

STEPS = (
    "train wine.csv --test wine_test.csv -o wine.elm",
    "export wine.elm --onnx --c-header",
    "check wine.onnx",
    "bench wine.onnx",
)


@click.command()
@click.argument("directory", metavar="[DIR]", default="edgeelm-demo", type=click.Path(file_okay=False, path_type=Path))
@options.force
@click.pass_context
def demo(context: click.Context, directory: Path, force: bool) -> None:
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


@click.command()
@click.argument("kind", type=click.Choice(["table", "vibration", "gestures"]))
@options.directory
@options.force
def simulate(kind: str, directory: Path, force: bool) -> None:
    """Make simulated data, to try edgeelm without a machine or a board.

    \b
    table      writes a pump's flow, pressure, current and temperature.
    vibration  writes three weeks of a pump's vibration. A bearing wears in the last.
    gestures   acts as a board with an accelerometer, on serial ports, until you stop it.

    \b
    Examples:
      edgeelm simulate vibration
      edgeelm simulate gestures -o board
    """
    from edgeelm.jobs import simulate
    from edgeelm.outputs import write_example_data

    if kind == "gestures":
        # The links are removed on the way out, also after `kill` or when the terminal closes.
        with suppress(KeyboardInterrupt), simulate.serial_ports(directory, force) as ports:
            for ending in (signal.SIGTERM, signal.SIGHUP):
                signal.signal(ending, signal.default_int_handler)
            click.echo(f"A simulated board prints to {', '.join(str(directory / name) for name in ports)}.")
            simulate.print_gestures(ports)
        return
    texts = simulate.table_files() if kind == "table" else simulate.vibration_files()
    files = {directory / name: text for name, text in texts.items()}
    write_example_data(files, force)
    if kind == "table":
        click.echo(f"Wrote simulated tables: {', '.join(map(str, files))}.")
    else:
        for folder, n_files in Counter(path.parent for path in files).items():
            click.echo(f"Wrote {counted(n_files, 'simulated recording')} to {folder}/.")
