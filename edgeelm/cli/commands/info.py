from pathlib import Path

import click

from edgeelm.cli.options import json_option, model_argument
from edgeelm.cli.terminal import show


@click.command()
@model_argument
@json_option
def command(model_path: Path, as_json: bool) -> None:
    """Show a model's inputs, size and score, and how it was made.

    \b
    Example:
      edgeelm info pump.elm
    """
    from edgeelm.cli.model_text import frontier_lines, interface_lines, labelled, model_lines
    from edgeelm.report.description import command_line, describe, sources_in_words, versions_in_words
    from edgeelm.runtime.loading import load

    facts = describe(load(model_path))
    ids = f"{facts['model_id']} in float32, and {facts['integer_model_id']} with --precision int"
    origin = labelled(
        [("Model id", ids), ("Data", sources_in_words(facts.get("data"))), ("Versions", versions_in_words(facts))]
    )
    if line := command_line(facts):
        origin.append(f"{'Command':<12}{line}")  # not wrapped, so that it can be copied
    show(facts, [*interface_lines(facts), *model_lines(facts), *origin, *frontier_lines(facts)], as_json)
