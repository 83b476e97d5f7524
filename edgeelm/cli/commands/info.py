from pathlib import Path

import click

from edgeelm.cli.options import json_option, model_argument
from edgeelm.cli.terminal import headed, labelled, show


@click.command()
@model_argument
@json_option
def command(model_path: Path, as_json: bool) -> None:
    """Show a model's inputs, size and score, and how it was made.

    \b
    Example:
      edgeelm info pump.elm
    """
    from edgeelm.cli.tables import frontier_lines
    from edgeelm.report.description import describe
    from edgeelm.report.model_text import command_line, interface, making, summary
    from edgeelm.runtime.loading import load

    facts = describe(load(model_path))
    ids = f"{facts['model_id']} in float32, and {facts['integer_model_id']} with --precision int"
    lines = [
        *labelled(summary(facts)),
        "",
        *labelled([*interface(facts), ("Model id", ids)]),
        "",
        "How it was made",
        *labelled(making(facts)),
        *headed("Command", [command_line(facts)]),
        *frontier_lines(facts),
    ]
    show(facts, lines, as_json)
