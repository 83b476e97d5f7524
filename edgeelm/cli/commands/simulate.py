import signal
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click

from edgeelm.cli.options import PATH, force_option
from edgeelm.wording import counted


@click.command()
@click.argument("kind", type=click.Choice(["table", "vibration", "gestures"]))
@click.option("-o", "--output", "directory", metavar="DIR", type=PATH, default=".", help="Where to write (default: .).")
@force_option
def command(kind: str, directory: Path, force: bool) -> None:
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
