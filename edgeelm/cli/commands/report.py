from pathlib import Path
from typing import Any

import click

from edgeelm.cli.options import PATH, force_option, hop_option, json_option, model_argument, reading_options
from edgeelm.cli.terminal import labelled, show


@click.command()
@model_argument
@click.option(
    "--data", multiple=True, type=PATH, metavar="DATA", help="Test data with known answers. Repeat for several files."
)
@click.option("-o", "--output", type=PATH, default="report.html", show_default=True, help="The file to write.")
@hop_option
@click.option("--normal", multiple=True, metavar="LABEL", help="A label that means healthy, to compare others with.")
@click.option("--name", metavar="NAME", help="The title, and the start of the C symbols (default: the model file's).")
@click.option("--board", "boards", multiple=True, metavar="NAME", help="Measure this board only. Repeat for several.")
@click.option("--quick", is_flag=True, help="Leave out what needs a compiler: parity, latency and the boards.")
@force_option
@reading_options
@json_option
def command(
    model_path: Path,
    data: tuple[Path, ...],
    output: Path,
    force: bool,
    as_json: bool,
    reading: dict[str, Any],
    **chosen: Any,
) -> None:
    """Write one HTML file on a model, or on the machine that it watches.

    It says how good the model is, how that is known, and which boards it fits. The charts of its answers and mistakes
    need --data. For a detector with dated data, it opens with the machine's state, since when, and the cause.

    \b
    Examples:
      edgeelm report
      edgeelm report pump.elm --data last_week.csv -o pump.html
    """
    from edgeelm.data import with_reading
    from edgeelm.outputs import check_output
    from edgeelm.report.page import write_report
    from edgeelm.runtime.loading import load

    check_output(output, "report", [model_path, *data], force)
    chosen["boards"] = chosen["boards"] or None
    figures = write_report(with_reading(load(model_path), **reading), output, data, model_file=model_path, **chosen)
    entries = [("State", _state_in_words(machine)) for machine in figures["machines"]]
    entries += [("Verdict", figures["verdict"]), *(("Caution", text) for text in figures["cautions"])]
    show(figures, labelled([*entries, ("Saved", str(output))]), as_json)


def _state_in_words(machine: dict[str, str]) -> str:
    name = f"{machine['machine']}: " if machine["machine"] else ""
    return f"{name}{machine['state'].capitalize()} since {machine['since']}. {machine['cause']}".strip()
